"""The functions of NumPy and SciPy, and scikit-learn's checks of arrays, for stand-ins."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.utils import validation

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Builder, Val
from modelport.ops import arithmetic
from modelport.ops.searching import searchsorted
from modelport.sources.sklearn.tracing import elements, recoding, ufuncs
from modelport.sources.sklearn.tracing.arrays import Array, Transposed, as_array, beside
from modelport.sources.sklearn.tracing.cells import Cell, cell, for_each_row
from modelport.sources.sklearn.tracing.frames import Frame
from modelport.sources.sklearn.tracing.reductions import NAMES_OF_ARRAYS
from modelport.sources.sklearn.tracing.session import current
from modelport.sources.sklearn.tracing.symbolic import (
    RowCount,
    combined,
    holds_stand_in,
    selected,
    traces,
    with_constants,
)
from modelport.tabular.numerics import interpolate
from modelport.tabular.table import Table

Function = Callable[..., Any]


def _plain(x: Any) -> Any:
    """Most of NumPy's functions give an array, whatever they are given."""
    return x if isinstance(x, Cell) or not holds_stand_in(x) else as_array(x)


# Making and joining arrays


@traces(np.asarray, np.asanyarray, np.ascontiguousarray, np.atleast_1d)
def asarray(a: Any, dtype: Any = None, order: Any = None) -> Any:
    x = as_array(a)
    if dtype is not None and isinstance(x, Transposed):
        return x.T.astype(dtype).T
    return x if dtype is None else x.astype(dtype, copy=False)


@traces(np.array, np.copy)
def array(a: Any, dtype: Any = None, copy: bool = True) -> Any:
    x = asarray(a, dtype)
    return x.copy() if copy and isinstance(x, Array) else x


for _kind in (sparse.csr_matrix, sparse.csr_array):
    traces(_kind)(lambda a: Array(Table(as_array(a).table_.blocks, is_sparse=True), 2))
for _scalar in (np.float32, np.float64, np.int8, np.int32, np.int64, np.bool_):
    traces(_scalar)(partial(lambda kind, x: _plain(x).each_(recoding.astype, kind), _scalar))


@traces(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    rows, *rest = shape if isinstance(shape, (tuple, list)) else [shape]
    if not isinstance(rows, RowCount) or len(rest) > 1 or holds_stand_in([rest, fill_value]):
        raise Refusal("it makes an array whose first axis is not the rows of its input")
    value = fill_value if dtype in (None, object) else np.dtype(dtype).type(fill_value)
    return Array(Table([elements.column(current().b, value)] * math.prod(rest)), 1 + len(rest))


@traces(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return full(a.shape, fill_value, as_array(a).dtype if dtype is None else dtype)


traces(np.zeros, np.empty)(lambda shape, dtype=float: full(shape, 0, dtype))
traces(np.ones)(lambda shape, dtype=float: full(shape, 1, dtype))
traces(np.zeros_like, np.empty_like)(lambda a, dtype=None: full_like(a, 0, dtype))
traces(np.ones_like)(lambda a, dtype=None: full_like(a, 1, dtype))
traces(np.column_stack, np.c_)(beside)
traces(sparse.issparse)(lambda x: x.table_.is_sparse)
traces(np.shape)(lambda a: a.shape)
traces(np.ndim)(lambda a: a.ndim)
traces(np.reshape)(lambda a, shape: as_array(a).reshape(shape))
traces(np.ravel)(lambda a: as_array(a).ravel())
traces(np.squeeze)(lambda a, axis=None: as_array(a).squeeze(axis))
traces(np.transpose)(lambda a: as_array(a).T)
traces(np.dot, np.matmul)(lambda a, z: a @ z)


@traces(np.concatenate)
def concatenate(arrays: Sequence[Any], axis: int = 0) -> Any:
    if axis not in (1, -1) or any(holds_stand_in(x) and as_array(x).ndim != 2 for x in arrays):
        raise Refusal("it joins arrays along the rows")
    return beside(arrays)


traces(np.hstack)(lambda arrays: concatenate(arrays, 1))
traces(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))


@traces(sparse.hstack)
def sparse_hstack(blocks: Sequence[Any], format: Any = None) -> Any:
    table = concatenate(blocks, 1).table_
    return Array(Table(table.blocks, is_sparse=True, stores_zeros=table.stores_zeros), 2)


@traces(np.stack, np.vstack)
def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    columns = as_array([as_array(x) for x in arrays])
    return columns.T if axis in (1, -1) else columns


@traces(np.expand_dims)
def expand_dims(a: Any, axis: int) -> Any:
    if axis not in (1, -1):
        raise Refusal("its new shape does not keep a row for each row")
    return as_array(a)[:, None]


@traces(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    if axis not in (1, -1) or holds_stand_in(obj):
        raise Refusal("it deletes rows")
    x = as_array(arr)
    return x.like_(selected(x.table_, np.delete(np.arange(x.table_.width), obj)), x.subset_)


# Values


@traces(np.where)
def where(condition: Any, x: Any, y: Any, /) -> Any:
    return combined(elements.where, *map(_plain, (condition, x, y)))


@traces(np.select)
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    pairs = list(zip(condlist, choicelist, strict=True))
    return reduce(lambda rest, pair: where(*pair, rest), reversed(pairs), default)


@traces(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return combined(partial(ufuncs.clip, as_pandas=getattr(a, "is_pandas_", False)), a, low, high)


@traces(np.round, np.around)
def around(a: Any, decimals: int = 0) -> Any:
    return with_constants(arithmetic.around, a, decimals)


@traces(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, **settings: Any) -> Any:
    if not copy:
        raise Refusal("nan_to_num is supported only with a copy")
    x = _plain(x)
    x.each_(elements.expected_gaps)
    return with_constants(arithmetic.nan_to_num, x, **settings)


@traces(np.isclose)
def isclose(x: Any, y: Any, **settings: Any) -> Any:
    def compare(b: Builder, one: Any, other: Any) -> Val:
        return arithmetic.isclose(b, b.const(one, DOUBLE), b.const(other, DOUBLE), **settings)

    return combined(compare, _plain(x), _plain(y))


@traces(np.isin)
def isin(element: Any, test_elements: Any, invert: bool = False) -> Any:
    keys = [key for key in np.ravel(test_elements).tolist() if key == key]
    found = with_constants(recoding.isin, _plain(element), keys)
    return ~found if invert else found


@traces(np.searchsorted)
def search(a: Any, v: Any, side: Any = "left") -> Any:
    def place(b: Builder, x: Val, edges: Any) -> Val:
        return searchsorted(b, b.const(np.asarray(edges, float)), b.cast(x, DOUBLE), side)

    return with_constants(place, _plain(v), a)


@traces(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    side = "left" if right else "right"
    if np.all(np.diff(bins) >= 0):
        return search(bins, x, side)
    return len(bins) - search(np.flip(bins), x, side)


@traces(np.interp)
def interp(x: Any, xp: Any, fp: Any) -> Any:
    def between(b: Builder, values: Val, xs: Any, ys: Any) -> Val:
        return interpolate(b, b.cast(values, DOUBLE), np.atleast_2d(xs), np.atleast_2d(ys))

    return with_constants(between, _plain(x), xp, fp)


@traces(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    sizes, power = abs(as_array(x)) * 1.0, 2 if ord is None else ord
    if power == np.inf:
        return sizes.max(axis, keepdims)
    if not power > 0:
        raise Refusal(f"the norm {ord} is not supported")
    return (sizes**power).sum(axis, keepdims) ** (1 / power)


@traces(special.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    powers = np.exp(as_array(x) - as_array(x).max(axis, True))
    return powers / powers.sum(axis, True)


def _reduced(name: str, skipna: bool, a: Any, axis: Any = None, *more: Any, **settings: Any) -> Any:
    x = as_array(a)
    if isinstance(x, Transposed) and axis in (0, 1):
        x, axis = x.T, 1 - axis
    # NumPy leaves most of these to a frame's own method, which skips gaps.
    skipna |= isinstance(a, Frame) and name not in ("median", "argmax", "argmin")
    return x.reduced_(name, axis, *more, skipna=skipna, **settings)


for _name in NAMES_OF_ARRAYS:
    traces(getattr(np, _name))(partial(_reduced, _name, False))
    if hasattr(np, f"nan{_name}") and not _name.startswith("arg"):
        traces(getattr(np, f"nan{_name}"))(partial(_reduced, _name, True))
traces(np.amax)(partial(_reduced, "max", False))
traces(np.amin)(partial(_reduced, "min", False))
traces(np.count_nonzero)(lambda a, axis=None: (as_array(a) != 0).sum(axis))


def vectorized(function: Function, x: Any) -> Any:
    """`np.vectorize`."""
    array = as_array(x)
    columns = (array.table_.column(current().b, i) for i in range(array.table_.width))
    results = [for_each_row(partial(lambda y: function(cell(y)), y)) for y in columns]
    return array.like_(Table(results), array.subset_)


# scikit-learn


@traces(validation.check_array, validation.as_float_array)
def check_array(X: Any, *_: Any, dtype: Any = "numeric", **settings: Any) -> Any:
    """Its checks change no value that passes them."""
    x, kinds = as_array(X), list(dtype) if isinstance(dtype, (list, tuple)) else [dtype]
    if dtype is None or (x.dtype.kind in "biuf" if dtype == "numeric" else x.dtype in kinds):
        return x.copy() if settings.get("copy") else x
    return x.astype(float if dtype == "numeric" else kinds[0])


@traces(validation.validate_data)
def validate_data(_: Any, X: Any, skip_check_array: bool = False, **settings: Any) -> Any:
    return X if skip_check_array else check_array(X, **settings)

"""The functions of NumPy, pandas, scikit-learn and Python, for stand-ins."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas
from scipy import sparse, special
from sklearn.utils import validation

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64, STRING, Builder, Val
from modelport.ops import arithmetic
from modelport.ops.searching import searchsorted
from modelport.sources.sklearn.tracing import calendar, elements, frames, recoding, strings, ufuncs
from modelport.sources.sklearn.tracing.arrays import Array, Transposed, as_array, beside, python_str
from modelport.sources.sklearn.tracing.cells import Cell, Parts, as_parts, cell, for_each_row
from modelport.sources.sklearn.tracing.frames import Dummies, Frame, Series
from modelport.sources.sklearn.tracing.reductions import NAMES_OF_ARRAYS
from modelport.sources.sklearn.tracing.session import TRACED, current
from modelport.sources.sklearn.tracing.symbolic import (
    RowCount,
    Symbolic,
    combined,
    holds_stand_in,
    selected,
    understood,
)
from modelport.tabular.numerics import interpolate
from modelport.tabular.table import Table
from modelport.tabular.times import NOT_A_TIME, Time, timed

Function = Callable[..., Any]


def traces(*reals: Any) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        for real in reals:
            TRACED[id(real)] = understood(function, getattr(real, "__name__", ""))
        return function

    return register


def _plain(x: Any) -> Any:
    """Most of NumPy's functions give an array, whatever they are given."""
    return x if isinstance(x, Cell) or not holds_stand_in(x) else as_array(x)


def _each(function: Callable[..., Val], x: Any, *more: Any, **settings: Any) -> Any:
    if holds_stand_in([more, settings]):
        raise Refusal("one of its arguments must be a constant, and depends on the data")
    return x.each_(function, *more, **settings)


# NumPy: making and joining arrays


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


# NumPy: values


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
    return _each(arithmetic.around, a, decimals)


@traces(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, **settings: Any) -> Any:
    if not copy:
        raise Refusal("nan_to_num is supported only with a copy")
    x = _plain(x)
    x.each_(elements.expected_gaps)
    return _each(arithmetic.nan_to_num, x, **settings)


@traces(np.isclose)
def isclose(x: Any, y: Any, **settings: Any) -> Any:
    def compare(b: Builder, one: Any, other: Any) -> Val:
        return arithmetic.isclose(b, b.const(one, DOUBLE), b.const(other, DOUBLE), **settings)

    return combined(compare, _plain(x), _plain(y))


@traces(np.isin)
def isin(element: Any, test_elements: Any, invert: bool = False) -> Any:
    keys = [key for key in np.ravel(test_elements).tolist() if key == key]
    found = _each(recoding.isin, _plain(element), keys)
    return ~found if invert else found


@traces(np.searchsorted)
def search(a: Any, v: Any, side: Any = "left") -> Any:
    def place(b: Builder, x: Val, edges: Any) -> Val:
        return searchsorted(b, b.const(np.asarray(edges, float)), b.cast(x, DOUBLE), side)

    return _each(place, _plain(v), a)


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

    return _each(between, _plain(x), xp, fp)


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


# pandas


traces(pandas.DataFrame)(frames.new_frame)
traces(pandas.DatetimeIndex)(lambda data: to_datetime(frames.new_series(data)).dt)
traces(pandas.Series)(frames.new_series)
traces(pandas.isna)(lambda obj: obj.each_(elements.expected_gaps))
traces(pandas.notna)(lambda obj: ~obj.each_(elements.expected_gaps))


@traces(pandas.concat)
def concat(objs: Sequence[Any], axis: Any = 0, sort: bool = False, copy: Any = None) -> Any:
    if axis not in (1, "columns"):
        raise Refusal("it joins tables along the rows")
    return frames.side_by_side(list(objs))


traces(pandas.merge)(Frame.merge)


@traces(pandas.cut)
def cut(x: Any, bins: Any, right: bool = True, labels: Any = None, **settings: Any) -> Any:
    series = x if isinstance(x, Series) else frames.new_series(x)
    return _each(recoding.cut, series, bins, right=right, labels=labels, **settings)


@traces(pandas.Categorical)
def categorical(values: Any, categories: Any = None, ordered: bool = False) -> Any:
    series = frames.new_series(values).astype(pandas.CategoricalDtype(categories, ordered))
    if categories is not None:
        series.codes = series.cat.codes
    return series


@traces(pandas.to_numeric)
def to_numeric(arg: Any, errors: str = "raise") -> Any:
    def number(b: Builder, x: Val) -> Val:
        return recoding.to_number(b, x, coerce=errors == "coerce") if x.dtype == STRING else x

    return arg.each_(number)


@traces(pandas.to_datetime)
def to_datetime(
    arg: Any, errors: str = "raise", format: Any = None, unit: Any = None, utc: bool = False
) -> Any:
    if isinstance(arg, Frame):
        result = _assembled(arg)
    elif unit is not None:
        result = arg.each_(calendar.from_count, unit, Time())
    else:
        result = arg.each_(calendar.to_datetime, format, errors == "coerce")
    result = frames.new_series(result) if isinstance(result, Array) else result
    return result.each_(calendar.METHODS["tz_convert"], "UTC") if utc else result


def _assembled(frame: Frame) -> Series:
    b = current().b
    keys = {"year": "Y", "month": "m", "day": "d", "hour": "H", "minute": "M", "second": "S"}
    gaps = frame.isna().any(axis=1).value_
    fields = {keys[label]: b.cast(x.fillna(1).value_, INT64) for label, x in frame.items()}
    y, exists = calendar.from_fields(b, fields)
    y = timed(b.Where(gaps, NOT_A_TIME, y), Time())
    return Series(Table([elements.guarded(b, y, ~exists & ~gaps, "no_date")]), None, frame.subset_)


@traces(pandas.to_timedelta)
def to_timedelta(arg: Any, unit: str) -> Any:
    return arg.each_(calendar.from_count, unit, Time(is_duration=True))


@traces(pandas.get_dummies)
def get_dummies(
    data: Any,
    prefix: Any = None,
    prefix_sep: str = "_",
    columns: Any = None,
    drop_first: bool = False,
    dtype: Any = bool,
) -> Any:
    frame = data if isinstance(data, Frame) else frames.new_series(data).to_frame()
    if columns is None:
        kinds = (label for label, kind in frame.dtypes.items() if kind.kind == "O")
        columns = list(kinds if frame is data else frame.columns)
    names = [prefix] * len(columns) if isinstance(prefix, str) else prefix or columns
    names = [names[label] for label in columns] if isinstance(names, Mapping) else names
    prefixes = [f"{name}{prefix_sep}" if frame is data or prefix else "" for name in names]
    encoded = dict(zip(prefixes, (frame[label] for label in columns), strict=True))
    dummies = Dummies(frame.drop(columns=columns), encoded, dtype)
    known: dict[str, Any] = {
        start: getattr(x.dtype, "categories", None) for start, x in encoded.items()
    }
    if all(levels is not None for levels in known.values()):
        labels = [f"{start}{x}" for start, own in known.items() for x in list(own)[drop_first:]]
        return dummies.reindex([*dummies.rest_.columns, *labels], 0)
    if drop_first:
        raise Refusal("with drop_first, get_dummies drops whichever category is first in the batch")
    return dummies


for _name in dir(pandas.api.types):
    if _name.endswith("_dtype"):
        _test = getattr(pandas.api.types, _name)
        traces(_test)(partial(lambda test, x: test(x.dtype), _test))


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


# Python, mostly for single values


@traces(len)
def length(x: Any) -> Any:
    x = as_parts(x)
    if isinstance(x, Parts):
        return Cell(x.pieces_.counts)
    if isinstance(x, Cell):
        return Cell(strings.length(current().b, x.text_))
    return RowCount() if isinstance(x, Symbolic) else len(x)


def _converted(kind: type, x: Any) -> Cell:
    if not isinstance(x, Cell):
        raise Refusal(f"it turns a whole column into one {kind.__name__}")
    b = current().b
    return Cell(python_str(b, x.value_) if kind is str else recoding.astype(b, x.value_, kind))


for _kind in (bool, float, int, str):
    traces(_kind)(partial(_converted, _kind))


def _extreme(beats: np.ufunc, *values: Any) -> Any:
    """Python keeps the earlier value unless a later one beats it, which NaN never does."""
    values = values if len(values) > 1 else tuple(values[0])
    if len(values) < 2 or any(isinstance(x, Symbolic) and x.ndim for x in values):
        raise Refusal("it takes the largest or smallest of all rows, which depends on the batch")

    def better(best: Any, x: Any) -> Any:
        if holds_stand_in([x, best]):
            return where(beats(x, best), x, best)
        return x if beats(x, best) else best

    return reduce(better, values)


traces(max)(partial(_extreme, np.greater))
traces(min)(partial(_extreme, np.less))


def _checked(ufunc: np.ufunc, is_outside: Function, x: Any) -> Any:
    """Where NumPy gives NaN, `math` raises an error."""
    y = ufunc(_converted(float, x))
    return Cell(elements.guarded(current().b, y.value_, is_outside(x).value_, "math_domain_error"))


for _name in ("log", "log2", "log10"):
    traces(getattr(math, _name))(partial(_checked, getattr(np, _name), lambda x: x <= 0))
traces(math.log1p)(partial(_checked, np.log1p, lambda x: x <= -1))
traces(math.sqrt)(partial(_checked, np.sqrt, lambda x: x < 0))
traces(math.floor)(lambda x: _converted(int, np.floor(x)))
traces(math.ceil)(lambda x: _converted(int, np.ceil(x)))
for _name in (
    *("exp", "expm1", "sin", "cos", "tan", "tanh", "asin", "acos", "atan", "atan2", "hypot"),
    *("radians", "degrees", "fabs", "pow", "isnan", "isinf", "isfinite"),
):
    traces(getattr(math, _name))(getattr(np, _name))


class Match(Parts):
    real_ = re.Match

    def __init__(self, pattern: re.Pattern[str], text: Val) -> None:
        self.pattern_, self.text_ = pattern, text

    def __bool__(self) -> bool:
        return True

    def group(self, index: int = 0) -> Cell:
        if index not in (0, 1) or index != self.pattern_.groups:
            raise Refusal("only the one group of a pattern is supported")
        pattern = self.pattern_.pattern if index else f"({self.pattern_.pattern})"
        return Cell(strings.extract(current().b, self.text_, pattern, self.pattern_.flags)[0])

    __getitem__ = group


def _found(method: str, pattern: Any, string: Any, flags: int = 0) -> Match | None:
    compiled = re.compile(pattern, flags)
    is_found = strings.METHODS[method](current().b, string.text_, compiled)
    return Match(compiled, string.text_) if Cell(is_found) else None


traces(re.search)(partial(_found, "contains"))
traces(re.match)(partial(_found, "match"))


@traces(re.sub)
def substitute(pattern: Any, repl: str, string: Any, *, flags: int = 0) -> Cell:
    return Cell(strings.replace(current().b, string.text_, pattern, repl, True, flags))


@traces(re.findall)
def findall(pattern: Any, string: Any, flags: int = 0) -> Parts:
    return Parts(strings.findall(current().b, string.text_, pattern, flags))

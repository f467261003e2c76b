"""The stand-in for a NumPy array, or a sparse matrix, whose first axis holds the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from modelport.core.errors import Refusal
from modelport.ir import BOOL, STRING, Builder, Val
from modelport.ops.arithmetic import around
from modelport.sources.sklearn.tracing import elements, recoding, reductions, ufuncs
from modelport.sources.sklearn.tracing.cells import Cell, cell
from modelport.sources.sklearn.tracing.session import current, refuse
from modelport.sources.sklearn.tracing.symbolic import (
    RowCount,
    Symbolic,
    columns_in,
    combined,
    holds_stand_in,
    same_rows,
    selected,
    understood,
)
from modelport.tabular.table import Table

ALL = slice(None)


class Array(Symbolic):
    """A view holds the places of its columns in its `base`, and writes through to it."""

    rank_ = 1

    def __init__(self, table: Table, ndim: int, subset: Val | None = None) -> None:
        self.own_, self.ndim, self.subset_ = table, ndim, subset
        self.base_: tuple[Array, list[int]] | None = None

    @property
    def table_(self) -> Table:  # type: ignore[override]
        return self.own_ if self.base_ is None else selected(self.base_[0].table_, self.base_[1])

    @property
    def real_(self) -> Any:
        return sparse.csr_matrix if self.own_.is_sparse else np.ndarray

    def like_(self, table: Table, subset: Val | None = None) -> Array:
        return Array(table, self.ndim, subset)

    def view_(self, places: Sequence[int], ndim: int) -> Array:
        view = Array(self.own_, ndim, self.subset_)
        view.base_ = self, list(places)
        return view

    def assign_(self, table: Table) -> None:
        """An array keeps its type, whatever is written into it."""
        if self.base_ is not None:
            base, places = self.base_
            return base.assign_(put(base.table_, places, table))
        dtype = self.dtype
        self.own_ = table if dtype.kind not in "biuf" else self.like_(table).astype(dtype).table_
        return None

    @property
    def dtype(self) -> np.dtype[Any]:
        kinds = {recoding.dtype_of(x) for x in self.table_.blocks}
        if not all(isinstance(kind, np.dtype) for kind in kinds):
            return np.dtype(object)
        is_mixed = len(kinds) > 1 and any(kind.kind not in "iuf" for kind in kinds)
        return np.dtype(object) if is_mixed else np.result_type(*kinds)

    def __getattr__(self, name: str) -> Any:
        if name in ("toarray", "todense") and self.table_.is_sparse:
            return lambda: Array(Table(self.table_.blocks), 2)
        if name in reductions.NAMES_OF_ARRAYS:
            return understood(
                lambda *more, **settings: self.reduced_(name, *more, **settings), name
            )
        if name == "T":
            return self if self.ndim == 1 else Transposed(self)
        return super().__getattr__(name)

    def reduced_(
        self, name: str, axis: Any = None, keepdims: bool = False, **settings: Any
    ) -> Array:
        reductions.require_rows(name, axis, self.ndim)
        y = reductions.reduced(current().b, name, matrix_of(self.table_), **settings)
        return Array(Table([y]), 1 + keepdims, self.subset_)

    def __getitem__(self, key: Any) -> Array:
        rows, columns = self._parted(key)
        if columns is None:
            chosen = self.reshape(-1, 1) if self.ndim == 1 else refuse("it adds a third axis")
        elif columns is ALL:
            chosen = self
        else:
            places = np.arange(self.table_.width)[columns]
            chosen = self.view_(np.ravel(places).tolist(), 1 + places.ndim)
            chosen = chosen if isinstance(columns, (int, np.integer, slice)) else chosen.copy()
        if rows is None:
            return chosen
        return Array(chosen.table_, chosen.ndim, narrowed(self.subset_, rows))

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, Symbolic) and key.ndim == 2:
            if isinstance(value, Symbolic) or np.ndim(value):
                raise Refusal("only a single value can be written through a mask of two axes")
            return self.assign_(combined(elements.where, key, value, self).table_)
        rows, columns = self._parted(key)
        places = np.arange(self.table_.width)[columns if self.ndim == 2 else 0]
        target = self.view_(np.ravel(places).tolist(), 1 + places.ndim)
        return target.assign_(written(target, rows, value))

    def _parted(self, key: Any) -> tuple[Val | None, Any]:
        rows, columns = key if isinstance(key, tuple) else (key, ALL)
        if holds_stand_in(columns):
            raise Refusal("it chooses columns by the data")
        is_all = isinstance(columns, slice) and columns == ALL
        return mask_of(rows), ALL if is_all else columns

    def __iter__(self) -> Iterator[Any]:
        """One row stands for all, so that a comprehension gives a list of one: see `as_array`."""
        if self.ndim != 1 or self.subset_ is not None:
            raise Refusal("it loops over the rows of a matrix")
        return each_value(self.value_)

    def __matmul__(self, other: Any) -> Array:
        if holds_stand_in(other) or self.ndim != 2 or np.ndim(other) not in (1, 2):
            raise Refusal("only the product with a constant matrix on the right is supported")
        b, weights = current().b, np.asarray(other)
        dtype = np.result_type(self.table_.dtype.numpy(), weights.dtype)
        y = self.table_.matrix(b, dtype) @ b.const(weights.reshape(len(weights), -1), dtype)
        return Array(Table([y]), weights.ndim, self.subset_)

    def dot(self, other: Any) -> Any:
        return self @ other

    def reshape(self, *shape: Any) -> Array:
        rows, *rest = shape[0] if isinstance(shape[0], (tuple, list)) else shape
        width = self.table_.width
        has_rows = isinstance(rows, RowCount)
        if not (has_rows or rows == -1) or (rest or [1]) not in ([width], [-1] * has_rows):
            raise Refusal("its new shape does not keep a row for each row")
        return self.view_(range(width), 1 + len(rest))

    def ravel(self) -> Array:
        return self.reshape(-1)

    def flatten(self) -> Any:
        return self.ravel().copy()

    def squeeze(self, axis: int | None = None) -> Array:
        return self.ravel() if self.table_.width == 1 else self

    def transpose(self) -> Any:
        return self.T

    def tolist(self) -> Array:
        if self.ndim == 2:
            raise Refusal("it turns a matrix into lists")
        return self

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        if not copy and self.dtype == np.dtype(dtype):
            return self
        if self.table_.is_sparse:
            return self.like_(Table([self.table_.matrix(current().b, dtype)], is_sparse=True))
        if np.dtype(dtype).kind == "U":
            return self.each_(python_str)
        return self.each_(recoding.astype, np.dtype(dtype))

    def clip(self, min: Any = None, max: Any = None) -> Any:
        return combined(ufuncs.clip, self, min, max)

    def round(self, decimals: int = 0) -> Any:
        return self.each_(around, decimals)


class Transposed(Symbolic):
    """Rows along the second axis, as `np.array([a, b])` has them. It can only be turned back."""

    real_, rank_, ndim = np.ndarray, 1, 2

    def __init__(self, array: Array) -> None:
        self.T = array

    @property
    def table_(self) -> Table:  # type: ignore[override]
        refuse("it computes with a matrix whose rows lie along its second axis")

    def transpose(self) -> Array:
        return self.T

    def __getitem__(self, column: int) -> Array:
        return self.T[:, column]

    def __iter__(self) -> Iterator[Array]:
        return (self.T[:, column] for column in range(self.T.table_.width))


def each_value(x: Val) -> Iterator[Any]:
    """Code that reads each value as a text fails on a gap."""
    b, current().has_looped = current().b, True
    if x.dtype == STRING:
        x = elements.guarded(b, elements.settled(b, x), elements.isna(b, x), "missing_text")
    return iter([cell(x)])


def python_str(b: Builder, x: Val) -> Val:
    if x.dtype != STRING:
        return elements.where(b, elements.isna(b, x), "nan", recoding.spelled(b, x))
    return recoding.mapped(b, x, {np.nan: "nan", None: "None"}, elements.settled(b, x))


def matrix_of(table: Table) -> Val:
    if table.dtype == STRING:
        raise Refusal("it needs numbers, and is given text")
    return table.matrix(current().b, table.dtype)


def mask_of(rows: Any) -> Val | None:
    """The condition of an index of rows, or None for all rows."""
    if rows is Ellipsis or (isinstance(rows, slice) and rows == ALL):
        return None
    if not isinstance(rows, Symbolic) or rows.ndim != 1 or rows.subset_ is not None:
        raise Refusal("it chooses rows by their place or label, which depends on the batch")
    if rows.value_.dtype != BOOL:
        raise Refusal("it chooses rows by something that is no mask")
    return rows.value_


def narrowed(subset: Val | None, mask: Val) -> Val:
    return mask if subset is None else subset & mask


def put(table: Table, places: Sequence[int], new: Table) -> Table:
    if list(places) == list(range(table.width)):
        return new
    return Table(
        table.replaced(current().b, dict(zip(places, columns_in(new), strict=True))).blocks
    )


def written(target: Symbolic, mask: Val | None, value: Any) -> Table:
    """The target's columns, with `value` in the rows of the mask."""
    value = as_array(value) if isinstance(value, list) and holds_stand_in(value) else value
    if isinstance(value, Symbolic):
        # pandas aligns a whole column with the rows of the mask.
        if not same_rows(value.subset_, mask) and not (value.is_pandas_ and value.subset_ is None):
            raise Refusal("it writes rows that one mask chose to those of another")
        value = value.like_(value.table_)

    def function(b: Builder, old: Val, new: Any) -> Val:
        return elements.where(b, mask, new, old) if mask else b.const(new)

    if mask is None and not isinstance(value, Symbolic) and np.ndim(value) == 0:
        return Table([elements.column(current().b, value)] * target.table_.width)
    table: Table = combined(function, target, value, by_row=target.is_pandas_).table_
    return table


def as_array(x: Any) -> Any:
    """`np.asarray`. A list of one row comes from a comprehension over all rows."""
    if isinstance(x, (Array, Transposed)):
        return x
    if isinstance(x, Symbolic) and x.ndim:
        array = Array(x.table_, x.ndim, x.subset_)
        is_mixed = len({block.dtype for block in x.table_.blocks}) > 1
        return array.astype(x.table_.dtype.numpy()) if is_mixed and array.dtype != object else array
    if isinstance(x, (list, tuple)) and all(isinstance(y, Symbolic) and y.ndim == 1 for y in x):
        return Transposed(beside(x))
    if isinstance(x, list) and len(x) == 1 and current().route is None:
        row = x[0] if isinstance(x[0], (list, tuple)) else x
        b = current().b
        columns = [elements.column(b, y.value_ if isinstance(y, Cell) else y) for y in row]
        return Array(Table(columns), 1 if row is x else 2)
    raise Refusal("it makes an array whose first axis is not the rows of its input")


def beside(parts: Sequence[Any]) -> Array:
    """Columns and matrices side by side, in their common type."""
    if not all(map(holds_stand_in, parts)):
        raise Refusal("it joins the data with an array that has a fixed number of rows")
    arrays = [as_array(part) for part in parts]
    if not all(same_rows(arrays[0].subset_, x.subset_) for x in arrays):
        raise Refusal("it joins rows that different masks have chosen")
    table = Table([]).beside(*(x.table_ for x in arrays))
    joined = Array(table, 2, arrays[0].subset_)
    if table.dtype == STRING or any(map(elements.time_of, table.blocks)):
        return joined
    return joined.like_(Table([matrix_of(table)], is_sparse=table.is_sparse), joined.subset_)

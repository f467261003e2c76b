"""The stand-ins for pandas' Series and DataFrame.

pandas itself chooses, drops and renames columns, in a frame whose one row holds their places.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.sources.sklearn.tracing import accessors, elements, recoding, reductions
from modelport.sources.sklearn.tracing.arrays import (
    ALL,
    Array,
    as_array,
    each_value,
    mask_of,
    matrix_of,
    narrowed,
    put,
    written,
)
from modelport.sources.sklearn.tracing.cells import Row, for_each_row
from modelport.sources.sklearn.tracing.labelled import Labelled, RowLabels
from modelport.sources.sklearn.tracing.session import current
from modelport.sources.sklearn.tracing.symbolic import (
    StandIn,
    Symbolic,
    holds_stand_in,
    same_rows,
    selected,
    understood,
)
from modelport.tabular.table import Table

_ALONG_COLUMNS = (1, "columns")


class Series(Labelled):
    real_, rank_, ndim = pandas.Series, 2, 1

    def __init__(self, table: Table, name: Any = None, subset: Val | None = None) -> None:
        self.table_, self.name, self.subset_ = table, name, subset

    def like_(self, table: Table, subset: Val | None = None) -> Series:
        return Series(table, self.name, subset)

    def frame_(self, columns: Mapping[Any, Val]) -> Frame:
        return Frame(Table(list(columns.values())), list(columns), self.subset_)

    def __getattr__(self, name: str) -> Any:
        kinds = {"str": accessors.Texts, "dt": accessors.Times, "cat": accessors.Categories}
        if name in kinds:
            return kinds[name](self)
        if name in (*reductions.NAMES, "quantile", "mode", "nunique", "value_counts", "unique"):
            understood(reductions.require_rows, name)(name, 0, 1)
        return super().__getattr__(name)

    @property
    def dtype(self) -> Any:
        return recoding.dtype_of(self.value_)

    dtypes = dtype

    @property
    def loc(self) -> Series:
        return self

    def __getitem__(self, rows: Any) -> Series:
        mask = mask_of(rows)
        return self.like_(self.table_, narrowed(self.subset_, mask) if mask else self.subset_)

    def __setitem__(self, rows: Any, value: Any) -> None:
        self.assign_(written(self, mask_of(rows), value))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_numpy()) if self.subset_ else each_value(self.value_)

    def to_frame(self, name: Any = None) -> Frame:
        label = next(label for label in (name, self.name, 0) if label is not None)
        return self.frame_({label: self.value_})

    def tolist(self) -> Array:
        return self.to_numpy()

    to_list = tolist

    def squeeze(self) -> Series:
        return self

    def rename(self, index: Any) -> Series:
        if callable(index) or isinstance(index, Mapping):
            raise Refusal("it renames the rows")
        return Series(self.table_, index, self.subset_)

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Any:
        above = self >= left if inclusive in ("both", "left") else self > left
        return above & (self <= right if inclusive in ("both", "right") else self < right)

    def combine_first(self, other: Series) -> Any:
        return self.fillna(other)

    def map(self, func: Any, na_action: str | None = None) -> Any:
        if callable(func):
            return self.called_(func, na_action)
        if isinstance(func, StandIn):
            raise Refusal("it looks values up in the batch itself")
        default = np.nan
        if isinstance(func, defaultdict) and func.default_factory is not None:
            default = func.default_factory()
        elif hasattr(func, "__missing__"):
            return self.called_(func.__getitem__, na_action)
        y = self.each_(recoding.mapped, dict(func.items()), default)
        return y if na_action is None else y.where(self.notna())

    def apply(self, func: Any, args: Sequence[Any] = (), **keywords: Any) -> Any:
        if isinstance(getattr(func, "real_", func), np.ufunc):
            return func(self, *args, **keywords)
        return self.called_(lambda value: current().adapt(func)(value, *args, **keywords))

    transform = apply


class Frame(Labelled):
    real_, rank_, ndim = pandas.DataFrame, 3, 2

    def __init__(self, table: Table, labels: Any, subset: Val | None = None) -> None:
        self.table_, self.subset_ = table, subset
        self.columns = labels

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "columns":
            value = pandas.Index(value)
            if len(value) != self.table_.width:
                raise ValueError(f"{len(value)} names for {self.table_.width} columns")
        elif not name.endswith("_") and name in self.columns:
            return self.__setitem__(name, value)
        if not isinstance(value, RowLabels):
            vars(self)[name] = value
        return None

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("columns", ()) and not hasattr(pandas.DataFrame, name):
            return self[name]
        if name in (*reductions.NAMES, "count"):
            return understood(partial(self.reduced_, name), name)
        if name in (
            "drop",
            "rename",
            "filter",
            "add_prefix",
            "add_suffix",
            "set_axis",
            "sort_index",
        ):
            return understood(partial(self.relabelled_, name), name)
        return super().__getattr__(name)

    def like_(self, table: Table, subset: Val | None = None) -> Frame:
        return Frame(table, self.columns, subset)

    def aligned_(self, other: Any) -> Any:
        if isinstance(other, Frame) and not other.columns.equals(self.columns):
            raise Refusal("it combines frames whose columns differ, or differ in order")
        if isinstance(other, (pandas.Series, Mapping)):
            if set(other.keys()) != set(self.columns):
                raise Refusal("it combines a frame with values for other columns than its own")
            return pandas.Series(other)[self.columns].to_numpy()
        return other

    def by_label_(self, given: Any, change: Callable[[Any, Any], Any]) -> Any:
        if not isinstance(given, (Mapping, pandas.Series)):
            return change(self, given)
        result = self.copy()
        for label, own in given.items():
            if label in self.columns:
                result[label] = change(self[label], own)
        return result

    # Columns

    @property
    def places_(self) -> Any:
        return pandas.DataFrame([range(len(self.columns))], columns=self.columns, dtype=int)

    def chosen_(self, places: Any) -> Any:
        """What a choice from `places_` stands for."""
        if places.ndim == 1:
            series = Series(selected(self.table_, places), places.name, self.subset_)
            series.is_part_ = True
            return series
        if len(places) != 1:
            raise Refusal("it chooses rows by their label, which depends on the batch")
        return Frame(selected(self.table_, places.to_numpy()[0]), places.columns, self.subset_)

    def relabelled_(self, name: str, *more: Any, inplace: bool = False, **settings: Any) -> Any:
        is_for_rows = "index" in settings or not (
            "columns" in settings
            or settings.get("axis") in _ALONG_COLUMNS
            or (name in ("filter", "add_prefix", "add_suffix") and "axis" not in settings)
        )
        if is_for_rows:
            raise Refusal(f"`{name}` on the rows depends on the batch")
        return self.finished_(self.chosen_(getattr(self.places_, name)(*more, **settings)), inplace)

    def reindex(
        self, labels: Any = None, columns: Any = None, axis: Any = None, fill_value: Any = np.nan
    ) -> Any:
        if (labels is not None) != (axis in _ALONG_COLUMNS):
            raise Refusal("`reindex` on the rows depends on the batch")
        result, wanted = self.copy(), list(columns if labels is None else labels)
        for label in wanted:
            if label not in result.columns:
                result[label] = fill_value
        return result[wanted]

    @property
    def dtypes(self) -> Any:
        kinds = [recoding.dtype_of(x) for x in self.table_.blocks for _ in range(x.size(1))]
        return pandas.Series(kinds, self.columns, object)

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> Any:
        empty = pandas.DataFrame({i: pandas.Series(dtype=t) for i, t in enumerate(self.dtypes)})
        return self.chosen_(self.places_.iloc[:, empty.select_dtypes(include, exclude).columns])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Frame):
            return self.where(key)
        if isinstance(key, (StandIn, slice)):
            return self.loc[key]
        return self.chosen_(self.places_[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, Frame):
            self.mask(key, value, inplace=True)
        elif isinstance(key, (StandIn, slice)):
            self.loc[key] = value
        elif not pandas.api.types.is_list_like(key) or isinstance(key, tuple):
            self.set_([key], _table_of(value, 1, self.subset_))
        else:
            self.set_(list(key), _table_of(value, len(key), self.subset_))

    def set_(self, labels: list[Any], table: Table) -> None:
        known = [i for i, label in enumerate(labels) if label in self.columns]
        places = [self.columns.get_loc(labels[i]) for i in known]
        new = [i for i in range(len(labels)) if i not in known]
        changed = put(self.table_, places, selected(table, known)) if known else self.table_
        self.table_ = changed.beside(selected(table, new))
        self.columns = [*self.columns, *(labels[i] for i in new)]

    def __delitem__(self, label: Any) -> None:
        self.drop(columns=label, inplace=True)

    def __contains__(self, label: Any) -> bool:
        return label in self.columns

    def __iter__(self) -> Iterator[Any]:
        yield from self.columns

    def keys(self) -> Any:
        return self.columns

    def items(self) -> Iterator[tuple[Any, Series]]:
        return ((label, self[label]) for label in self.columns)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self.columns else default

    def pop(self, item: Any) -> Any:
        column = self[item]
        del self[item]
        return column

    def insert(self, loc: int, column: Any, value: Any) -> None:
        order = [*self.columns[:loc], column, *self.columns[loc:]]
        self[column] = value
        self.finished_(self[order], inplace=True)

    def assign(self, **columns: Any) -> Any:
        result = self.copy()
        for label, value in columns.items():
            result[label] = value(result) if callable(value) else value
        return result

    def join(self, other: Any) -> Any:
        return side_by_side([self, other])

    def merge(self, right: Any, how: str = "inner", on: Any = None) -> Any:
        """With a constant table that has each key once, this is a lookup."""
        [key, *others] = on if isinstance(on, list) else [on]
        if how != "left" or holds_stand_in(right) or key is None or others:
            raise Refusal(
                "`merge` is supported with a constant table, how='left' and `on` one column"
            )
        right = pandas.DataFrame(right)
        table = right.set_index(key) if key in right.columns else right
        if not table.index.is_unique or any(label in self for label in table.columns):
            raise Refusal("its `merge` repeats rows or names of columns")
        result = self.copy()
        for label, values in table.items():
            result[label] = self[key].map(values)
        return result

    def to_dict(self, orient: str = "dict") -> Records:
        if orient != "records":
            raise Refusal("`to_dict` is supported only for records")
        return Records(self.copy())

    def squeeze(self, axis: Any = None) -> Any:
        return self.iloc[:, 0] if len(self.columns) == 1 else self

    @property
    def loc(self) -> Indexer:
        return Indexer(self, "loc")

    @property
    def iloc(self) -> Indexer:
        return Indexer(self, "iloc")

    # Values

    def reduced_(
        self,
        name: str,
        axis: Any = 0,
        skipna: bool = True,
        numeric_only: bool = False,
        ddof: int = 1,
    ) -> Any:
        reductions.require_rows(name, axis, 2)
        frame = self.select_dtypes(["number", "bool"]) if numeric_only else self
        if name == "count":
            return frame.notna().sum(axis=1)
        if name in ("max", "min") and all(map(elements.time_of, frame.table_.blocks)):
            better = np.greater if name == "max" else np.less
            columns = (column for _, column in frame.items())
            return reduce(lambda x, y: x.mask(better(y, x) | x.isna(), y), columns)
        y = reductions.reduced(current().b, name, matrix_of(frame.table_), skipna=skipna, ddof=ddof)
        return Series(Table([y]), None, self.subset_)

    def dot(self, other: Any) -> Any:
        weights = other.loc[self.columns] if hasattr(other, "loc") else other
        y = as_array(self) @ weights
        if y.ndim == 1:
            return Series(y.table_, None, self.subset_)
        return Frame(y.table_, getattr(other, "columns", range(y.table_.width)), self.subset_)

    __matmul__ = dot

    def map(self, func: Any, na_action: str | None = None) -> Any:
        return self.apply(lambda column: column.map(func, na_action))

    applymap = map

    def apply(self, func: Any, axis: Any = 0, args: Sequence[Any] = (), **keywords: Any) -> Any:
        if isinstance(getattr(func, "real_", func), np.ufunc):
            return func(self, *args, **keywords)
        if axis not in _ALONG_COLUMNS:
            results = {label: func(column, *args, **keywords) for label, column in self.items()}
            return new_frame(results)
        b, kinds = current().b, {x.dtype for x in self.table_.blocks}
        is_numeric = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in self.dtypes)
        table = as_array(self).table_ if is_numeric and len(kinds) > 1 else self.table_
        columns = {label: partial(table.column, b, i) for i, label in enumerate(self.columns)}
        y = for_each_row(
            lambda: current().adapt(func)(Row(columns), *args, **keywords),
            has_python_numbers=not is_numeric,
        )
        return Series(Table([y]), None, self.subset_)

    transform = agg = apply


class Records(StandIn):
    """A dict for each row, for a DictVectorizer."""

    real_ = list

    def __init__(self, frame: Frame) -> None:
        self.frame_ = frame


class Indexer(StandIn):
    """`loc` or `iloc`, with all rows or those of a mask."""

    def __init__(self, frame: Frame, kind: str) -> None:
        self.frame_, self.kind_ = frame, kind

    def _parted(self, key: Any) -> tuple[Val | None, Any]:
        rows, columns = key if isinstance(key, tuple) else (key, ALL)
        if holds_stand_in(columns):
            raise Refusal("it chooses columns by the data")
        return mask_of(rows(self.frame_) if callable(rows) else rows), columns

    def __getitem__(self, key: Any) -> Any:
        mask, columns = self._parted(key)
        chosen = self.frame_.chosen_(getattr(self.frame_.places_, self.kind_)[:, columns])
        return chosen.like_(chosen.table_, narrowed(chosen.subset_, mask)) if mask else chosen

    def __setitem__(self, key: Any, value: Any) -> None:
        frame, (mask, columns) = self.frame_, self._parted(key)
        if self.kind_ == "loc" and pandas.api.types.is_scalar(columns) and columns not in frame:
            is_whole = not isinstance(value, Symbolic) or value.subset_ is None
            if not is_whole and not same_rows(value.subset_, mask):
                raise Refusal("it writes rows that one mask chose to those of another")
            [new] = _table_of(value, 1, None if is_whole else mask).blocks
            b = current().b
            frame.set_([columns], Table([elements.where(b, mask, new, np.nan) if mask else new]))
            return
        target = frame.chosen_(getattr(frame.places_, self.kind_)[:, columns])
        labels = [target.name] if target.ndim == 1 else list(target.columns)
        frame.set_(labels, written(target, mask, value))


def _table_of(value: Any, width: int, subset: Val | None) -> Table:
    """The columns that a value gives when it is assigned."""
    b = current().b
    if not holds_stand_in(value):
        return Table([elements.column(b, value)] * width)
    if isinstance(value, accessors.Split) and value.expands_:
        return Table([value.get(i).value_ for i in range(width)])
    if isinstance(value, accessors.Split):
        raise Refusal("a column of lists is not supported. Take one piece, as with .str[0]")
    value = value if isinstance(value, Symbolic) and value.ndim else as_array(value)
    table: Table = value.table_
    if table.width != width:
        raise ValueError(f"{table.width} columns are assigned to {width}")
    if value.subset_ is None or same_rows(value.subset_, subset):
        return Table(table.blocks)
    if not value.is_pandas_ or subset is not None:
        raise Refusal("it assigns rows that a mask has chosen")
    return Table([elements.where(b, value.subset_, x, np.nan) for x in table.blocks])


def side_by_side(parts: Sequence[Any]) -> Any:
    if not all(isinstance(part, Labelled) and part.subset_ is None for part in parts):
        raise Refusal("it joins the data with a table that has rows of its own")
    unnamed = iter(range(len(parts)))
    labels = [
        label
        for x in parts
        for label in (x.columns if x.ndim == 2 else [next(unnamed) if x.name is None else x.name])
    ]
    return Frame(Table([]).beside(*(x.table_ for x in parts)), labels)


def _require_same_rows(index: Any) -> None:
    if index is not None and not isinstance(index, RowLabels):
        raise Refusal("it gives the rows labels of its own")


def new_series(data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    _require_same_rows(index)
    name = data.name if name is None and isinstance(data, Series) else name
    series = Series(_table_of(data, 1, None), name)
    return series if dtype is None else series.astype(dtype)


def new_frame(
    data: Any = None, index: Any = None, columns: Any = None, dtype: Any = None, copy: Any = None
) -> Any:
    _require_same_rows(index)
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], Mapping):
        data = {
            label: [value] if holds_stand_in(value) else value for label, value in data[0].items()
        }
    if data is None or isinstance(data, Mapping):
        frame = Frame(Table([]), [])
        for label, value in (data or {}).items():
            frame[label] = value
    elif isinstance(data, Labelled):
        frame = data.to_frame() if data.ndim == 1 else data.copy()
    else:
        array = as_array(data)
        labels = range(array.table_.width) if columns is None else columns
        frame = Frame(Table(array.table_.blocks), labels, array.subset_)
    frame = frame if columns is None else frame.reindex(columns=columns)
    return frame if dtype is None else frame.astype(dtype)

"""What the stand-ins for a Series and for a DataFrame share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.arithmetic import around
from modelport.sources.sklearn.tracing import elements, recoding, ufuncs
from modelport.sources.sklearn.tracing.arrays import Array, as_array
from modelport.sources.sklearn.tracing.cells import cell, for_each_row
from modelport.sources.sklearn.tracing.elements import DTYPE, marked
from modelport.sources.sklearn.tracing.session import current
from modelport.sources.sklearn.tracing.symbolic import (
    OPERATORS,
    StandIn,
    Symbolic,
    combined,
    understood,
)
from modelport.tabular.table import Table

_COPIES_ON_WRITE = int(pandas.__version__.partition(".")[0]) >= 3
_SYNONYMS = {"div": "truediv", "divide": "truediv", "multiply": "mul", "subtract": "sub"}
NOTHING: Any = object()


class RowLabels(StandIn):
    """`x.index`, which serves only to label a new frame."""

    real_ = pandas.Index


class Labelled(Symbolic):
    is_pandas_ = True
    is_part_ = False  # it was taken from a frame, which before pandas 3 it may change

    def assign_(self, table: Table) -> None:
        if self.is_part_ and not _COPIES_ON_WRITE:
            raise Refusal("it changes a column that may be a view of its frame. Assign it back")
        self.table_ = table

    def finished_(self, result: Labelled, inplace: bool) -> Any:
        if not inplace:
            return result
        self.assign_(result.table_)
        vars(self).update(vars(result))
        return None

    def by_label_(self, given: Any, change: Callable[[Any, Any], Any]) -> Any:
        """Apply `change` with `given`, which for a frame may hold an entry for some columns."""
        return change(self, given)

    def __getattr__(self, name: str) -> Any:
        plain = name.removeprefix("r")
        operator = _SYNONYMS.get(plain, plain)
        if operator in OPERATORS and hasattr(self.real_, name):
            return understood(partial(self.operated_, OPERATORS[operator], name != plain), name)
        return super().__getattr__(name)

    def operated_(self, ufunc: np.ufunc, is_reflected: bool, other: Any, axis: Any = 1) -> Any:
        def compute(b: Builder, x: Any, y: Any) -> Val:
            return ufuncs.compute(b, ufunc, *((y, x) if is_reflected else (x, y)), as_pandas=True)

        return combined(compute, self, other, by_row=axis in (0, "index"))

    @property
    def index(self) -> RowLabels:
        return RowLabels()

    @property
    def empty(self) -> bool:
        return not self.table_.width

    @property
    def values(self) -> Any:
        return as_array(self)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = NOTHING) -> Array:
        array: Array = as_array(self if na_value is NOTHING else self.fillna(na_value))
        return array if dtype is None else array.astype(dtype)

    def reset_index(self, drop: bool = False, inplace: bool = False) -> Any:
        if not drop or self.subset_ is not None:
            raise Refusal("it uses the labels or places of the rows, which depend on the batch")
        return self.finished_(self.copy(), inplace)

    def infer_objects(self, copy: Any = None) -> Any:
        return self.copy()

    def pipe(self, func: Any, *arguments: Any, **keywords: Any) -> Any:
        return func(self, *arguments, **keywords)

    def astype(self, dtype: Any, copy: Any = None) -> Any:
        return self.by_label_(dtype, lambda x, own: x.each_(recoding.astype, own))

    def isna(self) -> Any:
        return self.each_(elements.expected_gaps)

    def notna(self) -> Any:
        return ~self.isna()

    isnull, notnull = isna, notna

    def fillna(self, value: Any, inplace: bool = False) -> Any:
        return self.finished_(self.by_label_(value, partial(combined, _filled)), inplace)

    def where(self, cond: Any, other: Any = np.nan, inplace: bool = False, axis: Any = 1) -> Any:
        cond, other = (x(self) if callable(x) else x for x in (cond, other))
        result = combined(elements.where, cond, self, other, by_row=axis in (0, "index"))
        return self.finished_(self.like_(result.table_, result.subset_), inplace)

    def mask(self, cond: Any, other: Any = np.nan, inplace: bool = False, axis: Any = 1) -> Any:
        return self.where(~(cond(self) if callable(cond) else cond), other, inplace, axis)

    def clip(
        self, lower: Any = None, upper: Any = None, axis: Any = 1, inplace: bool = False
    ) -> Any:
        clip = partial(ufuncs.clip, as_pandas=True)
        return self.finished_(
            combined(clip, self, lower, upper, by_row=axis in (0, "index")), inplace
        )

    def abs(self) -> Any:
        return abs(self)

    def round(self, decimals: Any = 0) -> Any:
        return self.by_label_(decimals, lambda x, own: x.each_(_rounded, own))

    def __round__(self, decimals: int = 0) -> Any:
        return self.round(decimals)

    def isin(self, values: Any) -> Any:
        if isinstance(values, (StandIn, Mapping)):
            raise Refusal("`isin` is supported only for a list of constants")
        return self.each_(recoding.isin, list(values))

    def replace(
        self, to_replace: Any, value: Any = NOTHING, inplace: bool = False, regex: bool = False
    ) -> Any:
        def change(x: Any, table: Any) -> Any:
            return x.each_(_by_patterns if regex else recoding.replaced, table)

        if not isinstance(to_replace, Mapping):
            keys = list(to_replace) if pandas.api.types.is_list_like(to_replace) else [to_replace]
            values = value if isinstance(value, (list, tuple)) else [value] * len(keys)
            result = change(self, dict(zip(keys, values, strict=True)))
        elif value is not NOTHING:
            result = self.by_label_(to_replace, lambda x, own: x.replace(own, value, regex=regex))
        elif any(isinstance(entry, Mapping) for entry in to_replace.values()):
            result = self.by_label_(to_replace, change)
        else:
            result = change(self, to_replace)
        return self.finished_(result, inplace)

    def called_(self, function: Callable[[Any], Any], na_action: str | None = None) -> Any:
        """A function of single values, on each of these."""

        own = current().adapt

        def results(b: Builder, x: Val) -> Val:
            if na_action is None:
                return for_each_row(lambda: own(function)(cell(x)))
            return for_each_row(lambda: np.nan if _is_gap(b, x) else own(function)(cell(x)))

        return self.each_(results)


def _is_gap(b: Builder, x: Val) -> bool:
    return bool(cell(elements.isna(b, x)))


def _filled(b: Builder, x: Val, value: Any) -> Val:
    gaps = elements.expected_gaps(b, x)
    if elements.is_text(x) != elements.is_text(value) and not elements.is_gap(value):
        # The column would mix text and numbers, but only if it has a gap.
        return elements.guarded(b, x, gaps, "gap_filled_with_another_type")
    if not (x.dtype.is_floating_point() or elements.is_text(x) or elements.time_of(x)):
        return x
    is_categorical = isinstance(recoding.dtype_of(x), pandas.CategoricalDtype)
    y = elements.where(b, gaps, value, x)
    return marked(y, DTYPE, DTYPE.of(x.value)) if is_categorical else y


def _rounded(b: Builder, x: Val, decimals: int) -> Val:
    return x if elements.is_text(x) or elements.time_of(x) else around(b, x, decimals)


def _by_patterns(b: Builder, x: Val, table: Mapping[Any, Any]) -> Val:
    for pattern, new in table.items() if elements.is_text(x) else ():
        if isinstance(new, str):
            x = recoding.text_method(b, x, "replace", pattern, new, regex=True)
        else:
            x = elements.where(b, recoding.text_method(b, x, "contains", pattern, na=False), new, x)
    return x

"""The functions of pandas, for stand-ins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas

from modelport.core.errors import Refusal
from modelport.ir import INT64, STRING, Builder, Val
from modelport.sources.sklearn.tracing import calendar, elements, frames, recoding
from modelport.sources.sklearn.tracing.arrays import Array
from modelport.sources.sklearn.tracing.dummies import Dummies
from modelport.sources.sklearn.tracing.frames import Frame, Series
from modelport.sources.sklearn.tracing.session import current
from modelport.sources.sklearn.tracing.symbolic import (
    traces,
    with_constants,
)
from modelport.tabular.table import Table
from modelport.tabular.times import NOT_A_TIME, Time, timed

traces(pandas.DataFrame)(frames.new_frame)
traces(pandas.DatetimeIndex)(lambda data: to_datetime(frames.new_series(data)).dt)
traces(pandas.Series)(frames.new_series)
traces(pandas.isna)(lambda obj: obj.each_(elements.expected_gaps))
traces(pandas.notna)(lambda obj: ~obj.each_(elements.expected_gaps))


@traces(pandas.concat)
def concat(objs: Sequence[Any], axis: Any = 0, sort: bool = False, copy: Any = None) -> Any:
    if axis not in (1, "columns"):
        raise Refusal("it joins tables along the rows")
    parts = list(objs)
    has_dummies = any(isinstance(part, Dummies) for part in parts)
    return Dummies.among(parts) if has_dummies else frames.side_by_side(parts)


traces(pandas.merge)(Frame.merge)


@traces(pandas.cut)
def cut(x: Any, bins: Any, right: bool = True, labels: Any = None, **settings: Any) -> Any:
    series = x if isinstance(x, Series) else frames.new_series(x)
    return with_constants(recoding.cut, series, bins, right=right, labels=labels, **settings)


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

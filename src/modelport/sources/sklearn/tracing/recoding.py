"""Values to other values: by type, by table and by band."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, STRING, Builder, Val
from modelport.ops.arithmetic import is_float, isfinite
from modelport.ops.searching import searchsorted
from modelport.sources.sklearn.tracing import calendar, elements, strings, ufuncs
from modelport.sources.sklearn.tracing.elements import DTYPE, IS_WHOLE, is_gap, marked, time_of
from modelport.tabular import encoders, missing, times
from modelport.tabular.missing import IS_SETTLED

_NUMBER = r"(?i)\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?|inf|infinity|nan)\s*"
_INTEGER = r"\s*[-+]?\d{1,18}\s*"


def dtype_of(x: Val) -> Any:
    """The type that pandas would show."""
    if DTYPE.is_set(x.value):
        return DTYPE.of(x.value)
    if time := time_of(x):
        return pandas.DatetimeTZDtype("us", time.zone) if time.zone else time.dtype
    if x.dtype == STRING:
        return pandas.Series([""]).dtype
    return np.dtype(np.int64) if IS_WHOLE.of(x.value) else x.dtype.numpy()


def places(b: Builder, x: Val, keys: Sequence[Any]) -> Val:
    """The place of each value among the keys, or -1. A key of another kind matches nothing."""
    if time := time_of(x):
        moments = [elements.as_time(b, key, time).const for key in keys]
        return encoders.lookup(b, x, np.array(moments, np.int64))
    is_text = x.dtype == STRING
    for key in () if is_text else keys:
        ufuncs.require_no_number(key)
    own = {
        place: key if is_text or not is_gap(key) else np.nan
        for place, key in enumerate(keys)
        if is_gap(key) or encoders.is_text([key]) == is_text
    }
    x = elements.settled(b, x) if is_text else b.cast(x, DOUBLE) if x.dtype == FLOAT else x
    return encoders.lookup(b, x, list(own.values()), list(own))


def isin(b: Builder, x: Val, keys: Iterable[Any]) -> Val:
    return places(b, x, list(keys)) > -1


def taken(b: Builder, values: Sequence[Any], index: Val) -> Val:
    """`values[index]`, for constants of one kind, and gaps."""
    known = [value for value in values if not is_gap(value)]
    if encoders.is_text(known):
        if not all(encoders.is_text([value]) for value in known):
            raise Refusal("it mixes text and numbers in one column, which a tensor cannot hold")
        spelled = np.array(list(map(missing.spelled, values)), object)
        return marked(b.Gather(spelled, index), IS_SETTLED)
    if known and (time := time_of(known[0])):
        return times.timed(b.Gather(times.microseconds(times.as_times(values)), index), time)
    numbers = np.array([np.nan if is_gap(value) else value for value in values])
    if numbers.ndim != 1 or numbers.dtype.kind not in "biuf":
        raise Refusal("it looks up values that are no numbers, texts or times")
    y = b.Gather(numbers, index)
    return marked(y, IS_WHOLE, is_float(y) and elements.is_whole(known))


def mapped(b: Builder, x: Val, table: Mapping[Any, Any], default: Any) -> Val:
    index = places(b, x, list(table))
    if not isinstance(default, Val):
        return taken(b, [*table.values(), default], index)
    if all(map(is_gap, table.values())):
        return elements.where(b, index < 0, default, np.nan)
    return elements.where(b, index < 0, default, taken(b, list(table.values()), index))


def replaced(b: Builder, x: Val, table: Mapping[Any, Any]) -> Val:
    """Where texts become numbers or the reverse, a value that would stay fails the run."""
    is_text = x.dtype == STRING
    own = {k: v for k, v in table.items() if is_gap(k) or encoders.is_text([k]) == is_text}
    for key in table.keys() - own.keys():
        ufuncs.require_no_number(key)
    if not own:
        return x
    if any(map(is_gap, own)):
        x = elements.where(b, elements.expected_gaps(b, x), np.nan, x) if is_text else x
        own = {np.nan if is_gap(key) else key: value for key, value in own.items()}
    if all(is_gap(value) or encoders.is_text([value]) == is_text for value in own.values()):
        return mapped(b, x, own, x)
    stays = ~isin(b, x, own) & ~elements.isna(b, x)
    return elements.guarded(b, mapped(b, x, own, np.nan), stays, "unknown_category")


def astype(b: Builder, x: Val, wanted: Any) -> Val:
    """pandas' conversion, which takes its own types as well as NumPy's."""
    wanted = getattr(wanted, "real_", wanted)  # the user's `str` and `float` are twins
    dtype = pandas.api.types.pandas_dtype(wanted)
    if isinstance(dtype, pandas.CategoricalDtype):
        return _categorical(b, x, dtype)
    if isinstance(dtype, pandas.StringDtype) or dtype.kind == "U":
        return _as_strings(b, x, wanted)
    if dtype.kind == "O":
        return _retagged(b, x, dtype)
    if dtype.kind == "M":
        return _retagged(b, calendar.to_datetime(b, x), dtype)
    if not isinstance(dtype, np.dtype):  # it is one of those that have a value for a gap
        y = astype(b, x, float)
        return marked(elements.alike(b.Identity(y), y), IS_WHOLE, dtype.kind in "iu")
    if dtype.kind == "b":
        return elements.truth(b, x)
    if time_of(x):
        if dtype != np.int64 or not DTYPE.is_set(x.value):
            raise Refusal("it takes a time for a number. Divide a duration by a Timedelta")
        return calendar.in_unit(b, x, pandas.Series(dtype=DTYPE.of(x.value)).dt.unit)
    if x.dtype == STRING:
        x = to_number(b, x, is_integer=dtype.kind in "iu")
    if dtype.kind in "iu" and is_float(x):
        is_finite = isfinite(b, x)
        x = elements.guarded(b, b.Where(is_finite, x, 0), ~is_finite, "gap_in_integers")
    y = b.cast(x, dtype)
    return y if elements.is_plain(y) else b.Identity(y)


def _retagged(b: Builder, x: Val, dtype: Any) -> Val:
    return marked(elements.alike(b.Identity(x), x), DTYPE, dtype)


def _categorical(b: Builder, x: Val, dtype: Any) -> Val:
    if dtype.categories is None:
        return x if isinstance(dtype_of(x), pandas.CategoricalDtype) else _retagged(b, x, dtype)
    return marked(elements.where(b, isin(b, x, dtype.categories), x, np.nan), DTYPE, dtype)


def _as_strings(b: Builder, x: Val, wanted: Any) -> Val:
    """Releases of pandas differ on whether a gap stays one."""
    probe = pandas.Series([np.nan, None], dtype=object).astype(wanted)
    if x.dtype == STRING:
        for_nan, for_none = probe
        x = elements.settled(b, x)
        y = mapped(b, x, {np.nan: for_nan, None: for_none}, x)
    else:
        y = elements.where(b, elements.isna(b, x), probe[0], spelled(b, x))
    return marked(y, DTYPE, probe.dtype)


def spelled(b: Builder, x: Val) -> Val:
    """Python's `str` of a whole number or a boolean."""
    if x.dtype == BOOL:
        return elements.where(b, x, "True", "False")
    if not elements.is_whole(x) or time_of(x):
        raise Refusal("it turns floats or times into text, which ONNX spells in another way")
    whole = b.cast(b.Where(b.IsNaN(x), 0, x) if is_float(x) else x, INT64)
    return marked(b.cast(whole, STRING), IS_SETTLED)


def to_number(b: Builder, x: Val, *, is_integer: bool = False, coerce: bool = False) -> Val:
    """With `coerce`, a text that is no number gives NaN."""
    x = elements.settled(b, x)
    is_number = b.RegexFullMatch(x, pattern=_INTEGER if is_integer else _NUMBER)
    if is_integer:
        return elements.guarded(
            b, b.cast(b.Where(is_number, x, "0"), INT64), ~is_number, "no_number"
        )
    y = b.cast(b.Where(is_number, x, "nan"), DOUBLE)
    if coerce:
        return y
    return elements.guarded(b, y, ~is_number & ~elements.isna(b, x), "no_number")


def cut(b: Builder, x: Val, bins: Any, **settings: Any) -> Val:
    """pandas itself bins each edge and a point between each two, and rows look their part up."""
    if np.ndim(bins) == 0 or settings.get("retbins"):
        raise Refusal("with a number of bins, pd.cut takes their edges from the whole batch")
    if x.dtype == STRING or time_of(x):
        raise Refusal("pd.cut is supported only for numbers")
    is_intervals = isinstance(bins, pandas.IntervalIndex)
    edges = np.unique(np.r_[bins.left, bins.right] if is_intervals else bins).astype(float)
    inner = np.r_[np.nextafter(edges[0], -np.inf), np.nextafter(edges, np.inf)]
    points = np.r_[np.c_[inner[:-1], edges].ravel(), inner[-1], np.nan]
    bands = pandas.cut(points, bins, **settings)
    x, limits = b.cast(x, DOUBLE), b.const(edges)
    part = searchsorted(b, limits, x, "left") + searchsorted(b, limits, x, "right")
    y = taken(b, list(bands), b.Where(b.IsNaN(x), len(points) - 1, part))
    if settings.get("labels") is False:
        return marked(y, IS_WHOLE)
    return marked(y, DTYPE, bands.dtype)


def codes(b: Builder, x: Val) -> Val:
    categories = getattr(dtype_of(x), "categories", None)
    if categories is None:
        raise Refusal("its codes depend on the categories that happen to be in the batch")
    return places(b, x, list(categories))


def text_method(b: Builder, x: Val, name: str, *arguments: Any, na: Any = ..., **more: Any) -> Val:
    """A method of `Series.str`, which passes gaps on."""
    y, gaps = (
        strings.METHODS[name](b, elements.settled(b, x), *arguments, **more),
        elements.isna(b, x),
    )
    if y.dtype == STRING:
        y = marked(y, IS_SETTLED)
        return elements.where(b, gaps, x, y)
    if na is ... and y.dtype == BOOL:  # it depends on the column's type and on pandas' release
        na = pandas.Series(["", None], dtype=_text_type(x)).str.isdigit()[1]
    return elements.where(b, gaps, np.nan if na is ... else na, y)


def _text_type(x: Val) -> Any:
    return None if isinstance(dtype_of(x), pandas.CategoricalDtype) else dtype_of(x)

"""Numbers, texts and times in traced code, and their gaps.

An operand is a constant or a value `[N, k]` of the graph. Texts and times have one column each.
"""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, INT64, STRING, Builder, Val
from modelport.ir.annotations import Annotation
from modelport.ops import assertion, reduction
from modelport.sources.sklearn.tracing.session import current, decide
from modelport.tabular import missing, times
from modelport.tabular.encoders import find_gaps, lookup
from modelport.tabular.missing import EMPTY, IS_SETTLED, NAN, NONE, is_missing
from modelport.tabular.retyping import allow_gaps, require_dates
from modelport.tabular.times import NOT_A_TIME, TIME, Time, timed

DTYPE = Annotation[Any]("dtype", None)  # that of pandas, where the graph's does not tell it
IS_WHOLE = Annotation("is_whole", False)  # floats that pandas holds as integers, but beside a gap
_FACTS: tuple[Annotation[Any], ...] = (DTYPE, IS_WHOLE, IS_SETTLED, TIME)


def alike(y: Val, x: Val) -> Val:
    """`y`, which holds the same kind of values as `x`."""
    for fact in _FACTS:
        if fact.is_set(x.value):
            fact.set(y.value, fact.of(x.value))
    return y


def marked(y: Val, fact: Annotation[Any], value: Any = True) -> Val:
    if value is not None and value is not False:
        fact.set(y.value, value)
    return y


def is_plain(x: Val) -> bool:
    """Whether it may be joined with other columns of its type."""
    return x.dtype != STRING and not any(fact.is_set(x.value) for fact in _FACTS)


def is_text(x: Any) -> bool:
    return x.dtype == STRING if isinstance(x, Val) else isinstance(x, str)


def is_gap(x: Any) -> bool:
    return not isinstance(x, Val) and np.ndim(x) == 0 and is_missing(x)


def is_whole(x: Any) -> bool:
    if isinstance(x, Val):
        return x.dtype.is_integer() or IS_WHOLE.of(x.value)
    return np.asarray(x).dtype.kind in "iu"


def time_of(x: Any) -> Time | None:
    if isinstance(x, Val):
        return TIME.of(x.value)
    if not times.is_time(x):
        return None
    return Time(isinstance(x, (timedelta, np.timedelta64)), times.zone_of(x))


def as_time(b: Builder, x: Any, like: Time) -> Val:
    """An operand beside a time, as microseconds. pandas reads a text there as a time."""
    import pandas

    if isinstance(x, Val):
        require_dates(x)
        if time_of(x) is None:
            raise Refusal("it mixes times with numbers or text")
        return x
    if isinstance(x, str):
        x = pandas.Timedelta(x) if like.is_duration else pandas.Timestamp(x)
        x = x.tz_localize(like.zone) if like.zone and x.tz is None else x
    if not is_gap(x) and not times.is_time(x):
        raise Refusal(f"it combines a time with a {type(x).__name__}")
    return b.const(times.microseconds(times.as_times([x]))[0])


def settled(b: Builder, x: Val) -> Val:
    """Text in which "" is itself, and None and NaN are spelled out, however the input has them."""
    if IS_SETTLED.of(x.value):
        return x
    place = lookup(b, x, [np.nan, None, EMPTY])
    missing.FINDS_GAPS.set(place.value, True)
    spelled = b.Gather(np.array([NAN, NONE, ""], object), place)
    return marked(alike(b.Where(place < 0, x, spelled), x), IS_SETTLED)


def as_text(b: Builder, x: Any) -> Val:
    if not is_text(x) and not is_gap(x):
        raise Refusal("it mixes text and numbers in one column, which a tensor cannot hold")
    return settled(b, x) if isinstance(x, Val) else b.const(missing.spelled(x))


def isna(b: Builder, x: Val) -> Val:
    if x.dtype == STRING:
        return find_gaps(b, x, [np.nan, None])
    if time_of(x):
        return b.Equal(x, NOT_A_TIME)
    return b.IsNaN(x) if x.dtype.is_floating_point() else b.full(b.shape(x), False)


def expected_gaps(b: Builder, x: Val) -> Val:
    """`isna`, for code that shows by asking that an input can have gaps."""
    allow_gaps(x)
    return isna(b, x)


def truth(b: Builder, x: Any) -> Val:
    if not isinstance(x, Val):
        return b.const(np.asarray(x, bool))
    if time_of(x):
        raise Refusal("it takes a time for true or false")
    if x.dtype == STRING:
        return lookup(b, settled(b, x), ["", None]) < 0
    return x if x.dtype == BOOL else ~b.Equal(x, 0)


def numpy_type(x: Any) -> Any:
    """What NumPy promotes by. A Python number has no width of its own."""
    if isinstance(x, Val):
        return x.dtype.numpy()
    return x if type(x) in (int, float) else np.asarray(x).dtype


def where(b: Builder, condition: Any, x: Any, y: Any) -> Val:
    condition = truth(b, condition)
    if time := time_of(x) or time_of(y):
        return timed(b.Where(condition, as_time(b, x, time), as_time(b, y, time)), time)
    if is_text(x) or is_text(y):
        chosen = marked(b.Where(condition, as_text(b, x), as_text(b, y)), IS_SETTLED)
        known = (DTYPE.of(part.value) for part in (x, y) if isinstance(part, Val))
        return marked(chosen, DTYPE, next((kind for kind in known if kind is not None), None))
    are_whole = all(is_gap(part) or is_whole(part) for part in (x, y))
    x, y = (np.nan if is_gap(part) else part for part in (x, y))
    dtype = np.result_type(numpy_type(x), numpy_type(y))
    if dtype.kind not in "biuf":
        raise Refusal("it chooses between values that are no numbers, texts or times")
    chosen = b.Where(condition, b.const(x, dtype), b.const(y, dtype))
    return marked(chosen, IS_WHOLE, are_whole and dtype.kind == "f")


def whole_or_nan(b: Builder, y: Val, gaps: Val) -> Val:
    return marked(b.Where(gaps, np.nan, b.cast(y, DOUBLE)), IS_WHOLE)


def guarded(b: Builder, y: Val, bad: Val, why: str, error: type[Exception] = ValueError) -> Val:
    """`y`, in a graph whose run fails at a node named `why` where Python raises an error."""
    trace = current()
    if trace.route is not None and trace.route.is_turn:
        raise Refusal("its loop over the pieces of a text does what can fail for some")
    if trace.route is not None:  # the user's function may catch it
        if decide(bad):
            raise error(why)
        return y
    bad = bad & trace.subset if trace.subset else bad
    with b.layer(b.scoped(why)):
        return alike(
            b.declare(assertion.unless(b, reduction.any_(b, bad, None), y), None, y.dims), y
        )


def column(b: Builder, value: Any) -> Val:
    """An operand with a value for each row."""
    if isinstance(value, Val):
        return value
    sizes = b.vector(b.dim(current().rows, 0), 1)
    if time := time_of(value):
        return timed(b.full(sizes, as_time(b, value, time), INT64), time)
    if is_text(value):
        return marked(b.full(sizes, value), IS_SETTLED)
    array = np.asarray(np.nan if is_gap(value) else value)
    if array.ndim or array.dtype.kind not in "biuf":
        raise Refusal(f"it makes a column of a {type(value).__name__}, not of its input")
    return b.full(sizes, b.const(array))

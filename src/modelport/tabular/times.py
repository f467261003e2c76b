"""Dates, times and durations, which a graph holds as int64 microseconds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Array, Val
from modelport.ir import graph as ir
from modelport.ir.annotations import Annotation

NOT_A_TIME = -(2**63)  # as in NumPy and pandas
_DURATION, _INSTANT = "microseconds", "microseconds since 1970-01-01T00:00"


@dataclass(frozen=True)
class Time:
    """What a column of microseconds means. With a zone they count from midnight in UTC."""

    is_duration: bool = False
    zone: str | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("m8[us]" if self.is_duration else "M8[us]")


TIME = Annotation[Time | None]("time", None)


def timed(x: Val, time: Time | None) -> Val:
    if time is not None:
        TIME.set(x.value, time)
    return x


def state(port: ir.Value, time: Time) -> None:
    """Say in an input's metadata how a time is sent."""
    TIME.set(port, time)
    port.metadata_props["unit"] = _DURATION if time.is_duration else _INSTANT
    port.metadata_props["missing"] = str(NOT_A_TIME)
    if time.zone:
        port.metadata_props["time_zone"] = time.zone


def stated(port: ir.Value) -> Time | None:
    unit, zone = map(port.metadata_props.get, ("unit", "time_zone"))
    return Time(unit == _DURATION, zone) if unit in (_DURATION, _INSTANT) else None


def is_time(value: Any) -> bool:
    return isinstance(value, (date, timedelta, np.datetime64, np.timedelta64))


def zone_of(value: Any) -> str | None:
    """The name of a time's zone, or else its offset, as in `UTC+02:00`."""
    zone = getattr(value, "tzinfo", None)
    return None if zone is None else str(getattr(zone, "key", zone))


def as_times(values: Iterable[Any]) -> Array:
    """Python's, NumPy's or pandas' times as one array. Those with a zone are given in UTC."""
    known = [value if is_time(value) and value == value else None for value in values]
    time = Time(any(isinstance(value, (timedelta, np.timedelta64)) for value in known))
    return np.array(list(map(_without_zone, known)), time.dtype)


def _without_zone(value: Any) -> Any:
    return value.astimezone(UTC).replace(tzinfo=None) if zone_of(value) else value


def microseconds(times: Array) -> Array:
    return times.astype(Time(times.dtype.kind == "m").dtype).view(np.int64)


def parsed(texts: Iterable[str], column: str) -> Array:
    """Texts in the form of ISO 8601 as Python's times, with None for an empty one."""
    values: list[datetime | None] = []
    for text in map(str.strip, texts):
        try:
            values.append(datetime.fromisoformat(text.replace("/", "-")) if text else None)
        except ValueError as error:
            raise ModelportError(
                f"the column {quoted(column)} holds {quoted(text)} where a date belongs. "
                "Write dates as 2024-01-31, or as 2024-01-31 17:30:00."
            ) from error
    if len({value.tzinfo is None for value in values if value}) > 1:
        raise ModelportError(f"only some times in the column {quoted(column)} have a time zone")
    return np.array(values, object)


def as_texts(times: Array) -> Array:
    """In the form of ISO 8601, with None for a gap."""
    texts = np.datetime_as_string(times, "auto") if times.dtype.kind == "M" else times.astype(str)
    return np.where(np.isnat(times), np.array(None), texts.astype(object))


def for_library(values: Array, time: Time) -> Array:
    """Microseconds as the times that pandas takes."""
    times = values.astype(np.int64).view(time.dtype)
    if time.zone is None:
        return times
    import pandas

    local = pandas.DatetimeIndex(times.ravel(), tz="UTC").tz_convert(time.zone)
    return np.array(list(local), object).reshape(values.shape)

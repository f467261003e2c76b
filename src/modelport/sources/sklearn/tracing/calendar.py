"""The parts of dates and durations, and dates from text."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, DOUBLE, INT64, STRING, Array, Builder, Val
from modelport.ops.arithmetic import floor_divide
from modelport.ops.searching import searchsorted
from modelport.sources.sklearn.tracing import elements, strings
from modelport.sources.sklearn.tracing.elements import DTYPE, marked, time_of
from modelport.tabular import text
from modelport.tabular.missing import IS_SETTLED
from modelport.tabular.times import NOT_A_TIME, Time, timed

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
_MARCH_0 = 719_468  # days from the first of March of the year 0 to 1970
_ZONED_YEARS = ("1900", "2100")


class Moment:
    """The local date and time of each row. A gap counts as the start of 1970."""

    def __init__(self, b: Builder, x: Val) -> None:
        self.b, self.time = b, time_of(x) or Time()
        self.gaps = elements.isna(b, x)
        self.local = b.Where(self.gaps, 0, x)
        if self.time.zone:
            starts, offsets = _offsets(self.time.zone)
            place = searchsorted(b, b.const(starts), self.local, "right") - 1
            is_beyond = (place < 0) | (place >= len(offsets) - 1)
            self.local += elements.guarded(b, b.Gather(offsets, place), is_beyond, "year_in_zone")

    @cached_property
    def days(self) -> Val:
        return floor_divide(self.b, self.local, self.b.const(DAY))

    def within(self, period: int, unit: int) -> Val:
        return self.b.Mod(self.local, period) / unit

    @cached_property
    def date(self) -> tuple[Val, Val, Val]:
        return _civil(self.b, self.days)

    @cached_property
    def weekday(self) -> Val:
        return self.b.Mod(self.days + 3, 7)

    @cached_property
    def tomorrow(self) -> tuple[Val, Val, Val]:
        return _civil(self.b, self.days + 1)

    @cached_property
    def iso(self) -> tuple[Val, Val]:
        """The year and the week, which are those of the week's Thursday."""
        thursday = self.days - self.weekday + 3
        year = _civil(self.b, thursday)[0]
        return year, (thursday - _days(self.b, year, 1, 1)) / 7 + 1

    def is_first(self, date: tuple[Val, Val, Val], months: int) -> Val:
        return self.b.Equal(date[2], 1) & self.b.Equal(self.b.Mod(date[1] - 1, months), 0)


def _civil(b: Builder, days: Val) -> tuple[Val, Val, Val]:
    """Year, month and day. Years that start in March have their leap day last."""
    quarters = (days + _MARCH_0) * 4 + 3
    century, of_century = quarters / 146_097, b.Mod(quarters, 146_097) / 4 * 4 + 3
    fifths = b.Mod(of_century, 1461) / 4 * 5 + 2
    from_march = fifths / 153
    year = century * 100 + of_century / 1461 + from_march / 10
    return year, b.Mod(from_march + 2, 12) + 1, b.Mod(fifths, 153) / 5 + 1


def _days(b: Builder, year: Val, month: Any, day: Any) -> Val:
    """Since 1970. The month may be 13."""
    months = year * 12 + month - 3
    year, from_march = months / 12, b.Mod(months, 12)
    leap_days = year / 4 - year / 100 + year / 400
    return b.Add(year * 365 + leap_days + (from_march * 153 + 2) / 5, day) - (_MARCH_0 + 1)


def _month_length(b: Builder, year: Val, month: Any) -> Val:
    return _days(b, year, month + 1, 1) - _days(b, year, month, 1)


@cache
def _offsets(zone: str) -> tuple[Array, Array]:
    """When a zone's offset changes, and to what. The last entry is the end of the table."""

    def at(moments: Array) -> Array:
        utc = pandas.DatetimeIndex(moments.view("M8[us]"), tz="UTC")
        return np.asarray(utc.tz_convert(zone).tz_localize(None).asi8 - moments)

    first, last = np.array(_ZONED_YEARS, "M8[us]").view(np.int64).tolist()
    days = np.arange(first, last, DAY)
    changes = np.flatnonzero(np.diff(at(days)))
    before, after = days[changes], days[changes + 1]
    while np.any(after - before > 1):
        middle = (before + after) // 2
        has_changed = at(middle) == at(after)
        before, after = np.where(has_changed, before, middle), np.where(has_changed, middle, after)
    starts = np.r_[days[0], after, days[-1]]
    return starts, at(starts)


DATE_PARTS: dict[str, Callable[[Moment], Val]] = {
    "year": lambda m: m.date[0],
    "month": lambda m: m.date[1],
    "day": lambda m: m.date[2],
    "hour": lambda m: m.within(DAY, HOUR),
    "minute": lambda m: m.within(HOUR, MINUTE),
    "second": lambda m: m.within(MINUTE, SECOND),
    "microsecond": lambda m: m.within(SECOND, 1),
    "quarter": lambda m: (m.date[1] + 2) / 3,
    **dict.fromkeys(("dayofweek", "day_of_week", "weekday"), lambda m: m.weekday),
    **dict.fromkeys(("dayofyear", "day_of_year"), lambda m: m.days - _days(m.b, m.date[0], 1, 0)),
    **dict.fromkeys(("days_in_month", "daysinmonth"), lambda m: _month_length(m.b, *m.date[:2])),
    "is_leap_year": lambda m: _month_length(m.b, m.date[0], 2) > 28,
    "is_month_start": lambda m: m.is_first(m.date, 1),
    "is_quarter_start": lambda m: m.is_first(m.date, 3),
    "is_year_start": lambda m: m.is_first(m.date, 12),
    "is_month_end": lambda m: m.is_first(m.tomorrow, 1),
    "is_quarter_end": lambda m: m.is_first(m.tomorrow, 3),
    "is_year_end": lambda m: m.is_first(m.tomorrow, 12),
    "iso_year": lambda m: m.iso[0],
    "iso_day": lambda m: m.weekday + 1,
    "week": lambda m: m.iso[1],
}
SPAN_PARTS: dict[str, Callable[[Moment], Val]] = {
    "days": lambda m: m.days,
    "seconds": lambda m: m.within(DAY, SECOND),
    "microseconds": lambda m: m.within(SECOND, 1),
}


def parts_of(x: Val) -> dict[str, Callable[[Moment], Val]]:
    return SPAN_PARTS if (time_of(x) or Time()).is_duration else DATE_PARTS


def part(b: Builder, x: Val, name: str) -> Val:
    moment = Moment(b, x)
    y = parts_of(x)[name](moment)
    return y & ~moment.gaps if y.dtype == BOOL else elements.whole_or_nan(b, y, moment.gaps)


def _named(b: Builder, x: Val, names: Any, name: str, first: int) -> Val:
    moment = Moment(b, x)
    y = b.Gather(np.array(names, object), DATE_PARTS[name](moment) - first)
    return elements.where(b, moment.gaps, np.nan, marked(y, IS_SETTLED))


def _formatted(b: Builder, x: Val, date_format: str) -> Val:
    moment, two_digits = Moment(b, x), [f"{number:02}" for number in range(60)]
    numbers = {"m": "month", "d": "day", "H": "hour", "M": "minute", "S": "second"}
    tables = {key: (name, two_digits, 0) for key, name in numbers.items()}
    tables |= {key: ("weekday", list(_WEEK.strftime(f"%{key}")), 0) for key in "aAuw"}
    tables |= {key: ("month", list(_YEAR.strftime(f"%{key}")), 1) for key in "bB"}

    def spelled(piece: str) -> Any:
        if piece == "%Y":
            return b.cast(moment.date[0], STRING)
        if piece[0] == "%" and piece[1:] not in tables:
            raise Refusal(f"the directive {quoted(piece)} is not supported")
        if piece[0] != "%":
            return b.const(piece)
        name, texts, first = tables[piece[1]]
        return b.Gather(np.array(texts, object), DATE_PARTS[name](moment) - first)

    y = reduce(b.StringConcat, map(spelled, re.findall("%.?|[^%]+", date_format)))
    return elements.where(b, moment.gaps, np.nan, marked(y, IS_SETTLED))


def _floor(b: Builder, x: Val, freq: str) -> Val:
    time = time_of(x)
    if time is None or time.zone:
        raise Refusal("rounding a time with a time zone is not supported")
    step = pandas.tseries.frequencies.to_offset(freq).nanos // 1000
    return timed(b.Where(elements.isna(b, x), x, x - b.Mod(x, step)), time)


def _in_zone(b: Builder, x: Val, tz: Any) -> Val:
    return timed(b.Identity(x), Time(zone=None if tz is None else str(tz)))


def _localized(b: Builder, x: Val, tz: Any) -> Val:
    if tz is None:
        moment = Moment(b, x)
        return timed(b.Where(moment.gaps, NOT_A_TIME, moment.local), Time())
    if str(tz) != "UTC":
        raise Refusal("of all time zones, tz_localize is supported only for UTC")
    return _in_zone(b, x, tz)


_WEEK, _YEAR = (pandas.date_range("2024", periods=n, freq=f) for n, f in ((7, "D"), (12, "MS")))
METHODS: dict[str, Callable[..., Val]] = {
    "day_name": lambda b, x: _named(b, x, _WEEK.day_name(), "weekday", 0),
    "month_name": lambda b, x: _named(b, x, _YEAR.month_name(), "month", 1),
    "total_seconds": lambda b, x: b.Where(elements.isna(b, x), np.nan, b.cast(x, DOUBLE) / SECOND),
    "normalize": lambda b, x: _floor(b, x, "D"),
    "floor": _floor,
    "strftime": _formatted,
    "tz_convert": _in_zone,
    "tz_localize": _localized,
}


def in_unit(b: Builder, x: Val, unit: str) -> Val:
    """The integer that pandas holds for a time."""
    per_second = {"s": 1, "ms": 1000, "us": SECOND, "ns": 1000 * SECOND}[unit]
    y = x * 1000 if unit == "ns" else floor_divide(b, x, b.const(SECOND // per_second))
    return b.Where(elements.isna(b, x), x, y)


def from_count(b: Builder, x: Val, unit: str, time: Time) -> Val:
    """So many units, as a duration or since 1970."""
    step, gaps = pandas.Timedelta(1, unit) / pandas.Timedelta(1, "us"), elements.isna(b, x)
    count = b.Round(b.Where(gaps, 0, b.cast(x, DOUBLE)) * float(step))
    return timed(b.Where(gaps, NOT_A_TIME, b.cast(count, INT64)), time)


def from_fields(b: Builder, fields: dict[str, Val]) -> tuple[Val, Val]:
    """The time, and whether there is such a one. The keys are the directives of `strptime`."""
    year, month, day = fields["Y"], fields.get("m", b.const(1)), fields.get("d", b.const(1))
    checks = [year > 0, month > 0, month < 13, day > 0, day <= _month_length(b, year, month)]
    y = _days(b, year, month, day) * DAY
    for key, unit, limit in (("H", HOUR, 24), ("M", MINUTE, 60), ("S", SECOND, 60)):
        if key in fields:
            y += fields[key] * unit
            checks.append(fields[key] < limit)
    return y + fields["f"] if "f" in fields else y, reduce(b.And, checks)


_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?([ T]\d\d:\d\d(:\d\d(\.\d{1,9})?)?)?"
_DIRECTIVES = {"Y": r"\d{4}", **dict.fromkeys("mdHMS", r"\d\d?")}


def to_datetime(b: Builder, x: Val, format: str | None = None, coerce: bool = False) -> Val:
    """Without a format, pandas guesses one from the batch, so only year-month-day is safe."""
    if time_of(x):
        return x
    if x.dtype != STRING:
        raise Refusal("it takes numbers for dates, and gives no unit")
    x, is_iso = elements.settled(b, x), format in (None, "ISO8601", "mixed")
    pattern, keys = (_ISO, "YmdHMS") if is_iso else _layout(format or "")
    fits = b.RegexFullMatch(x, pattern=pattern)
    digits = b.Where(fits, x, "")
    if is_iso or not re.search("%.%", format or ""):
        numbers = text.padded(b, strings.findall(b, digits, "[0-9]+").texts, len(keys))
        pieces = [numbers[:, place : place + 1] for place in range(len(keys) + 1)]
    else:
        digits = strings.replace(b, digits, "[^0-9]", "", regex=True)
        ends = np.cumsum([0, *(4 if key == "Y" else 2 for key in keys)]).tolist()
        pieces = [strings.sliced(b, digits, *ends[at : at + 2]) for at in range(len(keys))]
    pieces = [b.declare(piece, None, x.dims) for piece in pieces]
    fields = {k: b.cast(b.StringConcat("0", p), INT64) for k, p in zip(keys, pieces, strict=False)}
    if is_iso:
        fraction = b.cast(b.StringConcat("0.", pieces[-1]), DOUBLE)
        fields["f"] = b.cast(b.Round(fraction * 1e9), INT64) / 1000
    y, exists = from_fields(b, fields)
    is_read = fits & exists
    y = marked(timed(b.Where(is_read, y, NOT_A_TIME), Time()), DTYPE, _parsed_type())
    if coerce and not is_iso:
        return y
    is_blank = elements.isna(b, x) | text.is_among(b, x, ["", "NaT", "nan"])
    # pandas may read a date in another form, which must not silently become a gap.
    may_be_date = ~fits & b.RegexFullMatch(x, pattern=r"(?s).*\d.*") if coerce else ~is_read
    return elements.guarded(b, y, may_be_date & ~is_blank, "no_iso_date" if is_iso else "no_date")


def _parsed_type() -> Any:
    return pandas.to_datetime(pandas.Series(["2024-01-01"])).dtype


def _layout(format: str) -> tuple[str, str]:
    """A pattern for RE2, and the directives in their order."""
    keys, is_packed = "".join(re.findall("%(.)", format)), bool(re.search("%.%", format))
    if not set(keys) <= set(_DIRECTIVES) or "Y" not in keys or re.search(r"\d", format):
        raise Refusal(f"the format {quoted(format)} has more than %Y, %m, %d, %H, %M and %S")
    parts = (
        _DIRECTIVES[part[1]].rstrip("?" * is_packed) if part[0] == "%" else rf"\x{{{ord(part):x}}}"
        for part in re.findall("%.|.", format)
    )
    return "".join(parts), keys

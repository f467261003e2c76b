"""`Series.str`, `Series.dt` and `Series.cat`."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal
from modelport.ir import STRING, Val
from modelport.sources.sklearn.tracing import calendar, elements, recoding, strings
from modelport.sources.sklearn.tracing.elements import marked, time_of
from modelport.sources.sklearn.tracing.session import current, refuse
from modelport.sources.sklearn.tracing.symbolic import StandIn, understood
from modelport.tabular.encoders import lookup
from modelport.tabular.missing import IS_SETTLED
from modelport.tabular.retyping import require_dates
from modelport.tabular.table import Table


class Accessor(StandIn):
    def __init__(self, series: Any) -> None:
        self.series_, self.x_, self.b_ = series, series.value_, current().b

    def result_(self, y: Val) -> Any:
        return self.series_.like_(Table([y]), self.series_.subset_)


class Texts(Accessor):
    real_ = pandas.Series.str

    def __init__(self, series: Any) -> None:
        super().__init__(series)
        if self.x_.dtype != STRING:
            refuse("it takes a column for text, which in the sample it is not")

    def __getattr__(self, name: str) -> Any:
        if name not in strings.METHODS:
            return super().__getattr__(name)

        def method(series: Any, *more: Any, **settings: Any) -> Any:
            return series.each_(recoding.text_method, name, *more, **settings)

        return lambda *more, **settings: understood(method, name)(self.series_, *more, **settings)

    def text_(self, y: Val, exists: Val) -> Val:
        is_known = exists & ~elements.isna(self.b_, self.x_)
        return elements.where(self.b_, is_known, marked(y, IS_SETTLED), np.nan)

    @property
    def settled_(self) -> Val:
        return elements.settled(self.b_, self.x_)

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self.get(key)
        if key.step is not None:
            raise Refusal("a slice of a text with a step is not supported")
        return self.slice(key.start, key.stop)

    def get(self, i: int) -> Any:
        y = strings.sliced(self.b_, self.settled_, i, i + 1 or None)
        return self.result_(self.text_(y, lookup(self.b_, y, [""]) < 0))

    def cat(self, others: Any, sep: str = "", na_rep: str | None = None) -> Any:
        first, *rest = (
            x if na_rep is None else x.fillna(na_rep)
            for x in (self.series_, *(others if isinstance(others, list) else [others]))
        )
        for other in rest:
            first = first + sep + other
        return first

    def split(self, pat: str | None = None, n: int = -1, expand: bool = False) -> Any:
        if pat is not None and len(pat) > 1:  # pandas takes that for a pattern
            pat = strings.literal(pat)
        pieces = Split(self, strings.split(self.b_, self.settled_, pat, n or -1))
        if not expand or n <= 0:
            pieces.expands_ = expand
            return pieces
        return self.series_.frame_({i: pieces.get(i).value_ for i in range(n + 1)})

    def findall(self, pat: str, flags: int = 0) -> Split:
        return Split(self, strings.findall(self.b_, self.settled_, pat, flags))

    def extract(self, pat: str, flags: int = 0, expand: bool = True) -> Any:
        y = self.text_(*strings.extract(self.b_, self.settled_, pat, flags))
        label = next(iter(re.compile(pat).groupindex), 0)
        return self.series_.frame_({label: y}) if expand else self.result_(y)


class Split(StandIn):
    """A column of lists of texts, its own `.str`, and the frame that it expands to."""

    real_, expands_ = pandas.Series, False

    def __init__(self, texts: Texts, pieces: strings.Pieces) -> None:
        self.texts_, self.pieces_ = texts, pieces

    @property
    def str(self) -> Split:
        return self

    def __getitem__(self, i: int) -> Any:
        return self.get(i)

    def get(self, i: int) -> Any:
        if not isinstance(i, int):
            raise Refusal("slices of the pieces of a text are not supported")
        texts = self.texts_
        return texts.result_(texts.text_(*self.pieces_.item(texts.b_, i)))

    def len(self) -> Any:
        b, x = self.texts_.b_, self.texts_.x_
        counts = elements.whole_or_nan(b, self.pieces_.counts, elements.isna(b, x))
        return self.texts_.result_(counts)

    def join(self, sep: Any) -> Any:
        texts = self.texts_
        return texts.result_(texts.text_(self.pieces_.joined(texts.b_, sep), texts.b_.const(True)))

    def apply(self, func: Any) -> Any:
        if func != len:
            raise Refusal("of all functions of a list of texts, only `len` is supported")
        return self.len()

    map = apply


class Times(Accessor):
    def __init__(self, series: Any) -> None:
        super().__init__(series)
        require_dates(self.x_)
        if (time := time_of(self.x_)) is None:
            refuse("it takes a column for dates, which in the sample it is not")
        self.real_ = type(pandas.Series(dtype=time.dtype).dt)

    def __getattr__(self, name: str) -> Any:
        b, x = self.b_, self.x_
        if name.endswith("_") or not hasattr(self.real_, name):
            return super().__getattr__(name)
        if name in calendar.METHODS:
            method = calendar.METHODS[name]
            return understood(
                lambda *more, **named: self.result_(method(b, x, *more, **named)), name
            )
        if name == "date":
            return self.tz_localize(None).dt.normalize()
        if name in calendar.parts_of(x):
            return self.result_(calendar.part(b, x, name))
        return super().__getattr__(name)

    def isocalendar(self) -> Any:
        parts = {"year": "iso_year", "week": "week", "day": "iso_day"}
        return self.series_.frame_(
            {k: calendar.part(self.b_, self.x_, v) for k, v in parts.items()}
        )


class Categories(Accessor):
    real_ = pandas.Series.cat

    @property
    def codes(self) -> Any:
        return understood(self.series_.each_, "codes")(recoding.codes)

    def set_categories(self, new_categories: Any, ordered: bool = False) -> Any:
        return self.series_.astype(pandas.CategoricalDtype(new_categories, ordered))

    def add_categories(self, new_categories: Any) -> Any:
        known = self.series_.dtype.categories
        if known is None:
            return self.series_
        added = new_categories if isinstance(new_categories, list) else [new_categories]
        return self.set_categories([*known, *added], self.series_.dtype.ordered)

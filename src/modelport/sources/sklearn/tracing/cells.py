"""Single values, for the functions that `apply` calls for each row.

Such a function may branch. It is run once for each way through it, and each row then takes the
result of its own way.
"""

from __future__ import annotations

import dis
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import pandas

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT64, STRING, Val
from modelport.sources.sklearn.tracing import calendar, elements, loops, recoding, strings, ufuncs
from modelport.sources.sklearn.tracing.elements import marked, time_of
from modelport.sources.sklearn.tracing.session import (
    IS_TRACED,
    TRACED,
    Route,
    current,
    decide,
    refuse,
)
from modelport.sources.sklearn.tracing.symbolic import StandIn, Symbolic, understood
from modelport.tabular.encoders import lookup
from modelport.tabular.missing import IS_SETTLED
from modelport.tabular.numerics import row_any
from modelport.tabular.table import Table

MAX_ROUTES = 500
_PLACE = "\ufdd1"  # of a value in an f-string. Unicode keeps it for internal use.
_DIVIDING = (np.divide, np.floor_divide, np.remainder)
_COUNTING = (np.add, np.subtract, np.multiply, np.negative)


def _is_returned(frame: FrameType) -> bool:
    """Whether the text that a frame is formatting goes straight back to `apply`."""
    if frame.f_back is None or IS_TRACED in frame.f_back.f_globals:
        return False
    rest = [
        step.opname for step in dis.get_instructions(frame.f_code) if step.offset >= frame.f_lasti
    ]
    steps = rest[: rest.index("RETURN_VALUE")] if "RETURN_VALUE" in rest else []
    is_straight = not any("JUMP" in step or step.startswith("STORE") for step in steps)
    is_one = "BUILD_STRING" not in steps[:-1] and steps[-1:] == ["BUILD_STRING"]
    return is_straight and rest[0].startswith("FORMAT") and (is_one or len(steps) == 1)


class Cell(Symbolic):
    """The value of one row, or each piece of its text."""

    rank_, ndim = 0, 0

    def __init__(self, value: Val) -> None:
        self.table_ = Table([marked(value, IS_SETTLED, value.dtype == STRING)])
        self.route_ = current().route

    @property
    def real_(self) -> Any:
        x = self.value_
        if time := time_of(x):
            return pandas.Timedelta if time.is_duration else pandas.Timestamp
        kinds: dict[Any, type] = {STRING: str, BOOL: bool}
        return kinds.get(x.dtype, int if elements.is_whole(x) else float)

    def like_(self, table: Table, subset: Val | None = None) -> Cell:
        return Cell(table.blocks[0])

    def each_(self, function: Callable[..., Val], *more: Any, **settings: Any) -> Cell:
        return Cell(function(current().b, self.value_, *more, **settings))

    def ufunc_(self, ufunc: np.ufunc, *operands: Any) -> Any:
        b, route, values = current().b, current().route, list(map(operand, operands))
        if any(isinstance(x, StandIn) or np.ndim(x) for x in values if not isinstance(x, Val)):
            refuse("it combines the value of one row with several values")
        if ufunc in _COUNTING:  # Python counts with booleans
            values = [b.cast(x, INT64) if getattr(x, "dtype", 0) == BOOL else x for x in values]
        y, divisor = ufuncs.compute(b, ufunc, *values, as_pandas=True), values[-1]
        if ufunc in _DIVIDING and isinstance(divisor, Val) and route and route.has_python_numbers:
            y = elements.guarded(b, y, b.Equal(divisor, 0), "division_by_zero", ZeroDivisionError)
        return Cell(y)

    def __bool__(self) -> bool:
        return decide(elements.truth(current().b, self.value_))

    def __round__(self, decimals: int | None = None) -> Cell:
        b = current().b
        y = ufuncs.python_round(b, self.value_, decimals or 0)
        return Cell(recoding.astype(b, y, int) if decimals is None else y)

    def __contains__(self, part: str) -> bool:
        return bool(Cell(strings.contains(current().b, self.text_, part, regex=False)))

    def __getitem__(self, key: int | slice) -> Cell:
        b = current().b
        if isinstance(key, slice) and key.step is None:
            return Cell(strings.sliced(b, self.text_, key.start, key.stop))
        if not isinstance(key, int):
            raise Refusal("only plain slices of a text are supported")
        y = strings.sliced(b, self.text_, key, key + 1 or None)
        return Cell(elements.guarded(b, y, lookup(b, y, [""]) > -1, "short_text", IndexError))

    def __str__(self) -> str:
        refuse("it formats a value as text, which only a plain f-string that is returned can")

    def __format__(self, spec: str) -> str:
        """An f-string that is returned at once holds a mark in the place of the value."""
        route, frame = current().route, sys._getframe(2)
        if spec or route is None or route.is_turn or not _is_returned(frame):
            return str(self)
        route.formatted.append(TRACED[id(str)](self))
        return _PLACE

    @property
    def text_(self) -> Val:
        if self.value_.dtype != STRING:
            raise TypeError(f"a {self.real_.__name__} is no text")
        return self.value_

    def __getattr__(self, name: str) -> Any:
        b, x = current().b, self.value_
        if name.endswith("_") or not hasattr(self.real_, name):
            return super().__getattr__(name)
        if x.dtype == STRING and name in strings.PYTHON_METHODS:
            return _method(strings.PYTHON_METHODS[name], x, name)
        if time_of(x) and name in calendar.METHODS:
            return _method(calendar.METHODS[name], x, name)
        if time_of(x) and name in calendar.parts_of(x):
            part = Cell(calendar.part(b, x, name))
            return (lambda: part) if name == "weekday" else part
        return super().__getattr__(name)

    def replace(self, old: str, new: str) -> Cell:
        return Cell(strings.replace(current().b, self.text_, old, new))

    def count(self, part: str) -> Cell:
        return Cell(strings.METHODS["count"](current().b, self.text_, re.escape(part)))

    def split(self, sep: str | None = None, maxsplit: int = -1) -> Parts:
        return Parts(strings.split(current().b, self.text_, sep, maxsplit))


def _method(function: Callable[..., Val], x: Val, name: str) -> Callable[..., Any]:
    return understood(
        lambda *more, **settings: Cell(function(current().b, x, *more, **settings)), name
    )


class Parts(StandIn):
    """The list that a text was split into."""

    real_: Any = list

    def __init__(self, pieces: strings.Pieces) -> None:
        self.pieces_ = pieces

    def __getitem__(self, index: int) -> Cell:
        if not isinstance(index, int):
            raise Refusal("slices of the pieces of a text are not supported")
        b = current().b
        y, exists = self.pieces_.item(b, index)
        return Cell(elements.guarded(b, y, ~exists, "few_pieces", IndexError))

    def __iter__(self) -> Iterator[Cell]:
        return (Cell(self.pieces_.texts) for _ in loops.turns(self.pieces_))

    def __bool__(self) -> bool:
        return decide(self.pieces_.counts > 0)

    def __contains__(self, word: str) -> bool:
        b = current().b
        is_found = lookup(b, self.pieces_.texts, [word]) > -1
        return decide(row_any(b, is_found & self.pieces_.is_real(b)))


def as_parts(items: Any) -> Any:
    """The list that a loop over the pieces of a text has made. Any other list stays."""
    route = current().route
    if not isinstance(items, list) or route is None or route.loop is None:
        return items
    if not all(isinstance(item, Cell) and item.value_.dtype == STRING for item in items):
        refuse("its loop over the pieces of a text must give texts that are made from them")
    return Parts(loops.merged([(item.value_, item.route_) for item in items]))


def marked_tokens(tokenizer: Callable[[Any], Any], document: Any, mark: str) -> Any:
    """The tokens as one text, with a mark before each. The document is a real or a traced one."""
    if not isinstance(document, Cell):
        return "".join(mark + token for token in tokenizer(document))
    b, tokens = current().b, as_parts(tokenizer(document))
    if not isinstance(tokens, Parts):
        return sum((mark + token for token in tokens), Cell(elements.column(b, "")))
    pieces = tokens.pieces_
    joined = b.StringConcat(mark, pieces.joined(b, mark))
    return Cell(b.Where(pieces.counts > 0, joined, ""))


def operand(x: Any) -> Any:
    return x.value_ if isinstance(x, Cell) else x


def cell(x: Val) -> Any:
    """What a function is given. Since `is` cannot be traced, gaps and booleans are themselves."""
    b, route = current().b, current().route
    gaps: list[tuple[Val, Any]] = []
    if x.dtype == BOOL and route:
        return decide(x)
    if x.dtype == STRING:
        x = elements.settled(b, x)
        gaps = [(lookup(b, x, [gap]) > -1, gap) for gap in (np.nan, None)]
        if isinstance(recoding.dtype_of(x), pandas.api.extensions.ExtensionDtype):
            gaps = [(elements.isna(b, x), recoding.dtype_of(x).na_value)]
    elif time_of(x):
        gaps = [(elements.isna(b, x), pandas.NaT)]
    for is_gap, gap in gaps:
        if route and decide(is_gap):
            route.has_gap = True
            return gap
    return Cell(x)


class Row(StandIn):
    """One row of a frame."""

    real_ = pandas.Series

    def __init__(self, columns: Mapping[Any, Callable[[], Val]]) -> None:
        self.columns_, self.read_ = columns, dict[Any, Any]()

    def __getitem__(self, label: Any) -> Any:
        if isinstance(label, (list, slice)):
            raise Refusal("it takes several values of a row at once")
        if label not in self.read_:
            self.read_[label] = cell(self.columns_[label]())
        return self.read_[label]

    def __getattr__(self, name: str) -> Any:
        if name in self.columns_ and not hasattr(pandas.Series, name) and name != "name":
            return self[name]
        return super().__getattr__(name)

    def __iter__(self) -> Iterator[Any]:
        return (self[label] for label in self.columns_)

    def get(self, label: Any, default: Any = None) -> Any:
        return self[label] if label in self.columns_ else default


_FAILS = object()


def for_each_row(call: Callable[[], Any], *, has_python_numbers: bool = True) -> Val:
    """The column of a function's results. Where it raises an error, the run fails."""
    trace, routes = current(), 0
    b, outer = trace.b, trace.route

    def explore(decisions: list[bool]) -> tuple[Any, Any]:
        """The result of the rows that start with these decisions, and which of them fail."""
        nonlocal routes
        if (routes := routes + 1) > MAX_ROUTES:
            refuse(f"there are more than {MAX_ROUTES} ways through its function")
        trace.route = route = Route(list(decisions), has_python_numbers=has_python_numbers)
        result = _result_of(call, route)
        fails: Any = result is _FAILS
        for turn in reversed(range(len(decisions), len(route.conditions))):
            other, other_fails = explore([*route.decisions[:turn], False])
            choose = partial(_chosen, route.conditions[turn])
            result, fails = choose(result, other), choose(fails, other_fails)
        return result, fails

    try:
        result, fails = explore([])
    finally:
        trace.route = outer
    if result is _FAILS:
        refuse("its function raises an error for every row")
    y = elements.column(b, result)
    return elements.guarded(b, y, fails, "error_in_function") if isinstance(fails, Val) else y


def _chosen(condition: Val, one: Any, other: Any) -> Any:
    if one is _FAILS or other is _FAILS or one is other:
        return other if one is _FAILS else one
    if elements.is_gap(one) and elements.is_gap(other):
        return np.nan
    return elements.where(current().b, condition, one, other)


def _result_of(call: Callable[[], Any], route: Route) -> Any:
    try:
        result = call()
    except Exception as error:
        if not route.has_gap and not _is_meant(error):
            refuse(f"it cannot be traced ({type(error).__name__}: {error})", error)
        return _FAILS
    if route.loop is not None or current().route is not route:
        refuse("a loop over the pieces of a text must make a list, to be joined or counted")
    if isinstance(result, (StandIn, list, tuple, dict)) and not isinstance(result, Cell):
        refuse("its function gives several values for a row")
    if route.formatted:
        first, *rest = result.split(_PLACE)
        result = sum(
            (x + text for x, text in zip(route.formatted, rest, strict=True)),
            first + Cell(elements.column(current().b, "")),
        )
    return operand(result)


def _is_meant(error: Exception) -> bool:
    """Whether a `raise` gave it, as it would for real values."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or isinstance(error, (TypeError, AttributeError)):
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"

"""The state of one trace, and how it refuses with the user's file and line."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn

from modelport.ir import Builder, Val

IS_TRACED = "__modelport_traced__"  # among the globals of the user's functions
MAX_DECISIONS = 200

# The traced version of each function of a library that has one, by the real function's id.
TRACED: dict[int, Callable[..., Any]] = {}


class Untraceable(BaseException):
    """No Exception, so that the user's own handlers let it pass."""


@dataclass
class Route:
    """One way through a function of single values. Beyond its decisions, conditions hold."""

    decisions: list[bool]
    conditions: list[Val] = field(default_factory=list)
    has_gap: bool = False  # the function was given None or NaN itself
    formatted: list[Any] = field(default_factory=list)  # the values in an f-string
    is_turn: bool = False  # it leads through the body of a loop, for some pieces of a text
    loop: Loop | None = None  # one whose results are not merged yet
    has_python_numbers: bool = True  # and not NumPy's, which may be divided by zero


@dataclass
class Loop:
    pieces: Any
    turns: list[Route] = field(default_factory=list)


@dataclass
class Trace:
    b: Builder
    rows: Val  # any value with the rows of the input
    # Converts a method of a library's estimator: (estimator, method, input, the class to take).
    convert: Callable[[Any, str, Any, type | None], Any]
    adapt: Callable[[Any], Any]  # gives the user's objects the forms that take stand-ins
    route: Route | None = None
    subset: Val | None = None  # the rows that the current operation is meant for, if not all
    has_looped: bool = False  # one row has stood for all in a loop
    refusal: str | None = None  # kept, since a bare `except` swallows even `Untraceable`


_CURRENT: ContextVar[Trace] = ContextVar("trace")


def current() -> Trace:
    return _CURRENT.get()


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    token = _CURRENT.set(trace)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def only_for(subset: Val | None) -> Iterator[None]:
    trace = current()
    outer, trace.subset = trace.subset, subset or trace.subset
    try:
        yield
    finally:
        trace.subset = outer


def refuse(reason: str, error: BaseException | None = None) -> NoReturn:
    """`error` tells the place, if the user's function has already ended with it."""
    frames = list(traceback.walk_tb(error.__traceback__))[::-1] if error else []
    trace = current()
    place = _place([*frames, *traceback.walk_stack(sys._getframe())])
    trace.refusal = trace.refusal or f"{place}{reason}"
    raise Untraceable


def _place(frames: Iterable[tuple[FrameType, int]]) -> str:
    own = ((frame, line) for frame, line in frames if IS_TRACED in frame.f_globals)
    return next((f"{frame.f_code.co_filename}, line {line}: " for frame, line in own), "")


def decide(condition: Val) -> bool:
    """The branch to take for now. Only a function of single values is run once for each."""
    route = current().route
    if route is None:
        refuse(
            "it branches on the data. Choose for each row, as np.where does, "
            "or in a function that `apply` calls"
        )
    if condition.dims[1:] != (1,) and not route.is_turn:
        refuse("it branches on a piece of a text outside its loop")
    route.conditions.append(condition)
    if len(route.conditions) > MAX_DECISIONS:
        refuse(f"it makes more than {MAX_DECISIONS} decisions for one row")
    if len(route.conditions) > len(route.decisions):
        route.decisions.append(True)
    return route.decisions[len(route.conditions) - 1]

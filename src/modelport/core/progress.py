"""Progress of long work. It is silent unless the command line installs a display."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Display = Callable[[str, int, int | None], None]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Call `display(task, done, total)` as work advances."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def stage(task: str) -> None:
    """Start work of unknown length."""
    if display := _display.get():
        display(task, 0, None)


def track(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    """Iterate, and report how far it has come."""
    display = _display.get()
    for done, item in enumerate(items):
        if display:
            display(task, done, total)
        yield item

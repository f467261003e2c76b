"""The errors that a user can cause, and how names from a model are shown in them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

MAX_LISTED = 20
MAX_PLACES = 3
MAX_NAME = 200
# What pip calls the modules that it knows by another name. Paddle forgets to ask for setuptools.
_PACKAGES = {
    "libsvm": "libsvm-official",
    "paddle": "paddlepaddle setuptools",
    "sklearn": "scikit-learn",
}


class ModelportError(Exception):
    """The base class of all errors that a model, a file or an option can cause."""


class UsageError(ModelportError):
    """Options that do not go together."""


class CannotRunError(ModelportError):
    """One side of a verification cannot be run here, so nothing is verified."""


class Refusal(ModelportError):  # noqa: N818
    """Raise this in a registered function, with the reason, for a case that it cannot convert.

    The conversion goes on, and reports all refusals together in one `UnsupportedError`.
    """


@dataclass(frozen=True)
class Unsupported:
    """One thing in a model that cannot be converted faithfully.

    Attributes:
        operator: The kind of operator, layer or estimator.
        layer: Its name in the source.
        reason: Why it is refused, and often what to do about it.
    """

    operator: str
    layer: str
    reason: str


class UnsupportedError(ModelportError):
    """The model cannot be converted faithfully.

    Attributes:
        refusals: Every cause, each as an `Unsupported`.
    """

    def __init__(self, refusals: Sequence[Unsupported], partial: Any = None) -> None:
        super().__init__(refusals)
        self._partial = partial  # the graph as far as it could be built, for `inspect`
        self.refusals = tuple(refusals)

    def __str__(self) -> str:
        places: dict[tuple[str, str], list[str]] = {}
        for refusal in self.refusals:
            places.setdefault((refusal.operator, refusal.reason), []).append(refusal.layer)
        # A layer may consist of many operators, which all fail for one reason.
        operators: dict[tuple[tuple[str, ...], str], list[str]] = {}
        for (operator, reason), layers in places.items():
            operators.setdefault((tuple(layers), reason), []).append(operator)
        lines = ["the model cannot be converted faithfully:"]
        for (names, reason), own in operators.items():
            where = f" at {listing(names, MAX_PLACES)}" if any(names) else ""
            lines.append(f"  {printable(', '.join(own))}{where}: {printable(reason)}")
        return "\n".join(lines)


class UnexpectedError(ModelportError):
    """A file broke an assumption that no reader checks. `__cause__` is the original error."""


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    """The last resort for a damaged file. What a live object raises reaches its owner as it is."""
    try:
        yield
    except Exception as error:
        if not isinstance(source, os.PathLike):
            raise
        if isinstance(error, RecursionError) or isinstance(error.__cause__, RecursionError):
            raise ModelportError(f"{quoted(source)} is nested too deeply") from error
        if isinstance(error, ModelportError):
            raise
        if isinstance(error, MemoryError):
            raise UnexpectedError(
                f"there is not enough memory to convert {quoted(source)}"
            ) from error
        cause = printable(f"{type(error).__name__}: {error}"[:MAX_NAME])
        cause = ", ".join([cause, *map(printable, getattr(error, "__notes__", ())[:1])])
        raise UnexpectedError(
            f"{quoted(source)} seems to be damaged ({cause}). "
            "If its own framework loads it, this is a bug in modelport."
        ) from error


def printable(text: str) -> str:
    """Text with line breaks and terminal escapes spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(name: object) -> str:
    """A name from a model, fit for a message."""
    text = str(name)
    return f"'{printable(text[:MAX_NAME])}{'...' * (len(text) > MAX_NAME)}'"


def listing(names: Iterable[object], most: int = MAX_LISTED) -> str:
    """Quoted names, cut off after `most`."""
    everything = list(names)
    shown = ", ".join(map(quoted, everything[:most])) or "none"
    return shown + (f" and {len(everything) - most} more" if len(everything) > most else "")


def no_such(kind: str, name: str, choices: Iterable[str]) -> ModelportError:
    """The error for a wrong name, with the valid ones, or the nearest of them if they are many."""
    import difflib

    valid = list(choices)
    near = difflib.get_close_matches(name, valid, 5) if len(valid) > MAX_LISTED else []
    hint = f"The nearest are {listing(near)}" if near else f"The choices are {listing(valid)}"
    return ModelportError(f"the model has no {kind} named {quoted(name)}. {hint}.")


def how_to_install(module: str, *companions: str) -> str:
    """The advice for a module that cannot be imported, and for the packages that go with it."""
    name = module.partition(".")[0]
    packages = dict.fromkeys([_PACKAGES.get(name, name.replace("_", "-")), *companions])
    return f"Run: pip install {printable(' '.join(packages))}"


def missing_package(module: str, *companions: str) -> ModelportError:
    """The error for an optional dependency that is not installed."""
    advice = how_to_install(module, *companions)
    return ModelportError(f"this needs {printable(module)}, which is not installed. {advice}")

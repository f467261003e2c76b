"""Cutting a list of steps down to those between the chosen inputs and outputs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

Step = TypeVar("Step")
Name = TypeVar("Name")


def needed(
    steps: Sequence[Step],
    wiring: Callable[[Step], tuple[Iterable[Name], Iterable[Name]]],
    wanted: Iterable[Name],
    cut: Collection[Name],
    has_effect: Callable[[Step], bool] = lambda step: False,
) -> list[Step]:
    """The steps that lead to `wanted` from `cut`. `wiring` gives what one reads and writes.

    A step that has an effect stays even if nothing reads its results.
    """
    names, kept = set(wanted), []
    for step in reversed(steps):
        reads, writes = wiring(step)
        if any(name in names and name not in cut for name in writes) or has_effect(step):
            names.update(reads)
            kept.append(step)
    return kept[::-1]

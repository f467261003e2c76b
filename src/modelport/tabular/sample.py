"""Rows that show a model's input, in one form whatever they came as."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Array


@dataclass(frozen=True)
class Sample:
    """One of: an array of rank 1 or 2, named columns of rank 1, or dicts.

    Text has dtype object, and a column of dates or durations has NumPy's type for them.
    """

    array: Array | None = None
    columns: dict[str, Array] = field(default_factory=dict)
    records: Sequence[Mapping[Any, Any]] = ()
    levels: dict[str, Array] = field(default_factory=dict)  # of categorical columns
    evidence: dict[str, str] = field(default_factory=dict)  # why a column of a CSV file is text
    doubts: dict[str, str] = field(default_factory=dict)  # why one cannot be read for sure
    zones: dict[str, str] = field(default_factory=dict)  # of times, which are held in UTC
    is_sparse: bool = False
    is_frame: bool = False  # it has a value of its own for a gap, so "" is no gap

    def column(self, name: str) -> Array:
        if name in self.doubts:
            raise ModelportError(self.doubts[name])
        return self.columns[name]


def check_unique(names: Sequence[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise ModelportError(f"the sample has two columns named {quoted(name)}")
        seen.add(name)

"""The user's dicts, sets, arrays and separators, in forms that take traced values."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.sources.sklearn.tracing import elements, recoding
from modelport.sources.sklearn.tracing.arrays import as_array
from modelport.sources.sklearn.tracing.cells import Cell, Parts, as_parts
from modelport.sources.sklearn.tracing.session import current, refuse
from modelport.sources.sklearn.tracing.symbolic import (
    Symbolic,
    combined,
    holds_stand_in,
    understood,
)


def _is_among(keys: Any, key: Cell) -> bool:
    return bool(key.each_(recoding.isin, [known for known in keys if known == known]))


def _looked_up(table: dict[Any, Any], key: Cell, default: Any) -> Any:
    """The default may be None, which `is` must be able to see."""
    if not _is_among(table, key):
        return default
    return key.each_(recoding.mapped, table, next(iter(table.values())))


def _taken(values: Any, index: Any) -> Any:
    def take(b: Any, places: Any) -> Any:
        if not elements.is_whole(places):
            raise Refusal("it indexes a constant by something that is no whole number")
        return recoding.taken(b, list(values), b.cast(places, np.int64))

    return combined(take, index if isinstance(index, Cell) else as_array(index))


class Searchable:
    def __contains__(self, key: Any) -> bool:
        if isinstance(key, Cell):
            return bool(understood(_is_among, "in")(self, key))
        return bool(super().__contains__(key))  # type: ignore[misc]


class Set(Searchable, set[Any]):
    pass


class FrozenSet(Searchable, frozenset[Any]):
    pass


class Indexable(Searchable):
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, Symbolic):
            return understood(_taken, "indexing")(self, index)
        return super().__getitem__(index)  # type: ignore[misc]


class List(Indexable, list[Any]):
    pass


class Vector(Indexable, np.ndarray[Any, Any]):
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


class Separator(str):
    """A literal that `join` is called on."""

    __slots__ = ()

    def join(self, parts: Any) -> Any:
        if isinstance(parts, Symbolic):
            refuse("it joins the texts of all rows")
        parts = parts if isinstance(parts, Parts) else as_parts(list(parts))
        if isinstance(parts, Parts):
            return Cell(parts.pieces_.joined(current().b, str(self)))
        if not holds_stand_in(parts):
            return super().join(parts)
        return reduce(lambda text, part: text + str(self) + part, parts)


class Dict(Searchable, dict[Any, Any]):
    def get(self, key: Any, default: Any = None) -> Any:
        if isinstance(key, Cell):
            return understood(_looked_up, "get")(self, key, default)
        return super().get(key, default)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Cell):
            return super().__getitem__(key)
        if (found := self.get(key)) is None:
            raise KeyError("unknown key")
        return found


class Keyed:
    """An Index or a Series of pandas, as a function of single values sees it."""

    def __init__(self, real: Any) -> None:
        self.real_ = real
        self._table = Dict(real.items() if hasattr(real, "iloc") else zip(real, real, strict=True))

    def __contains__(self, key: Any) -> bool:
        return key in (self._table if isinstance(key, Cell) else self.real_)

    def __getitem__(self, key: Any) -> Any:
        is_lookup = isinstance(key, Cell) and hasattr(self.real_, "iloc")
        return (self._table if is_lookup else self.real_)[key]

    def __iter__(self) -> Any:
        return iter(self.real_)

    def __len__(self) -> int:
        return len(self.real_)

    def get(self, key: Any, default: Any = None) -> Any:
        return self._table.get(key, default)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real_, name)

"""FlatBuffers tables as dicts, read and written through the flatbuffers library.

A table's description lists its fields in order, as `NAME TYPE` or `NAME TYPE=DEFAULT`, and `_` for
one that is neither read nor written. `_NAME TYPE` is only written. A type is a scalar, an enum, a
table's name, `text`, `span` or `table` (one of a union, of which only the position is read).
`[TYPE]` is a vector, and `[TYPE,TYPE]` a vector of packed structs.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from flatbuffers import Builder, number_types
from flatbuffers.table import Table

_SCALARS = {
    "bool": number_types.BoolFlags,
    "byte": number_types.Int8Flags,
    "ubyte": number_types.Uint8Flags,
    "ushort": number_types.Uint16Flags,
    "int": number_types.Int32Flags,
    "uint": number_types.Uint32Flags,
    "long": number_types.Int64Flags,
    "ulong": number_types.Uint64Flags,
    "float": number_types.Float32Flags,
    "double": number_types.Float64Flags,
}
_FIRST_SLOT = 4  # a table's list of fields starts with two sizes


@dataclass(frozen=True)
class Span:
    """A stretch of the file, which is left unread."""

    start: int
    size: int


@cache
def _fields(description: str) -> list[tuple[str, str, int]]:
    fields = []
    for text in filter(None, description.split(", ")):
        name, _, kind = text.partition(" ")
        kind, _, default = kind.partition("=")
        fields.append((name, kind, int(default or 0)))
    return fields


class Reader:
    """Raises ValueError, or the library's own errors, for a file that is damaged."""

    def __init__(
        self, content: Any, tables: Mapping[str, str], enums: Mapping[str, str] = {}
    ) -> None:
        self._content, self._tables = content, tables
        self._enums = {kind: names.split() for kind, names in enums.items()}
        # Offsets may share their targets, so a small file could describe an endless model.
        self._allowance = 4 * len(content)

    def root(self, description: str) -> dict[str, Any]:
        return self.table(Table(self._content, 0).Indirect(0), description)

    def table(self, position: int, description: str, *, strict: bool = False) -> dict[str, Any]:
        """With `strict`, a field that the description lacks is given too, under its number."""
        self._spend(8)
        table, fields = Table(self._content, position), _fields(description)
        values = {
            name: self._value(table, table.Offset(_FIRST_SLOT + 2 * slot), kind, default)
            for slot, (name, kind, default) in enumerate(fields)
            if not name.startswith("_")
        }
        if strict:
            listing = position - table.Get(number_types.SOffsetTFlags, position)
            count = (table.Get(number_types.VOffsetTFlags, listing) - _FIRST_SLOT) // 2
            self._spend(max(count - len(fields), 0))
            slots = [n for n in range(len(fields), count) if table.Offset(_FIRST_SLOT + 2 * n)]
            values |= {f"field_{slot}": True for slot in slots}
        return values

    def read(self, span: Span) -> bytes:
        self._spend(span.size)
        return bytes(self._content[span.start : span.start + span.size])

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise ValueError("it describes more than a file of its size can hold")

    def _value(self, table: Table, offset: int, kind: str, default: int) -> Any:
        if kind in _SCALARS or kind in self._enums:
            flags = _SCALARS.get(kind, number_types.Uint8Flags)
            value = table.Get(flags, table.Pos + offset) if offset else flags.py_type(default)
            names = self._enums.get(kind)
            return value if not names else names[value] if value < len(names) else f"{kind} {value}"
        if kind == "table" or kind in self._tables:
            position = table.Indirect(table.Pos + offset) if offset else None
            return (
                self.table(position, self._tables[kind])
                if position and kind != "table"
                else position
            )
        item = kind.strip("[]")
        width = 4 if item in self._tables or kind == "[text]" else _element_type(item).itemsize
        start, count = (table.Vector(offset), table.VectorLen(offset)) if offset else (0, 0)
        if start + count * width > len(self._content):
            raise ValueError("a list reaches beyond its end")
        if kind == "span":
            return Span(start, count)
        self._spend(count * width)
        if item in self._tables:
            return [
                self.table(table.Indirect(start + 4 * i), self._tables[item]) for i in range(count)
            ]
        if kind == "[text]":
            return [self._value(table, start + 4 * i - table.Pos, item, 0) for i in range(count)]
        data = self._content[start : start + count * width]
        if kind == "text":
            return data.decode("utf-8", "replace")
        return np.frombuffer(data, _element_type(item))


class Writer:
    """A `table` is given as its description and its values.

    A `span` is a vector that the caller puts behind the result, so that it need not be in memory.
    It is given as the distance of its length field from the result's end.
    """

    ALIGNMENT = 16  # the result's size is a multiple of it

    def __init__(self, tables: Mapping[str, str], enums: Mapping[str, str] = {}) -> None:
        self._builder, self._tables = Builder(), tables
        self._enums = {kind: names.split() for kind, names in enums.items()}

    def root(self, description: str, values: Mapping[str, Any], identifier: bytes) -> bytes:
        self._builder.Prep(self.ALIGNMENT, 0)
        self._builder.Finish(self._table(description, values), identifier)
        return bytes(self._builder.Output())

    def _table(self, description: str, values: Mapping[str, Any]) -> int:
        builder, fields = self._builder, _fields(description)
        slots = {name.removeprefix("_"): slot for slot, (name, _, _) in enumerate(fields)}
        given = {slots[name]: value for name, value in values.items() if value is not None}
        # What a table points to comes before it.
        parts = {slot: self._part(fields[slot][1], value) for slot, value in given.items()}
        builder.StartObject(len(fields))
        for slot, part in parts.items():
            _, kind, default = fields[slot]
            if kind in _SCALARS or kind in self._enums:
                builder.PrependSlot(
                    _SCALARS.get(kind, number_types.Uint8Flags), slot, part, default
                )
            elif kind == "span":
                builder.Prep(4, 0)
                builder.PrependUint32(builder.Offset() + 4 + part)
                builder.Slot(slot)
            else:
                builder.PrependUOffsetTRelativeSlot(slot, part, 0)
        return int(builder.EndObject())

    def _part(self, kind: str, value: Any) -> Any:
        """A number as it is stored, or the offset of anything else."""
        builder, item = self._builder, kind.strip("[]")
        if kind in _SCALARS or kind == "span":
            return value
        if kind in self._enums:
            return self._enums[kind].index(value)
        if kind == "text":
            return builder.CreateString(value, errors="replace")
        if kind == "table":
            return self._table(*value)
        if kind in self._tables:
            return self._table(self._tables[kind], value)
        if item not in self._tables:
            return builder.CreateNumpyVector(np.asarray(value, _element_type(item)).ravel())
        offsets = [self._table(self._tables[item], entry) for entry in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()


@cache
def _element_type(item: str) -> np.dtype[Any]:
    """Of a vector of scalars or structs. Any other vector is read as bytes."""
    parts = [_SCALARS.get(part, number_types.Uint8Flags) for part in item.split(",")]
    types = [np.dtype(number_types.to_numpy_type(part)) for part in parts]
    return types[0] if len(types) == 1 else np.dtype([("", part) for part in types])

"""Core ML's messages, from tables of their fields.

Messages with the same fields share one entry. Parts that are never read, and floats that NumPy
decodes, are taken as bytes. Each message's first oneof is named `kind`, and its second `other`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from modelport.core.errors import ModelportError
from modelport.formats.protobuf import message_classes
from modelport.sources.coreml.schema import enums, model, network, program

NOT_TEXT = "the model is damaged: one of its names is not UTF-8"
# These hold very many small messages and no large one, so checking a copy beats walking them.
_MANY = ("TreeEnsembleParameters", "SparseSupportVectors", "Program")


def _numbered(labels: str) -> dict[str, int]:
    values, code = {}, -1
    for label in labels.split():
        name, _, number = label.partition("=")
        values[name] = code = int(number) if number else code + 1
    return values


@cache
def model_class() -> Any:
    messages = model.MESSAGES | network.MESSAGES | program.MESSAGES
    values = {name: _numbered(labels) for name, labels in enums.ENUMS.items()}
    return message_classes("coreml", messages, values)["Model"]


def label(message: Any, name: str) -> str:
    """The value of an enum field, by its name."""
    enum = message.DESCRIPTOR.fields_by_name[name].enum_type
    return str(enum.values_by_number[getattr(message, name)].name)


def chosen(message: Any) -> tuple[str, Any]:
    """The name and value of the member of a message's `kind` that is set, or "" and None."""
    name = message.WhichOneof("kind")
    return (name, getattr(message, name)) if name else ("", None)


def fields(message: Any) -> dict[str, Any]:
    """The fields that are set. An enum is its name, and a nested message stays one."""
    if not hasattr(message, "ListFields"):
        return {}
    return {
        field.name: label(message, field.name)
        if field.enum_type
        else list(value)
        if field.is_repeated and not hasattr(value, "items")
        else value
        for field, value in message.ListFields()
    }


def text(name: str | bytes) -> str:
    """A string field. The parser gives bytes for one that is not UTF-8."""
    if isinstance(name, bytes):
        raise ModelportError(NOT_TEXT)
    return name


def unknown_fields(root: Any) -> Iterator[tuple[str, str, int]]:
    """The layer, message and number of each field or enum value that the tables lack."""
    stack = [("", root)]
    while stack:
        layer, message = stack.pop()
        kind = message.DESCRIPTOR.name
        if kind in _MANY and _is_known(message):
            continue
        layer = text(message.name) if kind == "Layer" else layer
        unknown: Any = UnknownFieldSet(message)
        yield from ((layer, kind, field.field_number) for field in unknown)
        if kind == "WeightParams":  # listing its fields would copy the weights
            stack.append((layer, message.quantization))
            continue
        for field, value in message.ListFields():
            items = value.values() if hasattr(value, "items") else value
            for item in (items if field.is_repeated else [value]) if field.message_type else ():
                if hasattr(item, "DESCRIPTOR"):
                    stack.append((layer, item))


def _is_known(message: Any) -> bool:
    copy = type(message)()
    copy.CopyFrom(message)
    copy.DiscardUnknownFields()
    return bool(copy.ByteSize() == message.ByteSize())

"""Message classes from a compact table of fields, so that no reader needs generated code.

A table maps each message to its fields, written `NUMBER NAME TYPE` and separated by commas:

    {"Node": "1 name string, 2 input string*, 3 attr {string:Attr}, 4 mode Mode=SAME",
     "Attr": "1 i int64|value, 2 f float|value"}

`*` marks a repeated field, `{key:value}` a map, `=` a default and `|name` a member of a oneof.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message,
    message_factory,
    text_format,
)

from modelport.core.errors import ModelportError, printable, quoted
from modelport.core.files import read_text

MAX_MESSAGE = 2**31 - 1

_Field = descriptor_pb2.FieldDescriptorProto
_FIELD = re.compile(r"(\d+) (\w+) (?:\{(\w+):(\w+)\}|(\w+)(\*)?)(?:=([^|]*))?(?:\|(\w+))?")


def message_classes(
    package: str, messages: Mapping[str, str], enums: Mapping[str, Mapping[str, int]] = {}
) -> dict[str, Any]:
    """A class for each message of the table. `enums` gives each enum's names and numbers."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
    for name, values in enums.items():
        # Each enum has a scope of its own, so that two of them can share the name of a value.
        enum = file.message_type.add(name=name).enum_type.add(name="Value")
        for label, code in values.items():
            enum.value.add(name=label, number=code)

    def add(owner: descriptor_pb2.DescriptorProto, number: int, name: str, kind: str) -> _Field:
        field = owner.field.add(name=name, number=number, label=_Field.LABEL_OPTIONAL)
        if kind in enums:
            field.type, field.type_name = _Field.TYPE_ENUM, f".{package}.{kind}.Value"
        elif kind[0].isupper():
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{kind}"
        else:
            field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        return field

    for owner_name, fields in messages.items():
        owner = file.message_type.add(name=owner_name)
        for text in filter(None, map(str.strip, fields.split(","))):
            match = _FIELD.fullmatch(text)
            assert match, f"malformed field {text!r} of {owner_name}"
            number, name, key, value, kind, repeated, default, oneof = match.groups()
            if key:
                entry = owner.nested_type.add(name=f"{_camel(name)}Entry")
                entry.options.map_entry = True
                add(entry, 1, "key", key)
                add(entry, 2, "value", value)
                kind = f"{owner_name}.{entry.name}"
            field = add(owner, int(number), name, kind)
            if key or repeated:
                field.label = _Field.LABEL_REPEATED
            if default is not None:
                field.default_value = default
            if oneof:
                if oneof not in (declared.name for declared in owner.oneof_decl):
                    owner.oneof_decl.add(name=oneof)
                field.oneof_index = [declared.name for declared in owner.oneof_decl].index(oneof)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{package}.{name}"))
        for name in messages
    }


def _camel(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in name.split("_"))


def parse_binary(kind: Any, path: Path, what: str) -> Any:
    """The message in a file. `what` names the format in errors."""
    if path.stat().st_size > MAX_MESSAGE:
        raise ModelportError(f"{quoted(path)} is larger than 2 GB, which no {what} can be")
    try:
        return kind.FromString(path.read_bytes())
    except message.DecodeError as error:
        if re.search("Depth|nesting", str(error)):  # as protobuf in C and in Python say it
            raise ModelportError(f"{quoted(path)} is nested too deeply to be a {what}") from error
        raise ModelportError(f"{quoted(path)} is damaged or cut short, or is no {what}") from error


def parse_json(kind: Any, fields: Any) -> Any:
    """The message that decoded JSON describes, or a ValueError. Unknown fields are skipped."""
    try:
        return json_format.ParseDict(fields, kind(), ignore_unknown_fields=True)
    except (OverflowError, json_format.ParseError) as error:  # an infinite enum overflows
        raise ValueError(str(error)) from error


def parse_text(
    kind: Any, path: Path, what: str, *, skip_unknown: bool = False, once: bool = False
) -> Any:
    """The message in a text-format file. A mistake is reported with its line.

    With `once`, a field that is not repeated and is given twice is such a mistake.
    """
    parse = text_format.Parse if once else text_format.Merge
    try:
        return parse(read_text(path), kind(), allow_unknown_field=skip_unknown)
    except text_format.ParseError as error:
        place = f", line {error.GetLine()}" if error.GetLine() else ""
        cause = printable(re.sub(r"^\d+(:\d+)? : ", "", str(error))[-300:])
        raise ModelportError(f"{quoted(path)}{place}: not a valid {what}: {cause}") from error
    except RecursionError as error:
        raise ModelportError(f"{quoted(path)} is nested too deeply to be a {what}") from error

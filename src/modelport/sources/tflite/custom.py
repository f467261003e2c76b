"""Operators that a file names by text: TensorFlow's own behind `Flex`, and custom ones."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

from flatbuffers import flexbuffers

from modelport.core.errors import Refusal
from modelport.core.options import Options
from modelport.ir import Builder
from modelport.ir.registry import registry
from modelport.sources.tflite.constants import real_dtype
from modelport.sources.tflite.program import Operator

MAX_OPTIONS = 256

_UNKNOWN = "it is a custom operator. Add it with modelport.register, or keep it with --custom-ops"
_DAMAGE = (AssertionError, IndexError, KeyError, OverflowError, TypeError, ValueError, struct.error)


def apply(
    b: Builder, operator: Operator, inputs: list[Any], context: Mapping[str, Any], options: Options
) -> Any:
    name, data = operator.name, operator.custom_options or b""
    known = registry("tflite").find(name)
    if name.startswith("Flex") and known is None:
        return _flex(b, data, inputs, options)
    if name in options.custom_ops:
        if any(x and x.is_variable for x in operator.inputs):
            raise Refusal("it changes a state in place, which a node that is kept cannot")
        results = b.emit(
            name, inputs, _attributes(data), len(operator.outputs), options.custom_ops[name]
        )
        types = map(real_dtype, operator.outputs)
        return [b.declare(y, dtype) for y, dtype in zip(results, types, strict=True)]
    # A function with the keyword `custom_options` decodes the bytes itself.
    attrs = {} if known is None or "custom_options" in known.keywords else _attributes(data)
    return registry("tflite").apply(
        b, name, inputs, attrs, {**context, "custom_options": data}, _UNKNOWN
    )


def _attributes(data: bytes) -> dict[str, Any]:
    """The options as a FlexBuffer map of plain values, or of lists of them."""

    def plain(item: Any) -> Any:
        if item.IsMap or item.IsVector:
            raise Refusal("its options are nested")
        return item.Value

    def value(item: Any) -> Any:
        if item.IsVector and not item.IsMap:
            return [plain(item.AsVector[i]) for i in range(min(len(item.AsVector), len(data)))]
        return plain(item)

    try:
        if not data:
            return {}
        if len(entries := flexbuffers.GetRoot(data).AsMap) > MAX_OPTIONS:
            raise Refusal(f"it has more than {MAX_OPTIONS} options")
        return {entries.Keys[i].AsKey: value(entries.Values[i]) for i in range(len(entries))}
    except _DAMAGE as error:
        raise Refusal("its options are no FlexBuffer map") from error


def _flex(b: Builder, data: bytes, inputs: list[Any], options: Options) -> Any:
    """The options are the operator's name and its serialised NodeDef."""
    from google.protobuf.message import DecodeError

    from modelport.sources.tensorflow import reader as tensorflow

    try:
        node = tensorflow.messages.NodeDef.FromString(
            bytes(flexbuffers.GetRoot(data).AsVector[1].AsStringBytes)
        )
    except (*_DAMAGE, DecodeError) as error:
        raise Refusal("its options are damaged") from error
    return tensorflow.apply_node(b, node, inputs, options)

"""Node attributes, between Python values and onnx_ir."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from modelport.core.errors import Refusal
from modelport.ir.schemas import Schema
from modelport.ir.tensors import from_array, to_array

_Type = ir.AttributeType
_WITH_SUBGRAPHS = frozenset({"If", "Loop", "Scan", "SequenceMap"})


def _text(value: str | bytes) -> str | bytes:
    return value if isinstance(value, bytes) else str(value)


def _each(convert: Callable[[Any], Any]) -> Callable[[Any], tuple[Any, ...]]:
    return lambda values: tuple(
        map(convert, values.ravel().tolist() if isinstance(values, np.ndarray) else values)
    )


_CONVERTERS: dict[ir.AttributeType, Callable[[Any], Any]] = {
    _Type.INT: int,
    _Type.FLOAT: float,
    _Type.STRING: _text,
    _Type.INTS: _each(int),
    _Type.FLOATS: _each(float),
    _Type.STRINGS: _each(_text),
    _Type.TENSOR: lambda v: v if hasattr(v, "numpy") else from_array(np.asarray(v)),
}


def to_ir(schema: Schema | None, attrs: dict[str, Any]) -> list[ir.Attr]:
    """Typed attributes. One whose value is None is left out."""
    return [_attribute(schema, name, value) for name, value in attrs.items() if value is not None]


def _attribute(schema: Schema | None, name: str, value: Any) -> ir.Attr:
    if schema is None:
        if isinstance(value, np.ndarray):
            return ir.Attr(name, _Type.TENSOR, from_array(value))
        if isinstance(value, bool):
            value = int(value)
        return ir.convenience.convert_attribute(name, value)
    kind = schema.attribute_types.get(name)
    if kind is None:
        raise Refusal(f"ONNX's {schema.definition.name} has no attribute '{name}'")
    convert = _CONVERTERS.get(kind)
    return ir.Attr(name, kind, convert(value) if convert else value)


def to_python(node: ir.Node) -> dict[str, Any]:
    return {name: python_value(attr) for name, attr in node.attributes.items()}


def python_value(attr: ir.Attr) -> Any:
    if attr.type == _Type.TENSOR:
        return to_array(attr.value)
    return list(attr.value) if isinstance(attr.value, tuple) else attr.value


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    if not node.domain and node.op_type not in _WITH_SUBGRAPHS:  # asked of every node
        return iter(())
    attrs = node.attributes.values()
    single = [attr.value for attr in attrs if attr.type == _Type.GRAPH]
    return iter(
        single + [graph for attr in attrs if attr.type == _Type.GRAPHS for graph in attr.value]
    )

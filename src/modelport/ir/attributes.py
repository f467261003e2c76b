"""Node attributes, between Python values and the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from modelport.core.errors import Refusal
from modelport.ir import graph as ir
from modelport.ir.schemas import Schema
from modelport.ir.tensors import Tensor, from_array, to_array

_Type = ir.AttributeType
_TENSOR = _Type.TENSOR


def _text(value: str | bytes) -> str | bytes:
    return value if isinstance(value, bytes) else str(value)


def _tensor(value: Any) -> Tensor:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    return value if isinstance(value, Tensor) else from_array(np.asarray(value))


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
    _Type.TENSOR: _tensor,
    _Type.TENSORS: _each(_tensor),
    _Type.GRAPHS: tuple,
    _Type.TYPE_PROTOS: tuple,
}
# For an operator without a schema: the type of an attribute with such a value, and with a list.
_BY_VALUE = (
    ((int, np.integer), _Type.INT, _Type.INTS),
    ((int, np.integer, float, np.floating), _Type.FLOAT, _Type.FLOATS),
    ((str, bytes), _Type.STRING, _Type.STRINGS),
    ((Tensor, np.ndarray, onnx.TensorProto), _Type.TENSOR, _Type.TENSORS),
    (ir.Graph, _Type.GRAPH, _Type.GRAPHS),
    (onnx.TypeProto, _Type.TYPE_PROTO, _Type.TYPE_PROTOS),
)


def to_ir(schema: Schema | None, attrs: dict[str, Any]) -> list[ir.Attr]:
    """Typed attributes. One whose value is None is left out."""
    return [_attribute(schema, name, value) for name, value in attrs.items() if value is not None]


def _attribute(schema: Schema | None, name: str, value: Any) -> ir.Attr:
    if isinstance(value, ir.Attr):
        return value
    if schema is None:
        return typed(name, _type_of(name, value), value)
    kind = schema.attribute_types.get(name)
    if kind is None:
        raise Refusal(f"ONNX's {schema.definition.name} has no attribute '{name}'")
    return typed(name, kind, value)


def typed(name: str, kind: ir.AttributeType, value: Any) -> ir.Attr:
    convert = _CONVERTERS.get(kind)
    return ir.Attr(name, kind, convert(value) if convert else value)


def _type_of(name: str, value: Any) -> ir.AttributeType:
    for classes, single, listed in _BY_VALUE:
        if isinstance(value, classes):
            return single
        is_list = isinstance(value, (list, tuple, range))
        if is_list and all(isinstance(item, classes) for item in value):
            return listed
    raise TypeError(f"the attribute '{name}' cannot be a {type(value).__name__}")


def to_python(node: ir.Node) -> dict[str, Any]:
    attrs = node.attributes
    return dict(zip(attrs, map(python_value, attrs.values()), strict=False)) if attrs else {}


def python_value(attr: ir.Attr) -> Any:
    value = attr.value
    if isinstance(value, tuple):
        return list(value)
    return to_array(value) if attr.type is _TENSOR else value


def subgraphs(node: ir.Node) -> Sequence[ir.Graph]:
    if not node.domain and node.op_type not in ir.NESTING:  # asked of every node
        return ()
    attrs = [attr for attr in node.attributes.values() if not attr.ref_attr_name]
    single = [attr.value for attr in attrs if attr.type == _Type.GRAPH]
    return single + [graph for attr in attrs if attr.type == _Type.GRAPHS for graph in attr.value]

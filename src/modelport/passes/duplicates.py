"""Keeps one of several nodes that compute the same thing.

Shape(x), Shape(x)               becomes        Shape(x)
"""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Node, Val, composites, traits
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND
from modelport.ir.editing import Rules
from modelport.ir.traits import Trait


def _setting(attr: ir.Attr) -> Any:
    if attr.type != ir.AttributeType.TENSOR:
        return attr.value if isinstance(attr.value, (int, float, str, bytes, tuple)) else id(attr)
    tensor = attr.value
    return (
        (tensor.dtype, tensor.tobytes())
        if tensor.size == 1 and tensor.dtype.name != "STRING"
        else id(attr)
    )


def _operand(value: ir.Value | None) -> Any:
    """Small literals are equal by content, since a finished graph may hold several copies."""
    tensor = None if value is None or value.producer() is not None else value.const_value
    if (
        value is None
        or tensor is None
        or tensor.size > 16
        or KIND.is_set(value)
        or tensor.dtype.name == "STRING"
    ):
        return value
    return tensor.dtype, tensor.shape, tensor.tobytes()


def merging() -> Rules:
    """The rules for one walk over a model."""
    rules, seen = Rules(), dict[Any, ir.Node]()

    @rules.on()
    def merge(b: Builder, view: Node) -> list[Val] | None:
        node = view.node
        is_known = node.domain in ("", composites.DOMAIN)
        if not is_known or traits.has(node.op_type, Trait.RANDOM) or node.op_type == "Identity":
            return None
        settings = tuple(sorted((name, _setting(attr)) for name, attr in node.attributes.items()))
        key = (
            id(node.graph),
            view.op_type,
            tuple(map(_operand, node.inputs)),
            settings,
            len(node.outputs),
        )
        first = seen.get(key)
        if first is None or first.graph is None or not all(y.name for y in first.outputs):
            seen[key] = node
            return None
        return [Val(b, y) for y in first.outputs]

    return rules

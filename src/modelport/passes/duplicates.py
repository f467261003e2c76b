"""Keeps one of several nodes that compute the same thing.

Shape(x), Shape(x)               becomes        Shape(x)
"""

from __future__ import annotations

from typing import Any

from modelport.ir import STRING, Builder, Node, Val, composites, traits
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND
from modelport.ir.editing import Rules
from modelport.ir.tensors import Tensor
from modelport.ir.traits import Trait

_NEVER_MERGED = {*traits.standard(Trait.RANDOM), "Identity"}


def _setting(attr: ir.Attr) -> Any:
    if isinstance(value := attr.value, (int, float, str, bytes, tuple)):
        return attr
    is_number = isinstance(value, Tensor) and value.size == 1 and value.dtype != STRING
    return (attr.name, value.dtype, value.tobytes()) if is_number else id(attr)


def _operand(value: ir.Value | None) -> Any:
    """Small literals are equal by content, since a finished graph may hold several copies."""
    if value is None or (tensor := value.const_value) is None or value.producer() is not None:
        return value
    if tensor.size > 16 or KIND.is_set(value) or tensor.dtype == STRING:
        return value
    return tensor.dtype, tensor.shape, tensor.tobytes()


def merging(*own_domains: str) -> Rules:
    """The rules for one walk over a model, which may hold nodes of a target's own."""
    rules, seen = Rules(), dict[Any, ir.Node]()

    @rules.on()
    def merge(b: Builder, view: Node) -> list[Val] | None:
        node = view.node
        is_known = node.domain in ("", composites.DOMAIN)
        is_own = node.domain in own_domains and not traits.has(node.op_type, Trait.RANDOM)
        if not (is_known or is_own) or node.op_type in _NEVER_MERGED:
            return None
        results = tuple(y.dtype for y in node.outputs) if is_own else len(node.outputs)
        settings = frozenset(map(_setting, node.attributes.values())) if node.attributes else None
        operands = tuple(map(_operand, node.inputs))
        key = node.graph, node.domain, node.op_type, operands, settings, results
        first = seen.setdefault(key, node)
        if first is node:
            return None
        if first.graph is None or not all(y.name for y in first.outputs):
            seen[key] = node
            return None
        return [Val(b, y) for y in first.outputs]

    return rules

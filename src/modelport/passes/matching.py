"""Small questions that rules ask about the graph around a node."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.ir import Node, Val
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.val import operator_name


def made_by(x: Val | None, *op_types: str) -> Node | None:
    """The node that computes `x` as its first output, if it is one of these operators."""
    node = None if x is None else x.value.producer()
    if x is None or node is None or node.outputs[0] is not x.value:
        return None
    return (
        x.producer if (operator_name(node) if node.domain else node.op_type) in op_types else None
    )


def has_one_reader(x: Val) -> bool:
    """Whether one node alone reads `x`, and does so in the graph that computes it."""
    value = x.value
    if not value.uses() or value.is_graph_output() or (len(value.uses()) > 1 and x.is_shared):
        return False
    reader, _ = next(iter(value.uses()))
    return reader.graph is value.graph


def private(x: Val | None, *op_types: str) -> Node | None:
    """As `made_by`, for a result that has one reader, so that the node can be fused away."""
    node = made_by(x, *op_types)
    return node if node and x and has_one_reader(x) else None


def either_way(node: Node | None) -> Sequence[tuple[Val, Val]]:
    """Both orders of the two inputs of a commutative node. None has none."""
    if node is None or len(inputs := node.inputs) != 2:
        return ()
    return (inputs[0], inputs[1]), (inputs[1], inputs[0])


def number(x: Val | None) -> float | None:
    """The value of a literal of one element. A weight is no number, whatever it holds now."""
    if x is None or x.kind != "literal" or x.value.const_value.size != 1:  # type: ignore[union-attr]
        return None
    value = np.asarray(x.const).item()
    return None if isinstance(value, str) else value


def is_all(x: Val, value: float) -> bool:
    """Whether `x` is known to hold nothing but this value."""
    if node := made_by(x, "ConstantOfShape", "Expand", "Unsqueeze", "Squeeze", "Reshape", "Slice"):
        if node.op_type == "ConstantOfShape":
            return bool(node.attrs.get("value", np.zeros(1)).item() == value)
        return (
            made_by(node.inputs[0], "ConstantOfShape", "Expand") is not None
            and is_all(node.inputs[0], value)
        ) or number(node.inputs[0]) == value
    tensor = x.value.const_value
    if tensor is None or x.kind != "literal" or tensor.size > 64 * MAX_IMMEDIATE:
        return False
    return bool((x.require_const("") == value).all())


def perm_of(node: Node) -> list[int] | None:
    """The order of a Transpose, which reverses the axes if it states none."""
    if (stated := node.node.attributes.get("perm")) is not None:
        return list(stated.value)
    shape = node.inputs[0].shape
    return None if shape is None else list(reversed(range(len(shape))))


def inverse(perm: list[int]) -> list[int]:
    return list(map(perm.index, range(len(perm))))


def const_axes(node: Node, position: int, rank: int) -> list[int] | None:
    """The constant axes in an input, counted from the front."""
    axes = node.input(position)
    return (
        None if axes is None or not axes.is_const or not rank else [a % rank for a in axes.ints("")]
    )


def same_shape(x: Val, y: Val) -> bool:
    return x.shape is not None and x.shape == y.shape


def may_lose_nan(extreme: Node) -> bool:
    """Whether it would show if a ReduceMax or ReduceMin skipped a NaN, as runtimes do."""
    x, y = extreme.inputs[0], extreme.outputs[0]
    if x.value.dtype is None or not x.dtype.is_floating_point():
        return False
    if x.is_const or made_by(x, "DequantizeLinear"):
        return False
    return y.value.is_graph_output() or not all(_only_shifts(r, x) for r in y.consumers)


def _only_shifts(reader: Node, x: Val) -> bool:
    """Whether it is the `x - max(x)` before an exponential, where the NaN is still in `x`."""
    is_shift = reader.op_type == "Sub" and reader.inputs[0] == x
    return is_shift and all(user.op_type == "Exp" for user in reader.outputs[0].consumers)

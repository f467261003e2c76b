"""ONNX Runtime takes integer sums, products, powers and remainders through doubles.

That loses digits beyond 2^53 and saturates where the frameworks wrap around. Sizes, indices and
counts are too small for either, and keep the plain node.
"""

from __future__ import annotations

import numpy as np

from modelport.ir import BOOL, INT32, INT64, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.evaluation import MOVEMENT
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ops.arithmetic import is_size
from modelport.ops.cumulative import cumprod
from modelport.ops.powers import integer_power
from modelport.passes.matching import const_axes, made_by

rules = Rules()

_COUNTING = {"ArgMax", "ArgMin", "NonZero", "Range", "Shape", "Size", "TopK"}
_COMBINING = {"Add", "Clip", "Concat", "Div", "Max", "Min", "Mod", "Mul", "Sub", "Where"}
_OF_FIRST = {*MOVEMENT, "Abs", "CumSum", "GatherElements", "GatherND", "Neg", "Pad"}
_OF_FIRST |= {"ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"}
_MAX_LOOKED_AT = 64
_PART = 2**22  # sums of three such parts stay exact for 2^31 terms


def _is_count(x: Val) -> bool:
    """Whether it is made of nothing but sizes, indices, booleans and small constants."""
    pending, seen = [x], {x}
    while pending and len(seen) <= _MAX_LOOKED_AT:
        value = pending.pop()
        node, tensor = value.producer, value.value.const_value
        if value.value.dtype == BOOL or (node and _counts(node, value)):
            continue
        if tensor is not None and tensor.size <= MAX_IMMEDIATE:
            if np.abs(value.require_const("it").astype(float)).max(initial=0) > _PART:
                return False
            continue
        if node is None or node.op_type not in {*_COMBINING, *_OF_FIRST, "Cast"}:
            return False
        read = {v for v in node.inputs[: None if node.op_type in _COMBINING else 1] if v} - seen
        pending += read
        seen |= read
    return not pending


def _counts(node: Node, y: Val) -> bool:
    if node.op_type == "Range":
        return all(not x.is_const or _is_count(x) for x in node.inputs)
    return node.op_type in _COUNTING and y == node.outputs[-1]


def _is_data(x: Val) -> bool:
    return x.value.dtype is not None and x.dtype.is_integer() and not _is_count(x)


@rules.on("ReduceSum")
def _sum(b: Builder, node: Node) -> Val | None:
    x, *axes = node.inputs
    if not _is_data(x) or x.is_const:
        return None

    def total(part: Val) -> Val:
        return b.ReduceSum(part, *axes, **node.attrs)

    wide = b.cast(x, INT64)
    if x.dtype.bitwidth < 64:
        return b.cast(total(wide), x.dtype)
    upper = wide / _PART
    top = upper / _PART
    y = (total(top) * _PART + total(upper - top * _PART)) * _PART + total(wide - upper * _PART)
    return b.cast(y, x.dtype)


@rules.on("ReduceProd")
def _product(b: Builder, node: Node) -> Val | None:
    x = node.inputs[0]
    if not _is_data(x) or x.is_const or not x.shape or _gives_a_size(node.outputs[0]):
        return None
    axes = const_axes(node, 1, x.rank) if node.input(1) else range(x.rank)
    if not axes:
        return None
    y = b.cast(x, INT64)
    for axis in axes:
        padded = b.pad(y, [1], [0], axes=[axis], value=1)  # an empty axis gives 1
        y = b.slice(cumprod(b, padded, axis), -1, 2**62, axis)
    y = y if node.attrs.get("keepdims", 1) else b.squeeze(y, axes)
    return b.declare(b.cast(y, x.dtype), shape=node.outputs[0].shape)


def _gives_a_size(y: Val, depth: int = 4) -> bool:
    """Whether it is read only as a number of elements, which a double holds."""

    def takes_size(reader: Node) -> bool:
        if reader.op_type in ("ConstantOfShape", "Range"):
            return True
        if reader.op_type in ("Expand", "Reshape") and reader.inputs[0] != y:
            return True
        is_passed = reader.op_type in ("Cast", "Concat", "Reshape", "Squeeze", "Unsqueeze")
        return is_passed and depth > 0 and _gives_a_size(reader.outputs[0], depth - 1)

    return not y.value.is_graph_output() and all(map(takes_size, y.consumers))


def _may_trap(x: Val, y: Val) -> bool:
    """Whether it may divide the smallest integer by -1, on which the processor ends the process."""
    if x.value.dtype not in (INT32, INT64) or is_size(y) or not _is_data(x):
        return False
    return y.const is None or bool((y.const == -1).any())


@rules.on("Div")
def _quotient(b: Builder, node: Node) -> Val | None:
    x, y = node.inputs
    if not _may_trap(x, y):
        return None
    is_minus_one = b.Equal(y, -1)
    return b.Where(is_minus_one, -x, x / b.Where(is_minus_one, 1, y))


@rules.on("Mod")
def _remainder(b: Builder, node: Node) -> Val | None:
    x, y = node.inputs
    divisor: Val = b.Where(b.Equal(y, -1), 1, y) if _may_trap(x, y) else y
    is_wide = x.value.dtype is not None and x.dtype.is_integer() and x.dtype.bitwidth == 64
    if is_wide and node.attrs.get("fmod"):
        return b.Sub(x, x / divisor * divisor)
    return None if divisor == y else b.Mod(x, divisor, **node.attrs)


@rules.on("Pow")
def _power(b: Builder, node: Node) -> Val | None:
    is_whole = all(x.value.dtype is not None and x.dtype.is_integer() for x in node.inputs)
    return integer_power(b, *node.inputs) if is_whole and not node.outputs[0].is_const else None


@rules.on("Gather")
def _range_that_is_no_slice(b: Builder, node: Node) -> Val | None:
    """On loading, it makes a Slice of a gathered Range, though a Slice wraps negative bounds."""
    x, indices = node.inputs
    steps = made_by(indices, "Range")
    if steps is None or indices.is_const or all(is_size(bound) for bound in steps.inputs[:2]):
        return None
    return b.Gather(x, b.Reshape(indices, [-1]), **node.attrs)

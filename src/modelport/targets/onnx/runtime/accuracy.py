"""Floating-point results in which ONNX Runtime differs from the frameworks."""

from __future__ import annotations

import math

from modelport.ir import DOUBLE, FLOAT16, Builder, Node, Val, traits
from modelport.ir.editing import Rules
from modelport.ops import special
from modelport.ops.arithmetic import is_float
from modelport.ops.axes import fixed_count
from modelport.passes.matching import const_axes, may_lose_nan

rules = Rules()

# These make an ordinary number of a tiny one.
_MAGNIFYING = {"Div", "Log", "Pow", "Reciprocal", "Sqrt"}


@rules.on("Sigmoid")
def _small_probabilities(b: Builder, node: Node) -> Val | None:
    """The kernel is right only to a rounding of 1, and gives 0 from -18 down, or -38 in doubles."""
    [x], [y] = node.inputs, node.outputs
    is_magnified = any(reader.op_type in _MAGNIFYING for reader in y.consumers)
    if x.value.dtype is None or not (x.dtype == DOUBLE or is_magnified):
        return None
    return special.in_float32(b, x, lambda wide: special.expit(b, wide))


@rules.on("ReduceMax", "ReduceMin")
def _extreme_of_nan(b: Builder, node: Node) -> Val | None:
    """The kernel skips most NaNs. A sum of magnitudes is NaN just where one of them is."""
    if not may_lose_nan(node):
        return None
    [extreme], [total] = (b.emit(op, node.inputs, node.attrs) for op in (node.op_type, "ReduceL1"))
    return b.Where(b.IsNaN(total), total, extreme)


@rules.on("ScatterElements", "ScatterND")
def _scattered_extreme_of_nan(b: Builder, node: Node) -> Val | None:
    """The kernel lets a later value replace a NaN. A sum keeps it."""
    target, indices, updates = node.inputs
    if node.attrs.get("reduction") not in ("max", "min") or not is_float(target):
        return None
    only_nans = b.Where(b.IsNaN(updates), updates, 0)
    [marks] = b.emit(node.op_type, [target, indices, only_nans], node.attrs | {"reduction": "add"})
    return b.Where(b.IsNaN(marks), marks, b.emit(node.op_type, node.inputs, node.attrs)[0])


@rules.on("ReduceMean")
def _mean_of_nothing(b: Builder, node: Node) -> Val | None:
    """The kernel gives 0, and the frameworks NaN."""
    x, y = node.inputs[0], node.outputs[0]
    if x.value.dtype is None or not is_float(x):
        return None
    axes = None if x.shape is None else const_axes(node, 1, x.rank) or range(x.rank)
    if axes is not None and fixed_count(x.dims[axis] for axis in axes):
        return None
    if not y.value.is_graph_output() and all(_is_beside(reader, x) for reader in y.consumers):
        return None  # as in `x - mean(x)`, which is empty too
    return b.Where(b.Size(x) > 0, b.ReduceMean(*node.inputs, **node.attrs), math.nan)


def _is_beside(reader: Node, x: Val) -> bool:
    return traits.has(reader.op_type, traits.Trait.BROADCASTING) and x in reader.inputs


@rules.on("Sign")
def _sign_of_nan(b: Builder, node: Node) -> Val | None:
    """The float16 kernel gives 0."""
    [x] = node.inputs
    return b.Where(b.IsNaN(x), x, b.Sign(x)) if x.value.dtype == FLOAT16 else None


@rules.on("ReduceLogSumExp")
def _sum_of_the_lowest(b: Builder, node: Node) -> Val | None:
    """The kernel gives -inf for the lowest float beside -inf, as two masks leave them."""
    if node.inputs[0].value.dtype is None or not is_float(node.inputs[0]):
        return None
    [total], [peak] = (b.emit(op, node.inputs, node.attrs) for op in (node.op_type, "ReduceMax"))
    return b.Max(total, peak)


@rules.on("Clip")
def _open_end(b: Builder, node: Node) -> Val | None:
    """A bound that is left out counts as the largest float, which an infinity would become."""
    x, low, high = node.inputs[0], node.input(1), node.input(2)
    if x.value.dtype is None or not is_float(x) or (low and high):
        return None
    return b.Clip(x, low or -math.inf, high or math.inf)

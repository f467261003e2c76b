"""Floating-point results in which ONNX Runtime differs from the frameworks."""

from __future__ import annotations

from modelport.ir import DOUBLE, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops import special
from modelport.ops.arithmetic import is_float
from modelport.passes.matching import made_by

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
    x, y = node.inputs[0], node.outputs[0]
    if x.value.dtype is None or not is_float(x) or x.is_const or made_by(x, "DequantizeLinear"):
        return None
    if not y.value.is_graph_output() and all(_only_shifts(r, x) for r in y.consumers):
        return None
    [extreme], [total] = (b.emit(op, node.inputs, node.attrs) for op in (node.op_type, "ReduceL1"))
    return b.Where(b.IsNaN(total), total, extreme)


def _only_shifts(reader: Node, x: Val) -> bool:
    """Whether it is the `x - max(x)` before an exponential, where the NaN is still in `x`."""
    is_shift = reader.op_type == "Sub" and reader.inputs[0] == x
    return is_shift and all(user.op_type == "Exp" for user in reader.outputs[0].consumers)

"""Recognises activations that are spelled with maxima and choices.

Max(x, 0)                          becomes        Relu
Min(Relu(x), 6)                    becomes        Clip
Where(x >= 0, x, x * slope)        becomes        LeakyRelu
"""

from __future__ import annotations

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.arithmetic import is_float
from modelport.passes.matching import made_by, number

rules = Rules()


def _bound(node: Node | None) -> float | None:
    """The second of two inputs, if it is a scalar float."""
    if node is None or len(node.inputs) != 2 or node.inputs[1].shape != ():
        return None
    return number(node.inputs[1]) if is_float(node.inputs[1]) else None


@rules.on("Max")
def _relu(b: Builder, node: Node) -> Val | None:
    return b.Relu(node.inputs[0]) if _bound(node) == 0 else None


@rules.on("Min")
def _capped_relu(b: Builder, node: Node) -> Val | None:
    relu, top = made_by(node.inputs[0], "Relu"), _bound(node)
    return b.Clip(relu.inputs[0], 0, top) if relu and top and top > 0 else None


@rules.on("Where")
def _leaky_relu(b: Builder, node: Node) -> Val | None:
    condition, x, other = node.inputs
    test, scaled = made_by(condition, "GreaterOrEqual", "Greater"), made_by(other, "Mul")
    if not test or not scaled or not test.inputs[0] == scaled.inputs[0] == x:
        return None
    slope = _bound(scaled)
    is_leaky = _bound(test) == 0 and slope is not None and x.dtype.bitwidth <= 32
    return b.LeakyRelu(x, alpha=slope) if is_leaky else None


@rules.on("Div")
def _sigmoid(b: Builder, node: Node) -> Val | None:
    """1 / (1 + Exp(-x))"""
    one, total = node.inputs[0], made_by(node.inputs[1], "Add")
    power = made_by(total.inputs[0], "Exp") if total and _bound(total) == 1 else None
    negation = made_by(power.inputs[0], "Neg") if power else None
    return b.Sigmoid(negation.inputs[0]) if negation and number(one) == 1 and not one.rank else None

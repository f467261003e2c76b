"""Drops the hints for training that change nothing, before they can hide a pattern.

StopGradient(x)        becomes        x
"""

from __future__ import annotations

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.training import HINTS, STOP_GRADIENT
from modelport.passes.decomposition import IsNative
from modelport.passes.matching import made_by, number


def rules(is_native: IsNative) -> Rules:
    table = Rules()

    @table.on(*(hint.op_type for hint in HINTS))
    def drop(b: Builder, node: Node) -> Val | None:
        return node.inputs[0] if not is_native(node) or _centres_a_variance(node) else None

    return table


def _centres_a_variance(node: Node) -> bool:
    """TensorFlow stops the gradient of the mean within a variance, where it is zero anyway."""
    mean = made_by(node.inputs[0], "ReduceMean")
    if node.op_type != STOP_GRADIENT.op_type or mean is None or not node.outputs[0].consumers:
        return False

    def is_average(total: Node) -> bool:
        if total.op_type != "ReduceMean":
            return False
        axes = [[x.ints("axes") if x.is_const else x for x in n.inputs[1:]] for n in (mean, total)]
        return axes[0] == axes[1]

    def is_second_order(step: Node) -> bool:
        """The mean of the squares, or the square of the mean, which is zero."""
        after = step.outputs[0].consumers
        if _is_square(step):
            return all(map(is_average, after))
        return is_average(step) and all(map(_is_square, after))

    return all(
        centred.op_type == "Sub"
        and mean.inputs[0] in centred.inputs
        and all(map(is_second_order, centred.outputs[0].consumers))
        for centred in node.outputs[0].consumers
    )


def _is_square(node: Node) -> bool:
    if node.op_type == "Pow":
        return number(node.inputs[1]) == 2
    return node.op_type == "Mul" and node.inputs[0] == node.inputs[1]

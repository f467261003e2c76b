"""Recurrent nodes as ONNX Runtime takes them."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from modelport.ir import DOUBLE, Builder, Node, Val
from modelport.ir.editing import Rules

if TYPE_CHECKING:
    from modelport.ops.recurrence import CellKind

factors, float64 = Rules(), Rules()


@factors.on("RNN")
def _factors_for_each_direction(b: Builder, node: Node) -> list[Val] | None:
    """Old releases read an alpha and a beta for each direction, and new ones only those in use.

    Both read the same if a direction that takes none repeats the other's.
    """
    if "activations" not in node.attrs:
        return None
    from modelport.ops.recurrence import activations_of

    functions = [function for [function] in activations_of("RNN", node.attrs)]

    def filled(factors: list[float | None]) -> list[float]:
        used = [factor for factor in factors if factor is not None] or [0.0]
        return [used[0] if factor is None else factor for factor in factors]

    listed = {
        "activation_alpha": filled([function.alpha for function in functions]),
        "activation_beta": filled([function.beta for function in functions]),
    }
    return b.emit("RNN", node.inputs, node.attrs | listed, len(node.outputs))


@float64.on("LSTM", "GRU", "RNN")
def _stepwise(b: Builder, node: Node) -> list[Val] | None:
    if node.inputs[0].value.dtype != DOUBLE:
        return None
    from modelport.ops.recurrence import recur_stepwise

    return recur_stepwise(b, cast("CellKind", node.op_type), node.inputs, node.attrs)

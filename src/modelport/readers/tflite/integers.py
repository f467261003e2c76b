"""Moves elements while they are integers, so that only arithmetic stands between a pair.

    Q(Reshape(DQ(x)))  ->  Reshape(x)

Besides being smaller, this is the form that ONNX Runtime loads: where it has to move a pair of
int8 nodes across a Reshape itself, it builds an invalid graph.
"""

from __future__ import annotations

from modelport.graph import Builder, Node, Val
from modelport.graph.editing import Rules

_MOVES = ("Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")

rules = Rules()


def _per_tensor(x: Val, op_type: str) -> Node | None:
    node = x.producer
    return node if node and node.op_type == op_type and node.inputs[1].shape == () else None


@rules.on(*_MOVES, "Shape")
def _move_before_dequantizing(b: Builder, node: Node) -> Val | None:
    if (source := _per_tensor(node.inputs[0], "DequantizeLinear")) is None:
        return None
    [moved] = b.emit(node.op_type, [source.inputs[0], *node.inputs[1:]], node.attrs)
    return moved if node.op_type == "Shape" else b.DequantizeLinear(moved, *source.inputs[1:])


@rules.on("QuantizeLinear")
def _move_after_quantizing(b: Builder, node: Node) -> Val | None:
    x, *parameters = node.inputs
    source = x.producer
    if source is None or parameters[0].shape != ():
        return None
    if source.op_type == "DequantizeLinear" and source.inputs[1:] == parameters:
        return b.const(source.inputs[0])
    if source.op_type not in _MOVES:
        return None
    stored = b.QuantizeLinear(source.inputs[0], *parameters)
    return b.emit(source.op_type, [stored, *source.inputs[1:]], source.attrs)[0]

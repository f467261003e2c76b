"""Moves quantised elements while they are integers, so that only arithmetic stands between a pair.

    Reshape(DQ(x))  ->  DQ(Reshape(x))
    Q(Reshape(y))   ->  Reshape(Q(y))
    Q(DQ(x))        ->  x

Where ONNX Runtime has to carry an int8 pair across such a node itself, it builds an invalid graph.
"""

from __future__ import annotations

from modelport.ir import FLOAT, INT8, UINT8, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by, number

MOVES = ("Flatten", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")

rules = Rules()


def _is_plain(node: Node) -> bool:
    """Whether the node has one float32 scale and a zero point of 8 bits, and nothing else."""
    scale, zero = node.inputs[1], node.input(2)
    is_byte = zero is not None and zero.value.dtype in (INT8, UINT8)
    return (
        is_byte
        and scale.value.dtype == FLOAT
        and scale.shape == ()
        and node.attrs.keys() <= {"axis"}
    )


@rules.on(*MOVES, "MaxPool", "Shape")
def _move_before_dequantizing(b: Builder, node: Node) -> Val | None:
    source = node.inputs[0].producer
    if source is None or source.op_type != "DequantizeLinear" or not _is_plain(source):
        return None
    if node.op_type == "MaxPool":  # between a pair, runtimes have a faster kernel for it
        users = {user.op_type for user in node.outputs[0].consumers}
        if len(node.outputs) > 1 or users == {"QuantizeLinear"}:
            return None
    [moved] = b.emit(node.op_type, [source.inputs[0], *node.inputs[1:]], node.attrs)
    return moved if node.op_type == "Shape" else b.DequantizeLinear(moved, *source.inputs[1:])


@rules.on("Pad")
def _pad_before_dequantizing(b: Builder, node: Node) -> Val | None:
    source, fill = made_by(node.inputs[0], "DequantizeLinear"), node.input(2)
    if source is None or not _is_plain(source) or (fill is not None and number(fill) != 0):
        return None
    codes, scale, zero = source.inputs
    padded = b.Pad(codes, node.inputs[1], zero, node.input(3), **node.attrs)
    return b.DequantizeLinear(padded, scale, zero)


@rules.on("QuantizeLinear")
def _move_after_quantizing(b: Builder, node: Node) -> Val | None:
    x, *parameters = node.inputs
    source = x.producer
    if source is None or not _is_plain(node):
        return None
    if source.op_type == "DequantizeLinear" and source.inputs[1:] == parameters:
        return b.const(source.inputs[0])
    if source.op_type not in MOVES:
        return None
    stored = b.QuantizeLinear(source.inputs[0], *parameters)
    return b.emit(source.op_type, [stored, *source.inputs[1:]], source.attrs)[0]

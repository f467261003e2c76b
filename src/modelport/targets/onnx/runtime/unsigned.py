"""Holds a quantised model in uint8, with 128 added to each int8 and its zero point.

On x86, ONNX Runtime has integer kernels only for uint8 activations. Without VNNI, those for int8
weights add two products in 16 bits, which overflows and gives wrong results.
"""

from __future__ import annotations

import numpy as np

from modelport.ir import FLOAT, INT8, UINT8, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes.matching import made_by, number
from modelport.precision.chunks import mapped
from modelport.targets.onnx.runtime.quantized_moves import MOVES

activations, weights = Rules(), Rules()

_NO_ARITHMETIC = {*MOVES, "DequantizeLinear", "QuantizeLinear"}


def is_needed(b: Builder, model: Program) -> bool:
    """Whether it computes with activations of 8 bits. The rows of an embedding table are none."""
    if all(node.op_type in _NO_ARITHMETIC for node in all_nodes(model.graph)):
        return False
    decoders = (
        Node(b, node) for node in all_nodes(model.graph) if node.op_type == "DequantizeLinear"
    )
    return any(
        x.value.dtype in (INT8, UINT8)
        and not (rows.inputs[0] if (rows := made_by(x, "Gather")) else x).is_const
        for x in (node.inputs[0] for node in decoders)
    )


def _parameters(b: Builder, node: Node) -> list[Val] | None:
    """For uint8, if the node has one constant scale and an int8 zero point."""
    scale, zero = node.inputs[1], node.input(2)
    if zero is None or zero.value.dtype != INT8 or not zero.is_const or not scale.is_const:
        return None
    if scale.dtype != FLOAT or scale.shape != () or node.attrs.keys() - {"axis"}:
        return None
    return [scale, b.const(zero.ints("")[0] + 128, UINT8)]


@activations.on("QuantizeLinear")
def _quantized(b: Builder, node: Node) -> Val | None:
    """Readers that dequantise skip the way back to int8, so it stays only for an output."""
    x, parameters = node.inputs[0], _parameters(b, node)
    if parameters is None or x.is_const:
        return None
    unsigned = b.QuantizeLinear(x, *parameters)
    return b.QuantizeLinear(b.DequantizeLinear(unsigned, *parameters), *node.inputs[1:])


@activations.on("DequantizeLinear")
def _dequantized(b: Builder, node: Node) -> Val | None:
    x, parameters = node.inputs[0], _parameters(b, node)
    if parameters is None or (x.is_const and not _is_operand(node.outputs[0])):
        return None
    unsigned = _unsigned(b, x) or b.QuantizeLinear(b.DequantizeLinear(*node.inputs), *parameters)
    return b.DequantizeLinear(unsigned, *parameters)


def _is_operand(y: Val) -> bool:
    """Unlike a layer's weights, a constant must have the type of what it is combined with."""
    return all(reader.op_type in ("Add", "Concat", "Mul") for reader in y.consumers)


def _shifted(b: Builder, x: Val) -> Val:
    tensor = x.value.const_value
    assert tensor is not None
    if not x.rank:
        return b.const(x.ints("")[0] + 128, UINT8)
    codes = mapped(tensor, lambda _, rows: rows.view(np.uint8) ^ np.uint8(128), UINT8)
    return b.derived(x, codes, "buffer")


@weights.on("DequantizeLinear")
def _weight(b: Builder, node: Node) -> Val | None:
    (codes, scale), zero, y = node.inputs[:2], node.input(2), node.outputs[0]
    if not codes.is_const or codes.dtype != INT8 or (zero and not zero.is_const):
        return None
    if all(_is_depthwise(reader) for reader in y.consumers):  # its kernel adds in 32 bits
        return None
    shifted = np.full(scale.dims, 128) + (0 if zero is None else zero.require_const(""))
    return b.DequantizeLinear(_shifted(b, codes), scale, shifted.astype(np.uint8), **node.attrs)


def _is_depthwise(node: Node) -> bool:
    groups = node.attrs.get("group", 1) if node.op_type == "Conv" else 1
    return groups > 1 and (node.inputs[1].shape or ())[:2] == (groups, 1)


def _unsigned(b: Builder, x: Val) -> Val | None:
    if x.is_const:
        return _shifted(b, x)
    if move := made_by(x, *MOVES):
        inner = _unsigned(b, move.inputs[0])
        return inner and b.emit(move.op_type, [inner, *move.inputs[1:]], move.attrs)[0]
    signed = made_by(x, "QuantizeLinear")
    real = made_by(signed.inputs[0], "DequantizeLinear") if signed else None
    return real.inputs[0] if signed and real and real.inputs[1:] == _parameters(b, signed) else None


@activations.on("Clip", "Relu")
def _implied_limits(b: Builder, node: Node) -> Val | None:
    """The quantisation that follows has the same limits. The runtime sees that only sometimes."""
    y = node.outputs[0]
    readers = [] if y.value.is_graph_output() else y.consumers
    if len(readers) != 1 or readers[0].op_type != "QuantizeLinear" or readers[0].inputs[0] != y:
        return None
    scale, zero = number(readers[0].inputs[1]), readers[0].input(2)
    if not scale or zero is None or zero.dtype not in (INT8, UINT8) or not zero.is_const:
        return None
    ends = np.iinfo(zero.dtype.numpy())
    limits: list[float | None] = [0, np.inf]
    if node.op_type == "Clip":
        given = zip((node.input(1), node.input(2)), (-np.inf, np.inf), strict=True)
        limits = [default if x is None else number(x) for x, default in given]
    if None in limits:
        return None
    low, high = np.round(np.array(limits) / scale) + zero.ints("")[0]
    return node.inputs[0] if low <= ends.min and high >= ends.max else None

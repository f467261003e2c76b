"""Quantisation as plain arithmetic, where the target lacks its types or its granularity."""

from __future__ import annotations

from modelport.ir import FLOAT, INT32, UINT8, DataType, Node, Val
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes.definitions import quantization
from modelport.targets.onnx.lowering.table import ALWAYS, Lowerer, Result, below
from modelport.targets.onnx.runtime import kernels


def _is_native(b: Lowerer, node: Node, stored: DataType, real: DataType) -> bool:
    schema, scale = b.target_schema(node.op_type), node.inputs[1]
    if schema is None or not kernels.has_kernel(node.op_type, b.target):
        return False
    variable = (
        schema.output_variable(0) if node.op_type == "QuantizeLinear" else schema.input_variable(0)
    )
    return (
        stored in schema.allowed[variable]
        and (b.target >= 23 or real == scale.dtype)
        and (b.target >= 19 or real == FLOAT)
        and (b.target >= 21 or not node.attrs.get("block_size"))
        and (b.target >= 13 or quantization.is_per_tensor(scale))
    )


def is_all_native(b: Lowerer, model: Program) -> bool:
    """Otherwise none may stay: ONNX Runtime quantises the float weights of a layer whose input is
    dequantised by itself, with one scale for all channels."""
    nodes = (Node(b, node) for node in all_nodes(model.graph))
    return all(
        _is_native(b, node, node.inputs[0].dtype, node.outputs[0].dtype)
        for node in nodes
        if node.op_type == "DequantizeLinear" and node.inputs[0].is_const
    )


@below(ALWAYS, "DequantizeLinear")
def _dequantize(b: Lowerer, node: Node) -> Result:
    (x, scale), zero, real = node.inputs[:2], node.input(2), node.outputs[0].dtype
    if b.keeps_quantization and _is_native(b, node, x.dtype, real):
        return _without_newer_attributes(b, node, x, scale, zero)
    return quantization.dequantize(b, node)


@below(ALWAYS, "QuantizeLinear")
def _quantize(b: Lowerer, node: Node) -> Result:
    (x, scale), zero, stored = node.inputs[:2], node.input(2), node.outputs[0].dtype
    if _is_native(b, node, stored, x.dtype):
        if zero is None and stored != UINT8 and b.target < 21:
            return b.again(node, x, scale, b.full(b.shape(scale), 0, stored), output_dtype=None)
        return _without_newer_attributes(b, node, x, scale, zero)
    return quantization.quantize(b, node)


def _without_newer_attributes(
    b: Lowerer, node: Node, x: Val, scale: Val, zero: Val | None
) -> Result:
    schema = b.target_schema(node.op_type)
    assert schema is not None
    implied = {"axis", "output_dtype"} & node.attrs.keys() - schema.attribute_types.keys()
    if b.target < 13 and scale.shape != ():
        scale, zero = b.scalar(scale), zero and b.scalar(zero)
    elif not implied:
        return None
    return b.again(node, x, scale, zero, **dict.fromkeys(implied))


@below(10, "MatMulInteger")
def _matmul_integer(b: Lowerer, node: Node) -> Val:
    x, w = (b.cast(operand, INT32) for operand in node.inputs[:2])
    if (zero := node.input(2)) is not None:
        x -= b.Unsqueeze(b.cast(zero, INT32), [1]) if zero.rank == 1 else b.cast(zero, INT32)
    if (zero := node.input(3)) is not None:
        w -= b.cast(zero, INT32)
    return b.MatMul(x, w)

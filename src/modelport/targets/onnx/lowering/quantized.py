"""Quantisation as plain arithmetic, where the target lacks its types or its granularity."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT8, INT32, UINT8, DataType, Node, Val
from modelport.ir.program import Program
from modelport.ir.tensors import Deferred
from modelport.ir.traversal import all_nodes
from modelport.ir.types import type_name
from modelport.targets.onnx.lowering.table import ALWAYS, Lowerer, Result, below
from modelport.targets.onnx.runtime import kernels


def _is_per_tensor(scale: Val) -> bool:
    return scale.shape in ((), (1,))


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
        and (b.target >= 13 or _is_per_tensor(scale))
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


def _spread(b: Lowerer, node: Node, x: Val) -> Val:
    """A scale or a zero point, shaped to broadcast against the data."""
    data, axis, block = node.inputs[0], node.attrs.get("axis", 1), node.attrs.get("block_size")
    if block:
        return b.Gather(x, b.arange(b.dim(data, axis)) / block, axis=axis)
    return b.scalar(x) if _is_per_tensor(node.inputs[1]) else b.along(x, axis, data.rank)


def _in_whole_bytes(b: Lowerer, x: Val) -> Val:
    tensor = x.value.const_value
    if tensor is None or x.dtype.bitwidth >= 8:
        return x
    dtype = INT8 if x.dtype.is_integer() else FLOAT
    return b.derived(x, Deferred(lambda a: a, [tensor], dtype, tensor.shape), "buffer")


@below(ALWAYS, "DequantizeLinear")
def _dequantize(b: Lowerer, node: Node) -> Result:
    (x, scale), zero, real = node.inputs[:2], node.input(2), node.outputs[0].dtype
    if b.keeps_quantization and _is_native(b, node, x.dtype, real):
        return _without_newer_attributes(b, node, x, scale, zero)
    y = b.cast(_in_whole_bytes(b, x), FLOAT)
    if y.producer is not None:
        y.value.const_value = None  # folding would store the weight as floats again
    if zero is not None and (zero.const is None or zero.const.any()):
        y -= _spread(b, node, b.cast(_in_whole_bytes(b, zero), FLOAT))
    return b.cast(y * _spread(b, node, b.cast(scale, FLOAT)), real)


@below(ALWAYS, "QuantizeLinear")
def _quantize(b: Lowerer, node: Node) -> Result:
    (x, scale), zero, stored = node.inputs[:2], node.input(2), node.outputs[0].dtype
    if _is_native(b, node, stored, x.dtype):
        if zero is None and stored != UINT8 and b.target < 21:
            return b.again(node, x, scale, b.full(b.shape(scale), 0, stored), output_dtype=None)
        return _without_newer_attributes(b, node, x, scale, zero)
    if not stored.is_integer() or stored.bitwidth < 8:
        raise Refusal(f"it cannot give {type_name(stored)} at this opset")
    y = b.Round(b.cast(x, FLOAT) / _spread(b, node, b.cast(scale, FLOAT)))
    if zero is not None:
        y += _spread(b, node, b.cast(zero, FLOAT))
    return b.cast(b.Clip(y, float(stored.min), float(stored.max)), stored)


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

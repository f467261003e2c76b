"""Quantisation as plain arithmetic."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import (
    FLOAT,
    INT8,
    Node,
    Val,
)
from modelport.ir.tensors import Deferred
from modelport.ir.types import type_name
from modelport.passes.definitions.rewriter import Rewriter


def is_per_tensor(scale: Val) -> bool:
    return scale.shape in ((), (1,))


def _spread(b: Rewriter, node: Node, x: Val) -> Val:
    """A scale or a zero point, shaped to broadcast against the data."""
    data, axis, block = node.inputs[0], node.attrs.get("axis", 1), node.attrs.get("block_size")
    if block:
        return b.Gather(x, b.arange(b.dim(data, axis)) / block, axis=axis)
    return b.scalar(x) if is_per_tensor(node.inputs[1]) else b.along(x, axis, data.rank)


def _in_whole_bytes(b: Rewriter, x: Val) -> Val:
    tensor = x.value.const_value
    if tensor is None or x.dtype.bitwidth >= 8:
        return x
    dtype = INT8 if x.dtype.is_integer() else FLOAT
    return b.derived(x, Deferred(lambda a: a, [tensor], dtype, tensor.shape), "buffer")


def dequantize(b: Rewriter, node: Node, *, may_fold: bool = False) -> Val:
    (x, scale), zero, real = node.inputs[:2], node.input(2), node.outputs[0].dtype
    y = b.cast(_in_whole_bytes(b, x), FLOAT)
    if y.producer is not None and not may_fold:
        y.value.const_value = None  # folding would store the weight as floats again
    if zero is not None and (zero.const is None or zero.const.any()):
        y -= _spread(b, node, b.cast(_in_whole_bytes(b, zero), FLOAT))
    return b.cast(y * _spread(b, node, b.cast(scale, FLOAT)), real)


def quantize(b: Rewriter, node: Node) -> Val:
    (x, scale), zero, stored = node.inputs[:2], node.input(2), node.outputs[0].dtype
    if not stored.is_integer() or stored.bitwidth < 8:
        raise Refusal(f"it cannot give {type_name(stored)} here")
    y = b.Round(b.cast(x, FLOAT) / _spread(b, node, b.cast(scale, FLOAT)))
    if zero is not None:
        y += _spread(b, node, b.cast(zero, FLOAT))
    return b.cast(b.Clip(y, float(stored.min), float(stored.max)), stored)

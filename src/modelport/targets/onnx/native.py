"""The composites that later opsets have as one node."""

from __future__ import annotations

from modelport.ir import DOUBLE, FLOAT, FLOAT16, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.attention import ATTENTION, ROTARY_EMBEDDING
from modelport.ops.cumulative import CUMPROD
from modelport.ops.normalization import RMS_NORMALIZATION
from modelport.targets.onnx.transformers import flat_attention, flat_rotary

SINCE = 23

rules = Rules()


def is_native(node: Node, opset: int) -> bool:
    """Whether the standard has the operation at this opset, and ONNX Runtime a kernel for it."""
    if opset < SINCE:
        return False
    if node.op_type == CUMPROD.op_type:
        return opset >= 26 and node.inputs[0].dtype in (FLOAT, DOUBLE)
    if node.op_type == RMS_NORMALIZATION.op_type:
        return node.inputs[0].dtype in (FLOAT16, FLOAT, DOUBLE)
    if node.op_type in (flat_attention.op_type, flat_rotary.op_type, ROTARY_EMBEDDING.op_type):
        return True
    if node.op_type != ATTENTION.op_type or node.inputs[0].dtype not in (FLOAT16, FLOAT):
        return False
    query, key, value = (x.dims for x in node.inputs[:3])
    # The node broadcasts only its mask.
    batches = {dims[0] == 1 for dims in (query, key, value, node.outputs[0].dims)}
    bias = node.input(3)
    has_heads = key[1] == value[1] and (query[1] != 1 or key[1] == 1)
    return len(batches) == 1 and has_heads and (bias is None or bias.shape is not None)


@rules.on(CUMPROD.op_type)
def _cumprod(b: Builder, node: Node) -> Val:
    flags = {name: node.attrs[name] or None for name in ("exclusive", "reverse")}
    return b.CumProd(node.inputs[0], node.attrs["axis"], **flags)


@rules.on(RMS_NORMALIZATION.op_type)
def _rms_normalization(b: Builder, node: Node) -> Val:
    stash_type = DOUBLE if node.inputs[0].dtype == DOUBLE else None
    return b.RMSNormalization(*node.inputs, stash_type=stash_type, **node.attrs)


@rules.on(ATTENTION.op_type, flat_attention.op_type)
def _attention(b: Builder, node: Node) -> Val:
    attrs = {name: value for name, value in node.attrs.items() if name != "dropout"}
    return b.declare(b.Attention(*node.inputs, **attrs), shape=node.outputs[0].shape)


@rules.on(ROTARY_EMBEDDING.op_type, flat_rotary.op_type)
def _rotary_embedding(b: Builder, node: Node) -> Val:
    return b.RotaryEmbedding(*node.inputs, **node.attrs)

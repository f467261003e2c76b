"""The layers of a transformer as ONNX Runtime's own nodes, for `--extra-opset com.microsoft`.

SkipLayerNormalization is left out: on a CPU it takes three times as long as its two standard nodes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import FLOAT, INT64, Builder, Node, Val
from modelport.ir.editing import Editor, Rules
from modelport.ops.attention import ATTENTION, ROTARY_EMBEDDING, repeat_heads
from modelport.ops.normalization import RMS_NORMALIZATION
from modelport.passes.matching import either_way, private, same_shape
from modelport.targets.onnx import native
from modelport.targets.onnx.transformers import (
    flat,
    for_each_pair,
    has_fixed_heads,
    in_heads,
    is_steps_first,
    spread,
    whole_bias,
)

DOMAIN = "com.microsoft"

rules = Rules()


def is_native(node: Node) -> bool:
    """An RMS normalisation that follows no sum is spelled out later, as the runtime fuses it."""
    kinds = (ATTENTION.op_type, RMS_NORMALIZATION.op_type, ROTARY_EMBEDDING.op_type)
    if node.op_type not in kinds or node.inputs[0].dtype != FLOAT:
        return False
    if node.op_type == ATTENTION.op_type and not all(map(has_fixed_heads, node.inputs[:3])):
        return False
    return native.is_native(node, native.SINCE)


def _own(b: Builder, op_type: str, inputs: list[Any], shape: Any, **attrs: Any) -> Val:
    return b.declare(b.node(op_type, *inputs, domain=DOMAIN, **attrs)[0], FLOAT, shape)


@rules.on(ATTENTION.op_type)
def _attention(b: Builder, node: Node) -> Val | None:
    if not is_native(node):
        return None
    query, key, value = node.inputs[:3]
    heads, is_flat = query.size(1), is_steps_first(key) and is_steps_first(value)
    # Its causal mask starts from the last key, and the composite's from the first.
    is_plain = node.input(3) is None and query.dims[2] == key.dims[2]
    bias = whole_bias(b, node, with_causal=not is_plain)
    is_flat = (is_flat and key.dims[1] == heads) or key.dims[3] != value.dims[3]
    pair = [repeat_heads(b, x, heads) for x in (key, value)]
    inputs = [flat(b, query), *(flat(b, x) if is_flat else x for x in pair)]
    y = _own(
        b,
        "MultiHeadAttention",
        [*inputs, None, None, bias and for_each_pair(b, bias, node)],
        (*inputs[0].dims[:2], heads * value.size(3)),
        num_heads=heads,
        scale=node.attrs.get("scale"),
        unidirectional=1 if is_plain and node.attrs.get("is_causal") else None,
        mask_filter_value=float(np.finfo(np.float32).min),
    )
    return in_heads(b, y, heads)


@rules.on(ROTARY_EMBEDDING.op_type)
def _rotary(b: Builder, node: Node) -> Val | None:
    if not is_native(node):
        return None
    x, tables = node.inputs[0], node.inputs[1:]
    is_shared = all(table.dims[0] == 1 for table in tables)
    tables = [spread(b, table, [None if is_shared else (x, 0), (x, 2), None]) for table in tables]
    if is_shared:
        positions = b.const([0], INT64)  # where the steps start
    else:
        batch, steps = b.dim(x, 0), b.dim(x, 2)
        positions = b.reshape(b.arange(batch * steps), batch, steps)
    rest = [positions, *(b.Reshape(table, [-1, x.size(3) // 2]) for table in tables)]
    if not is_steps_first(x):
        return _own(b, "RotaryEmbedding", [x, *rest], x.shape, **node.attrs)
    rows = flat(b, x)
    return in_heads(
        b, _own(b, "RotaryEmbedding", [rows, *rest], rows.shape, **node.attrs), x.size(1)
    )


@rules.on("Add")
def _sum_and_normalization(b: Editor, node: Node) -> Val | None:
    """One node gives the normalised sum, and for the next residual connection the sum itself."""
    [total] = node.outputs
    norm = next((r for r in total.consumers if r.op_type == RMS_NORMALIZATION.op_type), None)
    if norm is None or norm.node.graph is not node.node.graph or not is_native(norm):
        return None
    scale = norm.inputs[1]
    if len(total.shape or ()) != 3 or not all(same_shape(x, total) for x in node.inputs):
        return None
    if not scale.is_const or scale.producer is not None or scale.shape != total.dims[2:]:
        return None
    is_read = len(total.consumers) > 1 or total.value.is_graph_output()
    results = b.node(
        "SkipSimplifiedLayerNormalization",
        *node.inputs,
        scale,
        outputs=4 if is_read else 1,
        domain=DOMAIN,
        epsilon=norm.attrs["epsilon"],
    )
    y, own_total = (b.declare(results[i], FLOAT, total.shape) for i in (0, -1))
    b.replace(norm.node, [y])
    return own_total


@rules.on("Gelu")
def _gelu_with_bias(b: Builder, node: Node) -> Val | None:
    [y] = node.inputs
    for x, bias in either_way(private(y, "Add")):
        is_bias = bias.is_const and y.shape and bias.shape == y.dims[-1:] and same_shape(x, y)
        if is_bias and y.dtype == FLOAT:
            is_exact = node.attrs.get("approximate", "none") == "none"
            return _own(b, "BiasGelu" if is_exact else "FastGelu", [x, bias], y.shape)
    return None

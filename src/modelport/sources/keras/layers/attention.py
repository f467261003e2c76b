"""The attention layers."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT16, Builder, Val
from modelport.ops.attention import (
    causal_mask,
    distances,
    repeat_heads,
    scaled_dot_product_attention,
)
from modelport.ops.reduction import any_
from modelport.sources.keras.context import Context, Masked, mask_of, op
from modelport.sources.keras.layers.activations import mask_penalty, masked_softmax
from modelport.sources.keras.masks import survives_merging

# The weights' shapes say the same.
_IN_WEIGHTS = (
    "num_heads num_query_heads num_key_value_heads key_dim value_dim head_dim use_bias "
    "output_shape query_shape key_shape value_shape"
)


def _all_of(b: Builder, masks: list[Val | None]) -> Val | None:
    present = [mask for mask in dict.fromkeys(masks) if mask is not None]
    return reduce(b.And, present) if present else None


def _dense(b: Builder, x: Val, layer: Context, inner_axes: int) -> Val:
    """The product with a kernel whose first `inner_axes` axes meet the last one of `x`."""
    kernel = layer.weight("kernel")
    if not kernel.dtype.is_floating_point():
        raise Refusal("its quantisation is not supported")
    y = x @ b.reshape(kernel, math.prod(map(kernel.size, range(inner_axes))), -1)
    return y + b.reshape(layer.weight("bias"), -1) if layer.has("bias") else y


def _heads(b: Builder, x: Val, layer: Context) -> Val:
    y = _dense(b, layer.floats(x), layer, 1)
    return b.Reshape(y, [*[0] * (x.rank - 1), *layer.weight("kernel").dims[1:]])


@op(
    "MultiHeadAttention",
    "GroupedQueryAttention",
    harmless=[*_IN_WEIGHTS.split(), "flash_attention"],
)
def multi_head_attention(
    b: Builder,
    query: Val,
    value: Val,
    key: Val | None = None,
    *,
    layer: Context,
    op_type: str,
    query_mask: Val | None = None,
    value_mask: Val | None = None,
    key_mask: Val | None = None,
    attention_mask: Any = None,
    attention_axes: Any = None,
    use_causal_mask: bool = False,
    sliding_window: int | None = None,
    use_gate: bool = False,
    dropout: float = 0.0,
    softmax_robust_masking: bool = False,
    return_attention_scores: bool = False,
    training: bool = False,
) -> Any:
    if training and dropout:
        raise Refusal("it is called with training=True, and its dropout is not supported")
    strips_masks = op_type == "MultiHeadAttention" and layer.version >= (3, 8)
    query_mask = mask_of(query) if strips_masks else query_mask or mask_of(query)
    result_mask = mask_of(query)
    sides = [(query_mask, -1), (value_mask or mask_of(value), -2), (key_mask or mask_of(key), -2)]
    masks = [m and b.unsqueeze(b.cast(m, BOOL), [axis]) for m, axis in dict.fromkeys(sides)]
    if use_causal_mask:
        masks.append(causal_mask(b, b.dim(query, 1), b.dim(value, 1)))
    if sliding_window is not None:
        masks.append(b.Abs(distances(b, b.dim(query, 1), b.dim(value, 1))) < sliding_window)
    masks = [m and b.unsqueeze(m, range(3 - m.rank)) for m in masks]
    mask = _all_of(b, [*masks, None if attention_mask is None else b.cast(attention_mask, BOOL)])
    if strips_masks:
        for x in (query, value, key):
            if isinstance(x, Masked):
                x.mask = None

    rank = query.rank
    axes = list(range(1, rank - 1)) if attention_axes is None else np.ravel(attention_axes).tolist()
    if not axes or not all(0 <= axis < rank - 1 for axis in axes):
        raise Refusal(f"it cannot attend over the axes {axes}")
    q, k, v = (
        _heads(b, x, layer.child(f"{name}_dense"))
        for name, x in (("query", query), ("key", key or value), ("value", value))
    )
    is_fused = layer.version >= (3, 7) and not (dropout or return_attention_scores) and rank == 3
    adds = layer.version < (3, 13) and not is_fused and not softmax_robust_masking
    zeroes = layer.version >= (3, 12) and not is_fused
    if rank == 3 and not return_attention_scores and (mask is None or q.dtype != FLOAT16):
        y, scores = (
            _attend_over_steps(b, [q, k, v], mask, adds=adds, zeroes=zeroes, dropout=dropout),
            None,
        )
    else:
        y, scores = _attend(b, [q, k, v], axes, mask, adds=adds, zeroes=zeroes, dropout=dropout)
    if use_gate:
        y = y * b.Sigmoid(_heads(b, query, layer.child("gate_dense")))
    output = layer.child("output_dense")
    y = _dense(b, b.Reshape(y, [*[0] * (rank - 1), y.size(-2) * y.size(-1)]), output, 2)
    y = Masked(b, b.reshape(y, b.shape(y, 0, -1), output.weight("kernel").dims[2:]), result_mask)
    return [y, scores] if return_attention_scores else y


def _attend_over_steps(
    b: Builder,
    heads: list[Val],
    mask: Val | None,
    bias: Val | None = None,
    scale: float | None = None,
    *,
    adds: bool = False,
    zeroes: bool = False,
    dropout: float = 0.0,
) -> Val:
    """For a query, a key and a value of `[batch, steps, heads, size]`."""
    q, k, v = (b.transpose(x, [0, 2, 1, 3]) for x in heads)
    if mask is not None:
        mask = b.unsqueeze(mask, [1]) if mask.rank == 3 else mask
        penalty = mask_penalty(b, mask, q.dtype, adds=adds)
        bias = penalty if bias is None else bias + penalty
    y = scaled_dot_product_attention(b, q, k, v, bias, scale=scale, dropout=dropout)
    if mask is not None and zeroes:
        y = b.Where(any_(b, mask, [-1], keep_dims=True), y, 0)
    return b.transpose(y, [0, 2, 1, 3])


def _attend(
    b: Builder,
    heads: list[Val],
    axes: list[int],
    mask: Val | None,
    *,
    adds: bool,
    zeroes: bool,
    dropout: float,
) -> tuple[Val, Val]:
    """The result and the weights, for a query, a key and a value of `[..., heads, size]`."""
    q, k, v = heads
    size, count = q.rank - 1, len(axes)
    outer = [axis for axis in range(size) if axis not in axes]
    order = [*outer, *axes, size]
    q, v = b.transpose(q, order), b.transpose(v, order)
    k = b.transpose(k, [*outer, size, *axes])
    if q.rank == 4 and count == 1 and k.dims[1] != q.dims[1]:
        k, v = repeat_heads(b, k, q.size(1)), repeat_heads(b, v, q.size(1))
    front, steps = b.shape(q, 0, -1), b.shape(k, -count)
    if count > 1:
        q, v = (b.reshape(x, b.shape(x, 0, len(outer)), -1, x.size(-1)) for x in (q, v))
        k = b.reshape(k, b.shape(k, 0, -count), -1)
    flat = (q @ k) / math.sqrt(q.size(-1))
    scores = b.reshape(flat, front, steps) if count > 1 else flat
    while mask is not None and mask.rank < scores.rank:
        mask = b.unsqueeze(mask, [max(mask.rank - 2 * count, 0)])
    weights = masked_softmax(b, scores, mask, list(range(-count, 0)), adds=adds, zeroes=zeroes)
    kept = _thinned(b, weights, dropout)
    if count == 1:
        y = kept @ v
    else:
        rows = b.reshape(kept, b.shape(flat))
        y = b.reshape(rows @ v, front, v.size(-1))
    return b.transpose(y, np.argsort(order).tolist()), weights


def _thinned(b: Builder, weights: Val, rate: float) -> Val:
    """The dropout that acts only in training."""
    return b.Dropout(weights, np.float32(rate)) if rate else weights


@op("Attention", "AdditiveAttention")
def attention(
    b: Builder,
    query: Val,
    value: Val,
    key: Val | None = None,
    *,
    layer: Context,
    op_type: str,
    mask: Any,
    use_scale: bool,
    score_mode: str = "dot",
    causal: bool = False,
    use_causal_mask: bool = False,
    dropout: float = 0.0,
    return_attention_scores: bool = False,
    training: bool = False,
) -> Any:
    if training and dropout:
        raise Refusal("it is called with training=True, and its dropout is not supported")
    query_mask, value_mask = mask[:2] if isinstance(mask, list) else map(mask_of, (query, value))
    key, scale = key or value, layer.weight("scale") if use_scale else None
    if op_type == "Attention" and score_mode == "dot":
        scores = query @ b.move_axis(key, -1, -2)
        scores = scores if scale is None else scores * scale
    else:
        sums = b.unsqueeze(query, [-2]) + b.unsqueeze(key, [-3])
        if op_type == "AdditiveAttention":
            terms = b.Tanh(sums) if scale is None else b.Tanh(sums) * scale
        else:
            terms = b.Tanh(sums if scale is None else sums * scale)
        scores = b.ReduceSum(terms, [-1], keepdims=0)
        if layer.has("concat_score_weight"):
            scores = scores * layer.weight("concat_score_weight")
    masks = [value_mask and b.unsqueeze(b.cast(value_mask, BOOL), [-2])]
    if causal or use_causal_mask:
        masks.append(causal_mask(b, b.dim(query, -2), b.dim(value, -2)))
    is_new = layer.version >= (3, 16)
    weights = masked_softmax(b, scores, _all_of(b, masks), -1, adds=not is_new, zeroes=is_new)
    y = _thinned(b, weights, dropout) @ value
    if query_mask is not None:
        query_mask = b.cast(query_mask, BOOL)
        kept = query_mask if survives_merging(layer.version) else None
        y = Masked(b, b.Where(b.unsqueeze(query_mask, [-1]), y, 0), kept)
    return [y, weights] if return_attention_scores else y


@op("ops.DotProductAttention", harmless=["flash_attention"])
def dot_product_attention(
    b: Builder,
    query: Val,
    key: Val,
    value: Val,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    *,
    is_causal: bool = False,
    attn_logits_soft_cap: None = None,
) -> Val:
    if attn_logits_soft_cap is not None:
        raise Refusal("only TPUs apply attn_logits_soft_cap")
    masks = [None if mask is None else b.cast(mask, BOOL)]
    masks.append(causal_mask(b, b.dim(query, 1), b.dim(key, 1)) if is_causal else None)
    allowed, added = _all_of(b, masks), None if bias is None else b.const(bias, query.dtype)
    if allowed is not None:
        allowed = b.unsqueeze(allowed, range(4 - allowed.rank))
    if isinstance(scale, Val):
        query, scale = query * scale, 1.0
    return _attend_over_steps(b, [query, key, value], allowed, added, scale and float(scale))

"""Attention and rotary embeddings, on tensors of `[batch, heads, steps, size]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from modelport.ir import BOOL, Builder, Val
from modelport.ir.annotations import Annotation
from modelport.ir.composites import composite
from modelport.ir.types import Dim
from modelport.ops.arithmetic import not_equal
from modelport.ops.einsum import matmul
from modelport.ops.reduction import any_

HAS_OPEN_ROWS = Annotation("has_open_rows", False)  # of a mask that leaves each query some key


def distances(b: Builder, queries: Val, keys: Val) -> Val:
    """How far each of `queries` steps lies after each of `keys` steps."""
    return b.unsqueeze(b.arange(queries), [1]) - b.arange(keys)


def causal_mask(b: Builder, queries: Val, keys: Val) -> Val:
    return distances(b, queries, keys) >= 0


def causal_penalty(b: Builder, query: Val, key: Val) -> Val:
    """What is added to the scores so that no step sees a later one."""
    allowed = causal_mask(b, b.dim(query, -2), b.dim(key, -2))
    return b.Where(allowed, b.const(0, query.dtype), -math.inf)


def repeat_heads(b: Builder, x: Val, count: int | Val) -> Val:
    """Each head repeated, to `count` in all."""
    own, wanted = b.dim(x, 1), b.vector(count)
    if own.is_const and own.const == wanted.const:
        return x
    return b.Gather(x, b.arange(wanted) * own / wanted, axis=1)


def scaled_dot_product_attention(
    b: Builder,
    query: Val,
    key: Val,
    value: Val,
    mask: Val | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    dropout: float = 0.0,
    zero_if_all_masked: bool = False,
) -> Val:
    """A `mask` of floats is added to the scores, and one of booleans says which keys count.

    Keys and values may have fewer heads than the query. `scale` is 1 / sqrt(size) by default.
    `dropout` is the share of the weights that training drops. A query that may see no key gives
    NaN, or in PyTorch `zero_if_all_masked`.
    """
    sees_any = None
    if mask is not None and zero_if_all_masked:
        allowed = mask if mask.dtype == BOOL else not_equal(b, mask, -math.inf)
        sees_any = any_(b, allowed, [-1], keep_dims=True)
        if sees_any.kind == "literal" and sees_any.require_const("the mask").all():
            sees_any = None
        else:
            mask = mask | ~sees_any if mask.dtype == BOOL else b.Where(sees_any, mask, 0)
    if mask is not None and mask.dtype == BOOL:
        mask = b.Where(mask, b.const(0, query.dtype), -math.inf)
    if mask is not None and sees_any is not None:
        HAS_OPEN_ROWS.set(mask.value, True)
    is_plain = all(len(x.shape or ()) == 4 for x in (query, key, value))
    build = ATTENTION if is_plain else _attention
    y = build(b, query, key, value, mask, scale=scale, is_causal=is_causal, dropout=float(dropout))
    return y if sees_any is None else y * b.cast(sees_any, y.dtype)


def _attention(
    b: Builder,
    query: Val,
    key: Val,
    value: Val,
    bias: Val | None = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    dropout: float = 0.0,
) -> Val:
    heads = {x.dims[1] for x in (query, key) if len(x.shape or ()) == 4}
    if len(heads) == 2 and 1 not in heads:
        count = b.Max(b.dim(query, 1), b.dim(key, 1))
        key, value = (repeat_heads(b, x, count) for x in (key, value))
    scores = matmul(b, query, key, transpose_y=True)
    if scale is None:
        scores = scores / b.Sqrt(b.cast(b.scalar(b.dim(query, -1)), query.dtype))
    elif scale != 1:
        scores = scores * scale
    if bias is not None:
        scores = scores + bias
    if is_causal:
        scores = scores + causal_penalty(b, query, key)
    weights = b.Softmax(scores, axis=-1)
    return (b.Dropout(weights, dropout) if dropout else weights) @ value


def _result_shape(inputs: Sequence[Any]) -> list[Dim | None]:
    query, value = inputs[0], inputs[2]
    others = [x.dims[-4] for x in inputs[1:] if x is not None and len(x.shape or ()) == 4]
    batch = query.dims[0] if query.dims[0] != 1 else next((d for d in others if d != 1), 1)
    heads = query.dims[1] if query.dims[1] != 1 else value.dims[1]
    return [batch, heads, query.dims[2], value.dims[3]]


ATTENTION = composite("Attention", shape=_result_shape)(_attention)


def _rotated(b: Builder, x: Val, cos: Val, sin: Val, *, interleaved: int) -> Val:
    """Turns each pair of a head by its angle. `cos` and `sin` are `[batch, steps, size / 2]`.

    The two of a pair lie side by side if `interleaved`, and else in the two halves of the head.
    """
    first, second = (x[..., 0::2], x[..., 1::2]) if interleaved else b.split(x, 2, 3)
    cos, sin = b.unsqueeze(cos, [1]), b.unsqueeze(sin, [1])
    turned = [first * cos - second * sin, second * cos + first * sin]
    return b.reshape(b.stack(turned, 4), b.shape(x)) if interleaved else b.concat(turned, 3)


ROTARY_EMBEDDING = composite("RotaryEmbedding")(_rotated)

"""Attention and rotary embeddings in the layout and with the masks that whole nodes take.

Reshape -> Transpose -> Attention -> Transpose -> Reshape        becomes        Attention

A node that splits the heads by itself takes `[batch, steps, heads * size]`, which is called flat.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import Builder, Node, Val
from modelport.ir.composites import composite
from modelport.ir.editing import Rules
from modelport.ir.types import Dim
from modelport.ops.attention import ATTENTION, HAS_OPEN_ROWS, ROTARY_EMBEDDING, causal_penalty
from modelport.ops.reduction import any_
from modelport.passes.matching import either_way, made_by, private
from modelport.passes.views import traced, view

STEPS_FIRST = [0, 2, 1, 3]

rules, tidying = Rules(), Rules()


def has_fixed_heads(x: Val) -> bool:
    return isinstance(x.dims[1], int) and isinstance(x.dims[3], int)


def is_steps_first(x: Val) -> bool:
    """Whether the heads were cut from rows, so that making them flat again costs nothing."""
    _, places, _ = traced(x)
    order = [places[axis] for axis in STEPS_FIRST if places[axis] is not None]
    return has_fixed_heads(x) and order == sorted(order)  # type: ignore[type-var]


def flat(b: Builder, x: Val) -> Val:
    rows, width = view(b, x, STEPS_FIRST), x.size(1) * x.size(3)
    cut = made_by(rows, "Reshape")
    if cut and cut.inputs[0].shape == (*rows.dims[:2], width):
        return b.const(cut.inputs[0])
    return b.Reshape(rows, [0, 0, width])


def in_heads(b: Builder, rows: Val, heads: int) -> Val:
    return b.transpose(b.Reshape(rows, [0, 0, heads, rows.size(2) // heads]), STEPS_FIRST)


def _flat_shape(inputs: Sequence[Any]) -> list[Dim | None]:
    query, key, value = inputs[:3]
    return [*query.dims[:2], query.size(2) * value.size(2) // key.size(2)]


@composite("FlatAttention", shape=_flat_shape)
def flat_attention(
    b: Builder, *inputs: Val, q_num_heads: int, kv_num_heads: int, **settings: Any
) -> Val:
    query = in_heads(b, inputs[0], q_num_heads)
    key, value = (in_heads(b, x, kv_num_heads) for x in inputs[1:3])
    return flat(b, ATTENTION.decomposition(b, query, key, value, *inputs[3:], **settings))


@composite("FlatRotaryEmbedding")
def flat_rotary(b: Builder, x: Val, cos: Val, sin: Val, *, num_heads: int, interleaved: int) -> Val:
    heads = in_heads(b, x, num_heads)
    return flat(b, ROTARY_EMBEDDING.decomposition(b, heads, cos, sin, interleaved=interleaved))


def spread(b: Builder, x: Val, like: Sequence[tuple[Val, int] | None]) -> Val:
    """`x`, with each axis as long as that of another tensor. The kernels broadcast few axes."""
    if all(of is None or dim == of[0].dims[of[1]] for dim, of in zip(x.dims, like, strict=True)):
        return x
    return b.Expand(x, b.vector(*(1 if of is None else b.dim(*of) for of in like)))


def whole_bias(b: Builder, node: Node, *, with_causal: bool) -> Val | None:
    """All that is added to the scores, with four axes."""
    (query, key), bias = node.inputs[:2], node.input(3)
    if with_causal and node.attrs.get("is_causal"):
        penalty = causal_penalty(b, query, key)
        bias = penalty if bias is None else bias + penalty
    return bias and b.unsqueeze(bias, range(4 - bias.rank))


def for_each_pair(b: Builder, bias: Val, node: Node) -> Val:
    return spread(b, bias, [None, None, (node.inputs[0], 2), (node.inputs[1], 2)])


def _possible_values(x: Val) -> Any:
    """Every number that a mask may hold, or None if that is not known."""
    if node := made_by(x, "Expand", "Reshape", "Slice", "Transpose", "Unsqueeze"):
        return _possible_values(node.inputs[0])
    if node := made_by(x, "Where"):
        parts = list(map(_possible_values, node.inputs[1:]))
        return None if any(part is None for part in parts) else np.concatenate(parts)
    return None if x.const is None else x.const.ravel()


def _never_all_masked(b: Builder, bias: Val, has_open_rows: bool) -> Val:
    """The bias, such that the standard's node treats a row without keys as a Softmax does.

    The node gives zeros for a row of -inf, and in ONNX Runtime also for one of the lowest float.
    A Softmax gives NaN for the first, and equal weights for the second.
    """
    known, lowest = _possible_values(bias), np.finfo(bias.dtype.numpy()).min
    if known is None or lowest in known:
        above = b.const(np.nextafter(lowest, lowest.dtype.type(0)))
        bias = b.Where(b.Equal(bias, b.const(lowest)), above, bias)
    if not has_open_rows and (known is None or -math.inf in known):
        bias = b.Where(any_(b, bias > -math.inf, [-1], keep_dims=True), bias, math.nan)
    return bias


@rules.on(ATTENTION.op_type)
def _attention(b: Builder, node: Node) -> Val:
    (query, key, value), given = node.inputs[:3], node.input(3)
    is_causal = bool(node.attrs.get("is_causal"))
    if bias := whole_bias(b, node, with_causal=given is not None):
        has_open_rows = given is not None and HAS_OPEN_ROWS.of(given.value) and not is_causal
        bias = for_each_pair(b, _never_all_masked(b, bias, has_open_rows), node)
    settings = {"scale": node.attrs.get("scale"), "is_causal": (is_causal and not bias) or None}
    if not all(map(is_steps_first, (query, key, value))):
        return ATTENTION(b, query, key, value, bias, **settings)
    rows = [flat(b, x) for x in (query, key, value)]
    heads = {"q_num_heads": query.size(1), "kv_num_heads": key.size(1)}
    return in_heads(b, flat_attention(b, *rows, bias, **heads, **settings), query.size(1))


@rules.on(ROTARY_EMBEDDING.op_type)
def _rotary(b: Builder, node: Node) -> Val:
    x = node.inputs[0]
    tables = [spread(b, table, [(x, 0), (x, 2), None]) for table in node.inputs[1:]]
    if not is_steps_first(x):
        return ROTARY_EMBEDDING(b, x, *tables, **node.attrs)
    y = flat_rotary(b, flat(b, x), *tables, num_heads=x.size(1), **node.attrs)
    return in_heads(b, y, x.size(1))


@tidying.on("Reshape")
def _scaled_rows(b: Builder, node: Node) -> Val | None:
    """A factor for each step needs no heads."""
    [y] = node.outputs
    for heads, factor in either_way(private(node.inputs[0], "Mul")):
        cut = private(heads, "Reshape")
        if cut and len(y.shape or ()) == 3 and cut.inputs[0].shape == y.shape:
            is_by_step = len(factor.shape or ()) == 4 and factor.dims[2:] == (1, 1)
            if is_by_step and heads.rank == 4 and heads.dims[:2] == y.dims[:2]:
                return b.Mul(cut.inputs[0], b.squeeze(factor, [3]))
    return None

"""Recognises rotary embeddings, with the pairs in two halves of a head or side by side.

x * cos + Concat(-second, first) * sin                          becomes        RotaryEmbedding
Concat(first * cos - second * sin, second * cos + first * sin)  becomes        RotaryEmbedding
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.ir import FLOAT, Builder, Node, Val, traits
from modelport.ir.editing import Rules
from modelport.ops.attention import ROTARY_EMBEDDING
from modelport.ops.axes import fixed_count
from modelport.passes.decomposition import IsNative
from modelport.passes.matching import const_axes, either_way, made_by, number, perm_of, same_shape
from modelport.passes.views import view

_RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")


@dataclass(frozen=True)
class _Rotation:
    x: Val
    cos: Val  # with one element for each pair
    sin: Val
    interleaved: bool


def rules(is_native: IsNative) -> Rules:
    table = Rules()

    @table.on("Add", "Concat", "Flatten", "Reshape")
    def found(b: Builder, node: Node) -> Val | None:
        [y] = node.outputs
        if y.value.dtype != FLOAT or len(y.shape or ()) != 4:
            return None
        rotation = _of_whole_heads(b, node) if node.op_type == "Add" else _of_pairs(b, y)
        return _embedding(b, rotation, is_native) if rotation else None

    return table


def _embedding(b: Builder, found: _Rotation, is_native: IsNative) -> Val | None:
    x, cos, sin = found.x, found.cos, found.sin
    if len(x.shape or ()) != 4 or not 0 < len(cos.shape or ()) <= 4 or sin.shape is None:
        return None
    dims, others = ((1,) * (4 - len(table.dims)) + table.dims for table in (cos, sin))
    is_enlarged = any(own == 1 != dim for own, dim in zip(x.dims, dims, strict=True))
    if dims != others or is_enlarged or dims[3] != x.size(3) // 2 or 1 not in dims[1:3]:
        return None
    # The angles are the same for all heads.
    order = [0, 1, 2, 3] if dims[1] == 1 else [0, 2, 1, 3]

    def by_step(table: Val) -> Val:
        axes = [axis - 4 + table.rank for axis in (0, order[2], 3)]
        return view(b, table, [axis if axis >= 0 else None for axis in axes])

    heads = b.transpose(x, order)
    y = ROTARY_EMBEDDING(b, heads, by_step(cos), by_step(sin), interleaved=found.interleaved)
    return b.transpose(y, order) if y.producer and is_native(y.producer) else None


def _of_whole_heads(b: Builder, node: Node) -> _Rotation | None:
    for straight, crossed in either_way(node):
        for turned, sin in either_way(made_by(crossed, "Mul")):
            joined = _joined(turned)
            negation = made_by(joined[0], "Neg") if joined else None
            if joined is None or negation is None:
                continue
            x, interleaved = _split_from(b, joined[1], negation.inputs[0], joined[2]), joined[2]
            for factor, cos in either_way(made_by(straight, "Mul")):
                is_same = (
                    x and same_shape(factor, x) and _before_reshapes(factor) == _before_reshapes(x)
                )
                if is_same and _is_doubled(cos, interleaved) and _is_doubled(sin, interleaved):
                    first = slice(0, None, 2) if interleaved else slice(factor.size(-1) // 2)
                    return _Rotation(factor, cos[..., first], sin[..., first], interleaved)
    return None


def _of_pairs(b: Builder, y: Val) -> _Rotation | None:
    if (joined := _joined(y)) is None:
        return None
    real, imaginary = made_by(joined[0], "Sub"), made_by(joined[1], "Add")
    if real is None or imaginary is None:
        return None
    terms = [set(term.inputs) for x in imaginary.inputs if (term := made_by(x, "Mul"))]
    for first, cos in either_way(made_by(real.inputs[0], "Mul")):
        for second, sin in either_way(made_by(real.inputs[1], "Mul")):
            is_product = {second, cos} in terms and {first, sin} in terms
            if is_product and (x := _split_from(b, first, second, joined[2])):
                return _Rotation(x, cos, sin, joined[2])
    return None


def _joined(y: Val) -> tuple[Val, Val, bool] | None:
    """The two tensors that make up the last axis, and whether their elements alternate."""
    merge = made_by(y, "Reshape", "Flatten")
    stacked = merge.inputs[0] if merge else y
    concat = made_by(stacked, "Concat")
    if concat is None or len(concat.inputs) != 2 or not y.shape or not stacked.shape:
        return None
    (first, second), axis = concat.inputs, concat.attrs["axis"] % stacked.rank - stacked.rank
    if first.shape != second.shape or not isinstance(y.dims[-1], int):
        return None
    if merge is None:
        return (first, second, False) if axis == -1 else None
    if stacked.dims[:-2] != y.dims[:-1] or axis < -2 or first.dims[axis] != 1:
        return None
    parts = [_unlifted(x, (*y.dims[:-1], y.size(-1) // 2)) for x in (first, second)]
    return parts[0], parts[1], axis == -1


def _unlifted(y: Val, dims: Sequence[object]) -> Val:
    lift = made_by(y, *_RESHAPES)
    return lift.inputs[0] if lift and lift.inputs[0].shape == dims else y


def _split_from(b: Builder, first: Val, second: Val, interleaved: bool) -> Val | None:
    """The heads whose pairs have these first and second elements."""
    one, other = _taken(first), _taken(second)
    if one is None or other is None or one[0] != other[0]:
        return None
    places = np.arange(math.prod(map(int, one[0].dims[3:])))
    wanted = (places[::2], places[1::2]) if interleaved else np.array_split(places, 2)
    if len(places) % 2 or [one[1], other[1]] != [part.tolist() for part in wanted]:
        return None
    return one[0] if one[0].rank == 4 else b.Reshape(one[0], [0, 0, 0, len(places)])


def _taken(y: Val) -> tuple[Val, list[int]] | None:
    """The tensor from whose heads `y` is taken, and the places within a head."""
    squeeze = made_by(y, "Squeeze", "Reshape")
    part = squeeze.inputs[0] if squeeze else y
    if (node := part.producer) is None or node.op_type not in ("Gather", "Slice", "Split"):
        return None
    x, *settings = node.inputs
    if len(y.shape or ()) != 4 or (x.shape or ())[:3] != y.dims[:3] or not fixed_count(x.dims[3:]):
        return None
    if not all(setting is None or setting.is_const for setting in settings):
        return None
    key: list[Any] = [slice(None)] * x.rank
    axis = node.attrs.get("axis", 0) % x.rank
    if node.op_type == "Slice":
        starts, ends = (bound.ints("a bound") for bound in settings[:2])
        axes = const_axes(node, 3, x.rank) or range(len(starts))
        steps = stride.ints("a step") if (stride := node.input(4)) else [1] * len(starts)
        if min(steps, default=1) < 1:
            return None
        for own, *bounds in zip(axes, starts, ends, steps, strict=True):
            key[own] = slice(*bounds)
    elif axis < 3:
        return None
    elif node.op_type == "Gather":
        key[axis] = settings[0].const
    else:
        start = sum(other.size(axis) for other in node.outputs[: node.outputs.index(part)])
        key[axis] = slice(start, start + part.size(axis))
    inner = list(map(int, x.dims[3:]))
    return x, np.arange(math.prod(inner)).reshape(inner)[tuple(key[3:])].ravel().tolist()


def _before_reshapes(y: Val) -> Val:
    reshape = made_by(y, *_RESHAPES)
    return _before_reshapes(reshape.inputs[0]) if reshape else y


def _is_doubled(table: Val, interleaved: bool, depth: int = 12) -> bool:
    """Whether the table is known to hold one value for both elements of each pair."""
    if not depth or not table.shape or not isinstance(width := table.dims[-1], int) or width % 2:
        return False
    if (known := table.const) is not None:
        pairs = (
            known.reshape(-1, width // 2, 2) if interleaved else known.reshape(-1, 2, width // 2)
        )
        return np.array_equal(*np.moveaxis(pairs, 2 if interleaved else 1, 0))
    if joined := _joined(table):
        return joined[0] == joined[1] and joined[2] == interleaved
    if (node := table.producer) is None:
        return False
    if _repeats_each(node, interleaved):
        return True
    x, axis = node.inputs[0], node.attrs.get("axis", 0)
    if traits.has(node.op_type, traits.Trait.BROADCASTING):
        varying = [x for x in node.inputs if number(x) is None and (x.shape or ())[-1:] != (1,)]
        return all(_is_doubled(x, interleaved, depth - 1) for x in varying)
    if not x.shape or x.dims[-1] != width or traits.has(node.op_type, traits.Trait.RANDOM):
        return False
    keeps_rows = (
        traits.has(node.op_type, traits.Trait.UNARY)
        or node.op_type in (*_RESHAPES, "Expand")
        or (node.op_type == "Gather" and axis % x.rank != x.rank - 1)
        or (
            node.op_type == "Slice"
            and x.rank - 1 not in (const_axes(node, 3, x.rank) or [x.rank - 1])
        )
        or (node.op_type == "Transpose" and (perm_of(node) or [0])[-1] == x.rank - 1)
    )
    return keeps_rows and _is_doubled(x, interleaved, depth - 1)


def _repeats_each(node: Node, interleaved: bool) -> bool:
    """Whether it ends a `repeat` or a `tile` of the last axis, by 2."""
    [y, *_], is_merge = node.outputs, node.op_type in ("Reshape", "Flatten")
    spread = made_by(node.inputs[0], "Expand", "Tile") if is_merge else node
    if spread is None or spread.op_type not in ("Expand", "Tile"):
        return False
    half, before, after = y.size(-1) // 2, spread.inputs[0].shape or (), spread.outputs[0].dims
    if not is_merge:
        return not interleaved and spread.op_type == "Tile" and before[-1:] == (half,)
    if interleaved:
        return before[-2:] == (half, 1) and after[-2:] == (half, 2)
    return before[-2:] == (1, half) and after[-2:] == (2, half)

"""Gathering and scattering by index, reduced to plainer ones on flattened tensors."""

from __future__ import annotations

from typing import Any

from modelport.ir import (
    INT32,
    INT64,
    Builder,
    Node,
    Val,
)
from modelport.ops.arithmetic import floor_divide
from modelport.passes.definitions.rewriter import Rewriter


def _element_places(b: Rewriter, x: Val, indices: Val, axis: int) -> Val:
    """Where the indices of GatherElements point in the flattened `x`."""
    places: Any = None
    for other in range(x.rank):
        size = b.scalar(b.dim(x, other))
        if other == axis % x.rank:
            own = b.counted_from_start(indices, size)
        else:
            own = b.along(b.arange(b.dim(indices, other)), other, x.rank)
        places = own if places is None else places * size + own
    return b.const(places)


def gather_elements(b: Rewriter, node: Node) -> Val:
    x, indices = node.inputs
    return b.Gather(b.Reshape(x, [-1]), _element_places(b, x, indices, node.attrs.get("axis", 0)))


def as_rows(b: Rewriter, x: Val, indices: Val, batch: int = 0) -> tuple[Val, Val]:
    """`x` with the axes that the indices of GatherND address as one, and the indices into that."""
    places, depth = b.const(0), batch + indices.size(-1)
    for axis in range(depth):
        size = b.scalar(b.dim(x, axis))
        if axis < batch:
            own = b.along(b.arange(size), axis, indices.rank - 1)
        else:
            own = b.counted_from_start(b.Gather(indices, axis - batch, axis=-1), size)
        places = places * size + own if axis else own
    if depth != 1:
        x = b.reshape(x, b.ReduceProd(b.shape(x, 0, depth)), b.shape(x, depth))
    return x, places


def scatter_elements(b: Rewriter, node: Node) -> Val:
    (x, indices, updates), reduction = node.inputs, node.attrs.get("reduction")
    places = b.Reshape(_element_places(b, x, indices, node.attrs.get("axis", 0)), [-1, 1])
    flat = b.ScatterND(b.Reshape(x, [-1]), places, b.Reshape(updates, [-1]), reduction=reduction)
    return b.reshape(flat, b.shape(x))


def scattered_mean(b: Rewriter, node: Node) -> Val:
    """Either scatter with the reduction "mean", in which the target's own value counts too."""
    x, indices, updates = node.inputs
    [total] = b.again(node, reduction="add")
    ones = [b.full(b.shape(part), 1, INT32) for part in (x, updates)]
    count = b.cast(b.again(node, ones[0], indices, ones[1], reduction="add")[0], x.dtype)
    return total / count if x.dtype.is_floating_point() else floor_divide(b, total, count)


def one_hot(b: Rewriter, node: Node) -> Val:
    indices, depth, values = node.inputs
    axis, count = node.attrs.get("axis", -1), b.scalar(b.cast(depth, INT64))
    chosen = b.unsqueeze(b.counted_from_start(indices, count), [axis])
    classes = b.arange(count) if axis == -1 else b.along(b.arange(count), axis, chosen.rank)
    return b.Gather(values, b.cast(b.Equal(chosen, classes), INT64))


def reverse_sequence(b: Rewriter, node: Node) -> Val:
    x, lengths = node.inputs
    time, batch = node.attrs.get("time_axis", 0), node.attrs.get("batch_axis", 1)
    steps, lengths = b.along(b.arange(b.dim(x, time)), time, 2), b.along(lengths, batch, 2)
    pairs = [b.Where(steps < lengths, lengths - 1 - steps, steps)] * 2
    pairs[batch] = b.Expand(b.along(b.arange(b.dim(x, batch)), batch, 2), b.shape(x, 0, 2))
    return b.GatherND(x, b.stack(pairs, -1))


def tensor_scatter(b: Rewriter, node: Node) -> Val:
    cache, update = node.inputs[:2]
    axis = node.attrs.get("axis", -2) % cache.rank
    places = b.along(b.arange(b.dim(update, axis)), axis, cache.rank)
    if (offsets := node.input(2)) is not None:
        places += b.along(offsets, 0, cache.rank)
    if node.attrs.get("mode") == "circular":
        places = b.Mod(places, b.dim(cache, axis))
    return b.ScatterElements(cache, b.Expand(places, b.shape(update)), update, axis=axis)


def last_extreme(b: Rewriter, node: Node) -> Val:
    """ArgMax or ArgMin with `select_last_index`."""
    [x], axis = node.inputs, node.attrs.get("axis", 0)
    [first] = b.again(node, b.flipped(x, axis), select_last_index=None)
    return b.scalar(b.dim(x, axis)) - 1 - first


def hardmax(b: Builder, x: Val, axis: int = -1) -> Val:
    places = b.unsqueeze(b.arange(b.dim(x, axis)), range(1, x.rank - axis % x.rank))
    return b.cast(b.Equal(b.ArgMax(x, axis=axis), places), x.dtype)

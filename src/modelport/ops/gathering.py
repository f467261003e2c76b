"""Reading and writing by index: gather, one-hot, scatter and segments."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT64, Builder, Val
from modelport.ops.arithmetic import is_float

Reduction = Literal["add", "mul", "min", "max"]


def gather(b: Builder, x: Val, indices: Val, axis: int = 0, batch_dims: int = 0) -> Val:
    """TensorFlow's gather: the first `batch_dims` axes of `x` and `indices` go together."""
    batch = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if batch == 0:
        return b.Gather(x, indices, axis=axis or None)
    axis %= x.rank
    if axis < batch:
        raise Refusal(f"its axis {axis} is one of its {batch} batch axes")
    picked = b.GatherND(b.move_axis(x, axis, batch), b.unsqueeze(indices, [-1]), batch_dims=batch)
    added, passed = indices.rank - batch, axis - batch
    split, end = batch + added, batch + added + passed
    order = [
        *range(batch),
        *range(split, end),
        *range(batch, split),
        *range(end, x.rank - 1 + added),
    ]
    return b.transpose(picked, order)


def one_hot(b: Builder, indices: Val, depth: Any, on: Val, off: Val, axis: int = -1) -> Val:
    """An index outside 0 to `depth` gives a row of `off`. ONNX's OneHot wraps negative ones."""
    classes = b.arange(depth)
    if axis != -1:
        classes = b.unsqueeze(classes, range(1, indices.rank + 1 - axis % (indices.rank + 1)))
    hits = b.Equal(b.unsqueeze(b.cast(indices, INT64), [axis]), classes)
    if on.kind == off.kind == "literal" and on.const == 1 and off.const == 0:
        return b.cast(hits, on.dtype)
    return b.Where(hits, on, off)


def positions(b: Builder, sizes: Any) -> Val:
    """A tensor of this shape in which each element is its own flat index."""
    shape = b.vector(sizes)
    return b.reshape(b.arange(b.ReduceProd(shape, keepdims=0)), shape)


def row_major_strides(b: Builder, sizes: Val) -> Val:
    """How far apart neighbours on each axis lie in a flat tensor."""
    axes = b.arange(b.dim(sizes, 0))
    return b.ReduceProd(b.Where(b.unsqueeze(axes, [1]) < axes, sizes, 1), [1], keepdims=0)


def scatter_rows(b: Builder, target: Val, rows: Val, updates: Val, reduction: Reduction) -> Val:
    """Combine `updates[i]` into `target[rows[i]]`. A row may come more than once."""
    # ONNX Runtime's ScatterND splits its work among threads, which race on a repeated index.
    places = b.unsqueeze(b.cast(rows, INT64), range(1, updates.rank))
    places = places if updates.rank == 1 else b.Expand(places, b.shape(updates))
    if target.dtype == BOOL and reduction in ("min", "max"):
        reduction = "mul" if reduction == "min" else "add"
    return b.ScatterElements(target, places, updates, reduction=reduction)


def scatter_nd(
    b: Builder, target: Val, indices: Val, updates: Val, reduction: Reduction | None
) -> Val:
    """Write or combine `updates` at the places that the last axis of `indices` spells."""
    indices = b.cast(indices, INT64)
    if indices.rank == 1:
        indices = b.unsqueeze(indices, [1]) if updates.rank == target.rank else indices
    if reduction is None:
        return b.ScatterND(target, indices, updates)
    depth = indices.size(-1)
    outer, inner = b.shape(target, 0, depth), b.shape(target, depth)
    rows = b.reshape(b.ReduceSum(indices * row_major_strides(b, outer), [-1], keepdims=0), -1)
    flat = b.reshape(target, b.ReduceProd(outer), inner)
    result = scatter_rows(b, flat, rows, b.reshape(updates, b.dim(rows, 0), inner), reduction)
    return b.reshape(result, b.shape(target))


def segment_reduce(b: Builder, x: Val, ids: Val, count: Any, reduction: Reduction) -> Val:
    """Reduce the rows of each id. Negative ids are dropped, and an empty segment is neutral."""
    count, inner = b.vector(count), b.shape(x, ids.rank)
    rows = b.reshape(b.cast(ids, INT64), -1)
    limits = (np.finfo if is_float(x) else np.iinfo)(x.dtype.numpy())
    neutral = {"add": 0, "mul": 1, "min": limits.max, "max": limits.min}[reduction]
    target = b.full([count + 1, inner], neutral, x.dtype)
    updates = b.reshape(x, b.dim(rows, 0), inner)
    return scatter_rows(b, target, b.Where(rows < 0, count, rows), updates, reduction)[:count]


def true_places(b: Builder, mask: Val) -> Val:
    """The indices at which a vector is true."""
    return b.squeeze(b.NonZero(mask), [0])


def sort_order(b: Builder, keys: Val) -> Val:
    """The indices that sort a vector, with equal keys in their first order."""
    return b.node("TopK", keys, b.dim(keys, 0), outputs=2, largest=0)[1]


def unique(b: Builder, x: Val, axis: int | None = None) -> list[Val]:
    """The distinct values in order of first appearance, each element's index, and the counts."""
    values, _, inverse, counts = b.node("Unique", x, outputs=4, sorted=0, axis=axis)
    return [values, inverse, counts]


def sparse_to_dense(b: Builder, indices: Val, sizes: Val, values: Val, default: Val) -> Val:
    places = b.cast(indices, INT64)
    places = places if places.rank == 2 else b.reshape(places, -1, 1)
    return b.ScatterND(b.full(sizes, default), places, b.Expand(values, b.dim(places, 0)))

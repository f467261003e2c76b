"""Reading by index, and making indices."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val
from modelport.ops.axes import axis_of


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


def take_along_axis(b: Builder, x: Val, indices: Val, axis: int) -> Val:
    """The two broadcast on all other axes."""

    def widened(one: Val, other: Val) -> Val:
        pairs = enumerate(zip(one.dims, other.dims, strict=True))
        grown = [i for i, (own, others) in pairs if i != axis % x.rank and own == 1 and others != 1]
        sizes = [b.dim(other, i) if i in grown else 1 for i in range(x.rank)]
        return b.Expand(one, b.vector(sizes)) if grown else one

    return b.GatherElements(widened(x, indices), widened(indices, x), axis=axis)


def select_rows(b: Builder, condition: Val, x: Val, y: Val) -> Val:
    """`where`, except that a vector as the condition picks whole rows."""
    if condition.shape == () or (condition.shape is not None and condition.rank > 1):
        return b.Where(condition, x, y)
    like = y if x.shape is None else x
    if condition.shape is not None and like.shape is not None:
        return b.Where(b.unsqueeze(condition, range(1, like.rank)), x, y)
    ones = b.full(b.Size(b.shape(like)) - b.Size(b.shape(condition)), 1, INT64)
    return b.Where(b.reshape(condition, b.shape(condition), ones), x, y)


def one_hot(b: Builder, indices: Val, depth: int | Val, on: Val, off: Val, axis: int = -1) -> Val:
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


def true_places(b: Builder, mask: Val) -> Val:
    """The indices at which a vector is true."""
    return b.squeeze(b.NonZero(mask), [0])


def argwhere(b: Builder, x: Val) -> Val:
    """One row for each element that is not zero, with its index on each axis."""
    return b.transpose(b.NonZero(x), [1, 0])


def ravel_multi_index(b: Builder, indices: Val, sizes: Val) -> Val:
    """The flat position of each index, whose parts lie along the last axis."""
    return b.ReduceSum(b.cast(indices, INT64) * row_major_strides(b, sizes), [-1], keepdims=0)


def unravel_index(b: Builder, indices: Val, sizes: Val) -> Val:
    """The parts of each flat index, along a new first axis."""
    spread = range(1, indices.rank + 1)
    strides = b.cast(row_major_strides(b, b.vector(sizes)), indices.dtype)
    return b.Mod(indices / b.unsqueeze(strides, spread), b.unsqueeze(sizes, spread))


def sliding_windows(b: Builder, x: Val, axis: int, size: int, stride: int = 1) -> Val:
    """The axis becomes two: the windows, and the places in each."""
    if min(size, stride) < 1:
        raise Refusal("its size and its stride must be positive")
    starts = b.Range(0, b.scalar(b.dim(x, axis)) - (size - 1), stride)
    return b.Gather(x, starts[:, None] + b.arange(size), axis=axis_of(x, axis))

"""Repeating, spreading and reordering elements, into a tensor of another shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops.axes import axis_of
from modelport.ops.gathering import row_major_strides
from modelport.ops.searching import searchsorted


def tile(b: Builder, x: Val, repeats: Val) -> Val:
    """The shorter of the shape and `repeats` gets ones in front."""
    counts = b.vector(repeats)
    if x.shape is not None and isinstance(length := counts.dims[0], int):
        x = b.unsqueeze(x, range(length - x.rank))
        counts = b.vector([1] * (x.rank - length), counts)
    return x if counts.is_const and set(counts.ints("")) <= {1} else b.Tile(x, counts)


def repeat(b: Builder, x: Val, repeats: Val, axis: int | None = None) -> Val:
    """Each element so many times in a row. `repeats` is one number, or one for each element."""
    x, axis = (b.reshape(x, -1), 0) if axis is None else (x, axis_of(x, axis))
    counts = b.vector(repeats)
    if counts.shape == (1,):
        others = [1] * (x.rank - axis - 1)
        y = b.Tile(b.unsqueeze(x, [axis + 1]), b.vector([1] * (axis + 1), counts, others))
        return b.reshape(y, _stretched(b, x, axis, counts))
    if counts.is_const:
        return b.Gather(x, np.repeat(np.arange(counts.size(0)), counts.ints("")), axis=axis)
    ends = b.CumSum(b.Expand(counts, b.dim(x, axis)), 0)
    places = searchsorted(b, ends, b.arange(b.vector(0, ends)[-1]), "right")
    return b.Gather(x, places, axis=axis)


def dilate(b: Builder, x: Val, steps: Sequence[int], fill: Val | None = None) -> Val:
    """The elements of each axis so many places apart, with `fill` between them."""
    for axis, step in enumerate(steps):
        if step > 1:
            spaced = b.pad(b.unsqueeze(x, [axis + 1]), [0], [step - 1], axes=[axis + 1], value=fill)
            x = b.slice(b.reshape(spaced, _stretched(b, x, axis, step)), 0, 1 - step, axis)
    return x


def _stretched(b: Builder, x: Val, axis: int, factor: int | Val) -> list[Val]:
    return [b.dim(x, i) * factor if i == axis else b.dim(x, i) for i in range(x.rank)]


def squeeze(b: Builder, x: Val, axes: Sequence[int] | None = None) -> Val:
    """Without axes, all those of size 1 go."""
    if axes is None and x.shape is not None and all(isinstance(dim, int) for dim in x.dims):
        axes = [axis for axis, dim in enumerate(x.dims) if dim == 1]
    return b.squeeze(x, axes)


def transpose(b: Builder, x: Val, order: Val) -> Val:
    """If the order comes at run time, each element of the result looks up its place in `x`."""
    if order.is_const:
        return b.transpose(x, order.ints(""))
    order, sizes = b.vector(order), b.shape(x)
    moved = b.Gather(sizes, order)
    flat = b.unsqueeze(b.arange(b.Size(x)), [1])
    coordinates = b.Mod(flat / row_major_strides(b, moved), moved)
    strides = b.Gather(row_major_strides(b, sizes), order)
    places = b.ReduceSum(coordinates * strides, [1], keepdims=0)
    return b.reshape(b.Gather(b.reshape(x, -1), places), moved)


def aligned(b: Builder, one: Val, other: Val) -> tuple[Val, Val]:
    """Two shapes, each with ones in front up to the rank of the longer."""
    length = b.Max(b.dim(one, 0), b.dim(other, 0))
    first, second = (b.pad(sizes, length - b.dim(sizes, 0), [0], value=1) for sizes in (one, other))
    return first, second


def broadcast_shapes(b: Builder, one: Val, other: Val) -> Val:
    first, second = aligned(b, one, other)
    return b.Where(b.Equal(first, 1), second, first)

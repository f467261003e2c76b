"""Pooling of `[N, C, *space]` to given sizes, with windows that may overlap and differ in size."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ops.gathering import positions
from modelport.ops.pooling import average_pool, max_pool
from modelport.ops.sorting import argmax

Sizes = Sequence[int | Val]


def adaptive_average_pool(b: Builder, x: Val, sizes: Sizes) -> Val:
    if all(size == 1 for size in sizes):
        return b.GlobalAveragePool(x)
    if kernel := _even_kernel(x, sizes):
        return average_pool(b, x, kernel, strides=kernel) if max(kernel) > 1 else x
    for axis, size in enumerate(sizes, 2):
        places, starts, ends = _windows(b, b.dim(x, axis), size)
        spread = range(2, x.rank - axis + 1)
        cells = b.Gather(x, b.Min(places, ends - 1), axis=axis)
        inside = b.Where(b.unsqueeze(places < ends, spread), cells, 0)
        counts = b.unsqueeze(b.cast(ends - starts, x.dtype), spread)
        x = b.ReduceSum(inside / counts, [axis + 1], keepdims=0)
    return x


def adaptive_average_pool_gradient(b: Builder, gradient: Val, x: Val) -> Val:
    """Each window's gradient is shared out among its cells."""
    for axis in range(2, x.rank):
        _, starts, ends = _windows(b, b.dim(x, axis), b.dim(gradient, axis))
        cells = b.arange(b.dim(x, axis))
        shares = b.cast((cells >= starts) & (cells < ends), x.dtype) / b.cast(
            ends - starts, x.dtype
        )
        gradient = b.move_axis(b.move_axis(gradient, axis, -1) @ shares, -1, axis)
    return gradient


def adaptive_max_pool(b: Builder, x: Val, sizes: Sizes) -> tuple[Val, Val]:
    """The maxima, and the flat place of each within its channel."""
    values, found = x, b.Expand(positions(b, b.shape(x, 2)), b.shape(x))
    for axis, size in reversed(list(enumerate(sizes, 2))):
        places, _, ends = _windows(b, b.dim(x, axis), size)
        cells = [b.Gather(part, b.Min(places, ends - 1), axis=axis) for part in (values, found)]
        best = argmax(b, cells[0], axis + 1, keep_dims=True)
        values, found = (
            b.squeeze(b.GatherElements(part, best, axis=axis + 1), [axis + 1]) for part in cells
        )
    if all(size == 1 for size in sizes):
        return b.GlobalMaxPool(x), found
    kernel = _even_kernel(x, sizes)
    return max_pool(b, x, kernel, strides=kernel) if kernel else values, found


def _even_kernel(x: Val, sizes: Sizes) -> list[int] | None:
    kernel = [
        dim // size
        for dim, size in zip(x.dims[2:], sizes, strict=True)
        if isinstance(dim, int) and isinstance(size, int) and dim and size and dim % size == 0
    ]
    return kernel if len(kernel) == len(sizes) else None


def _windows(b: Builder, length: Val, size: int | Val) -> tuple[Val, Val, Val]:
    """For each window a row of places from its start, enough for the longest, and its bounds."""
    count = b.vector(size)
    steps = b.arange(count)[:, None]
    starts, ends = steps * length / count, ((steps + 1) * length + count - 1) / count
    return starts + b.arange(length / count + 2), starts, ends

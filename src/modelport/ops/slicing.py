"""Slicing and splitting, with bounds that may be known only at run time."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val
from modelport.ir.types import INT64_MAX


def strided_slice(
    b: Builder,
    x: Val,
    begin: Val,
    end: Val,
    strides: Val,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Val:
    """Python's `x[...]`, as three vectors and a bit mask for each kind of item."""
    lengths = [v.dims[0] for v in (begin, end, strides) if v.shape and isinstance(v.dims[0], int)]
    if not lengths:
        raise Refusal("the number of its indices is unknown")
    key: list[Any] = []
    for i in range(int(lengths[0])):
        if ellipsis_mask >> i & 1:
            key.append(...)
        elif new_axis_mask >> i & 1:
            key.append(None)
        elif shrink_axis_mask >> i & 1:
            key.append(0 if begin_mask >> i & 1 else begin[i])
        else:
            start = None if begin_mask >> i & 1 else begin[i]
            stop = None if end_mask >> i & 1 else end[i]
            key.append(slice(start, stop, strides[i]))
    return x[tuple(key)]


def slice_sized(b: Builder, x: Val, begin: Val, size: Val) -> Val:
    """`size` elements from `begin` on each axis. A size of -1 takes the rest."""
    begin, size = b.cast(begin, INT64), b.cast(size, INT64)
    count = begin.dims[0] if begin.shape else None
    if not isinstance(count, int):
        return b.Slice(x, begin, b.Where(size < 0, INT64_MAX, begin + size))
    key = []
    for axis in range(count):
        first, length = begin[axis], size[axis]
        if length.const == -1:
            key.append(slice(first, None))
        else:
            key.append(slice(first, b.Where(length < 0, INT64_MAX, first + length)))
    return x[tuple(key)]


def split_sized(b: Builder, x: Val, sizes: Val, axis: int, count: int) -> list[Val]:
    """Split into parts of the given sizes, of which one may be -1."""
    sizes = b.vector(sizes)
    if not sizes.is_const or -1 in sizes.ints(""):
        sizes = b.Where(sizes < 0, b.dim(x, axis) - b.ReduceSum(sizes) - 1, sizes)
    if count == 1:
        return [x]
    parts = b.node("Split", x, sizes, outputs=count, axis=axis)
    if x.shape is None:
        return parts
    kept = [None if i == axis % x.rank else dim for i, dim in enumerate(x.dims)]
    return [b.declare(part, shape=kept) for part in parts]


def unstack(b: Builder, x: Val, axis: int, count: int) -> list[Val]:
    if count <= 2:
        return [b.Gather(x, i, axis=axis) for i in range(count)]
    return [b.squeeze(part, [axis]) for part in b.split(x, count, axis)]


def fit(b: Builder, x: Val, length: int | Val, axis: int) -> Val:
    """Cut an axis to `length`, or fill it up with zeros."""
    extra = b.vector(length) - b.dim(x, axis)
    y = b.pad(x, [0], extra, axes=[axis])
    if y.shape is None or not b.vector(length).is_const:
        return y
    sizes = [b.vector(length).ints("")[0] if i == axis % y.rank else None for i in range(y.rank)]
    return b.declare(y, shape=sizes)

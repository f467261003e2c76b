"""Operators that make tensors, or regroup their values."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT32, Builder, Val, symbolic
from modelport.ops import blocks, gathering, ranges, rearranging
from modelport.ops.axes import axis_of
from modelport.ops.layout import to_channels_first, to_channels_last
from modelport.ops.rearranging import flip
from modelport.ops.shapes import tile
from modelport.sources.coreml.common import Ints, mil, pick


@mil("const")
def const(b: Builder, val: Val) -> Val:
    return val


@mil("shape")
def shape_of(b: Builder, x: Val) -> Val:
    return b.shape(x)


@mil("fill")
def fill(b: Builder, shape: Val, value: Val | None = None) -> Val:
    return b.full(shape, value or 0.0)


@mil("fill_like")
def fill_like(b: Builder, ref_tensor: Val, value: Val | None = None) -> Val:
    return fill(b, b.shape(ref_tensor), value)


@mil("range_1d")
def range_1d(b: Builder, start: Val, end: Val, step: Val) -> Val:
    return ranges.arange(b, start, end, step)


@mil("one_hot")
def one_hot(
    b: Builder,
    indices: Val,
    one_hot_vector_size: Val,
    on_value: Val | None = None,
    off_value: Val | None = None,
    *,
    axis: int = -1,
) -> Val:
    on = on_value or b.const(1, INT32)
    return gathering.one_hot(
        b, indices, one_hot_vector_size, on, b.const(off_value or 0, on.dtype), axis
    )


@mil("reshape")
def reshape(b: Builder, x: Val, shape: Val) -> Val:
    """A 0 is the input's size on that axis, counted from the end, or 1 if it has no such axis."""
    sizes = b.vector(shape)
    elements = symbolic.elements(sizes)
    known = [None] if elements is None else elements.tolist()
    if None not in known and 0 not in known:
        return b.reshape(x, sizes)
    count = sizes.size(0)
    own = b.vector([1] * (count - x.rank), b.shape(x, max(x.rank - count, 0)))
    if None in known:
        return b.reshape(x, b.Where(b.Equal(sizes, 0), own, sizes))
    return b.reshape(x, [(own if size == 0 else sizes)[i] for i, size in enumerate(known)])


@mil("reshape_like")
def reshape_like(
    b: Builder, x: Val, *ref_tensors: Val, begins: Any, ends: Any, end_masks: Any
) -> Val:
    spans = zip(
        ref_tensors, *(np.ravel(v).tolist() for v in (begins, ends, end_masks)), strict=True
    )
    return b.reshape(
        x, [b.shape(like)[start : None if rest else end] for like, start, end, rest in spans]
    )


@mil("flatten2d")
def flatten2d(b: Builder, x: Val, *, axis: int = 1) -> Val:
    return b.Flatten(x, axis=axis)


@mil("expand_dims")
def expand_dims(b: Builder, x: Val, *, axes: Ints = ()) -> Val:
    return b.unsqueeze(x, axes)


@mil("squeeze")
def squeeze(b: Builder, x: Val, *, axes: Ints | None = None) -> Val:
    """An axis whose size is not 1 stays."""
    if axes is None:
        return b.squeeze(x, [axis for axis, size in enumerate(x.dims) if size == 1])
    sizes = {axis: x.dims[axis_of(x, axis)] for axis in axes}
    return b.squeeze(x, [a for a, size in sizes.items() if size == 1 or isinstance(size, str)])


@mil("transpose")
def transpose(b: Builder, x: Val, *, perm: Ints) -> Val:
    return b.transpose(x, perm)


@mil("concat")
def concat(b: Builder, *values: Val, axis: int = 0, interleave: bool = False) -> Val:
    parts = [b.unsqueeze(x, [0]) if x.shape == () else x for x in values]
    if not interleave:
        return b.concat(parts, axis)
    first, axis = parts[0], axis_of(parts[0], axis)
    sizes = [b.shape(first, 0, axis), b.dim(first, axis) * len(parts), b.shape(first, axis + 1)]
    return b.reshape(b.stack(parts, axis + 1), sizes)


@mil("stack")
def stack(b: Builder, *values: Val, axis: int = 0) -> Val:
    return b.stack(values, axis)


@mil("split", harmless=["num_splits"])
def split(
    b: Builder, x: Val, split_sizes: Val | None = None, *, axis: int, shapes: list[Any]
) -> list[Val]:
    if split_sizes is None:
        return b.split(x, len(shapes), axis)
    return b.node("Split", x, b.vector(split_sizes), outputs=len(shapes), axis=axis)


@mil("tile")
def tile_(b: Builder, x: Val, reps: Val) -> Val:
    return tile(b, x, reps)


@mil("pad")
def pad_(b: Builder, x: Val, pad: Val, *, mode: str = "constant", constant_val: float = 0.0) -> Val:
    """The amounts are before and after each of the last axes."""
    modes = {"constant": "constant", "reflect": "reflect", "replicate": "edge"}
    amounts = b.vector(pad)
    axes = range(axis_of(x, -(amounts.size(0) // 2)), x.rank)
    value = constant_val if mode == "constant" and constant_val else None
    return b.pad(
        x, amounts[::2], amounts[1::2], axes=axes, mode=pick(modes, mode, "mode"), value=value
    )


@mil("reverse")
def reverse(b: Builder, x: Val, *, axes: Ints | None = None) -> Val:
    return flip(b, x, range(x.rank) if axes is None else axes)


@mil("reverse_sequence")
def reverse_sequence(
    b: Builder, x: Val, lengths: Val, *, seq_axis: int = 0, batch_axis: int = 0
) -> Val:
    return rearranging.reverse_prefixes(
        b, x, b.vector(lengths), axis_of(x, seq_axis), axis_of(x, batch_axis)
    )


@mil("band_part")
def band_part(b: Builder, x: Val, *, lower: int = -1, upper: int = -1) -> Val:
    return rearranging.keep_band(b, x, b.const(lower), b.const(upper))


@mil("depth_to_space")
def depth_to_space(b: Builder, x: Val, *, block_size: int) -> Val:
    return b.DepthToSpace(x, blocksize=block_size)


@mil("space_to_depth")
def space_to_depth(b: Builder, x: Val, *, block_size: int) -> Val:
    return b.SpaceToDepth(x, blocksize=block_size)


@mil("pixel_shuffle")
def pixel_shuffle(b: Builder, x: Val, *, upscale_factor: int) -> Val:
    return b.DepthToSpace(x, blocksize=upscale_factor, mode="CRD")


@mil("pixel_unshuffle")
def pixel_unshuffle(b: Builder, x: Val, *, downscale_factor: int) -> Val:
    if downscale_factor < 1:
        raise Refusal("its factor must be positive")
    y = b.SpaceToDepth(x, blocksize=downscale_factor)
    return b.Gather(y, np.arange(y.size(1)).reshape(-1, x.size(1)).T.ravel(), axis=1)


@mil("space_to_batch")
def space_to_batch(b: Builder, x: Val, paddings: Val, *, block_shape: Ints) -> Val:
    amounts = b.reshape(b.vector(paddings), -1, 2)
    return to_channels_first(
        b, blocks.space_to_batch(b, to_channels_last(b, x), block_shape, amounts)
    )


@mil("batch_to_space")
def batch_to_space(b: Builder, x: Val, crops: Val, *, block_shape: Ints) -> Val:
    amounts = b.reshape(b.vector(crops), -1, 2)
    return to_channels_first(
        b, blocks.batch_to_space(b, to_channels_last(b, x), block_shape, amounts)
    )

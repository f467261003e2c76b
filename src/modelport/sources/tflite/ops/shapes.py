"""Operators that make, join, cut and rearrange tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from modelport.ir import INT32, Builder, Val
from modelport.ops import blocks, ranges, slicing
from modelport.ops.fourier import Complex
from modelport.ops.padding import pad_symmetric
from modelport.ops.reduction import flip
from modelport.sources.tflite.interpreter import Site, op
from modelport.sources.tflite.ops.elementwise import fused


def _on_parts(x: Any, move: Callable[[Val], Val]) -> Any:
    """Move the elements of a real or a complex tensor."""
    return Complex(move(x.real), move(x.imag)) if isinstance(x, Complex) else move(x)


@op("RESHAPE")
def reshape(b: Builder, x: Any, shape: Val | None = None, *, new_shape: Any = ()) -> Any:
    if shape is None or (shape.shape is not None and shape.rank != 1):
        is_scalar = list(new_shape) == [0]  # as old files say it
        shape = b.vector([] if is_scalar else new_shape)
    return _on_parts(x, lambda part: b.reshape(part, shape))


@op("SQUEEZE")
def squeeze(b: Builder, x: Any, *, squeeze_dims: Any = ()) -> Any:
    return _on_parts(x, lambda part: b.squeeze(part, squeeze_dims or None))


@op("EXPAND_DIMS")
def expand_dims(b: Builder, x: Any, axis: Val) -> Any:
    return _on_parts(x, lambda part: b.unsqueeze(part, axis))


@op("TRANSPOSE")
def transpose(b: Builder, x: Any, perm: Val) -> Any:
    return _on_parts(x, lambda part: b.transpose(part, perm.ints("its order of axes")))


@op("SHAPE")
def shape_of(b: Builder, x: Any, *, node: Site) -> Val:
    return b.cast(b.shape(x.real if isinstance(x, Complex) else x), node.dtype())


@op("RANK")
def rank_of(b: Builder, x: Val) -> Val:
    return b.cast(b.Size(b.shape(x)), INT32)


@op("CONCATENATION")
def concatenation(b: Builder, *inputs: Val, axis: int = 0, activation: str = "NONE") -> Val:
    return fused(b, b.concat(inputs, axis), activation)


@op("PACK")
def pack(b: Builder, *inputs: Val, axis: int = 0) -> Val:
    return b.stack(inputs, axis)


@op("UNPACK", harmless=["num"])
def unpack(b: Builder, x: Val, *, node: Site, axis: int = 0) -> list[Val]:
    return slicing.unstack(b, x, axis, len(node.operator.outputs))


@op("SPLIT", harmless=["num_splits"])
def split(b: Builder, axis: Val, x: Val, *, node: Site) -> list[Val]:
    return b.split(x, len(node.operator.outputs), axis.ints("its axis")[0])


@op("SPLIT_V", harmless=["num_splits"])
def split_sized(b: Builder, x: Val, sizes: Val, axis: Val, *, node: Site) -> list[Val]:
    return slicing.split_sized(b, x, sizes, axis.ints("its axis")[0], len(node.operator.outputs))


@op("SLICE")
def slice_(b: Builder, x: Val, begin: Val, size: Val) -> Val:
    return slicing.slice_sized(b, x, begin, size)


@op("STRIDED_SLICE")
def strided_slice(
    b: Builder, x: Any, begin: Val, end: Val, strides: Val, *, offset: bool = False, **masks: int
) -> Any:
    def cut(part: Val) -> Val:
        stop = end
        if offset:  # the end counts from the start, once that counts from the front
            sizes = b.cast(b.shape(part, 0, begin.size(0)), begin.dtype)
            stop = b.Where(begin < 0, begin + sizes, begin) + end
        return slicing.strided_slice(b, part, begin, stop, strides, **masks)

    return _on_parts(x, cut)


@op("PAD", "PADV2")
def pad(b: Builder, x: Val, paddings: Val, fill: Val | None = None) -> Val:
    return b.pad(x, paddings[:, 0], paddings[:, 1], value=fill and b.scalar(fill))


@op("MIRROR_PAD")
def mirror_pad(b: Builder, x: Val, paddings: Val, *, mode: int = 0) -> Val:
    before, after = paddings[:, 0], paddings[:, 1]
    return pad_symmetric(b, x, before, after) if mode else b.pad(x, before, after, mode="reflect")


@op("DILATE")
def dilate(b: Builder, x: Val, dilations: Val, fill: Val) -> Val:
    for axis, step in enumerate(dilations.ints("its dilations")):
        if step > 1:
            spaced = b.pad(
                b.unsqueeze(x, [axis + 1]), [0], [step - 1], axes=[axis + 1], value=b.scalar(fill)
            )
            sizes = [b.dim(x, i) * step if i == axis else b.dim(x, i) for i in range(x.rank)]
            x = b.slice(b.reshape(spaced, sizes), 0, 1 - step, axis)
    return x


@op("TILE")
def tile(b: Builder, x: Val, multiples: Val) -> Val:
    return b.Tile(x, b.vector(multiples))


@op("BROADCAST_TO")
def broadcast_to(b: Builder, x: Val, shape: Val) -> Val:
    return b.Expand(x, b.vector(shape))


@op("FILL")
def fill(b: Builder, shape: Val, value: Val) -> Val:
    return b.full(shape, value)


@op("ZEROS_LIKE")
def zeros_like(b: Builder, x: Val) -> Val:
    return b.full(b.shape(x), 0, x.dtype)


@op("RANGE")
def range_(b: Builder, start: Val, limit: Val, delta: Val) -> Val:
    return ranges.arange(b, start, limit, delta)


@op("REVERSE_V2")
def reverse(b: Builder, x: Val, axes: Val) -> Val:
    return flip(b, x, axes)


@op("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def shuffle(b: Builder, x: Val, *, op_type: str, block_size: int) -> Val:
    move = blocks.space_to_depth if op_type == "SPACE_TO_DEPTH" else blocks.depth_to_space
    return move(b, x, block_size)


@op("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def rebatch(b: Builder, x: Val, block: Val, margins: Val, *, op_type: str) -> Val:
    move = blocks.space_to_batch if op_type == "SPACE_TO_BATCH_ND" else blocks.batch_to_space
    return move(b, x, block.ints("its block"), margins)

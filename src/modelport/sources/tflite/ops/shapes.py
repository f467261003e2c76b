"""Operators that make, join, cut and rearrange tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from modelport.ir import INT32, Builder, Val
from modelport.ops import blocks, ranges, rearranging, shapes, slicing
from modelport.ops.dilation import BATCH_TO_SPACE, SPACE_TO_BATCH
from modelport.ops.fourier import Complex
from modelport.ops.padding import pad_symmetric
from modelport.sources.tflite.interpreter import Site, op
from modelport.sources.tflite.ops.elementwise import fused

op("BROADCAST_ARGS")(shapes.broadcast_shapes)
op("RANGE")(ranges.arange)
op("REVERSE_V2")(rearranging.flip)
op("SLICE")(slicing.slice_sized)
op("TILE")(shapes.tile)


def _on_parts(x: Val | Complex, move: Callable[[Val], Val]) -> Val | Complex:
    """Move the elements of a real or a complex tensor."""
    return Complex(move(x.real), move(x.imag)) if isinstance(x, Complex) else move(x)


@op("RESHAPE")
def reshape(
    b: Builder, x: Val | Complex, shape: Val | None = None, *, new_shape: Sequence[int] = ()
) -> Val | Complex:
    if shape is None or (shape.shape is not None and shape.rank != 1):
        is_scalar = list(new_shape) == [0]  # as old files say it
        shape = b.vector([] if is_scalar else new_shape)
    return _on_parts(x, lambda part: b.reshape(part, shape))


@op("SQUEEZE")
def squeeze(b: Builder, x: Val | Complex, *, squeeze_dims: Sequence[int] = ()) -> Val | Complex:
    return _on_parts(x, lambda part: shapes.squeeze(b, part, squeeze_dims or None))


@op("EXPAND_DIMS")
def expand_dims(b: Builder, x: Val | Complex, axis: Val) -> Val | Complex:
    return _on_parts(x, lambda part: b.unsqueeze(part, axis))


@op("TRANSPOSE")
def transpose(b: Builder, x: Val | Complex, perm: Val) -> Val | Complex:
    return _on_parts(x, lambda part: shapes.transpose(b, part, perm))


@op("SHAPE")
def shape_of(b: Builder, x: Val | Complex, *, node: Site) -> Val:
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


@op("STRIDED_SLICE")
def strided_slice(
    b: Builder,
    x: Val | Complex,
    begin: Val,
    end: Val,
    strides: Val,
    *,
    offset: bool = False,
    **masks: int,
) -> Val | Complex:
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
    return shapes.dilate(b, x, dilations.ints("its dilations"), b.scalar(fill))


@op("BROADCAST_TO")
def broadcast_to(b: Builder, x: Val, shape: Val) -> Val:
    return b.Expand(x, b.vector(shape))


@op("FILL")
def fill(b: Builder, shape: Val, value: Val) -> Val:
    return b.full(shape, value)


@op("ZEROS_LIKE")
def zeros_like(b: Builder, x: Val) -> Val:
    return b.full(b.shape(x), 0, x.dtype)


@op("REVERSE_SEQUENCE")
def reverse_sequence(
    b: Builder, x: Val, lengths: Val, *, seq_dim: int = 0, batch_dim: int = 0
) -> Val:
    return rearranging.reverse_prefixes(b, x, lengths, seq_dim, batch_dim)


@op("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def shuffle(b: Builder, x: Val, *, op_type: str, block_size: int) -> Val:
    move = blocks.space_to_depth if op_type == "SPACE_TO_DEPTH" else blocks.depth_to_space
    return move(b, x, block_size)


@op("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def rebatch(b: Builder, x: Val, block: Val, margins: Val, *, op_type: str) -> Val:
    move = SPACE_TO_BATCH if op_type == "SPACE_TO_BATCH_ND" else BATCH_TO_SPACE
    return move(b, x, block, margins)

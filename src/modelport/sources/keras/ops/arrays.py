"""Operations that change shapes, join, split and fill."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT32, Builder, Val
from modelport.ops import random, ranges, rearranging, shapes
from modelport.ops.padding import pad_symmetric
from modelport.ops.rearranging import flip
from modelport.ops.slicing import split_sized, unstack
from modelport.sources.keras.context import keras_type, op
from modelport.sources.keras.operands import Operand, promoted, tensor


@op("ops.Reshape")
def reshape(b: Builder, x: Val, *, newshape: Any) -> Val:
    sizes = [newshape] if isinstance(newshape, int) else newshape
    return b.reshape(x, [-1 if size is None else size for size in sizes])


@op("tf.reshape")
def tf_reshape(b: Builder, x: Any, shape: Any) -> Val:
    return b.reshape(tensor(b, x), shape)


@op("ops.Ravel")
def ravel(b: Builder, x: Val) -> Val:
    return b.reshape(x, -1)


@op("tf.shape")
def shape_of(b: Builder, x: Val, *, out_type: str | None = None) -> Val:
    return b.cast(b.shape(x), keras_type(out_type or "int32"))


@op("tf.ensure_shape")
def ensure_shape(b: Builder, x: Val, *, shape: list[int | None] | None) -> Val:
    return b.declare(x, shape=shape)


@op("ops.ExpandDims", "tf.expand_dims")
def expand_dims(b: Builder, x: Val, axis: Any) -> Val:
    return b.unsqueeze(x, axis)


@op("ops.Squeeze", "tf.squeeze")
def squeeze(b: Builder, x: Val, axis: Any = None) -> Val:
    return shapes.squeeze(b, x, None if axis in (None, []) else np.ravel(axis).tolist())


@op("ops.Transpose", "tf.transpose", harmless=["conjugate"])
def transpose(b: Builder, x: Val, *, axes: Any = None, perm: Any = None) -> Val:
    return b.transpose(x, axes or perm or list(reversed(range(x.rank))))


@op("ops.Swapaxes")
def swap_axes(b: Builder, x: Val, *, axis1: int, axis2: int) -> Val:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return b.transpose(x, order)


@op("ops.Moveaxis")
def move_axes(b: Builder, x: Val, *, source: Any, destination: Any) -> Val:
    # An empty array whose sizes number its axes shows where NumPy takes them.
    return b.transpose(x, np.moveaxis(np.empty(range(x.rank)), source, destination).shape)


@op("ops.BroadcastTo", "tf.broadcast_to")
def broadcast_to(b: Builder, x: Any, shape: Any) -> Val:
    sizes = [1 if size is None else size for size in shape] if isinstance(shape, list) else shape
    return b.Expand(tensor(b, x), b.vector(sizes))


@op("ops.Concatenate", "tf.concat")
def concatenate(b: Builder, xs: list[Operand], axis: int = 0) -> Val:
    return b.concat(promoted(b, *xs), axis)


@op("ops.Append")
def append(b: Builder, x: Any, y: Any, *, axis: int | None = None) -> Val:
    parts = promoted(b, x, y)
    return b.concat([b.reshape(part, -1) if axis is None else part for part in parts], axis or 0)


@op("ops.Hstack", "ops.Vstack")
def join(b: Builder, xs: list[Operand], *, op_type: str) -> Val:
    parts = promoted(b, *xs)
    if op_type == "ops.Hstack":
        return b.concat(parts, min(parts[0].rank - 1, 1))
    return b.concat([x if x.rank > 1 else x[None] for x in parts], 0)


@op("ops.Stack", "tf.stack")
def stack(b: Builder, xs: list[Operand], axis: int = 0) -> Val:
    return b.stack(promoted(b, *xs), axis)


@op("ops.Unstack", "tf.unstack")
def unstack_(b: Builder, x: Val, *, num: int | None = None, axis: int = 0) -> list[Val]:
    return unstack(b, x, axis, num or x.size(axis))


@op("ops.Split")
def split(b: Builder, x: Val, *, indices_or_sections: Any, axis: int = 0) -> list[Val]:
    if isinstance(indices_or_sections, int):
        return b.split(x, indices_or_sections, axis)
    cuts = [0, *np.ravel(indices_or_sections).tolist(), 2**62]
    return [b.slice(x, cuts[i], cuts[i + 1], axis) for i in range(len(cuts) - 1)]


@op("tf.split", harmless=["num"])
def tf_split(b: Builder, x: Val, num_or_size_splits: Any, axis: int = 0) -> list[Val]:
    if isinstance(num_or_size_splits, int):
        return b.split(x, num_or_size_splits, axis)
    sizes = b.vector(num_or_size_splits)
    return split_sized(b, x, sizes, axis, sizes.size(0))


@op("ops.Tile", "tf.tile")
def tile(
    b: Builder, x: Operand, *, repeats: Operand | None = None, multiples: Operand | None = None
) -> Val:
    return shapes.tile(b, tensor(b, x), b.vector(multiples if repeats is None else repeats))


@op("ops.Repeat", "tf.repeat")
def repeat(b: Builder, x: Operand, repeats: Operand, axis: int | None = None) -> Val:
    return shapes.repeat(b, tensor(b, x), b.vector(repeats), axis)


@op("ops.Flip", "tf.reverse")
def flip_(b: Builder, x: Val, axis: Any = None) -> Val:
    return flip(b, x, range(x.rank) if axis is None else axis)


@op("ops.Roll", "tf.roll")
def roll(b: Builder, x: Val, shift: Any, axis: Any = None) -> Val:
    if axis is None:
        return b.reshape(roll(b, b.reshape(x, -1), shift, 0), b.shape(x))
    for step, along in np.broadcast(shift, axis):
        x = rearranging.roll(b, x, int(step), int(along))
    return x


@op("ops.Pad", "tf.pad")
def pad(
    b: Builder,
    x: Val,
    constant_values: Any = None,
    *,
    pad_width: Any = None,
    paddings: Any = None,
    mode: str = "constant",
) -> Val:
    amounts = b.Expand(tensor(b, paddings if pad_width is None else pad_width), [x.rank, 2])
    before, after, mode = amounts[:, 0], amounts[:, 1], mode.lower()
    if mode == "symmetric":
        return pad_symmetric(b, x, before, after)
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise Refusal(f"the mode {quoted(mode)} is not supported")
    value = tensor(b, constant_values, x.dtype) if constant_values and mode == "constant" else None
    return b.pad(x, before, after, mode=mode, value=value)


@op("ops.Tril", "ops.Triu")
def triangle(b: Builder, x: Val, *, op_type: str, k: int = 0) -> Val:
    return b.Trilu(x, k, upper=int(op_type == "ops.Triu"))


@op("tf.linalg.band_part")
def band_part(b: Builder, x: Val, num_lower: Any, num_upper: Any) -> Val:
    return rearranging.keep_band(b, x, b.const(num_lower), b.const(num_upper))


@op("ops.ZerosLike", "tf.zeros_like", harmless=["optimize", "layout"])
def zeros_like(b: Builder, x: Val, *, dtype: str | None = None) -> Val:
    return full_like(b, x, 0, dtype=dtype)


@op("ops.OnesLike", "tf.ones_like", harmless=["optimize", "layout"])
def ones_like(b: Builder, x: Val, *, dtype: str | None = None) -> Val:
    return full_like(b, x, 1, dtype=dtype)


@op("ops.FullLike")
def full_like(b: Builder, x: Val, fill_value: Any, *, dtype: str | None = None) -> Val:
    return b.full(b.shape(x), tensor(b, fill_value, keras_type(dtype) if dtype else x.dtype))


@op("tf.zeros", "tf.ones", harmless=["layout"])
def zeros(b: Builder, shape: Any, *, op_type: str, dtype: str = "float32") -> Val:
    return b.full(shape, int(op_type == "tf.ones"), keras_type(dtype))


@op("tf.fill", harmless=["layout"])
def fill(b: Builder, dims: Any, value: Any) -> Val:
    return b.full(dims, tensor(b, value))


@op("tf.range")
def range_(
    b: Builder, start: Any, limit: Any = None, delta: Any = 1, *, dtype: str | None = None
) -> Val:
    bounds = promoted(b, *((0, start) if limit is None else (start, limit)), delta)
    return ranges.arange(b, *(b.cast(v, keras_type(dtype)) if dtype else v for v in bounds))


@op("tf.sequence_mask")
def sequence_mask(b: Builder, lengths: Val, maxlen: Any = None, *, dtype: str = "bool") -> Val:
    count = b.ReduceMax(lengths, keepdims=0) if maxlen is None else maxlen
    steps = b.cast(b.arange(count), INT32)
    return b.cast(steps < b.unsqueeze(b.cast(lengths, INT32), [-1]), keras_type(dtype))


@op("tf.random.normal")
def normal(
    b: Builder,
    shape: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    *,
    dtype: str = "float32",
) -> Val:
    noise = random.normal(b, b.vector(shape), keras_type(dtype))
    return noise * tensor(b, stddev, noise.dtype) + tensor(b, mean, noise.dtype)

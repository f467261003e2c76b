"""Operators that ask for shapes, make tensors, or only move elements."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT32, Builder, DataType, Val
from modelport.ops import gathering, ranges, rearranging, slicing
from modelport.ops.arithmetic import isfinite
from modelport.ops.assertion import any_true, unless
from modelport.ops.fourier import Complex
from modelport.ops.padding import pad_symmetric
from modelport.ops.reduction import flip
from modelport.sources.tensorflow.handles import Ragged
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op
from modelport.sources.tensorflow.lists import TensorList, zeros
from modelport.sources.tensorflow.values import Sizes


@handle_op(
    "Identity",
    "StopGradient",
    "Snapshot",
    "PreventGradient",
    "GuaranteeConst",
    "DeepCopy",
    harmless=["message"],
)
def identity(b: Builder, x: Any) -> Any:
    return x


@op("CheckNumerics", "CheckNumericsV2", harmless=["message"])
def check_numerics(b: Builder, x: Val) -> Val:
    return unless(b, any_true(b, ~isfinite(b, x)), x)


@handle_op("Print", harmless=("message", "first_n", "summarize"))
def print_(b: Builder, x: Any, *unread: None) -> Any:
    return x


@handle_op("IdentityN")
def identities(b: Builder, *inputs: Any) -> list[Any]:
    return list(inputs)


@handle_op("EnsureShape")
def ensure_shape(b: Builder, x: Any, *, shape: Sizes | None) -> Any:
    return b.declare(x, shape=shape) if isinstance(x, Val) else x


@handle_op("Shape")
def shape(b: Builder, x: Any, *, out_type: DataType = INT32, graph: Interpreter) -> Val:
    if isinstance(x, Ragged):
        sizes = b.dim(x.splits[0], 0) - 1 if x.is_batched else b.vector()
    elif isinstance(x, TensorList):
        sizes = b.vector(x.length(b))
    else:
        sizes = b.shape(x.real if isinstance(x, Complex) else graph.tensor(x))
    return b.cast(sizes, out_type)


@op("ShapeN")
def shapes(b: Builder, *inputs: Val, out_type: DataType = INT32) -> list[Val]:
    return [b.cast(b.shape(x), out_type) for x in inputs]


@op("Size")
def size(b: Builder, x: Val, *, out_type: DataType = INT32) -> Val:
    return b.cast(b.Size(x), out_type)


@op("Rank")
def rank(b: Builder, x: Val) -> Val:
    return b.cast(b.Size(b.shape(x)), INT32)


@op("Reshape")
def reshape(b: Builder, x: Val, sizes: Val) -> Val:
    return b.reshape(x, sizes)


@op("ExpandDims")
def expand_dims(b: Builder, x: Val, axis: Val) -> Val:
    y = b.unsqueeze(x, axis)
    return y if x.shape is None else b.declare(y, shape=[None] * (x.rank + 1))


@op("Squeeze")
def squeeze(b: Builder, x: Val, *, squeeze_dims: list[int] = []) -> Val:
    if not squeeze_dims and x.shape is not None and all(isinstance(dim, int) for dim in x.dims):
        return b.squeeze(x, [axis for axis, dim in enumerate(x.dims) if dim == 1])
    return b.squeeze(x, squeeze_dims or None)


@op("Transpose", "ConjugateTranspose")
def transpose(b: Builder, x: Val, perm: Val) -> Val:
    if perm.is_const:
        return b.transpose(x, perm.ints(""))
    # An order that comes at run time: each output element looks up its place in the input.
    order, sizes = b.vector(perm), b.shape(x)
    moved = b.Gather(sizes, order)
    flat = b.unsqueeze(b.arange(b.Size(x)), [1])
    coordinates = b.Mod(flat / gathering.row_major_strides(b, moved), moved)
    places = b.ReduceSum(
        coordinates * b.Gather(gathering.row_major_strides(b, sizes), order), [1], keepdims=0
    )
    return b.reshape(b.Gather(b.reshape(x, -1), places), moved)


@op("Pack")
def pack(b: Builder, *inputs: Val, axis: int = 0) -> Val:
    return b.stack(inputs, axis)


@op("Unpack")
def unpack(b: Builder, x: Val, *, num: int, axis: int = 0) -> list[Val]:
    return slicing.unstack(b, x, axis, _count(num))


def _count(number: int) -> int:
    if not 0 <= number <= 2**16:
        raise Refusal(f"it claims {number} outputs")
    return number


@op("ConcatV2", "Concat")
def concat(b: Builder, *inputs: Val, op_type: str) -> Val:
    axis, parts = (inputs[0], inputs[1:]) if op_type == "Concat" else (inputs[-1], inputs[:-1])
    return b.concat(parts, axis.ints("its axis")[0])


@op("Split")
def split(b: Builder, axis: Val, x: Val, *, num_split: int) -> list[Val]:
    return b.split(x, _count(num_split), axis.ints("its axis")[0])


@op("SplitV")
def split_sized(b: Builder, x: Val, sizes: Val, axis: Val, *, num_split: int) -> list[Val]:
    return slicing.split_sized(b, x, sizes, axis.ints("its axis")[0], _count(num_split))


@op("Tile")
def tile(b: Builder, x: Val, repeats: Val) -> Val:
    return x if repeats.is_const and set(repeats.ints("")) <= {1} else b.Tile(x, repeats)


@op("BroadcastTo")
def broadcast_to(b: Builder, x: Val, sizes: Val) -> Val:
    return b.Expand(x, b.vector(sizes))


@op("Fill", harmless=["index_type"])
def fill(b: Builder, sizes: Val, value: Val) -> Val:
    return b.full(sizes, b.scalar(value))


@op("ZerosLike")
def zeros_like(b: Builder, x: Val) -> Val:
    return zeros(b, b.shape(x), x.dtype)


@op("OnesLike")
def ones_like(b: Builder, x: Val) -> Val:
    return b.full(b.shape(x), 1, x.dtype)


@op("Empty", harmless=["init"])
def empty(b: Builder, sizes: Val, *, dtype: DataType) -> Val:
    return zeros(b, sizes, dtype)


@op("Range")
def range_(b: Builder, start: Val, limit: Val, delta: Val) -> Val:
    return ranges.arange(b, start, limit, delta)


@op("LinSpace")
def linspace(b: Builder, start: Val, stop: Val, count: Val) -> Val:
    return ranges.linspace(b, start, stop, count)


@op("Pad", "PadV2", "MirrorPad")
def pad(
    b: Builder, x: Val, paddings: Val, fill: Val | None = None, *, mode: str = "CONSTANT"
) -> Val:
    before, after = paddings[:, 0], paddings[:, 1]
    if mode == "SYMMETRIC":
        return pad_symmetric(b, x, before, after)
    return b.pad(x, before, after, mode=mode.lower(), value=fill)


@op("ReverseV2")
def reverse(b: Builder, x: Val, axes: Val) -> Val:
    return flip(b, x, axes)


@op("Reverse")
def reverse_flagged(b: Builder, x: Val, flags: Val) -> Val:
    return flip(b, x, gathering.true_places(b, flags))


@op("ReverseSequence")
def reverse_sequence(b: Builder, x: Val, lengths: Val, *, seq_dim: int, batch_dim: int = 0) -> Val:
    return rearranging.reverse_prefixes(b, x, lengths, seq_dim, batch_dim)


@op("Roll")
def roll(b: Builder, x: Val, shifts: Val, axes: Val) -> Val:
    amounts = b.vector(shifts)
    for index, axis in enumerate(axes.ints("its axes")):
        x = rearranging.roll(b, x, amounts[index], axis)
    return x


def aligned(b: Builder, one: Val, other: Val) -> tuple[Val, Val]:
    """Two shapes, each with ones in front up to the rank of the longer."""
    length = b.Max(b.dim(one, 0), b.dim(other, 0))
    first, second = (b.pad(sizes, length - b.dim(sizes, 0), [0], value=1) for sizes in (one, other))
    return first, second


@op("BroadcastArgs")
def broadcast_shapes(b: Builder, one: Val, other: Val) -> Val:
    first, second = aligned(b, one, other)
    return b.Where(b.Equal(first, 1), second, first)

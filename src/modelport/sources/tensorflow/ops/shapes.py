"""Operators that ask for shapes, make tensors, or only move elements."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT32, Builder, DataType, Val
from modelport.ops import gathering, ranges, rearranging, shapes, slicing, training
from modelport.ops.arithmetic import isfinite
from modelport.ops.assertion import unless
from modelport.ops.fourier import Complex
from modelport.ops.padding import pad_symmetric
from modelport.ops.reduction import any_
from modelport.sources.tensorflow.handles import Ragged
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op
from modelport.sources.tensorflow.lists import TensorList, zeros
from modelport.sources.tensorflow.values import Sizes

op("BroadcastArgs")(shapes.broadcast_shapes)
op("LinSpace")(ranges.linspace)
op("Range")(ranges.arange)
op("ReverseV2")(rearranging.flip)
op("Tile")(shapes.tile)
op("Transpose", "ConjugateTranspose")(shapes.transpose)


@handle_op(
    "Identity",
    "Snapshot",
    "PreventGradient",
    "GuaranteeConst",
    "DeepCopy",
    harmless=["message"],
)
def identity(b: Builder, x: Any) -> Any:
    return x


@handle_op("StopGradient")
def stop_gradient(b: Builder, x: Any) -> Any:
    return training.stop_gradient(b, x) if type(x) is Val else x


@op("CheckNumerics", "CheckNumericsV2", harmless=["message"])
def check_numerics(b: Builder, x: Val) -> Val:
    return unless(b, any_(b, ~isfinite(b, x), None), x)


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
def shape_of_each(b: Builder, *inputs: Val, out_type: DataType = INT32) -> list[Val]:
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
    return shapes.squeeze(b, x, squeeze_dims or None)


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


@op("Pad", "PadV2", "MirrorPad")
def pad(
    b: Builder, x: Val, paddings: Val, fill: Val | None = None, *, mode: str = "CONSTANT"
) -> Val:
    before, after = paddings[:, 0], paddings[:, 1]
    if mode == "SYMMETRIC":
        return pad_symmetric(b, x, before, after)
    return b.pad(x, before, after, mode=mode.lower(), value=fill)


@op("Reverse")
def reverse_flagged(b: Builder, x: Val, flags: Val) -> Val:
    return rearranging.flip(b, x, gathering.true_places(b, flags))


@op("ReverseSequence")
def reverse_sequence(b: Builder, x: Val, lengths: Val, *, seq_dim: int, batch_dim: int = 0) -> Val:
    return rearranging.reverse_prefixes(b, x, lengths, seq_dim, batch_dim)


@op("Roll")
def roll(b: Builder, x: Val, shifts: Val, axes: Val) -> Val:
    amounts = b.vector(shifts)
    for index, axis in enumerate(axes.ints("its axes")):
        x = rearranging.roll(b, x, amounts[index], axis)
    return x

"""The eight-bit graphs of TensorFlow 1, in which a range goes along with each tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, FLOAT, INT32, INT64, UINT8, Builder, DataType, Val
from modelport.ops import assertion, einsum, ranged
from modelport.ops.arithmetic import clip, round_
from modelport.ops.convolution import kernel_from_channels_last
from modelport.ops.layout import per_channel, with_rank
from modelport.ops.ranged import Ranged
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.pooling import pool
from modelport.sources.tensorflow.ops.windows import Layout

Ints = Sequence[int]
# TensorFlow's own kernels take one combination of these types.
_TYPES = ("T1", "T2", "Tactivation", "Tfilter", "Tinput", "Toutput", "out_type")


def _ranged(b: Builder, levels: Val, low: Val, high: Val, dtype: DataType | None = None) -> Ranged:
    if dtype not in (None, levels.dtype):
        raise Refusal("only the quantised types of TensorFlow's own CPU kernel are supported")
    return Ranged(levels, b.scalar(low), b.scalar(high))


@op("QuantizeV2")
def quantize(
    b: Builder,
    x: Val,
    low: Val,
    high: Val,
    *,
    T: DataType,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> Ranged:
    def spread(value: Val) -> Val:
        return value if axis == -1 else per_channel(b, value, x.rank, axis)

    if axis == -1:
        low, high = b.scalar(low), b.scalar(high)
    least = b.Max(b.Abs(low), b.Abs(high), 1) * ensure_minimum_range
    low, (first, last) = b.Min(low, 0), map(float, ranged.limits(T))
    high = b.Max(high, low + least, 0)
    if mode == "MIN_FIRST" and axis == -1:
        return Ranged(ranged.quantize(b, x, low, high, T), low, high)
    if mode == "SCALED":
        first, largest = first + narrow_range, float(np.finfo(np.float32).max)
        from_low = b.Where(low * first > 0, first / low, largest)
        scale = b.Min(from_low, b.Where(high > 0, last / high, largest))
        low, high = first / scale, last / scale
        steps = clip(b, x, spread(low), spread(high)) * spread(scale)
        levels = round_(b, steps, halves="even" if round_mode == "HALF_TO_EVEN" else "away")
    elif mode == "MIN_COMBINED":
        scale = b.cast((last - first) / b.cast(high - low, DOUBLE), FLOAT)
        steps = (clip(b, x, spread(low), spread(high)) - spread(low)) * spread(scale)
        levels = round_(b, steps + first, halves="away") if first else b.Floor(steps + 0.5)
    else:
        raise Refusal(f"the mode {quoted(mode)} is not supported here")
    return Ranged(b.cast(levels, T), low, high)


@op("RequantizationRange", harmless=_TYPES)
def used_range(b: Builder, x: Val, low: Val, high: Val) -> tuple[Val, Val]:
    return ranged.used_range(b, _ranged(b, x, low, high, INT32))


@op("Requantize", "QuantizeDownAndShrinkRange", harmless=["Tinput"])
def requantize(b: Builder, x: Val, low: Val, high: Val, *wanted: Val, out_type: DataType) -> Ranged:
    if out_type != UINT8:
        raise Refusal("only a result of type quint8 is supported")
    wide = _ranged(b, x, low, high, INT32)
    return ranged.narrowed(b, wide, *map(b.scalar, wanted or ranged.used_range(b, wide)))


def _pair(b: Builder, x: Val, y: Val, ranges: Sequence[Val]) -> tuple[Ranged, Ranged]:
    if len(ranges) != 4:
        raise Refusal("it needs a range for each of its two inputs")
    x_low, x_high, y_low, y_high = ranges
    return _ranged(b, x, x_low, x_high, UINT8), _ranged(b, y, y_low, y_high, UINT8)


def _zero_level(b: Builder, x: Ranged) -> Val:
    """ONNX's integer products need zero to be one of the levels."""
    level = ranged.zero_point(b, x)
    is_outside = (level < 0) | (level > 255)
    if is_outside.const:
        raise Refusal("the range of one of its inputs does not include zero")
    return b.cast(assertion.unless(b, is_outside, level), UINT8)


@op("QuantizedMatMul", harmless=_TYPES)
def matmul(
    b: Builder, x: Val, y: Val, *ranges: Val, transpose_a: bool = False, transpose_b: bool = False
) -> Ranged:
    pair, x, y = _pair(b, x, y, ranges), with_rank(b, x, 2), with_rank(b, y, 2)
    x = einsum.swap_last_axes(b, x) if transpose_a else x
    y = einsum.swap_last_axes(b, y) if transpose_b else y
    return ranged.product(b, b.MatMulInteger(x, y, *(_zero_level(b, z) for z in pair)), *pair)


@op("QuantizedConv2D", harmless=_TYPES)
def convolve(
    b: Builder, x: Val, kernel: Val, *ranges: Val, strides: Ints, padding: str, dilations: Ints = ()
) -> Ranged:
    pair, layout = _pair(b, x, kernel, ranges), Layout(b, "NHWC", 4)
    sums = b.ConvInteger(
        layout.enter(x),
        kernel_from_channels_last(b, with_rank(b, kernel, 4)),
        *(_zero_level(b, z) for z in pair),
        strides=layout.spatial(strides),
        dilations=layout.spatial(dilations) or None,
        auto_pad="SAME_UPPER" if padding == "SAME" else None,
    )
    return ranged.product(b, layout.leave(sums), *pair)


@op("QuantizedMul", harmless=_TYPES)
def multiply(b: Builder, x: Val, y: Val, *ranges: Val) -> Ranged:
    pair = _pair(b, x, y, ranges)
    one, other = (b.cast(z.levels, INT32) - b.cast(ranged.zero_point(b, z), INT32) for z in pair)
    return ranged.product(b, one * other, *pair)


@op("QuantizedBiasAdd", harmless=_TYPES)
def add_bias(b: Builder, x: Val, bias: Val, *ranges: Val) -> Ranged:
    pair = _pair(b, x, bias, ranges)
    reach = ranged.reach_of_sum(b, *pair, 17)
    one, other = (ranged.quantize(b, ranged.dequantize(b, z), -reach, reach, INT32) for z in pair)
    return Ranged(one + other, -reach, reach)


@op("QuantizedAdd", harmless=_TYPES)
def add(b: Builder, x: Val, y: Val, *ranges: Val) -> Ranged:
    """A single number is widened as it is, and a tensor by the distance of its first two levels."""
    pair = _pair(b, x, y, ranges)
    reach = ranged.reach_of_sum(b, *pair, 14)

    def widened(z: Ranged, is_single: Val) -> Val:
        samples = b.concat([np.array([0, 1], np.uint8), b.reshape(b.ReduceMax(z.levels), 1)])
        values = ranged.value_of(b, z._replace(levels=samples))
        zero, one, single = ranged.level_of(b, values, -reach, reach, INT32)
        return b.Where(is_single, single, zero + b.cast(z.levels, INT64) * (one - zero))

    is_single = b.Equal(b.Size(x), 1)
    total = widened(pair[0], is_single) + widened(pair[1], b.Equal(b.Size(y), 1) & ~is_single)
    return Ranged(b.cast(total, INT32), -reach, reach)


@op("QuantizedRelu", "QuantizedRelu6", harmless=_TYPES)
def relu(b: Builder, x: Val, low: Val, high: Val, *, op_type: str) -> Ranged:
    _, low, high = _ranged(b, x, low, high)

    def level(value: float) -> Val:
        found = b.cast(ranged.level_of(b, value, low, high, x.dtype), DOUBLE)
        return b.cast(b.Clip(found, *map(float, ranged.limits(x.dtype))), x.dtype)

    return Ranged(b.Clip(x, level(0.0), level(6.0) if op_type.endswith("6") else None), low, high)


@op("QuantizedMaxPool", "QuantizedAvgPool")
def pool_levels(
    b: Builder,
    x: Val,
    low: Val,
    high: Val,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    op_type: str,
) -> Ranged:
    """A mean is rounded down. Half the least fraction keeps a whole one from falling short."""
    kind = op_type.removeprefix("Quantized")
    y = pool(b, b.cast(x, FLOAT), ksize=ksize, strides=strides, padding=padding, op_type=kind)
    y = b.Floor(y + 0.5 / math.prod(ksize)) if kind == "AvgPool" else y
    return _ranged(b, b.cast(y, x.dtype), low, high)


@op("QuantizedReshape")
def reshape(b: Builder, x: Val, sizes: Val, low: Val, high: Val) -> Ranged:
    return _ranged(b, b.reshape(x, sizes), low, high)


@op("QuantizedConcat")
def concat(b: Builder, axis: Val, *inputs: Val, N: int) -> Ranged:
    parts, dtype = (
        [_ranged(b, inputs[i], inputs[N + i], inputs[2 * N + i]) for i in range(N)],
        inputs[0].dtype,
    )
    low = b.Min(*(x.low for x in parts), 0)
    high = reduce(b.Max, [x.high for x in parts])
    if dtype.is_signed():
        high = b.Max(-low, b.Abs(high))
        low = -high

    def moved(x: Ranged) -> Val:
        levels = ranged.quantize(b, ranged.dequantize(b, x), low, high, dtype)
        return b.Where(b.Equal(x.low, low) & b.Equal(x.high, high), x.levels, levels)

    return Ranged(b.concat(list(map(moved, parts)), axis.ints("its axis")[0]), low, high)

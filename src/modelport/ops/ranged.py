"""TensorFlow 1's quantised tensors: integers that span a range which the graph computes.

Each step rounds as TensorFlow's does, since one level more or less is a visible difference.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from modelport.ir import DOUBLE, FLOAT, INT32, INT64, UINT8, Builder, DataType, Val
from modelport.ops.arithmetic import round_

_FRACTION = 2**16  # of the fixed-point numbers that narrow 32 bits to 8


class Ranged(NamedTuple):
    levels: Val
    low: Val
    high: Val


def limits(dtype: DataType) -> tuple[int, int]:
    info = np.iinfo(dtype.numpy())
    return int(info.min), int(info.max)


def _steps(dtype: DataType) -> float:
    return 2.0**dtype.bitwidth - 1


def _round(b: Builder, x: Val) -> Val:
    return round_(b, x, halves="away")


def _per_unit(b: Builder, low: Val, high: Val, dtype: DataType) -> Val:
    return b.Where(b.Equal(low, high), 0, _steps(dtype) / b.cast(high - low, DOUBLE))


def _step_and_start(b: Builder, x: Ranged) -> tuple[Val, Val]:
    """The size of a level, as a double, and the range's start moved to a whole level."""
    step = b.cast(x.high - x.low, DOUBLE) / _steps(x.levels.dtype)
    narrow = b.cast(step, FLOAT)
    return step, b.Where(b.Equal(x.low, x.high), x.low, _round(b, x.low / narrow) * narrow)


def quantize(b: Builder, x: Val, low: Val, high: Val, dtype: DataType) -> Val:
    """A tensor's levels, computed in float32."""
    scale, (first, last) = b.cast(_per_unit(b, low, high, dtype), FLOAT), limits(dtype)
    levels = _round(b, x * scale) - (_round(b, low * scale) - float(first))
    return b.cast(b.Clip(levels, float(first), float(min(last, 2**31 - 128))), dtype)


def dequantize(b: Builder, x: Ranged) -> Val:
    """A tensor's values, computed in float32."""
    step, start = _step_and_start(b, x)
    step = b.cast(step, FLOAT)
    return b.cast(x.levels, FLOAT) * step + (start - step * float(limits(x.levels.dtype)[0]))


def level_of(b: Builder, value: Val | float, low: Val, high: Val, dtype: DataType) -> Val:
    """A number's level as int64, computed in float64. It may lie outside the type."""
    scale = _per_unit(b, low, high, dtype)
    levels = _round(b, b.cast(value, DOUBLE) * scale) - _round(b, b.cast(low, DOUBLE) * scale)
    return b.cast(levels, INT64) + limits(dtype)[0]


def zero_point(b: Builder, x: Ranged) -> Val:
    return level_of(b, 0.0, x.low, x.high, x.levels.dtype)


def value_of(b: Builder, x: Ranged) -> Val:
    """A number's value, computed in float64."""
    step, start = _step_and_start(b, x)
    above = b.cast(x.levels, DOUBLE) - float(limits(x.levels.dtype)[0])
    return b.cast(b.cast(start, DOUBLE) + above * step, FLOAT)


def used_range(b: Builder, x: Ranged) -> tuple[Val, Val]:
    low, high = (
        value_of(b, x._replace(levels=extreme(x.levels, keepdims=0)))
        for extreme in (b.ReduceMin, b.ReduceMax)
    )
    return b.Min(low, 0), high


def narrowed(b: Builder, x: Ranged, low: Val, high: Val) -> Ranged:
    """Int32 levels as uint8 levels of another range."""
    span, is_empty = b.cast(high - low, DOUBLE), b.Equal(low, high)

    def per_span(value: Val, factor: int) -> Val:
        return b.Where(is_empty, 0, b.cast(value, DOUBLE) * float(255 * factor) / span)

    def floor_divided(value: Val, divisor: int) -> Val:
        return (value - b.Mod(value, divisor)) / divisor

    scale = b.cast(per_span(x.high - x.low, _FRACTION), INT64)
    middle = (x.low + x.high) * 0.5 * b.cast(_per_unit(b, low, high, UINT8), FLOAT)
    start = b.cast(_round(b, per_span(low, _FRACTION)), INT64)
    offset = b.cast(middle * float(_FRACTION), INT64) - start + _FRACTION // 2
    fixed = floor_divided(b.cast(x.levels, INT64) * scale, 2**32) + offset
    levels = floor_divided(fixed, _FRACTION)
    return Ranged(b.cast(b.Clip(b.cast(levels, DOUBLE), 0, 255), UINT8), low, high)


def product(b: Builder, levels: Val, x: Ranged, y: Ranged) -> Ranged:
    """Int32 sums of products of the levels of `x` and `y`, with their range."""
    one, other = ((z.high - z.low) / _steps(z.levels.dtype) for z in (x, y))
    step, (first, last) = one * other, limits(INT32)
    return Ranged(levels, step * float(first), step * float(last))


def reach_of_sum(b: Builder, x: Ranged, y: Ranged, spare_bits: int) -> Val:
    return b.Max(x.high, -x.low, y.high, -y.low) * 2.0**spare_bits

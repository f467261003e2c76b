"""Fake quantisation, as QuantizeLinear and DequantizeLinear pairs."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, Builder, DataType, Val
from modelport.ops.arithmetic import round_half_away
from modelport.ops.layout import per_channel
from modelport.sources.tensorflow.interpreter import op


def _pair(b: Builder, x: Val, scale: Val, zero: Val, levels: tuple[int, int], axis: int) -> Val:
    """Round `x` to the levels. They are clipped apart only if the integer type has more."""
    low, high = levels
    bits = 8 if high < (128 if low < 0 else 256) else 16
    dtype = np.dtype(f"{'' if low < 0 else 'u'}int{bits}")
    if high > np.iinfo(dtype).max:
        raise Refusal("more than 16 bits are not supported")
    if (low, high) != (np.iinfo(dtype).min, np.iinfo(dtype).max):
        ends = [(level - zero) * scale for level in levels]
        if scale.shape == ():
            x = b.Clip(x, *ends)
        else:
            first, last = (end if axis == -1 else per_channel(b, end, x.rank, axis) for end in ends)
            x = b.Min(b.Max(x, first), last)
    operands, along = (scale, b.cast(zero, dtype)), None if scale.shape == () else axis
    return b.DequantizeLinear(b.QuantizeLinear(x, *operands, axis=along), *operands, axis=along)


@op("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize(
    b: Builder,
    x: Val,
    low: Val | None = None,
    high: Val | None = None,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Val:
    """The range is nudged so that zero is one of the levels. A range of nothing gives zeros."""
    low, high = b.const(min if low is None else low), b.const(max if high is None else high)
    first, last = int(narrow_range), 2**num_bits - 1
    is_empty = b.Equal(low, 0) & b.Equal(high, 0)
    scale = b.Where(is_empty, 1, (high - low) / (last - first))
    zero = b.Floor(b.Clip(first - low / scale, first, last) + 0.5)
    y = _pair(b, x, scale, zero, (first, last), -1)
    return y if is_empty.is_const and not np.any(is_empty.const) else b.Where(is_empty, 0, y)


@op("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    b: Builder,
    x: Val,
    low: Val,
    high: Val,
    bits: Val | None = None,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool | None = None,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
    op_type: str,
) -> Val:
    """One scale around zero: the largest with which both ends of the range fit."""
    count = num_bits if bits is None else bits.ints("its number of bits")[0]
    levels = (
        (narrow_range - 2 ** (count - 1), 2 ** (count - 1) - 1)
        if signed_input
        else (0, 2**count - 1)
    )
    is_given = op_type.endswith("V3") if range_given is None else range_given
    if not is_given:
        others = None if axis == -1 else [a for a in range(x.rank) if a != axis]
        low, high = b.ReduceMin(x, others, keepdims=0), b.ReduceMax(x, others, keepdims=0)
    low, high = b.cast(low, FLOAT), b.cast(high, FLOAT)
    scale = b.Max(
        b.Max(low / levels[0], 0) if levels[0] else 0,
        high / levels[1],
        float(np.finfo(np.float32).tiny),
    )
    values: Any = b.cast(x, FLOAT)
    step = scale if axis == -1 else per_channel(b, scale, x.rank, axis)
    if round_mode == "HALF_UP":
        values = b.Floor(values / step + 0.5) * step
    elif round_mode != "HALF_TO_EVEN":
        raise Refusal(f"the round mode {quoted(round_mode)} is unknown")
    if not is_given and not signed_input:  # negative values are then rounded and not clipped
        return b.cast(b.Round(values / step) * step, x.dtype)
    return b.cast(_pair(b, values, scale, scale * 0, levels, axis), x.dtype)


@op("Dequantize")
def dequantize(
    b: Builder,
    x: Val,
    low: Val,
    high: Val,
    *,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: DataType = FLOAT,
) -> Val:
    limits = np.iinfo(x.dtype.numpy())
    low, high = (
        b.scalar(v) if axis == -1 else per_channel(b, v, x.rank, axis) for v in (low, high)
    )
    values, step = b.cast(x, FLOAT), (high - low) / float(limits.max - limits.min)
    if mode == "SCALED":
        scale = high / float(limits.max)
        y = values * (b.Max(low / float(limits.min + narrow_range), scale) if limits.min else scale)
    elif mode in ("MIN_COMBINED", "MIN_FIRST"):
        start = (
            low
            if mode == "MIN_COMBINED"
            else b.Where(step > 0, round_half_away(b, low / step) * step, low)
        )
        y = (values - float(limits.min)) * step + start
    else:
        raise Refusal(f"the mode {quoted(mode)} is unknown")
    return b.cast(y, dtype)

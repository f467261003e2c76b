"""Fake quantisation, in the order of TensorFlow's own float operations, which decides ties."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, Builder, DataType, Val
from modelport.ops import ranged
from modelport.ops.arithmetic import clip
from modelport.ops.fake_quantization import marked_as_quantized, nudged_range
from modelport.ops.layout import per_channel
from modelport.sources.tensorflow.interpreter import op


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
    op_type: str,
) -> Val:
    """The range is nudged so that zero is one of the levels. A range of nothing gives zeros."""
    low, high = b.const(min if low is None else low), b.const(max if high is None else high)
    if not op_type.endswith("PerChannel"):
        low, high = b.scalar(low), b.scalar(high)
    levels = int(narrow_range), 2**num_bits - 1
    is_empty = b.Equal(low, 0) & b.Equal(high, 0)
    high = b.Where(is_empty, 1, high)
    nudged, per_unit = nudged_range(b, low, high, levels), (levels[1] - levels[0]) / (high - low)
    shifted = clip(b, x, nudged.low, nudged.high, low_wins=True) - nudged.low
    steps = shifted / nudged.step if op_type == "FakeQuantWithMinMaxVars" else shifted * per_unit
    y = b.Floor(steps - b.Floor(0.5 - nudged.low * per_unit) + 0.5) * nudged.step
    y = marked_as_quantized(b, y, nudged.step, nudged.zero_point, levels)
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
    if round_mode not in ("HALF_TO_EVEN", "HALF_UP"):
        raise Refusal(f"the round mode {quoted(round_mode)} is unknown")
    if axis == -1:
        low, high = b.scalar(low), b.scalar(high)

    def spread(value: Val) -> Val:
        return value if axis == -1 else per_channel(b, value, x.rank, axis)

    limits, (first, last) = np.finfo(x.dtype.numpy()), map(float, levels)
    from_low = b.Where(low * first > 0, first / low, float(limits.max))
    from_high = b.Where(high * last > 0, last / high, float(limits.max))
    is_low_tighter = from_low < from_high
    step = b.Where(is_low_tighter, low / (first or 1.0), high / last)
    if is_given:
        low = b.Where(is_low_tighter, low, step * first)
        high = b.Where(is_low_tighter, step * last, high)
        x = clip(b, x, spread(low), spread(high), low_wins=True)
    steps = x * spread(b.Min(from_low, from_high))
    y = (b.Floor(steps + 0.5) if round_mode == "HALF_UP" else b.Round(steps)) * spread(step)
    if not is_given and not signed_input:  # negative values are then rounded and not clipped
        return y
    return marked_as_quantized(b, y, b.Max(step, float(limits.tiny)), step * 0, levels, axis)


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
    elif mode == "MIN_FIRST":
        y = ranged.dequantize(b, ranged.Ranged(x, low, high))
    elif mode == "MIN_COMBINED":
        y = (values - float(limits.min)) * step + low
    else:
        raise Refusal(f"the mode {quoted(mode)} is unknown")
    return b.cast(y, dtype)

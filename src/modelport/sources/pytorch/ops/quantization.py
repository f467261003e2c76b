"""The rounding that a model was trained with, to prepare it for integers."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops.fake_quantization import marked_as_quantized
from modelport.ops.layout import per_channel
from modelport.sources.pytorch.ops.common import Number, aten, cast


def _on_levels(b: Builder, x: Val, step: Val, zero: Val, first: int, last: int) -> Val:
    """PyTorch multiplies by the reciprocal, and NaN gets the first level."""
    levels = b.Round(b.cast(x, FLOAT) * (1 / step)) + zero
    return b.cast((b.Where(levels > first, b.Min(levels, last), first) - zero) * step, x.dtype)


@aten("fake_quantize_per_tensor_affine")
def by_tensor(b: Builder, x: Val, scale: Number, zero_point: Number, first: int, last: int) -> Val:
    step, zero = (b.scalar(cast(b, number, FLOAT)) for number in (scale, zero_point))
    y = _on_levels(b, x, step, zero, first, last)
    return marked_as_quantized(b, y, step, zero, (first, last))


@aten("fake_quantize_per_channel_affine")
def by_channel(
    b: Builder, x: Val, scale: Val, zero_point: Val, axis: int, first: int, last: int
) -> Val:
    if zero_point.dtype.is_floating_point():
        raise Refusal("its zero points are no integers")
    step, zero = b.cast(scale, FLOAT), b.cast(zero_point, FLOAT)
    steps, zeros = (per_channel(b, vector, x.rank, axis) for vector in (step, zero))
    y = _on_levels(b, x, steps, zeros, first, last)
    return marked_as_quantized(b, y, step, zero, (first, last), axis)

"""Fake quantisation, which a model is trained with, and the integers that `convert_pt2e` leaves."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import (
    DOUBLE,
    FLOAT,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    Builder,
    DataType,
    Val,
)
from modelport.ops.fake_quantization import marked_as_quantized
from modelport.ops.layout import per_channel
from modelport.sources.pytorch.ops.common import OPERATORS, Number, aten, cast

_LIBRARY = "quantized_decomposed"
_CODES = (INT8, UINT8, INT16, UINT16)  # what QuantizeLinear gives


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


def _quantized(
    b: Builder, x: Val, grid: list[Val], axis: int | None, limits: list[Number], dtype: DataType
) -> Val:
    real, step, zero = b.cast(x, FLOAT), b.cast(grid[0], FLOAT), b.cast(grid[1], dtype)
    if dtype in _CODES and limits == [dtype.min, dtype.max]:
        return b.QuantizeLinear(real, step, zero, axis=axis)
    steps, zeros = (v if axis is None else per_channel(b, v, x.rank, axis) for v in grid)
    first, last = (b.scalar(cast(b, limit, FLOAT)) for limit in limits)
    if dtype not in _CODES:
        return b.cast(b.Clip(b.Round(real * b.cast(1 / steps, FLOAT)) + zeros, first, last), dtype)
    steps = b.cast(steps, FLOAT)
    inside = b.Min(b.Max(real, (first - zeros) * steps), (last - zeros) * steps)
    return b.QuantizeLinear(inside, step, zero, axis=axis)


def _dequantized(b: Builder, x: Val, grid: list[Val], axis: int | None, dtype: DataType) -> Val:
    step, zero = grid
    if x.dtype in _CODES or (x.dtype == INT32 and zero.const is not None and not zero.const.any()):
        return b.cast(b.DequantizeLinear(x, step, b.cast(zero, x.dtype), axis=axis), dtype)
    steps, zeros = (v if axis is None else per_channel(b, v, x.rank, axis) for v in grid)
    return b.cast((b.cast(x, FLOAT) - zeros) * steps, dtype)


@OPERATORS.op(f"{_LIBRARY}::quantize_per_tensor")
def quantize(
    b: Builder, x: Val, scale: Number, zero: Number, first: Number, last: Number, codes: DataType
) -> Val:
    real = FLOAT if isinstance(scale, Val) else DOUBLE  # in which the reciprocal is taken
    grid = [b.scalar(cast(b, scale, real)), b.scalar(cast(b, zero, FLOAT))]
    return _quantized(b, x, grid, None, [first, last], codes)


@OPERATORS.op(f"{_LIBRARY}::quantize_per_channel")
def quantize_channels(
    b: Builder, x: Val, scales: Val, zeros: Val, axis: int, first: int, last: int, codes: DataType
) -> Val:
    grid = [b.cast(scales, FLOAT), b.cast(zeros, FLOAT)]
    return _quantized(b, x, grid, axis, [first, last], codes)


@OPERATORS.op(f"{_LIBRARY}::dequantize_per_tensor", harmless=["out_dtype"])
def dequantize(
    b: Builder, x: Val, scale: Number, zero: Number, *limits: object, dtype: DataType
) -> Val:
    return _dequantized(b, x, [b.scalar(cast(b, v, FLOAT)) for v in (scale, zero)], None, dtype)


@OPERATORS.op(f"{_LIBRARY}::dequantize_per_channel", harmless=["out_dtype"])
def dequantize_channels(
    b: Builder, x: Val, scales: Val, zeros: Val | None, axis: int, *limits: object, dtype: DataType
) -> Val:
    steps = b.cast(scales, FLOAT)
    grid = [steps, steps * 0 if zeros is None else b.cast(zeros, FLOAT)]
    return _dequantized(b, x, grid, axis, dtype)


@OPERATORS.op(f"{_LIBRARY}::choose_qparams")
def dynamic_grid(
    b: Builder, x: Val, first: int, last: int, least: float, codes: DataType
) -> list[Val]:
    """The scale and the zero point for the range of `x`, which is widened to include 0."""
    low, high = b.Min(b.ReduceMin(x, keepdims=0), 0), b.Max(b.ReduceMax(x, keepdims=0), 0)
    step = b.Max(b.cast((high - low) / (last - first), FLOAT), least)
    zero = b.Clip(first - b.Round(b.cast(low, FLOAT) / step), first, last)
    return [b.cast(step[None], DOUBLE), b.cast(zero[None], INT64)]

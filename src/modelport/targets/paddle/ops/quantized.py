"""Quantised operators, computed in floats. Their integer weights stay integers in the file."""

from __future__ import annotations

from typing import Any

from modelport.ir import DOUBLE, FLOAT, INT32, Builder, DataType, Val
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.spelling import call, held, is_narrow


def _spread(c: Code, v: Operand, x: Operand, dtype: str, axis: int, block_size: int) -> str:
    """Source for a scale or a zero point, in a form that broadcasts with `x`."""
    if block_size:
        cells = f"paddle.arange({x.extent(axis)}) // {block_size}"
        return call("gather", v.astype(dtype), cells, axis)
    if all(dim == 1 for dim in v.dims):
        return v.number if v.setting is not None else f"{v.astype(dtype)}.reshape([])"
    trailing = -axis - 1 if axis < 0 else x.rank - 1 - axis
    return v.astype(dtype) + f".reshape({[-1] + [1] * trailing})" * bool(trailing)


@op("DequantizeLinear", harmless=["output_dtype"])
def dequantize(
    c: Code,
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
) -> str:
    dtype = held(c.result.dtype)
    text = x.astype(dtype)
    if zero_point and (zero_point.setting is None or zero_point.setting.any()):
        text = f"({text} - {_spread(c, zero_point, x, dtype, axis, block_size)})"
    return f"{text} * {_spread(c, scale, x, dtype, axis, block_size)}"


@op("QuantizeLinear", harmless=["output_dtype", "saturate"])  # `saturate` is for float8
def quantize(
    c: Code,
    x: Operand,
    scale: Operand,
    zero_point: Operand | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    precision: int = 0,
) -> str | Val:
    to = c.result.dtype
    dividing = DataType(precision) if precision else scale.dtype
    dtype = held(dividing if dividing.is_floating_point() else FLOAT)
    step = _spread(c, scale, x, dtype, axis, block_size)
    shift = _spread(c, zero_point, x, dtype, axis, block_size) if zero_point else "0"
    source = x.astype(dtype)
    if dividing.is_floating_point() and is_narrow(dividing):  # the quotient is rounded to it
        narrow = str(dividing.numpy().name)
        source, step = f'({source} / ({step})).astype("{narrow}").astype("float32")', "1"
    return call("quantize", source, step, shift, int(to.min), int(to.max))


def _centred(b: Builder, x: Val, zero_point: Val | None, shape: Any = None) -> Val:
    """As float64, in which sums of such products are exact."""
    wide = b.cast(x, DOUBLE)
    return wide if zero_point is None else wide - _shaped(b, b.cast(zero_point, DOUBLE), shape)


def _shaped(b: Builder, v: Val, shape: Any) -> Val:
    return b.reshape(v, shape) if shape and v.rank == 1 and v.dims != (1,) else v


@op("MatMulInteger")
def matmul_integer(
    c: Code, x: Val, y: Val, x_zero: Val | None = None, y_zero: Val | None = None
) -> Val:
    b = c.b
    return b.cast(_centred(b, x, x_zero, [-1, 1]) @ _centred(b, y, y_zero), INT32)


@op("ConvInteger")
def conv_integer(
    c: Code, x: Val, w: Val, x_zero: Val | None = None, w_zero: Val | None = None, **attrs: Any
) -> Val:
    b = c.b
    kernel = _centred(b, w, w_zero, [-1] + [1] * (w.rank - 1))
    return b.cast(b.Conv(_centred(b, x, x_zero), kernel, **attrs), INT32)


def _requantized(b: Builder, total: Val, scale: Val, y_scale: Val, y_zero: Val) -> Val:
    scaled = b.cast(total, FLOAT) * (b.cast(scale, FLOAT) / b.cast(y_scale, FLOAT))
    return b.QuantizeLinear(scaled, b.const(1, FLOAT), b.scalar(y_zero))


@op("QLinearMatMul")
def qlinear_matmul(c: Code, *inputs: Val) -> Val:
    b, (x, x_scale, x_zero, y, y_scale, y_zero, *result) = c.b, inputs
    scale = _shaped(b, b.cast(x_scale, FLOAT), [-1, 1]) * b.cast(y_scale, FLOAT)
    return _requantized(b, b.MatMulInteger(x, y, x_zero, y_zero), scale, *result)


@op("QLinearConv")
def qlinear_conv(c: Code, *inputs: Val, **attrs: Any) -> Val:
    b, (x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *bias) = c.b, inputs
    channels = [-1] + [1] * (w.rank - 2)
    total = b.ConvInteger(x, w, x_zero, w_zero, **attrs)
    if any(bias):
        total += b.reshape(bias[0], channels)
    return _requantized(b, total, x_scale * _shaped(b, w_scale, channels), y_scale, y_zero)

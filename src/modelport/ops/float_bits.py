"""The bits of floats, by exact arithmetic, since ONNX long had no operator that reinterprets."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import (
    BFLOAT16,
    DOUBLE,
    FLOAT,
    FLOAT16,
    INT32,
    INT64,
    Array,
    Builder,
    DataType,
    Val,
)
from modelport.ir.composites import composite
from modelport.ir.traits import Trait
from modelport.ir.types import data_type
from modelport.ops import bits
from modelport.ops.arithmetic import is_float
from modelport.ops.searching import searchsorted


def _layout(dtype: DataType) -> tuple[int, Array]:
    """The width of the mantissa, and the worth of its last bit for each finite exponent."""
    if dtype not in (BFLOAT16, FLOAT16, FLOAT, DOUBLE):
        raise Refusal("the bits of floats narrower than 16 are not supported")
    info = ml_dtypes.finfo(dtype.numpy())
    exponents = np.maximum(np.arange(2**info.nexp - 1), 1) + info.minexp - 1 - info.nmant
    return int(info.nmant), np.ldexp(1.0, exponents)


def _exponent(b: Builder, size: Val, width: int, units: Array) -> Val:
    return b.cast(searchsorted(b, b.const(units[1:] * 2.0**width), size, "right"), INT64)


def _to_bits(b: Builder, x: Val) -> Val:
    """As a signed integer. Every NaN counts as the positive quiet one."""
    (width, units), wide = _layout(x.dtype), b.cast(x, DOUBLE)
    size, infinity = b.Abs(wide), len(units) << width
    finite = b.Where(size < math.inf, size, 0)
    exponent = _exponent(b, finite, width, units)
    mantissa = b.cast(finite / b.Gather(units, exponent), INT64)
    pattern = b.Where(size < math.inf, b.Max(exponent - 1, 0) * 2**width + mantissa, infinity)
    pattern = b.Where(b.IsNaN(wide), infinity + 2 ** (width - 1), pattern)
    sign = b.cast((wide < 0) | (1 / wide < 0), INT64) * -(2 ** (x.dtype.bitwidth - 1))
    return b.cast(pattern + sign, f"int{x.dtype.bitwidth}")


def _from_bits(b: Builder, signed: Val, dtype: DataType) -> Val:
    (width, units), whole = _layout(dtype), b.cast(signed, INT64)
    pattern = b.BitwiseAnd(whole, 2 ** (dtype.bitwidth - 1) - 1)
    exponent = pattern / 2**width
    mantissa = b.cast(pattern - b.Max(exponent - 1, 0) * 2**width, DOUBLE)
    size = mantissa * b.Gather(np.append(units, math.inf), exponent)
    size = b.Where(pattern > len(units) << width, math.nan, size)
    return b.cast(size * (1 - 2 * b.cast(whole < 0, DOUBLE)), dtype)


bits_of_float32 = composite("BitsOfFloat32", Trait.UNARY, dtype=INT32)(_to_bits)


@composite("Float32OfBits", Trait.UNARY, dtype=FLOAT)
def float32_of_bits(b: Builder, signed: Val) -> Val:
    return _from_bits(b, signed, FLOAT)


def view(b: Builder, x: Val, dtype: DataType) -> Val:
    """`bits.view`, for floats too."""
    if x.dtype == dtype:
        return x
    if is_float(x):
        x = bits_of_float32(b, x) if x.dtype == FLOAT else _to_bits(b, x)
    if not dtype.is_floating_point():
        return bits.view(b, x, dtype)
    signed = bits.view(b, x, data_type(f"int{dtype.bitwidth}"))
    return float32_of_bits(b, signed) if dtype == FLOAT else _from_bits(b, signed, dtype)


def total_order(b: Builder, x: Val) -> Val:
    """Integers in the order of the floats, with -0 before 0 and NaN last."""
    signed = view(b, x, INT64) if x.dtype == DOUBLE else view(b, b.cast(x, FLOAT), INT32)
    return b.Where(signed < 0, b.BitwiseXor(signed, signed.dtype.max), signed)


def reduce_precision(b: Builder, x: Val, exponent_bits: int, mantissa_bits: int) -> Val:
    """Round to a narrower format that has no subnormal numbers, and keep the type."""
    (width, units), y = _layout(x.dtype), b.cast(x, DOUBLE)
    if mantissa_bits < width:
        exponent = _exponent(b, b.Where(b.IsNaN(y), 0, b.Abs(y)), width, units)
        unit = b.Gather(units * 2.0 ** (width - mantissa_bits), exponent)
        y = b.Round(y / unit) * unit
    if 2**exponent_bits - 1 < len(units):
        bias = 2 ** (exponent_bits - 1) - 1
        y = b.Where(b.Abs(y) >= 2.0 ** (bias + 1), y * math.inf, y)
        y = y * b.cast(~(b.Abs(y) < 2.0 ** (1 - bias)), DOUBLE)
    return b.cast(y, x.dtype)

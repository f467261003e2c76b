"""Elementwise functions that ONNX lacks, built from those it has."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from modelport.ir import Builder, Val, symbolic
from modelport.ir.types import DataType


def is_float(x: Val) -> bool:
    return x.dtype.is_floating_point()


def affine(x: Val, scale: float, shift: float) -> Val:
    """`x * scale + shift`, with no node for a part that changes nothing."""
    x = x if scale == 1 else x * scale
    return x + shift if shift else x


def not_equal(b: Builder, x: Any, y: Any) -> Val:
    return ~b.Equal(x, y)


def clip(b: Builder, x: Val, low: Val | None, high: Val | None) -> Val:
    """Bounds may be tensors. Where they cross the lower one wins, and in ONNX's Clip the upper."""
    if all(bound is None or bound.shape == () for bound in (low, high)):
        return b.Clip(x, low, b.Max(low, high) if low and high else high)
    x = x if high is None else b.Min(x, high)
    return x if low is None else b.Max(x, low)


def truncate_mod(b: Builder, x: Val, y: Val) -> Val:
    """The remainder with the sign of `x`. A runtime's fmod takes int64 through a double."""
    return b.Mod(x, y, fmod=1) if is_float(x) else x - x / y * y


def floor_mod(b: Builder, x: Val, y: Any) -> Val:
    """The remainder with the sign of `y`, as Python's `%`."""
    if not is_float(x):
        return b.Mod(x, y)
    y = b.cast(y, x.dtype)
    rest = b.Mod(x, y, fmod=1)
    return b.Where(b.Sign(rest) * b.Sign(y) < 0, rest + y, rest)


def _is_size(x: Val) -> bool:
    known = symbolic.elements(x)
    return known is not None and all(
        e is not None and (isinstance(e, str) or e >= 0) for e in known.flat
    )


def floor_div(b: Builder, x: Val, y: Any) -> Val:
    """The quotient rounded down, as Python's `//`."""
    quotient: Val = x / y
    if is_float(x):
        return b.Floor(quotient)
    if not x.dtype.is_signed() or (_is_size(x) and _is_size(b.const(y))):
        return quotient
    return quotient - b.cast(not_equal(b, b.Mod(x, y), x - quotient * y), x.dtype)


def truncate(b: Builder, x: Val) -> Val:
    """Round towards zero. NaN stays NaN."""
    return b.Where(x < 0, b.Ceil(x), b.Floor(x))


def round_half_away(b: Builder, x: Val) -> Val:
    """C's `round`. ONNX's Round takes halves to the even neighbour."""
    whole = truncate(b, x)
    return b.Where(b.Abs(x - whole) >= 0.5, whole + b.Sign(x), whole)


def squared_difference(b: Builder, x: Val, y: Val) -> Val:
    difference = x - y
    return difference * difference


def rsqrt(b: Builder, x: Val) -> Val:
    return b.Reciprocal(b.Sqrt(x))


def is_finite(b: Builder, x: Val) -> Val:
    return ~(b.IsNaN(x) | b.IsInf(x))


def atan2(b: Builder, y: Val, x: Val) -> Val:
    rise, run = b.Abs(y), b.Abs(x)
    slope = b.Where(b.Equal(rise, 0), b.Min(run, 0), b.Where(b.Equal(rise, run), 1, rise / run))
    angle = b.Atan(slope)
    # v + 1 / v has the sign of v even where v is a zero.
    angle = b.Where(x + b.Reciprocal(x) < 0, math.pi - angle, angle)
    return b.Where(y + b.Reciprocal(y) < 0, -angle, angle)


def log1p(b: Builder, x: Val) -> Val:
    """Accurate near zero: the rounding of 1 + x is divided out again."""
    shifted = x + 1
    log = b.Log(shifted)
    return b.Where(b.Equal(shifted, 1), x, b.Where(x < 1, log * (x / (shifted - 1)), log))


def expm1(b: Builder, x: Val) -> Val:
    half = b.Tanh(x * 0.5)
    return b.Where(b.Abs(x) < 0.5, half * 2 / (1 - half), b.Exp(x) - 1)


def polynomial(x: Val, coefficients: Sequence[float]) -> Val:
    """Horner's scheme, highest power first."""
    result = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        result = result * x + coefficient
    return result


def erfc(b: Builder, x: Val) -> Val:
    """1 - erf loses every digit in the tail, where a continued fraction takes over."""
    far = b.Max(x, 1.5)
    fraction = far
    for depth in range(14, 0, -1):
        fraction = far + (depth / 2) / fraction
    return b.Where(x > 1.5, b.Exp(-far * far) / (fraction * math.sqrt(math.pi)), 1 - b.Erf(x))


def lgamma(b: Builder, x: Val) -> Val:
    """log |gamma(x)|: Stirling's series at x + 8, and the reflection formula below 0.5."""
    wide = b.cast(x, DataType.DOUBLE)
    z = b.Max(wide, 1 - wide)
    product = z
    for step in range(1, 8):
        product = product * (z + step)
    far = z + 8
    series = polynomial(1 / (far * far), [-1 / 1680, 1 / 1260, -1 / 360, 1 / 12]) / far
    direct = (far - 0.5) * b.Log(far) - far + series + math.log(2 * math.pi) / 2 - b.Log(product)
    sine = b.Abs(b.Sin((wide - b.Round(wide)) * math.pi))
    result = b.Where(wide < 0.5, math.log(math.pi) - b.Log(sine) - direct, direct)
    return b.cast(b.Where(b.IsInf(wide), math.inf, result), x.dtype)


def power(b: Builder, x: Val, exponent: Val) -> Val:
    """A runtime raises integers to a power in doubles, which is not exact for int64."""
    if x.dtype != DataType.INT64:
        return b.Pow(x, exponent)

    def square(step: Val, result: Val, base: Val, left: Val) -> tuple[None, list[Val], list[Val]]:
        result = b.Where(b.Equal(b.Mod(left, 2), 1), result * base, result)
        return None, [result, base * base, left / 2], []

    if x.is_const and exponent.is_const:
        return b.Pow(x, exponent)
    zeros = (x + exponent) * 0
    return b.loop(square, [zeros + 1, x + zeros, exponent + zeros], trips=63)[0]

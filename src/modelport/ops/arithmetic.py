"""Arithmetic on each element, with NumPy's names and meaning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Literal

import ml_dtypes
import numpy as np

from modelport.ir import BOOL, DOUBLE, FLOAT, Builder, DataType, Val, symbolic
from modelport.ir.composites import composite
from modelport.ir.traits import Trait


def is_float(x: Val) -> bool:
    return x.dtype.is_floating_point()


def affine(x: Val, scale: float, shift: float) -> Val:
    """`x * scale + shift`, with no node for a part that changes nothing."""
    x = x if scale == 1 else x * scale
    return x + shift if shift else x


def polyval(coefficients: Sequence[float], x: Val) -> Val:
    """Horner's scheme, highest power first."""
    result = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        result = result * x + coefficient
    return result


def square(b: Builder, x: Val) -> Val:
    return x * x


def squared_difference(b: Builder, x: Val, y: Val) -> Val:
    return square(b, x - y)


def add_n(b: Builder, *terms: Val) -> Val:
    return reduce(b.Add, terms)


def reciprocal(b: Builder, x: Val) -> Val:
    return b.Reciprocal(x) if is_float(x) else 1 / x


def rsqrt(b: Builder, x: Val) -> Val:
    return b.Reciprocal(b.Sqrt(x))


def cbrt(b: Builder, x: Val) -> Val:
    return b.Sign(x) * b.Pow(b.Abs(x), 1 / 3)


def hypot(b: Builder, x: Val, y: Val) -> Val:
    """No square overflows or underflows, since the shorter side is divided by the longer."""
    one, other = b.Abs(x), b.Abs(y)
    is_longer = one > other
    longer, shorter = b.Where(is_longer, one, other), b.Where(is_longer, other, one)
    ratio = shorter / b.Where(b.Equal(longer, 0), 1, longer)
    return b.Where(b.IsInf(x) | b.IsInf(y), math.inf, longer * b.Sqrt(ratio * ratio + 1))


def clip(b: Builder, x: Val, low: Val | None, high: Val | None, *, low_wins: bool = False) -> Val:
    """Bounds may be tensors. Where they cross, the upper one wins, or in TensorFlow the lower."""
    if all(bound is None or bound.shape == () for bound in (low, high)):
        return b.Clip(x, low, b.Max(low, high) if low and high and low_wins else high)
    steps = [(b.Max, low), (b.Min, high)]
    for limit, bound in reversed(steps) if low_wins else steps:
        x = x if bound is None else limit(x, bound)
    return x


def heaviside(
    b: Builder, x: Val, at_zero: Val, *, keeps_nan: bool = True, nan_is_zero: bool = False
) -> Val:
    """A NaN stays, or else gives 0. With `nan_is_zero` it gives `at_zero`."""
    step = b.Relu(b.Sign(x)) if keeps_nan and not nan_is_zero else b.cast(x > 0, x.dtype)
    return b.Where(~(b.Abs(x) > 0) if nan_is_zero else b.Equal(x, 0), at_zero, step)


# Division


def divide_no_nan(b: Builder, x: Val, y: Val) -> Val:
    """0 where `y` is 0."""
    is_zero = b.Equal(y, 0)
    return b.Where(is_zero, 0, x / b.Where(is_zero, 1, y))


def zero_where_zero(b: Builder, factor: Val, product: Val) -> Val:
    """A product that is 0 wherever this factor is, even beside an infinity or NaN."""
    return b.Where(b.Equal(factor, 0), 0, product)


def fmod(b: Builder, x: Val, y: Val | float) -> Val:
    """The remainder with the sign of `x`."""
    return b.Mod(x, y, fmod=1)


def remainder(b: Builder, x: Val, y: Val | float) -> Val:
    """The remainder with the sign of `y`, as Python's `%`."""
    return REMAINDER(b, x, y) if is_float(x) else b.Mod(x, y)


def _remainder(b: Builder, x: Val, y: Val) -> Val:
    rest = fmod(b, x, y)
    return b.Where(b.Sign(rest) * b.Sign(y) < 0, rest + y, rest)


def floor_divide(b: Builder, x: Val, y: Val | float, *, divide_first: bool = False) -> Val:
    """The quotient rounded down, as Python's `//`.

    With `divide_first` it is the floor of the rounded quotient, so that 1 // 0.1 is 10 and not 9.
    """
    if is_float(x) and divide_first:
        return b.Floor(x / y)
    if not is_float(x) and (not x.dtype.is_signed() or (is_size(x) and is_size(b.const(y)))):
        return b.Div(x, y)
    return FLOOR_DIVIDE(b, x, y)


def _floor_divide(b: Builder, x: Val, y: Val) -> Val:
    if not is_float(x):
        quotient = x / y
        return quotient - b.cast(not_equal(b, b.Mod(x, y), x - quotient * y), x.dtype)
    rest = fmod(b, x, y)
    quotient = b.Round((x - rest) / y) - b.cast(b.Sign(rest) * b.Sign(y) < 0, x.dtype)
    return b.Where(b.Equal(y, 0), x / y, quotient)


def is_size(x: Val) -> bool:
    """Whether it is known to hold only sizes of axes and numbers from 0 up."""
    known = symbolic.elements(x)
    return known is not None and all(
        e is not None and (isinstance(e, str) or e >= 0) for e in known.flat
    )


def truncate_divide(b: Builder, x: Val, y: Val | float) -> Val:
    """The quotient rounded towards zero."""
    return trunc(b, x / y)


# Rounding


def trunc(b: Builder, x: Val) -> Val:
    """Round towards zero. NaN stays NaN."""
    return TRUNC(b, x) if is_float(x) else x


def around(b: Builder, x: Val, decimals: int = 0) -> Val:
    """Round to so many decimals, or with a negative number to tens, hundreds and so on."""
    if decimals == 0 or (decimals > 0 and not is_float(x)):
        return round_(b, x)
    y, factor = x if is_float(x) else b.cast(x, DOUBLE), 10.0 ** abs(decimals)
    y = b.Round(y * factor) / factor if decimals > 0 else b.Round(y / factor) * factor
    return b.cast(y, x.dtype)


def _trunc(b: Builder, x: Val) -> Val:
    return b.Where(x < 0, b.Ceil(x), b.Floor(x))


def round_(b: Builder, x: Val, *, halves: Literal["even", "away", "up"] = "even") -> Val:
    """The nearest whole number. C's `round` takes halves "away" from zero."""
    if not is_float(x):
        return x
    if halves == "even":
        return b.Round(x)
    if halves == "up":
        below = b.Floor(x)
        return below + b.cast(x - below >= 0.5, x.dtype)
    whole = trunc(b, x)
    return b.Where(b.Abs(x - whole) >= 0.5, whole + b.Sign(x), whole)


def overflowing_cast(b: Builder, x: Val, dtype: DataType) -> Val:
    """A number beyond a float8 gives infinity or NaN, where ONNX's Cast gives the limit."""
    if x.dtype == dtype or not dtype.name.startswith("FLOAT8"):
        return b.cast(x, dtype)
    limits, wide = ml_dtypes.finfo(dtype.numpy()), x if x.dtype == DOUBLE else b.cast(x, FLOAT)
    halfway = float(limits.max) + 2.0 ** (limits.maxexp - limits.nmant - 2)
    fits = np.isfinite(np.float32(halfway).astype(dtype.numpy()))
    is_beyond = b.Abs(wide) > halfway if fits else b.Abs(wide) >= halfway
    # Without this, runtimes disagree on the numbers just beyond the limit.
    return b.Cast(b.Where(is_beyond, wide * math.inf, wide), to=dtype, saturate=0)


def saturating_cast(b: Builder, x: Val, dtype: DataType) -> Val:
    """TFLite's cast: a float beyond an integer type gives its limit, and NaN the upper one."""
    if not is_float(x) or not dtype.is_integer():
        return b.cast(x, dtype)
    limits, wide = np.iinfo(dtype.numpy()), x if x.dtype == DOUBLE else b.cast(x, FLOAT)
    inside = b.cast(b.Max(wide, float(limits.min)), dtype)
    return b.Where(wide < float(limits.max + 1), inside, limits.max)


# Comparisons


def not_equal(b: Builder, x: Val, y: Val | float) -> Val:
    return ~b.Equal(x, y)


def isfinite(b: Builder, x: Val) -> Val:
    return ~(b.IsNaN(x) | b.IsInf(x)) if is_float(x) else b.full(b.shape(x), True, BOOL)


def isclose(
    b: Builder, x: Val, y: Val, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Val:
    close = ((b.Abs(x - y) <= b.Abs(y) * rtol + atol) & ~b.IsInf(y)) | b.Equal(x, y)
    return close | (b.IsNaN(x) & b.IsNaN(y)) if equal_nan else close


def nan_to_num(
    b: Builder,
    x: Val,
    *,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Val:
    if not is_float(x):
        return x
    limits = ml_dtypes.finfo(x.dtype.numpy())
    top = b.const(limits.max if posinf is None else posinf, x.dtype)
    bottom = b.const(limits.min if neginf is None else neginf, x.dtype)
    return b.Where(b.IsNaN(x), nan, b.Where(b.IsInf(x), b.Where(x > 0, top, bottom), x))


FLOOR_DIVIDE = composite("FloorDivide", Trait.BROADCASTING)(_floor_divide)
REMAINDER = composite("Remainder", Trait.BROADCASTING)(_remainder)
TRUNC = composite("Trunc", Trait.UNARY)(_trunc)

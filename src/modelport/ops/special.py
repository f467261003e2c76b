"""Transcendental functions that ONNX lacks, with NumPy's and SciPy's names and meaning."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from modelport.ir import DOUBLE, FLOAT, Builder, Val
from modelport.ir.composites import composite
from modelport.ir.traits import Trait
from modelport.ops.arithmetic import polyval, zero_where_zero

_ERFC_CENTRE = 3.0  # the argument that lies in the middle of the fitted range
_WINITZKI = 0.147


def in_float32(b: Builder, x: Val, compute: Callable[[Val], Val]) -> Val:
    """Compute in float32 if `x` is narrower, and round once."""
    return b.cast(compute(x if x.dtype == DOUBLE else b.cast(x, FLOAT)), x.dtype)


# Logarithms and powers


@composite("Log1p", Trait.UNARY)
def log1p(b: Builder, x: Val) -> Val:
    """Accurate near zero: the rounding of 1 + x is divided out again."""
    shifted = x + 1
    log = b.Log(shifted)
    return b.Where(b.Equal(shifted, 1), x, b.Where(x < 1, log * (x / (shifted - 1)), log))


@composite("Expm1", Trait.UNARY)
def expm1(b: Builder, x: Val) -> Val:
    return b.Tanh(x * 0.5) * (b.Exp(x) + 1)


def log2(b: Builder, x: Val) -> Val:
    return log_to_base(b, x, base=2)


def log10(b: Builder, x: Val) -> Val:
    return log_to_base(b, x, base=10)


@composite("LogToBase", Trait.UNARY)
def log_to_base(b: Builder, x: Val, *, base: int) -> Val:
    """In doubles, so that a power of the base gives a whole number, which a floor relies on."""
    return b.cast(b.Log(b.cast(x, DOUBLE)) / math.log(base), x.dtype)


def exp2(b: Builder, x: Val) -> Val:
    return b.Pow(b.const(2, x.dtype), x)


def logaddexp(b: Builder, x: Val, y: Val) -> Val:
    is_first = x > y
    larger, smaller = b.Where(is_first, x, y), b.Where(is_first, y, x)
    return larger + log1p(b, b.Exp(b.Where(b.Equal(x, y) & b.IsInf(x), 0, smaller - larger)))


def xlogy(b: Builder, x: Val, y: Val) -> Val:
    """`x * log(y)`, and 0 where `x` is 0."""
    return zero_where_zero(b, x, x * b.Log(b.Where(b.Equal(x, 0), 1, y)))


def xlog1py(b: Builder, x: Val, y: Val) -> Val:
    return zero_where_zero(b, x, x * log1p(b, b.Where(b.Equal(x, 0), 0, y)))


def expit(b: Builder, x: Val) -> Val:
    """The logistic function, with all the digits of a small result."""
    return b.Reciprocal(b.Exp(-x) + 1)


def logit(b: Builder, x: Val) -> Val:
    return b.Log(x / (1 - x))


def softplus(b: Builder, x: Val) -> Val:
    return b.Relu(x) + log1p(b, b.Exp(-b.Abs(x)))


# Circular and hyperbolic functions


@composite("Atan2", Trait.BROADCASTING)
def arctan2(b: Builder, y: Val, x: Val) -> Val:
    rise, run = b.Abs(y), b.Abs(x)
    slope = b.Where(b.Equal(rise, 0), b.Min(run, 0), b.Where(b.Equal(rise, run), 1, rise / run))
    angle = b.Atan(slope)
    # v + 1 / v has the sign of v even where v is a zero.
    angle = b.Where(x + b.Reciprocal(x) < 0, math.pi - angle, angle)
    return b.Where(y + b.Reciprocal(y) < 0, -angle, angle)


def sinc(b: Builder, x: Val) -> Val:
    is_zero = b.Equal(x, 0)
    angle = b.Where(is_zero, 1, x) * math.pi
    return b.Where(is_zero, 1, b.Sin(angle) / angle)


def cosh(b: Builder, x: Val) -> Val:
    root = b.Exp(b.Abs(x) * 0.5)  # exp(x) itself overflows just before the result does
    return root * 0.5 * root + 0.5 / root / root


def sinh(b: Builder, x: Val) -> Val:
    return b.Tanh(x) * cosh(b, x)


def arcsinh(b: Builder, x: Val) -> Val:
    size = b.Abs(x)
    near = log1p(b, size + size * size / (b.Sqrt(size * size + 1) + 1))
    return b.Sign(x) * b.Where(size > 1e8, b.Log(size) + math.log(2), near)


def arccosh(b: Builder, x: Val) -> Val:
    near = log1p(b, x - 1 + b.Sqrt(x - 1) * b.Sqrt(x + 1))
    return b.Where(x > 1e8, b.Log(x) + math.log(2), near)


def arctanh(b: Builder, x: Val) -> Val:
    return (log1p(b, x) - log1p(b, -x)) * 0.5


# The error function and the gamma function


@composite("Erfc", Trait.UNARY)
def erfc(b: Builder, x: Val) -> Val:
    """exp(-x²) times a fitted polynomial. 1 - erf(x) would lose every digit in the tail."""

    def compute(wide: Val) -> Val:
        size = b.Where(wide < 0, -wide, wide)  # unlike Abs, this has a slope at 0
        place = 1 - 2 * _ERFC_CENTRE / (size + _ERFC_CENTRE)
        fitted = polyval(_erfc_fit(24 if wide.dtype == DOUBLE else 10), place)
        tail = b.Exp(-size * size) * fitted / (size * 2 + 1)
        return b.Where(wide < 0, 2 - tail, tail)

    return in_float32(b, x, compute)


@cache
def _erfc_fit(degree: int) -> list[float]:
    """A polynomial for exp(x²) erfc(x) (2x + 1), with x from 0 to infinity mapped to -1 to 1."""

    def scaled(place: float) -> float:
        x = _ERFC_CENTRE * (1 + place) / (1 - place)
        if x < 2:
            return math.exp(x * x) * math.erfc(x) * (2 * x + 1)
        fraction = x
        for depth in range(200, 0, -1):
            fraction = x + depth / 2 / fraction
        return (2 * x + 1) / fraction / math.sqrt(math.pi)

    series = np.polynomial.Chebyshev.interpolate(np.vectorize(scaled), degree)
    return [float(c) for c in np.polynomial.chebyshev.cheb2poly(series.coef)[::-1]]


def erf(b: Builder, x: Val) -> Val:
    """Without ONNX's Erf: Taylor's series near zero, and `erfc` beyond."""
    terms = [(-1) ** n / math.factorial(n) / (2 * n + 1) for n in reversed(range(13))]
    near = x * polyval(terms, x * x) * (2 / math.sqrt(math.pi))
    return b.Where(b.Abs(x) < 0.5, near, 1 - erfc(b, x))


def ndtr(b: Builder, x: Val) -> Val:
    """The normal distribution's cumulative probability."""
    return erfc(b, x * -math.sqrt(0.5)) * 0.5


def ndtri(b: Builder, p: Val) -> Val:
    """The inverse of `ndtr`."""

    def compute(wide: Val) -> Val:
        return _inverse_erf(b, wide * 2 - 1, b.Min(wide, 1 - wide) * 2) * math.sqrt(2)

    return in_float32(b, p, compute)


def erfinv(b: Builder, x: Val) -> Val:
    return in_float32(b, x, lambda wide: _inverse_erf(b, wide, 1 - b.Abs(wide)))


def _inverse_erf(b: Builder, x: Val, tail: Val) -> Val:
    """Newton's steps from Winitzki's estimate. `tail` is 1 - |x|, with all its digits."""
    size, log_tail = b.Abs(x), b.Log(tail)
    log = log_tail + b.Log(size + 1)
    middle = log * 0.5 + 2 / (math.pi * _WINITZKI)
    y = b.Sqrt(b.Abs(b.Sqrt(middle * middle - log / _WINITZKI) - middle))
    for _ in range(3 if x.dtype == DOUBLE else 2):
        beyond = erfc(b, y)
        # In the tail the logarithm is nearly straight, and the function itself is not.
        missing = b.Where(size < 0.5, size - b.Erf(y), (b.Log(beyond) - log_tail) * beyond)
        root = b.Exp(y * y * 0.5)  # its square may overflow
        y += missing * root * root * (math.sqrt(math.pi) / 2)
    return b.Where(b.Equal(tail, 0), math.inf, y) * b.Sign(x)


def digamma(b: Builder, x: Val) -> Val:
    """The asymptotic series at x + 10, and the reflection formula below 0."""
    wide = b.cast(x, DOUBLE)
    z = b.Where(wide < 0, 1 - wide, wide)
    far = z + 10
    terms = [1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0]
    series = b.Log(far) - 0.5 / far - polyval(terms, 1 / (far * far))
    steps = b.Reciprocal(b.unsqueeze(z, [-1]) + np.arange(1.0, 10.0))
    following = series - b.ReduceSum(steps, [-1], keepdims=0)  # the function at z + 1
    angle = (wide - b.Round(wide)) * math.pi
    pole = b.Where(b.Equal(angle, 0), math.nan, b.Cos(angle) / b.Sin(angle) * math.pi)
    return b.cast(following - b.Where(wide < 0, 1 / z + pole, 1 / wide), x.dtype)


@composite("Lgamma", Trait.UNARY)
def gammaln(b: Builder, x: Val) -> Val:
    """log |gamma(x)|: Stirling's series at x + 8, and the reflection formula below 0.5."""
    wide = b.cast(x, DOUBLE)
    z = b.Max(wide, 1 - wide)
    far = z + 8
    ratio = z / far
    for step in range(1, 8):
        ratio = ratio * ((z + step) / far)
    terms = [1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12]
    series = polyval(terms, 1 / (far * far)) / far + math.log(2 * math.pi) / 2
    direct = (z - 0.5) * b.Log(far) - far + series - b.Log(ratio)
    sine = b.Abs(b.Sin((wide - b.Round(wide)) * math.pi))
    result = b.Where(wide < 0.5, math.log(math.pi) - b.Log(sine) - direct, direct)
    result = b.Where(b.Equal(sine, 0) & (wide < 0.5), math.inf, result)
    result = b.Where(b.Equal(b.Abs(wide - 1.5), 0.5), 0, result)
    return b.cast(b.Where(b.IsInf(wide), math.inf, result), x.dtype)

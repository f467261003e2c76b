"""Arithmetic on complex tensors, each of which is a pair of real ones."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from modelport.ir import BOOL, Builder, DataType, Val
from modelport.ops import einsum, special
from modelport.ops.arithmetic import hypot, overflowing_cast
from modelport.ops.fourier import Complex
from modelport.ops.special import arctan2

COMPLEX_TYPES = (DataType.COMPLEX64, DataType.COMPLEX128)


def astype(b: Builder, x: Val | Complex, dtype: DataType) -> Val | Complex:
    """A cast from or to any type. A real type keeps only the real part."""
    if dtype in COMPLEX_TYPES:
        part = np.finfo(dtype.numpy()).dtype
        if isinstance(x, Complex):
            return Complex(b.cast(x.real, part), b.cast(x.imag, part))
        return Complex(b.cast(x, part), b.full(b.shape(x), 0, part))
    if not isinstance(x, Complex):
        return overflowing_cast(b, x, dtype)
    return b.cast(x.real, BOOL) | b.cast(x.imag, BOOL) if dtype == BOOL else b.cast(x.real, dtype)


def real(b: Builder, z: Complex) -> Val:
    return z.real


def imag(b: Builder, z: Complex) -> Val:
    return z.imag


def absolute(b: Builder, z: Complex) -> Val:
    return hypot(b, z.real, z.imag)


def angle(b: Builder, z: Complex) -> Val:
    return arctan2(b, z.imag, z.real)


def conjugate(b: Builder, z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def add(b: Builder, z: Complex, w: Complex) -> Complex:
    return Complex(z.real + w.real, z.imag + w.imag)


def subtract(b: Builder, z: Complex, w: Complex) -> Complex:
    return Complex(z.real - w.real, z.imag - w.imag)


def multiply(b: Builder, z: Complex, w: Complex) -> Complex:
    return product(b.Mul, z, w)


def square(b: Builder, z: Complex) -> Complex:
    return multiply(b, z, z)


def divide(b: Builder, z: Complex, w: Complex) -> Complex:
    """The divisor is scaled to a size near 1, so that its square stays in range."""
    size = b.Max(b.Abs(w.real), b.Abs(w.imag))
    unit = Complex(w.real / size, w.imag / size)
    top, norm = multiply(b, z, conjugate(b, unit)), unit.real * unit.real + unit.imag * unit.imag
    return Complex(top.real / norm / size, top.imag / norm / size)


def exp(b: Builder, z: Complex) -> Complex:
    size = b.Exp(z.real)
    return Complex(size * b.Cos(z.imag), size * b.Sin(z.imag))


def expm1(b: Builder, z: Complex) -> Complex:
    half = b.Sin(z.imag * 0.5)
    return Complex(special.expm1(b, z.real) * b.Cos(z.imag) - half * half * 2, exp(b, z).imag)


def log(b: Builder, z: Complex) -> Complex:
    return Complex(b.Log(absolute(b, z)), angle(b, z))


def log1p(b: Builder, z: Complex) -> Complex:
    plain = log(b, Complex(z.real + 1, z.imag))
    near_zero = special.log1p(b, z.real * (z.real + 2) + z.imag * z.imag) * 0.5
    return Complex(b.Where(absolute(b, z) < 0.5, near_zero, plain.real), plain.imag)


def sqrt(b: Builder, z: Complex) -> Complex:
    """The smaller part follows from the larger, so that nothing cancels."""
    larger = b.Sqrt(absolute(b, z) * 0.5 + b.Abs(z.real) * 0.5)
    smaller = b.Abs(z.imag) / b.Where(b.Equal(larger, 0), 1, larger * 2)
    is_left, is_below = z.real < 0, z.imag + 1 / z.imag < 0
    height = b.Where(is_left, larger, smaller)
    return Complex(b.Where(is_left, smaller, larger), b.Where(is_below, -height, height))


def reciprocal(b: Builder, z: Complex) -> Complex:
    return divide(b, Complex(b.const(1, z.real.dtype), b.const(0, z.real.dtype)), z)


def rsqrt(b: Builder, z: Complex) -> Complex:
    return reciprocal(b, sqrt(b, z))


def power(b: Builder, z: Complex, w: Complex) -> Complex:
    y = exp(b, multiply(b, w, log(b, z)))
    of_zero = b.Where(_is_zero(b, w), 1, b.Where(w.real > 0, b.const(0, y.real.dtype), math.nan))
    is_zero = _is_zero(b, z)
    return Complex(b.Where(is_zero, of_zero, y.real), b.Where(is_zero, of_zero * 0, y.imag))


def sign(b: Builder, z: Complex) -> Complex:
    size = b.Where(_is_zero(b, z), 1, absolute(b, z))
    return Complex(z.real / size, z.imag / size)


def sinh(b: Builder, z: Complex) -> Complex:
    return Complex(special.sinh(b, z.real) * b.Cos(z.imag), special.cosh(b, z.real) * b.Sin(z.imag))


def cosh(b: Builder, z: Complex) -> Complex:
    return Complex(special.cosh(b, z.real) * b.Cos(z.imag), special.sinh(b, z.real) * b.Sin(z.imag))


def tanh(b: Builder, z: Complex) -> Complex:
    near = Complex(b.Clip(z.real, -40, 40), z.imag)  # beyond, the quotient no longer changes
    return divide(b, sinh(b, near), cosh(b, near))


def sin(b: Builder, z: Complex) -> Complex:
    return _swapped(sinh(b, _swapped(z)))


def cos(b: Builder, z: Complex) -> Complex:
    return conjugate(b, cosh(b, _swapped(z)))


def tan(b: Builder, z: Complex) -> Complex:
    return _swapped(tanh(b, _swapped(z)))


def expit(b: Builder, z: Complex) -> Complex:
    falling = exp(b, Complex(b.Min(-z.real, 80), -z.imag))
    return reciprocal(b, Complex(falling.real + 1, falling.imag))


def equal(b: Builder, z: Complex, w: Complex) -> Val:
    return b.Equal(z.real, w.real) & b.Equal(z.imag, w.imag)


def squared_difference(b: Builder, z: Complex, w: Complex) -> Complex:
    """The square of the distance, whose imaginary part is 0."""
    difference = subtract(b, z, w)
    return multiply(b, conjugate(b, difference), difference)


def divide_no_nan(b: Builder, z: Complex, w: Complex) -> Complex:
    return _zero_where_zero(b, w, divide(b, z, w))


def multiply_no_nan(b: Builder, z: Complex, w: Complex) -> Complex:
    return _zero_where_zero(b, w, multiply(b, z, w))


def _zero_where_zero(b: Builder, factor: Complex, z: Complex) -> Complex:
    is_zero = _is_zero(b, factor)
    return Complex(b.Where(is_zero, 0, z.real), b.Where(is_zero, 0, z.imag))


def _is_zero(b: Builder, z: Complex) -> Val:
    return b.Equal(z.real, 0) & b.Equal(z.imag, 0)


def _swapped(z: Complex) -> Complex:
    return Complex(z.imag, z.real)


def matmul(
    b: Builder, z: Complex, w: Complex, transpose_z: bool = False, transpose_w: bool = False
) -> Complex:
    return product(lambda x, y: einsum.matmul(b, x, y, transpose_z, transpose_w), z, w)


def product(times: Callable[[Val, Val], Val], z: Complex, w: Complex) -> Complex:
    return Complex(
        times(z.real, w.real) - times(z.imag, w.imag), times(z.real, w.imag) + times(z.imag, w.real)
    )

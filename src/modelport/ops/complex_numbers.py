"""Arithmetic on complex tensors, each of which is a pair of real ones."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from modelport.ir import BOOL, Builder, DataType, Val
from modelport.ops import einsum
from modelport.ops.arithmetic import hypot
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
        return b.cast(x, dtype)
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


def matmul(
    b: Builder, z: Complex, w: Complex, transpose_z: bool = False, transpose_w: bool = False
) -> Complex:
    return product(lambda x, y: einsum.matmul(b, x, y, transpose_z, transpose_w), z, w)


def product(times: Callable[[Val, Val], Val], z: Complex, w: Complex) -> Complex:
    return Complex(
        times(z.real, w.real) - times(z.imag, w.imag), times(z.real, w.imag) + times(z.imag, w.real)
    )

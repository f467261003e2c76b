"""Fourier transforms along one axis. A complex tensor is a pair of real ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops.rearranging import flip
from modelport.ops.slicing import fit

# Up to this length, a matrix product beats the runtime's transform unless it is a power of two.
MAX_MATRIX = 1024


@dataclass(frozen=True)
class Complex:
    real: Val
    imag: Val


def fft(
    b: Builder, x: Val | Complex, axis: int, *, inverse: bool = False, onesided: bool = False
) -> Complex:
    """The transform of a whole axis, which counts from the end. `onesided` is for real input."""
    parts = [x] if isinstance(x, Val) else [x.real, x.imag]
    size = parts[0].dims[axis]
    if isinstance(size, int) and size <= MAX_MATRIX and (size & (size - 1) or size == 1):
        return _by_matrix(b, parts, axis, size, inverse, onesided)
    pairs = b.DFT(
        b.stack(parts, -1),
        None,
        axis - 1,
        inverse=int(inverse) or None,
        onesided=int(onesided) or None,
    )
    return Complex(pairs[..., 0], pairs[..., 1])


def _by_matrix(
    b: Builder, parts: list[Val], axis: int, size: int, inverse: bool, onesided: bool
) -> Complex:
    turns = np.outer(np.arange(size), np.arange(size // 2 + 1 if onesided else size)) % size
    basis = (
        np.exp(2j * np.pi * turns / size) / size if inverse else np.exp(-2j * np.pi * turns / size)
    )
    cos, sin = (b.const(part, parts[0].dtype) for part in (basis.real, basis.imag))
    first, *second = (b.move_axis(part, axis, -1) for part in parts)
    real, imag = first @ cos, first @ sin
    if second:
        real, imag = real - second[0] @ sin, imag + second[0] @ cos
    return Complex(b.move_axis(real, -1, axis), b.move_axis(imag, -1, axis))


def rfft(b: Builder, x: Val, lengths: Val) -> Complex:
    """The transform of real input over its last axes, one for each of `lengths`."""
    count = lengths.size(0)
    for axis in range(-count, 0):
        x = fit(b, x, lengths[axis], axis)
    y = fft(b, x, -1, onesided=True)
    for axis in range(-count, -1):
        y = fft(b, y, axis)
    return y


def irfft(b: Builder, x: Complex, lengths: Val) -> Val:
    """The inverse of `rfft`."""
    for axis in range(-lengths.size(0), -1):
        fitted = Complex(fit(b, x.real, lengths[axis], axis), fit(b, x.imag, lengths[axis], axis))
        x = fft(b, fitted, axis, inverse=True)
    length = lengths[-1]
    real, imag = (fit(b, part, length / 2 + 1, -1) for part in (x.real, x.imag))
    mirrored = [flip(b, part[..., 1 : (length + 1) / 2], [-1]) for part in (real, imag)]
    whole = Complex(b.concat([real, mirrored[0]], -1), b.concat([imag, -mirrored[1]], -1))
    return fft(b, whole, -1, inverse=True).real

"""Fourier transforms along one axis. A complex tensor is a pair of real ones."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelport.ir import Array, Builder, Val
from modelport.ops.rearranging import flip
from modelport.ops.slicing import fit


@dataclass(frozen=True)
class Complex:
    real: Val
    imag: Val


def fft(
    b: Builder, x: Val | Complex, axis: int, *, inverse: bool = False, onesided: bool = False
) -> Complex:
    """The transform of a whole axis, which counts from the end. `onesided` is for real input."""
    parts = [x] if isinstance(x, Val) else [x.real, x.imag]
    pairs = b.DFT(
        b.stack(parts, -1),
        None,
        axis - 1,
        inverse=int(inverse) or None,
        onesided=int(onesided) or None,
    )
    return Complex(pairs[..., 0], pairs[..., 1])


def dft_matrix(size: int, length: int, inverse: bool, onesided: bool) -> Array:
    """The transform of each real and imaginary unit: `[size, 2, results, parts]`."""
    units = np.eye(size)[:, None] * np.array([[1], [1j]])
    if inverse and onesided:
        return np.fft.irfft(units, length)[..., None]
    y = (np.fft.ifft if inverse else np.fft.fft)(units, length)
    y = y[..., : length // 2 + 1] if onesided else y
    return np.stack([y.real, y.imag], -1)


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

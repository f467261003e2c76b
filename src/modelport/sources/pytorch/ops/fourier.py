"""Fourier transforms, and the windows that go with them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, INT64, Builder, DataType, Val
from modelport.ops import fourier, gathering, rearranging, scattering, slicing
from modelport.ops.axes import axis_of
from modelport.ops.fourier import Complex
from modelport.sources.pytorch.ops.common import Number, aten, axes_of, cast, fixed
from modelport.sources.pytorch.ops.padding import pad
from modelport.sources.pytorch.ops.shapes import movedim

Signal = Val | Complex
# How far each norm divides by the length, forwards. The inverse takes the rest.
_POWERS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


def _each(x: Signal, function: Any) -> Any:
    return Complex(function(x.real), function(x.imag)) if isinstance(x, Complex) else function(x)


def _real(x: Signal) -> Val:
    return x.real if isinstance(x, Complex) else x


def _transform(
    b: Builder, kind: str, x: Signal, axes: Sequence[int], lengths: Val, power: float
) -> Signal:
    """NumPy's `kind` of transform over `axes`, times their total length to this power."""
    last = list(range(-len(axes), 0))
    y: Any = _each(x, lambda part: movedim(b, part, axes, last))
    if kind == "rfft":
        y = fourier.rfft(b, y, lengths)
    elif kind == "irfft":
        y = fourier.irfft(b, y if isinstance(y, Complex) else Complex(y, y * 0), lengths)
    else:
        for axis in last:
            fitted = _each(y, lambda part, axis=axis: slicing.fit(b, part, lengths[axis], axis))
            y = fourier.fft(b, fitted, axis, inverse=kind == "ifft")
    if power:
        total = b.cast(b.ReduceProd(lengths, keepdims=0), DOUBLE)
        y = _each(y, lambda part: part * b.cast(b.Pow(total, power), part.dtype))
    result: Signal = _each(y, lambda part: movedim(b, part, last, axes))
    return result


@aten("fft_fft", "fft_fft2", "fft_fftn", "fft_ifft", "fft_ifft2", "fft_ifftn")
@aten("fft_rfft", "fft_rfft2", "fft_rfftn", "fft_irfft", "fft_irfft2", "fft_irfftn")
def fft(
    b: Builder,
    x: Signal,
    sizes: Any = None,
    dim: Any = None,
    norm: str | None = None,
    *,
    op_type: str,
    dtype: DataType,
) -> Signal:
    name = op_type.removeprefix("aten::fft_")
    kind, x = name.rstrip("2n"), _each(x, lambda part: b.cast(part, dtype))
    if name == kind:
        sizes, dim = None if sizes is None else [sizes], [-1 if dim is None else dim]
    elif dim is None:
        dim = range(-(2 if name.endswith("2") else len(sizes or _real(x).dims)), 0)
    lengths = [b.dim(_real(x), axis) for axis in dim]
    lengths[-1] = (lengths[-1] - 1) * 2 if kind == "irfft" else lengths[-1]
    chosen = [
        own if n == -1 else n for n, own in zip(sizes or [-1] * len(dim), lengths, strict=True)
    ]
    power = _POWERS[norm] if kind.startswith("i") else -_POWERS[norm]
    return _transform(b, kind, x, list(dim), b.vector(chosen), power)


def _lengths(b: Builder, x: Signal, dim: Sequence[int]) -> Val:
    return b.vector([b.dim(_real(x), axis) for axis in dim])


@aten("_fft_c2c")
def complex_to_complex(
    b: Builder, x: Complex, dim: Sequence[int], norm: int, forward: bool
) -> Signal:
    """`norm` is 0 for no factor, 1 for the root of the length, and 2 for the length."""
    kind, power = ("fft", -norm / 2) if forward else ("ifft", 1 - norm / 2)
    return _transform(b, kind, x, dim, _lengths(b, x, dim), power)


@aten("_fft_r2c")
def real_to_complex(b: Builder, x: Val, dim: Sequence[int], norm: int, onesided: bool) -> Signal:
    return _transform(b, "rfft" if onesided else "fft", x, dim, _lengths(b, x, dim), -norm / 2)


@aten("_fft_c2r")
def complex_to_real(
    b: Builder, x: Complex, dim: Sequence[int], norm: int, length: Number
) -> Signal:
    return _transform(b, "irfft", x, dim, b.vector(_lengths(b, x, dim[:-1]), length), 1 - norm / 2)


@aten("fft_fftshift", "fft_ifftshift")
def shift(b: Builder, x: Val, dim: Sequence[int] | None = None, *, op_type: str) -> Val:
    for axis in axes_of(x, dim):
        x = rearranging.roll(b, x, (b.dim(x, axis) + int("ifft" in op_type)) / 2, axis)
    return x


def _centred_window(
    b: Builder, window: Val | None, length: int | None, size: int, dtype: DataType
) -> Val:
    if isinstance(window, Complex):
        raise Refusal("its window is complex")
    length = length or size
    window = b.full([length], 1, dtype) if window is None else b.cast(window, dtype)
    return b.pad(window, [(size - length) // 2], [(size - length + 1) // 2])


@aten("stft")
def stft(
    b: Builder,
    x: Signal,
    size: int,
    hop: int | None = None,
    window_length: int | None = None,
    window: Val | None = None,
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
    *,
    dtype: DataType,
) -> Signal:
    if align_to_window:
        raise Refusal("align_to_window is not supported")
    weights = _centred_window(b, window, window_length, fixed(size, "its size"), dtype)
    frames = _each(
        x, lambda v: gathering.sliding_windows(b, v, -1, size, hop or size // 4) * weights
    )
    is_half = isinstance(x, Val) if onesided is None else onesided
    y = _transform(b, "rfft" if is_half else "fft", frames, [-1], b.vector(size), -normalized / 2)
    z: Complex = _each(y, lambda part: b.move_axis(part, -1, -2))
    is_complex = isinstance(x, Complex) if return_complex is None else return_complex
    return z if is_complex else b.stack([z.real, z.imag], -1)


@aten("stft.center")
def centred_stft(b: Builder, x: Signal, size: int, *settings: Any, dtype: DataType) -> Signal:
    defaults: tuple[Any, ...] = (None, None, None, True, "reflect")
    hop, window_length, window, center, mode, *rest = settings + defaults[len(settings) :]
    if center:
        x = _each(x, lambda part: pad(b, part, [size // 2] * 2, mode))
    return stft(b, x, size, hop, window_length, window, *rest, dtype=dtype)


@aten("istft")
def istft(
    b: Builder,
    z: Complex,
    size: int,
    hop: int | None = None,
    window_length: int | None = None,
    window: Val | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Number | None = None,
    return_complex: bool = False,
    *,
    dtype: DataType,
) -> Val:
    """Overlapping frames are added, and divided by the sum of the window's squares."""
    if return_complex:
        raise Refusal("a complex signal is not supported")
    hop, weights = hop or size // 4, _centred_window(b, window, window_length, size, dtype)
    spectra = _each(z, lambda part: b.move_axis(part, -1, -2))
    frames = _real(_transform(b, "irfft", spectra, [-1], b.vector(size), normalized / 2)) * weights
    count = b.dim(frames, -2)
    places = b.reshape(b.arange(count)[:, None] * hop + b.arange(size), -1)

    def added(rows: Val) -> Val:
        silence = b.full([b.shape(rows, 0, -2), (count - 1) * hop + size], 0, dtype)
        return scattering.put_slices(b, silence, places, rows, axis_of(silence, -1), "add")

    start = size // 2 * center
    kept = slice(start, (-start or None) if length is None else b.vector(length) + start)
    y = added(frames)[..., kept] / added(b.Expand(weights * weights, b.vector(count, size)))[kept]
    return y if length is None else slicing.fit(b, y, b.vector(length), -1)


_COSINES = {"hann": (0.5, 0.5, 0), "hamming": (0.54, 0.46, 0), "blackman": (0.42, 0.5, 0.08)}


@aten("hann_window", "hamming_window", "blackman_window")
def cosine_window(
    b: Builder, length: Number, periodic: bool = True, *own: float, op_type: str, dtype: DataType
) -> Val:
    usual = _COSINES[op_type.removeprefix("aten::").removesuffix("_window")]
    level, first, second = (*own, *usual[len(own) :])
    count = cast(b, length, INT64)
    real = DOUBLE if dtype == DOUBLE or count.is_const else FLOAT
    period = b.cast(b.Max(count - int(not periodic), 1), real)
    angles = b.cast(b.arange(count), real) * (2 * math.pi) / period
    window = level - b.Cos(angles) * first + b.Cos(angles * 2) * second
    return b.cast(b.Where(b.Equal(count, 1), 1, window), dtype)


@aten("fft_fftfreq", "fft_rfftfreq")
def frequencies(
    b: Builder, length: Number, spacing: Number = 1.0, *, op_type: str, dtype: DataType
) -> Val:
    count = cast(b, length, INT64)
    if op_type == "aten::fft_rfftfreq":
        steps = b.arange(count / 2 + 1)
    else:
        steps = b.arange(count)
        steps = b.Where(steps < (count + 1) / 2, steps, steps - count)
    return b.cast(steps, dtype) / (b.cast(count, dtype) * cast(b, spacing, dtype))

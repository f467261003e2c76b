"""Spectrograms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, Array, Builder, Val
from modelport.ops.convolution import conv, kernel_from_channels_last
from modelport.ops.special import arctan2
from modelport.sources.keras.context import Context, op
from modelport.sources.keras.layers.convolution import padding_of
from modelport.sources.keras.layers.normalization import EPSILON

_WINDOWS = {"hann": 0.5, "hamming": 0.54}


@op("STFTSpectrogram", harmless=["fft_length", "window", "periodic", "scaling"])
def stft_spectrogram(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    frame_length: int,
    frame_step: int | None = None,
    mode: str = "log",
    padding: str = "valid",
    data_format: str | None = None,
    expand_dims: bool = False,
) -> Val:
    is_last = data_format != "channels_first"
    x = b.move_axis(x, -1, 1) if is_last else x
    signals, step = b.reshape(x, -1, 1, b.dim(x, 2)), frame_step or frame_length // 2

    def part(name: str) -> Val:
        kernel = kernel_from_channels_last(b, layer.weight(f"{name}_kernel"))
        return conv(b, signals, kernel, strides=[step], padding=padding_of(padding))

    if mode in ("real", "imag"):
        y = part(mode)
    else:
        real, imag = part("real"), part("imag")
        power = real * real + imag * imag
        if mode == "angle":
            y = arctan2(b, imag, real)
        elif mode == "stft":
            y = b.concat([real, imag], 1)
        elif mode == "psd":
            y = power * np.array([1, *[2] * (power.size(1) - 2), 1], x.dtype.numpy())[:, None]
        else:
            y = b.Sqrt(b.Max(power, EPSILON))
            y = y if mode == "magnitude" else b.Log(y)
    if expand_dims:
        y = b.reshape(y, -1, x.size(1), b.shape(y, 1))
        return b.transpose(y, [0, 3, 2, 1] if is_last else [0, 1, 3, 2])
    y = b.reshape(y, -1, x.size(1) * y.size(1), b.dim(y, 2))
    return b.transpose(y, [0, 2, 1]) if is_last else y


@op("ops.STFT")
def stft(
    b: Builder,
    x: Val,
    *,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> list[Val]:
    """The real and imaginary parts, each `[..., frames, frequencies]`."""
    if isinstance(window, str):
        if window not in _WINDOWS:
            raise Refusal(f"the window {quoted(window)} is unknown")
        period = max(sequence_length - sequence_length % 2, 1)  # as in tf.signal
        cosine = np.cos(2 * np.pi * np.arange(sequence_length) / period)
        window = _WINDOWS[window] - (1 - _WINDOWS[window]) * cosine
    margin = fft_length - sequence_length
    weights = (
        np.ones(fft_length)
        if window is None
        else np.pad(window, (margin // 2, margin - margin // 2))
    )
    if center:
        x = b.pad(x, [fft_length // 2], [fft_length // 2], axes=[-1], mode="reflect")
    signals = b.reshape(x, -1, b.dim(x, -1), 1)
    y = b.STFT(signals, sequence_stride, weights.astype(x.dtype.numpy()), fft_length, onesided=1)
    y = b.reshape(y, b.shape(x, 0, -1), b.dim(y, 1), fft_length // 2 + 1, 2)
    return [y[..., 0], y[..., 1]]


def _mel_matrix(bins: int, frequencies: int, rate: float, low: float, high: float) -> Array:
    def mel(hertz: Any) -> Any:
        return 1127.0 * np.log1p(hertz / 700.0)

    places = mel(np.linspace(0, rate / 2, frequencies))[:, None]
    edges = np.linspace(mel(low), mel(high), bins + 2)
    rising = (places - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - places) / (edges[2:] - edges[1:-1])
    return np.asarray(np.maximum(np.minimum(rising, falling), 0), np.float32)


@op("MelSpectrogram")
def mel_spectrogram(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int | None,
    window: Any,
    sampling_rate: float,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float | None,
    power_to_db: bool,
    top_db: float,
    mag_exp: float,
    min_power: float,
    ref_power: float,
) -> Val:
    real, imag = stft(
        b,
        b.cast(x, FLOAT),
        sequence_length=sequence_length or fft_length,
        sequence_stride=sequence_stride,
        fft_length=fft_length,
        window=window,
    )
    power = real * real + imag * imag
    matrix = _mel_matrix(
        num_mel_bins, real.size(-1), sampling_rate, min_freq, max_freq or sampling_rate // 2
    )
    y = (power if mag_exp == 2 else b.Pow(power, mag_exp / 2)) @ b.buffer(b.scoped("mel"), matrix)
    if power_to_db:
        y = b.Log(b.Max(y, min_power)) * (10 / math.log(10))
        y = y - 10 * math.log10(max(abs(ref_power), min_power))
        y = b.Max(y, b.ReduceMax(y, keepdims=0) - top_db)
    return layer.floats(b.move_axis(y, -1, -2))

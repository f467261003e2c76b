"""Spectrograms and cepstra. TensorFlow computes both in double, and so does the graph."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, Builder, Val
from modelport.ops.fourier import rfft
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op

MAX_WINDOW, MAX_CHANNELS = 2**20, 2**12
_LEAST_ENERGY = 1e-12


@op("AudioSpectrogram")
def spectrogram(
    b: Builder, x: Val, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Val:
    """From `[samples, channels]` to `[channels, frames, frequencies]`."""
    if not 2 <= window_size <= MAX_WINDOW or stride < 1:
        raise Refusal(f"it needs a window of 2 to {MAX_WINDOW} samples, and a positive stride")
    signal = b.cast(b.transpose(with_rank(b, x, 2), [1, 0]), DOUBLE)
    starts = b.Range(0, b.scalar(b.dim(signal, 1)) - (window_size - 1), stride)
    frames = b.Gather(signal, b.unsqueeze(starts, [1]) + np.arange(window_size), axis=1)
    hann = np.hanning(window_size + 1)[:-1]
    y = rfft(b, frames * hann, b.vector(1 << (window_size - 1).bit_length()))
    power = y.real * y.real + y.imag * y.imag
    return b.cast(power if magnitude_squared else b.Sqrt(power), FLOAT)


@op("Mfcc")
def cepstrum(
    b: Builder,
    power: Val,
    rate: Val,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
) -> Val:
    low, high, count = lower_frequency_limit, upper_frequency_limit, filterbank_channel_count
    if not 0 <= low < high or not 0 < dct_coefficient_count <= count <= MAX_CHANNELS:
        raise Refusal("its frequencies, channels and coefficients do not fit each other")
    power = with_rank(b, power, 3)
    bins = b.unsqueeze(b.cast(b.arange(b.dim(power, 2)), DOUBLE), [1])
    width = b.cast(rate, DOUBLE) * 0.5 / b.cast(b.dim(power, 2) - 1, DOUBLE)
    # Triangles, evenly spaced in the logarithm of 700 + the frequency.
    edges, spacing = np.linspace(np.log(700 + low), np.log(700 + high), count + 2, retstep=True)
    filters = b.Max(1 - b.Abs(b.Log(700 + bins * width) - edges[1:-1]) / float(spacing), 0)
    is_used = (bins >= b.Floor(1.5 + low / width)) & (bins <= b.Floor(high / width))
    energies = b.Sqrt(b.cast(power, DOUBLE)) @ (filters * b.cast(is_used, DOUBLE))
    angles = np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * np.pi / count
    cosines = np.cos(angles) * np.sqrt(2 / count)
    return b.cast(b.Log(b.Max(energies, _LEAST_ENERGY)) @ cosines, FLOAT)

from collections.abc import Callable
from typing import Any

import paddle

from modelport.targets.paddle.helpers.indexing import gather, reverse_sequences


def dft(
    x: paddle.Tensor, length: Any, axis: int, inverse: bool, onesided: bool
) -> paddle.Tensor:
    """The last axis holds the real part and, if it has two cells, the imaginary."""
    axis, is_real = axis % x.ndim, x.shape[-1] == 1
    if is_real and onesided and not inverse:
        return paddle.as_real(paddle.fft.rfft(x[..., 0], length, axis))
    signal = paddle.complex(
        x[..., 0], paddle.zeros_like(x[..., 0]) if is_real else x[..., 1]
    )
    if inverse and onesided:
        return paddle.fft.irfft(signal, length, axis).unsqueeze(-1)
    y = (paddle.fft.ifft if inverse else paddle.fft.fft)(signal, length, axis)
    y = paddle.as_real(y)
    return paddle.slice(y, [axis], [0], [y.shape[axis] // 2 + 1]) if onesided else y


def stft(
    x: paddle.Tensor, step: int, window: Any, length: int, onesided: bool
) -> paddle.Tensor:
    starts = paddle.arange(0, x.shape[1] - length + 1, step, dtype="int64")
    frames = gather(x, starts.unsqueeze(1) + paddle.arange(length, dtype="int64"), 1)
    if window is not None:
        frames = frames * window.unsqueeze(1)
    return dft(frames, None, 2, False, onesided)


def mel_weights(
    bins: int, length: int, rate: int, low: float, high: float
) -> paddle.Tensor:
    """Triangles between whole frequency bins, evenly spaced on the mel scale."""
    edges = 2595 * (1 + paddle.to_tensor([low, high], "float64") / 700).log10()
    steps = paddle.arange(bins + 2, dtype="float64") / (bins + 2)
    mels = edges[0] + steps * (edges[1] - edges[0])
    hertz = 700 * (paddle.full([], 10, "float64") ** (mels / 2595) - 1)
    places = ((length + 1) * hertz / rate).floor()
    left, peak, right = places[:-2], places[1:-1], places[2:]
    rows = paddle.arange(length // 2 + 1, dtype="float64").unsqueeze(1)
    rising = 1 - (peak - rows) / (peak - left).clip(min=1)
    falling = 1 - (rows - peak) / (right - peak).clip(min=1)
    return rising.minimum(falling).clip(min=0)


def recur(
    step: Callable[..., list[paddle.Tensor]],
    x: paddle.Tensor,
    weights: list[Any],
    states: list[Any],
    lengths: Any,
    reverse: bool,
    **settings: Any,
) -> list[paddle.Tensor]:
    """Run a cell over `[time, batch, inputs]`. Gives the sequence and the states."""
    kernel, recurrent, bias, peepholes = weights
    blank = paddle.zeros([x.shape[1], recurrent.shape[1]], x.dtype)
    bias = paddle.zeros([2 * kernel.shape[0]], x.dtype) if bias is None else bias
    bias, recurrent_bias = bias.split(2)
    hidden = blank if states[0] is None else states[0]
    cell = blank if states[-1] is None else states[-1]
    if reverse:
        x = x.flip(0) if lengths is None else reverse_sequences(x, lengths)
    projected, sequence = paddle.matmul(x, kernel, transpose_y=True) + bias, []
    own = (recurrent.T, recurrent_bias, peepholes)
    for t in range(x.shape[0]):
        new = step(projected[t], hidden, cell, own, **settings)
        if lengths is None:
            hidden, cell = new[0], new[-1]
            sequence.append(hidden)
        else:
            going = lengths.astype("int64").unsqueeze(1) > t
            hidden = paddle.where(going, new[0], hidden)
            cell = paddle.where(going, new[-1], cell)
            sequence.append(paddle.where(going, hidden, blank))
    y = paddle.stack(sequence)
    if reverse:
        y = y.flip(0) if lengths is None else reverse_sequences(y, lengths)
    return [y, hidden, cell][: 1 + len(states)]


def rnn_step(
    x: paddle.Tensor, hidden: paddle.Tensor, _: Any, weights: Any, activations: Any
) -> list[paddle.Tensor]:
    return [activations[0](x + hidden @ weights[0] + weights[1])]


def gru_step(
    x: paddle.Tensor,
    hidden: paddle.Tensor,
    _: Any,
    weights: Any,
    activations: Any,
    reset_after: bool = False,
) -> list[paddle.Tensor]:
    """The gates are stacked as update, reset, candidate."""
    gate, squash = activations
    x, kernels, biases = x.split(3, 1), weights[0].split(3, 1), weights[1].split(3)
    update = gate(x[0] + hidden @ kernels[0] + biases[0])
    reset = gate(x[1] + hidden @ kernels[1] + biases[1])
    if reset_after:
        candidate = squash(x[2] + reset * (hidden @ kernels[2] + biases[2]))
    else:
        candidate = squash(x[2] + (reset * hidden) @ kernels[2] + biases[2])
    return [(1 - update) * candidate + update * hidden]


def lstm_step(
    x: paddle.Tensor,
    hidden: paddle.Tensor,
    cell: paddle.Tensor,
    weights: Any,
    activations: Any,
    coupled: bool = False,
) -> list[paddle.Tensor]:
    """The gates are stacked as input, output, forget, candidate."""
    gate, squash, emit = activations
    entry, output, forget, candidate = (x + hidden @ weights[0] + weights[1]).split(
        4, 1
    )
    peepholes = [0.0, 0.0, 0.0] if weights[2] is None else weights[2].split(3)
    entry = gate(entry + cell * peepholes[0])
    forget = 1 - entry if coupled else gate(forget + cell * peepholes[2])
    cell = forget * cell + entry * squash(candidate)
    return [gate(output + cell * peepholes[1]) * emit(cell), cell]

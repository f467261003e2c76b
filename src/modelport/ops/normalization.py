"""Normalisation by a tensor's own statistics, and by its neighbouring channels."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ops.axes import in_order
from modelport.ops.pooling import average_pool


def normalize_axes(
    b: Builder, x: Val, axes: Sequence[int], scale: Val, shift: Val | None, epsilon: float
) -> Val:
    """Normalise over any sorted `axes`, whose sizes are the shape of `scale` and `shift`."""

    def normalize(y: Val) -> Val:
        return b.LayerNormalization(y, scale, shift, axis=-len(axes), epsilon=epsilon)

    return in_order(b, x, [*(i for i in range(x.rank) if i not in axes), *axes], normalize)


def standardize(b: Builder, x: Val, axes: Sequence[int], epsilon: float) -> Val:
    """Mean 0 and variance 1 over `axes`, whose sizes need not be fixed."""
    y = x - b.ReduceMean(x, axes)
    return y / b.Sqrt(b.ReduceMean(y * y, axes) + epsilon)


def across_channels(b: Builder, x: Val, size: int, alpha: float, beta: float, bias: float) -> Val:
    """Local response normalisation of `[N, C, H, W]`. `alpha` scales the mean of the squares.

    A window of even size reaches one channel further back than ahead, as in PyTorch and Core ML.
    """
    if not alpha * beta:  # ONNX Runtime takes neither as 0
        return x * float(bias**-beta)
    if size % 2:
        return b.LRN(x, size=size, alpha=alpha, beta=beta, bias=bias)
    padding = [(size // 2, size // 2 - 1), (0, 0), (0, 0)]
    means = average_pool(b, (x * x)[:, None], [size, 1, 1], padding=padding, count_padding=True)
    return x / b.Pow(b.squeeze(means, [1]) * alpha + bias, b.const(beta, x.dtype))

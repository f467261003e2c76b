"""Normalisation by a tensor's own statistics, and by its neighbouring channels."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ir.composites import composite
from modelport.ops.axes import fixed_count, in_order
from modelport.ops.pooling import average_pool
from modelport.ops.special import in_float32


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


def rms_norm(b: Builder, x: Val, axes: Sequence[int], scale: Val | None, epsilon: float) -> Val:
    """Divide by the root of the mean square over `axes`. `scale` broadcasts against `x`."""
    sizes = x.dims[x.rank - len(axes) :]
    is_trailing = sorted(axis % x.rank for axis in axes) == list(range(x.rank - len(axes), x.rank))
    if not axes or not is_trailing or fixed_count(sizes) is None:
        y = _unit_power(b, x, axes, epsilon)
        return y if scale is None else y * scale
    own = scale if scale is not None and scale.shape == sizes else None
    ones = b.full(sizes, 1, x.dtype) if own is None else own
    y = RMS_NORMALIZATION(b, x, ones, axis=-len(axes), epsilon=float(epsilon))
    return y if scale is None or own is not None else y * scale


def _unit_power(b: Builder, x: Val, axes: Sequence[int], epsilon: float) -> Val:
    def divide(wide: Val) -> Val:
        return wide / b.Sqrt(b.ReduceMean(b.Pow(wide, 2.0), list(axes)) + epsilon)

    return in_float32(b, x, divide)


def _rms_norm(b: Builder, x: Val, scale: Val, *, axis: int, epsilon: float) -> Val:
    return _unit_power(b, x, range(axis, 0), epsilon) * scale


RMS_NORMALIZATION = composite("RMSNormalization")(_rms_norm)


def local_response_norm(
    b: Builder, x: Val, size: int, alpha: float, beta: float, bias: float
) -> Val:
    """LRN across the channels of `[N, C, H, W]`. `alpha` scales the mean of the squares.

    A window of even size reaches one channel further back than ahead, as in PyTorch and Core ML.
    """
    if size % 2:
        return b.LRN(x, size=size, alpha=alpha, beta=beta, bias=bias)
    padding = [(size // 2, size // 2 - 1), (0, 0), (0, 0)]
    means = average_pool(b, (x * x)[:, None], [size, 1, 1], padding=padding, count_padding=True)
    return x / b.Pow(b.squeeze(means, [1]) * alpha + bias, b.const(beta, x.dtype))

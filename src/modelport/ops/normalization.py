"""Normalisation by a tensor's own statistics, and by its neighbouring channels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.ir import FLOAT, FLOAT16, Builder, Val
from modelport.ir.composites import composite
from modelport.ops.axes import fixed_count, in_order
from modelport.ops.layout import per_channel, to_channels_first, to_channels_last, with_rank
from modelport.ops.pooling import average_pool
from modelport.ops.reduction import reduce
from modelport.ops.special import in_float32


def normalize_axes(
    b: Builder, x: Val, axes: Sequence[int], scale: Val, shift: Val | None, epsilon: float
) -> Val:
    """Normalise over any sorted `axes`, whose sizes are the shape of `scale` and `shift`."""

    def normalize(y: Val) -> Val:
        return b.LayerNormalization(y, scale, shift, axis=-len(axes), epsilon=epsilon)

    return in_order(b, x, [*(i for i in range(x.rank) if i not in axes), *axes], normalize)


def _widened(b: Builder, x: Val) -> Val:
    """A square overflows float16 from 256 on."""
    return b.cast(x, FLOAT) if x.dtype == FLOAT16 else x


def moments(b: Builder, x: Val, axes: Sequence[int], keepdims: bool = True) -> tuple[Val, Val]:
    """The mean, and the variance of the population."""
    wide = _widened(b, x)
    mean = reduce(b, "ReduceMean", wide, axes, True)
    centred = wide - mean
    variance = reduce(b, "ReduceMean", centred * centred, axes, keepdims)
    return b.cast(mean if keepdims else b.squeeze(mean, axes), x.dtype), b.cast(variance, x.dtype)


def normalize(b: Builder, x: Val, mean: Val, variance: Val, epsilon: float) -> Val:
    """By statistics that broadcast against `x`."""
    return (x - mean) / b.Sqrt(variance + epsilon)


def standardize(b: Builder, x: Val, axes: Sequence[int], epsilon: float) -> Val:
    """Mean 0 and variance 1 over `axes`, whose sizes need not be fixed."""
    wide = _widened(b, x)
    return b.cast(normalize(b, wide, *moments(b, wide, axes), epsilon), x.dtype)


def scale_channels(b: Builder, x: Val, scale: Val | None, shift: Val | None) -> Val:
    y = x if scale is None else x * per_channel(b, scale, x.rank)
    return y if shift is None else y + per_channel(b, shift, x.rank)


def group_norm(
    b: Builder, x: Val, groups: int, scale: Val | None, shift: Val | None, epsilon: float
) -> Val:
    """Standardise each group of the channels of `[N, C, *space]`, then scale each channel."""
    ones, zeros = np.ones(groups, x.dtype.numpy()), np.zeros(groups, x.dtype.numpy())
    if groups == x.dims[1] and x.rank > 2:
        return b.InstanceNormalization(x, scale or ones, shift or zeros, epsilon=float(epsilon))
    grouped = b.reshape(x, b.dim(x, 0), groups, -1)
    y = b.InstanceNormalization(grouped, ones, zeros, epsilon=float(epsilon))
    return scale_channels(b, b.reshape(y, b.shape(x)), scale, shift)


def l2_normalize(
    b: Builder, x: Val, axes: Sequence[int] | None, epsilon: float, *, add_epsilon: bool = False
) -> Val:
    """Divide by the length. Its square counts as at least `epsilon`, or has that added."""
    wide = _widened(b, x)
    square = b.ReduceSumSquare(wide, None if axes is None else list(axes))
    return b.cast(
        wide / b.Sqrt(square + epsilon if add_epsilon else b.Max(square, epsilon)), x.dtype
    )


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
    """LRN across the channels of `[N, C, *space]`. `alpha` scales the mean of the squares.

    A window of even size reaches one channel further back than ahead, as in PyTorch and Core ML.
    That of ONNX's node reaches further ahead.
    """
    if size % 2:
        return b.LRN(x, size=size, alpha=alpha, beta=beta, bias=bias)
    return lrn_over_window(b, x, [(size // 2, size // 2 - 1)], alpha, beta, bias)


def lrn_over_window(
    b: Builder, x: Val, reach: Sequence[tuple[int, int]], alpha: float, beta: float, bias: float
) -> Val:
    """LRN over a window that reaches so far back and ahead on each axis, from the channels on."""
    squares, sides = x * x, [*reach, *[(0, 0)] * (x.rank - 1 - len(reach))]
    has_channels = sides[0] != (0, 0) or x.rank == 2
    squares, sides = (squares[:, None], sides) if has_channels else (squares, sides[1:])
    kernel = [back + 1 + ahead for back, ahead in sides]
    means = average_pool(b, squares, kernel, padding=sides, count_padding=True)
    means = b.squeeze(means, [1]) if has_channels else means
    return x / b.Pow(means * alpha + bias, b.const(beta, x.dtype))


def lrn_by_radius(b: Builder, x: Val, radius: int, alpha: float, beta: float, bias: float) -> Val:
    """TensorFlow's LRN of `[N, H, W, C]`, whose `alpha` scales the sum of the squares."""
    size, image = 2 * radius + 1, to_channels_first(b, with_rank(b, x, 4))
    return to_channels_last(b, local_response_norm(b, image, size, alpha * size, beta, bias), 4)

"""Batch normalisation, which exporters other than JAX keep whole."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops import normalization
from modelport.ops.layout import per_channel
from modelport.ops.reduction import mean, sum_
from modelport.sources.jax.interpreter import op


def _other_axes(x: Val, feature_index: int) -> list[int]:
    return [axis for axis in range(x.rank) if axis != feature_index]


@op("batch_norm_inference")
def inference(b: Builder, x: Val, *vectors: Val, epsilon: float, feature_index: int) -> Val:
    """The vectors are the scale, the offset, the mean and the variance."""
    if x.rank == 1:
        return inference(b, x[None], *vectors, epsilon=epsilon, feature_index=1)[0]
    y = b.BatchNormalization(b.move_axis(x, feature_index, 1), *vectors, epsilon=epsilon)
    return b.move_axis(y, 1, feature_index)


@op("batch_norm_training")
def training(
    b: Builder, x: Val, scale: Val, offset: Val, *, epsilon: float, feature_index: int
) -> list[Val]:
    found = normalization.moments(b, x, _other_axes(x, feature_index), keepdims=False)
    moments = [b.cast(y, x.dtype) for y in found]
    y = inference(b, x, scale, offset, *moments, epsilon=epsilon, feature_index=feature_index)
    return [y, *moments]


@op("batch_norm_grad")
def gradient(
    b: Builder,
    x: Val,
    scale: Val,
    center: Val,
    variance: Val,
    slope: Val,
    *,
    epsilon: float,
    feature_index: int,
) -> list[Val]:
    """The slopes of the input, the scale and the offset, from that of the result."""
    axes = _other_axes(x, feature_index)
    scale, center, variance = (
        per_channel(b, vector, x.rank, feature_index) for vector in (scale, center, variance)
    )
    deviation = b.Sqrt(variance + epsilon)
    unit = (x - center) / deviation
    rest = slope - mean(b, slope, axes, True) - unit * mean(b, slope * unit, axes, True)
    return [rest * (scale / deviation), sum_(b, slope * unit, axes), sum_(b, slope, axes)]

"""Normalisation and losses."""

from __future__ import annotations

from modelport.ir import INT64, Builder, Val
from modelport.ops import gathering
from modelport.ops.normalization import (
    lrn_by_radius,
    moments,
    normalize,
    scale_channels,
)
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.windows import Layout


def norm_layout(b: Builder, data_format: str) -> Layout:
    return Layout(b, data_format, len(data_format))


@op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    b: Builder,
    x: Val,
    scale: Val,
    offset: Val,
    mean: Val,
    variance: Val,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Val]:
    """Keras 2 also computes layer normalisation with this operator, in training mode."""
    layout = norm_layout(b, data_format)
    image, reserve = b.cast(layout.enter(x), scale.dtype), b.const(0, scale.dtype)
    if not is_training:
        y = b.BatchNormalization(image, scale, offset, mean, variance, epsilon=epsilon)
        return [layout.leave(b.cast(y, x.dtype)), mean, variance, mean, variance, reserve]
    axes = [0, *range(2, layout.rank)]
    scale, offset = (b.declare(v, shape=image.dims[1:2]) for v in (scale, offset))
    batch_mean, batch_variance = moments(b, image, axes)
    y = scale_channels(b, normalize(b, image, batch_mean, batch_variance, epsilon), scale, offset)
    batch_mean, batch_variance = b.squeeze(batch_mean, axes), b.squeeze(batch_variance, axes)
    count = b.cast(b.Size(image) / b.dim(image, 1), scale.dtype)
    running = [batch_mean, batch_variance * count / b.Max(count - 1, 1)]
    if exponential_avg_factor != 1:
        running = [
            old + (new - old) * exponential_avg_factor
            for old, new in zip((mean, variance), running, strict=True)
        ]
    return [layout.leave(b.cast(y, x.dtype)), *running, batch_mean, batch_variance, reserve]


@op("BatchNormWithGlobalNormalization")
def early_batch_norm(
    b: Builder,
    x: Val,
    mean: Val,
    variance: Val,
    offset: Val,
    scale: Val,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Val:
    scale = scale if scale_after_normalization else b.full(b.shape(mean), 1, mean.dtype)
    constants = scale, offset, mean, variance
    return batch_norm(b, x, *constants, epsilon=variance_epsilon, is_training=False)[0]


@op("LRN")
def lrn(
    b: Builder,
    x: Val,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Val:
    return lrn_by_radius(b, x, depth_radius, alpha, beta, bias)


@op("SoftmaxCrossEntropyWithLogits")
def cross_entropy(b: Builder, logits: Val, labels: Val) -> list[Val]:
    loss = -b.ReduceSum(labels * b.LogSoftmax(logits, axis=-1), [-1], keepdims=0)
    return [loss, b.Softmax(logits, axis=-1) - labels]


@op("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(b: Builder, logits: Val, labels: Val) -> list[Val]:
    places = b.unsqueeze(b.cast(labels, INT64), [1])
    loss = -b.squeeze(b.GatherElements(b.LogSoftmax(logits, axis=-1), places, axis=1), [1])
    on, off = b.const(1, logits.dtype), b.const(0, logits.dtype)
    return [
        loss,
        b.Softmax(logits, axis=-1) - gathering.one_hot(b, labels, b.dim(logits, 1), on, off),
    ]

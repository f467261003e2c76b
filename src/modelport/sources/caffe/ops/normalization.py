"""Layers that normalise."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.axes import axis_of
from modelport.ops.layout import per_channel
from modelport.ops.normalization import (
    l2_normalize,
    local_response_norm,
    lrn_over_window,
    moments,
    standardize,
)
from modelport.ops.training import unbiased
from modelport.sources.caffe.ops.common import need_rank, op
from modelport.sources.caffe.weights import Blobs


@op("BatchNorm")
def batch_norm(
    b: Builder,
    x: Val,
    *,
    blobs: Blobs,
    phase: str,
    use_global_stats: bool | None = None,
    moving_average_fraction: float = 0.999,
    eps: float = 1e-5,
) -> Val:
    """The first two blobs are running sums, and the third is what they are divided by."""
    channels = x.dims[axis_of(x, 1)]
    if use_global_stats or (use_global_stats is None and phase == "TEST"):
        total = blobs.array(2, "factor", [])
        factor = 1 / total if total else total
        mean = blobs.statistic(0, "mean", channels, factor)
        variance = unbiased(blobs.statistic(1, "variance", channels, factor))
        ones = np.ones(mean.size(0), np.float32)
        return b.BatchNormalization(
            x, ones, ones * 0, mean, variance, epsilon=eps, momentum=moving_average_fraction
        )
    blobs.used = min(len(blobs), 3)  # they are saved, but the batch's own statistics count
    return standardize(b, x, [0, *range(2, x.rank)], eps)


@op("MVN")
def mean_variance(
    b: Builder,
    x: Val,
    *,
    normalize_variance: bool = True,
    across_channels: bool = False,
    eps: float = 1e-9,
) -> Val:
    axes = list(range(1 if across_channels else 2, x.rank))
    if not axes:
        return x - x
    mean, variance = moments(b, x, axes)
    return (x - mean) / (b.Sqrt(variance) + eps) if normalize_variance else x - mean


@op("LRN")
def lrn(
    b: Builder,
    x: Val,
    *,
    local_size: int = 5,
    alpha: float = 1.0,
    beta: float = 0.75,
    k: float = 1.0,
    norm_region: str = "ACROSS_CHANNELS",
) -> Val:
    need_rank(x, 4)
    if local_size % 2 == 0:
        raise Refusal(f"its local_size of {local_size} is not odd")
    reach = (local_size // 2,) * 2
    if norm_region == "WITHIN_CHANNEL":  # Caffe ignores k here
        return lrn_over_window(b, x, [(0, 0), reach, reach], alpha, beta, 1.0)
    return local_response_norm(b, x, local_size, alpha, beta, k)


@op("Normalize")
def normalize(
    b: Builder,
    x: Val,
    *,
    blobs: Blobs,
    across_spatial: bool = True,
    channel_shared: bool = True,
    eps: float = 1e-10,
) -> Val:
    channels = x.dims[axis_of(x, 1)]
    y = l2_normalize(b, x, range(1, x.rank if across_spatial else 2), eps, add_epsilon=True)
    if channel_shared:
        return y * blobs.take(0, "scale", [1])
    return y * per_channel(b, blobs.take(0, "scale", [channels]), x.rank)

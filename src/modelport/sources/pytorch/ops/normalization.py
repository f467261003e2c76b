"""Normalisations. The `native_` forms also give the statistics that they used."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Builder, Val
from modelport.ops import normalization
from modelport.sources.pytorch.ops.common import TRAINING, Number, aten

Weight = Val | None


def _or_filled(b: Builder, weight: Weight, value: int, sizes: Val, like: Val) -> Val:
    return b.full(sizes, value, like.dtype) if weight is None else b.cast(weight, like.dtype)


@aten("layer_norm")
def layer_norm(
    b: Builder,
    x: Val,
    sizes: Sequence[Number],
    weight: Weight = None,
    bias: Weight = None,
    eps: float = 1e-5,
    cudnn: bool = True,
) -> Val:
    scale = _or_filled(b, weight, 1, b.shape(x, -len(sizes)), x)
    axes = range(x.rank - len(sizes), x.rank)
    return normalization.normalize_axes(b, x, axes, scale, bias and b.cast(bias, x.dtype), eps)


@aten("rms_norm")
def rms_norm(
    b: Builder, x: Val, sizes: Sequence[Number], weight: Weight = None, eps: float | None = None
) -> Val:
    if eps is None:
        eps = float(np.finfo(np.float64 if x.dtype == DOUBLE else np.float32).eps)
    scale = weight and b.cast(weight, x.dtype)
    return normalization.rms_norm(b, x, range(-len(sizes), 0), scale, eps)


@aten("instance_norm")
def instance_norm(
    b: Builder,
    x: Val,
    weight: Weight,
    bias: Weight,
    mean: Weight,
    variance: Weight,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn: bool,
) -> Val:
    if not use_input_stats:
        return batch_norm(b, x, weight, bias, mean, variance, False, momentum, eps)
    if mean is not None:
        b.note(TRAINING)
    scale, shift = (_or_filled(b, w, n, b.dim(x, 1), x) for w, n in ((weight, 1), (bias, 0)))
    return b.InstanceNormalization(x, scale, shift, epsilon=eps)


@aten("batch_norm")
def batch_norm(
    b: Builder,
    x: Val,
    weight: Weight,
    bias: Weight,
    mean: Weight,
    variance: Weight,
    training: bool,
    momentum: float,
    eps: float,
    cudnn: bool = True,
) -> Val:
    if training:
        raise Refusal(TRAINING)
    if mean is None or variance is None:
        raise Refusal("it has no running statistics")
    pairs = ((weight, 1), (bias, 0), (mean, 0), (variance, 1))
    operands = (_or_filled(b, w, n, b.dim(x, 1), x) for w, n in pairs)
    return b.BatchNormalization(x, *operands, epsilon=eps, momentum=1.0 - momentum)


@aten("_weight_norm")
def weight_norm(b: Builder, direction: Val, length: Val, dim: int = 0) -> Val:
    axes = [axis for axis in range(direction.rank) if axis != dim]
    squares = b.ReduceSum(direction * direction, axes, noop_with_empty_axes=None if axes else 1)
    return direction * (length / b.Sqrt(squares))

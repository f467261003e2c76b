"""Normalisations. The `native_` forms also give the statistics that they used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Builder, Val
from modelport.ops import normalization
from modelport.ops.arithmetic import rsqrt
from modelport.ops.training import unbiased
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


@aten("native_layer_norm")
def native_layer_norm(
    b: Builder, x: Val, sizes: Sequence[Number], weight: Weight, bias: Weight, eps: float
) -> list[Val]:
    mean, variance = normalization.moments(b, x, range(-len(sizes), 0))
    return [layer_norm(b, x, sizes, weight, bias, eps), mean, rsqrt(b, variance + eps)]


@aten("rms_norm")
def rms_norm(
    b: Builder, x: Val, sizes: Sequence[Number], weight: Weight = None, eps: float | None = None
) -> Val:
    if eps is None:
        eps = float(np.finfo(np.float64 if x.dtype == DOUBLE else np.float32).eps)
    scale = weight and b.cast(weight, x.dtype)
    return normalization.rms_norm(b, x, range(-len(sizes), 0), scale, eps)


@aten("group_norm")
def group_norm(
    b: Builder,
    x: Val,
    groups: int,
    weight: Weight = None,
    bias: Weight = None,
    eps: float = 1e-5,
    cudnn: bool = True,
) -> Val:
    scale, shift = (w and b.cast(w, x.dtype) for w in (weight, bias))
    return normalization.group_norm(b, x, groups, scale, shift, eps)


@aten("native_group_norm")
def native_group_norm(
    b: Builder, x: Val, weight: Weight, bias: Weight, *settings: Any
) -> list[Val]:
    *_, groups, eps = settings
    moments = normalization.moments(b, b.reshape(x, b.dim(x, 0), groups, -1), [2])
    mean, variance = (b.squeeze(moment, [2]) for moment in moments)
    return [group_norm(b, x, groups, weight, bias, eps), mean, rsqrt(b, variance + eps)]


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
        if mean is not None:
            b.note(TRAINING)
        standard = normalization.standardize(b, x, [0, *range(2, x.rank)], eps)
        return normalization.scale_channels(
            b, standard, *(w and b.cast(w, x.dtype) for w in (weight, bias))
        )
    if mean is None or variance is None:
        raise Refusal("it has no running statistics")
    pairs = ((weight, 1), (bias, 0), (mean, 0), (variance, 1))
    *operands, spread = (_or_filled(b, w, n, b.dim(x, 1), x) for w, n in pairs)
    return b.BatchNormalization(x, *operands, unbiased(spread), epsilon=eps, momentum=1 - momentum)


@aten("native_batch_norm", "_native_batch_norm_legit", "_native_batch_norm_legit_functional")
def native_batch_norm(
    b: Builder,
    x: Val,
    weight: Weight,
    bias: Weight,
    mean: Weight,
    variance: Weight,
    training: bool,
    momentum: float,
    eps: float,
) -> list[Val | None]:
    """The result, the batch's mean and inverse deviation, and the next running statistics."""
    y = batch_norm(b, x, weight, bias, mean, variance, training, momentum, eps)
    if not training:
        return [y, None, None, mean, variance]
    own_mean, spread = (
        b.reshape(m, -1) for m in normalization.moments(b, x, [0, *range(2, x.rank)])
    )
    results: list[Val | None] = [y, own_mean, rsqrt(b, spread + eps)]
    if mean is not None and variance is not None:
        count = b.cast(b.Size(x) / b.dim(x, 1), x.dtype)
        for old, new in ((mean, own_mean), (variance, spread * (count / (count - 1)))):
            results.append(old * (1 - momentum) + b.cast(new, old.dtype) * momentum)
    return results


@aten("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(
    b: Builder, x: Val, weight: Weight, bias: Weight, training: bool, momentum: float, eps: float
) -> list[Val | None]:
    return native_batch_norm(b, x, weight, bias, None, None, training, momentum, eps)


@aten("_native_batch_norm_legit_no_training")
def batch_norm_for_inference(
    b: Builder,
    x: Val,
    weight: Weight,
    bias: Weight,
    mean: Val,
    variance: Val,
    momentum: float,
    eps: float,
) -> list[Val | None]:
    return native_batch_norm(b, x, weight, bias, mean, variance, False, momentum, eps)


@aten("_weight_norm")
def weight_norm(b: Builder, direction: Val, length: Val, dim: int = 0) -> Val:
    axes = [axis for axis in range(direction.rank) if axis != dim]
    squares = b.ReduceSum(direction * direction, axes, noop_with_empty_axes=None if axes else 1)
    return direction * (length / b.Sqrt(squares))

"""Layers that standardise their input."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, FLOAT16, Builder, Val
from modelport.ops import normalization as statistics
from modelport.ops.normalization import group_norm, normalize, normalize_axes, rms_norm
from modelport.ops.training import unbiased
from modelport.sources.keras.context import Context, mask_of, op

EPSILON = 1e-7  # keras.config.epsilon()
_IN_WEIGHTS = ("center", "scale")
_UNFUSED = ("synchronized", "renorm", "virtual_batch_size", "adjustment")
_FOR_TRAINING = ("synchronized", "renorm", "renorm_clipping", "renorm_momentum", "fused")


def axes_of(axis: Any, rank: int) -> list[int]:
    """One axis or several, sorted and counted from the front."""
    axes = [] if axis is None else np.ravel(axis).tolist()
    if not all(-rank <= axis < rank for axis in axes):
        raise Refusal(f"a tensor of rank {rank} has no axis {axis}")
    return sorted(axis % rank for axis in axes)


def spread(b: Builder, values: Val, x: Val, axes: list[int]) -> Val:
    """Values for some axes of `x`, shaped to broadcast against it."""
    if not axes or values.rank == x.rank:
        return values
    return b.reshape(values, [x.size(i) if i in axes else 1 for i in range(axes[0], x.rank)])


def _shifted(b: Builder, y: Val, gamma: Val | None, beta: Val | None, axes: list[int]) -> Val:
    y = y if gamma is None else y * spread(b, gamma, y, axes)
    return y if beta is None else y + spread(b, beta, y, axes)


def _at_least_float32(b: Builder, x: Val) -> Val:
    return b.cast(x, FLOAT) if x.dtype == FLOAT16 else x


@op(
    "BatchNormalization",
    "SyncBatchNormalization",
    harmless=[*_IN_WEIGHTS, *_FOR_TRAINING, "virtual_batch_size", "adjustment"],
)
def batch_normalization(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    axis: Any = -1,
    momentum: float = 0.99,
    epsilon: float = 1e-3,
    training: bool = False,
) -> Val:
    if training and layer.source.is_trainable:
        raise Refusal("it is called with training=True, so it changes its statistics as it runs")
    x = layer.floats(x)
    axes, dtype = axes_of(axis, x.rank), FLOAT if x.dtype == FLOAT16 else x.dtype
    mean, variance = (layer.weight(name, dtype) for name in ("moving_mean", "moving_variance"))
    gamma, beta = layer.optional("gamma", dtype), layer.optional("beta", dtype)
    if mean.rank != 1 or axes == [0]:
        y = batch_norm(b, b.cast(x, dtype), mean, variance, beta, gamma, axis=axes, epsilon=epsilon)
        return b.cast(y, x.dtype)
    # Keras 2 takes TensorFlow's fused kernel for images and volumes, unless it is told otherwise.
    is_plain = any(layer.config.get(key) for key in _UNFUSED) or layer.config.get("fused") is False
    is_fused = x.rank in (4, 5) and axes[0] in (1, x.rank - 1) and dtype == FLOAT and not is_plain
    if layer.version < (3, 0) and layer.source.kind == "BatchNormalization" and is_fused:
        unbiased(variance)
    y = b.BatchNormalization(
        b.move_axis(x, axes[0], 1),
        gamma or b.buffer(b.scoped("gamma"), np.ones(mean.size(0), dtype.numpy())),
        beta or b.buffer(b.scoped("beta"), np.zeros(mean.size(0), dtype.numpy())),
        mean,
        variance,
        epsilon=float(epsilon),
        momentum=float(momentum) if layer.source.is_trainable else 1.0,  # frozen statistics
    )
    return b.move_axis(y, 1, axes[0])


@op("ops.BatchNorm")
def batch_norm(
    b: Builder,
    x: Val,
    mean: Any,
    variance: Any,
    offset: Any = None,
    scale: Any = None,
    *,
    axis: Any,
    epsilon: float = 1e-3,
) -> Val:
    mean, variance, offset, scale = (
        None if part is None else b.const(part, x.dtype) for part in (mean, variance, offset, scale)
    )
    axes = axes_of(axis, x.rank)
    y = normalize(b, x, spread(b, mean, x, axes), spread(b, variance, x, axes), epsilon)
    return _shifted(b, y, scale, offset, axes)


@op("ops.LayerNorm")
def layer_norm(
    b: Builder,
    x: Val,
    gamma: Any = None,
    beta: Any = None,
    *,
    axis: Any = -1,
    epsilon: float | None = None,
    rms_scaling: bool = False,
) -> Val:
    axes, epsilon = axes_of(axis, x.rank), EPSILON if epsilon is None else float(epsilon)
    gamma, beta = (None if part is None else b.const(part, x.dtype) for part in (gamma, beta))
    if rms_scaling:  # by the variance, and not by the mean square
        wide = _at_least_float32(b, x)
        y = wide / b.Sqrt(moments(b, wide, axes=axes, keepdims=True)[1] + epsilon)
        return _shifted(b, b.cast(y, x.dtype), gamma, None, axes)
    sizes = [x.size(i) for i in axes]
    scale = b.const(np.ones(sizes, x.dtype.numpy())) if gamma is None else b.reshape(gamma, sizes)
    shift = None if beta is None else b.reshape(beta, sizes)
    return normalize_axes(b, x, axes, scale, shift, epsilon)


@op("LayerNormalization", harmless=_IN_WEIGHTS)
def layer_normalization(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    axis: Any = -1,
    epsilon: float = 1e-3,
    rms_scaling: bool = False,
) -> Val:
    gamma, beta = layer.optional("gamma"), layer.optional("beta")
    return layer_norm(
        b, layer.floats(x), gamma, beta, axis=axis, epsilon=epsilon, rms_scaling=rms_scaling
    )


@op("ops.Moments", harmless=["synchronized"])
def moments(b: Builder, x: Val, *, axes: Any, keepdims: bool = False) -> list[Val]:
    chosen = range(x.rank) if axes is None else axes_of(axes, x.rank)
    return list(statistics.moments(b, x, chosen, bool(keepdims)))


@op("ops.RMSNorm")
def rms_norm_function(
    b: Builder, x: Val, scale: Any = None, *, axis: Any = -1, epsilon: float | None = None
) -> Val:
    weight = None if scale is None else b.const(scale, x.dtype)
    epsilon = EPSILON if epsilon is None else epsilon
    return rms_norm(b, x, axes_of(axis, x.rank), weight, epsilon)


@op("RMSNormalization")
def rms_normalization(
    b: Builder, x: Val, *, layer: Context, axis: Any = -1, epsilon: float = 1e-6
) -> Val:
    return rms_norm_function(b, layer.floats(x), layer.weight("scale"), axis=axis, epsilon=epsilon)


@op("GroupNormalization", harmless=_IN_WEIGHTS)
def group_normalization(
    b: Builder, x: Val, *, layer: Context, groups: int = 32, axis: int = -1, epsilon: float = 1e-3
) -> Val:
    if layer.version < (3, 0) and mask_of(x) is not None:
        raise Refusal("a mask on its input is not supported")
    first = b.move_axis(layer.floats(x), axis, 1)
    count = first.size(1) if groups == -1 else groups
    y = group_norm(b, first, count, layer.optional("gamma"), layer.optional("beta"), epsilon)
    return b.move_axis(y, 1, axis)


def l2_normalize(b: Builder, x: Val, axis: Any, least_square: float) -> Val:
    axes = None if axis is None else axes_of(axis, x.rank)
    return statistics.l2_normalize(b, x, axes, least_square)


@op("UnitNormalization")
def unit_normalization(b: Builder, x: Val, *, layer: Context, axis: Any = -1) -> Val:
    return l2_normalize(b, layer.floats(x), axis, 1e-12 if layer.version < (3, 0) else 1e-24)


@op("Normalization")
def normalization(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    axis: Any = -1,
    mean: Any = None,
    variance: Any = None,
    invert: bool = False,
) -> Val:
    x = layer.floats(x)
    axes = axes_of(axis, x.rank)

    def statistic(name: str, given: Any) -> Val:
        if given is None:
            return spread(b, layer.weight(name), x, axes)
        values = np.asarray(given, x.dtype.numpy())
        sizes = [x.size(i) for i in axes]
        fits = values.size == np.prod(sizes)
        values = values.reshape(sizes) if fits else np.broadcast_to(values, sizes)
        return spread(b, b.buffer(b.scoped(name), values), x, axes)

    centre = statistic("mean", mean)
    deviation = b.Max(b.Sqrt(statistic("variance", variance)), EPSILON)
    return x * deviation + centre if invert else (x - centre) / deviation


@op("SpectralNormalization", harmless=["power_iterations"])
def spectral_normalization(b: Builder, x: Val, *, layer: Context, training: bool = False) -> Val:
    if training:
        raise Refusal("it is called with training=True, so it changes its kernel as it runs")
    result: Val = layer.child("layer").call(x)
    return result

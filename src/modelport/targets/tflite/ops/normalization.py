"""Normalisation layers, as arithmetic that works in any layout."""

from __future__ import annotations

from typing import Any

from modelport.ir import Val
from modelport.ops.layout import to_channels_first, to_channels_last
from modelport.ops.normalization import lrn_over_window, scale_channels, standardize
from modelport.passes.definitions import normalization
from modelport.targets.tflite.ops.images import on_channels_last
from modelport.targets.tflite.selector import Selector, layer


@layer("BatchNormalization", harmless=["momentum"])
def batch_norm(
    b: Selector, x: Val, *weights: Val, epsilon: float = 1e-5, training_mode: int = 0
) -> Any:
    if training_mode:
        return normalization.batch_normalization_in_training(b, b.current)
    scale, shift, mean, variance = (b.cast(weight, x.dtype) for weight in weights)
    factor = scale / b.Sqrt(variance + epsilon)
    if x.rank == 1:
        return x * factor + (shift - mean * factor)
    return scale_channels(b, x, factor, shift - mean * factor)


@layer("LayerNormalization")
def layer_norm(b: Selector, *inputs: Val, **attrs: Any) -> list[Val]:
    return normalization.layer_normalization(b, b.current)


@layer("InstanceNormalization")
def instance_norm(b: Selector, x: Val, scale: Val, shift: Val, *, epsilon: float = 1e-5) -> Val:
    return scale_channels(b, standardize(b, x, range(2, x.rank), epsilon), scale, shift)


@layer("GroupNormalization", harmless=["stash_type"])
def group_norm(
    b: Selector, x: Val, scale: Val, shift: Val, *, num_groups: int, epsilon: float = 1e-5
) -> Val:
    pixels = to_channels_last(b, x)
    grouped = b.reshape(pixels, b.dim(x, 0), -1, num_groups, scale.size(0) // num_groups)
    y = b.reshape(standardize(b, grouped, [1, 3], epsilon), b.shape(pixels))
    return to_channels_first(b, y * scale + shift)


@layer("LpNormalization")
def unit_norm(b: Selector, x: Val, *, axis: int = -1, p: int = 2) -> Val:
    length = (b.ReduceL1 if p == 1 else b.ReduceL2)(x, [axis])
    return x / b.Where(b.Equal(length, 0), 1.0, length)


@layer("LRN")
def local_response_norm(
    b: Selector, x: Val, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Val:
    if x.rank != 4:
        y = b.LRN(b.reshape(x, b.shape(x, 0, 2), -1, 1), **b.current.attrs)
        return b.reshape(y, b.shape(x))
    if size % 2 == 0:
        return lrn_over_window(b, x, [((size - 1) // 2, size // 2)], alpha, beta, bias)
    options: dict[str, Any] = {
        "depth_radius": size // 2,
        "alpha": alpha / size,
        "beta": beta,
        "bias": bias,
    }
    return on_channels_last(b, "LOCAL_RESPONSE_NORMALIZATION", to_channels_last(b, x), **options)

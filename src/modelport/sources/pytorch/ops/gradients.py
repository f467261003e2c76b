"""The gradients of Core ATen, for a model that differentiates within its forward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import INT64, Builder, Val
from modelport.ops import (
    adaptive_pooling,
    convolution,
    einsum,
    patches,
    reduction,
    scattering,
    segments,
)
from modelport.ops.axes import merge_axes
from modelport.ops.layout import per_channel
from modelport.sources.pytorch.ops.common import aten
from modelport.sources.pytorch.ops.convolution import Ints, batched
from modelport.sources.pytorch.ops.pooling import avg_pool, window_of

Wanted = Sequence[bool]


def _chosen(wanted: Wanted, *results: Val) -> list[Val | None]:
    return [y if is_wanted else None for is_wanted, y in zip(wanted, results, strict=True)]


@aten("_adaptive_avg_pool2d_backward")
def adaptive_avg_pool(b: Builder, gradient: Val, x: Val) -> Val:
    images = x if x.rank == 4 else x[None]
    return batched(
        b, gradient, 2, lambda g: adaptive_pooling.adaptive_average_pool_gradient(b, g, images)
    )


@aten("avg_pool2d_backward")
def average_pool(
    b: Builder, gradient: Val, x: Val, kernel: Ints, stride: Ints, padding: Ints, *rest: Any
) -> Val:
    """Each window's gradient, over its divisor, is added to all its cells."""
    window, pads = window_of(2, kernel, stride, padding)
    ones = b.full([1, 1, b.shape(x, -2)], 1, x.dtype)
    means, counts = (
        avg_pool(b, ones, kernel, stride, padding, *settings, op_type="2d")
        for settings in (rest, rest[:2] + (1,))
    )
    shares = b.reshape(gradient, -1, 1, b.shape(gradient, -2)) * (means / counts)
    cells = b.full([1, 1, window.kernel], 1, x.dtype)
    y = convolution.conv_transpose(
        b, shares, cells, strides=window.strides, padding=pads, sizes=b.shape(x, -2)
    )
    return b.reshape(y, b.shape(x))


@aten("max_pool2d_with_indices_backward")
def max_pool(b: Builder, gradient: Val, x: Val, *settings: Any) -> Val:
    places, values = (merge_axes(b, part, x.rank - 2) for part in (settings[-1], gradient))
    zeros = b.full(b.shape(merge_axes(b, x, x.rank - 2)), 0, x.dtype)
    return b.reshape(scattering.put_along_axis(b, zeros, places, values, -1, "add"), b.shape(x))


@aten("embedding_dense_backward")
def embedding(
    b: Builder, gradient: Val, indices: Val, rows: Any, padding_index: int, by_frequency: bool
) -> Val:
    ids = b.reshape(b.cast(indices, INT64), -1)
    flat = b.reshape(gradient, -1, b.dim(gradient, -1))
    ids = b.Where(b.Equal(ids, padding_index), -1, ids)
    return segments.summarize(b, flat, ids, "mean" if by_frequency else "add", b.vector(rows))


@aten("convolution_backward")
def conv(
    b: Builder,
    gradient: Val,
    x: Val,
    weight: Val,
    bias_sizes: Any,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    wanted: Wanted,
) -> list[Val | None]:
    rank = x.rank - 2
    kernel = [weight.size(axis) for axis in range(2, x.rank)]
    window, pads = window_of(rank, kernel, stride, padding, dilation)
    settings: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
    settings |= {"padding": pads, "groups": groups}
    spatial = window.axes
    if transposed:
        by_input = b.slice(
            convolution.conv(b, gradient, weight, **settings), [0] * rank, b.shape(x, 2), spatial
        )
    else:
        by_input = convolution.conv_transpose(b, gradient, weight, sizes=b.shape(x, 2), **settings)
    images, results = (gradient, x) if transposed else (x, gradient)
    # Each cell of the kernel multiplies the pixels that it sees with the results, in each group.
    seen = b.slice(
        b.stack(patches.taps(b, images, window, pads), -1), [0] * rank, b.shape(results, 2), spatial
    )
    seen = b.reshape(seen, b.dim(x, 0), groups, weight.size(1), -1, b.dim(seen, -1))
    rows = b.reshape(results, b.dim(x, 0), groups, weight.size(0) // groups, -1)
    by_weight = b.reshape(einsum.einsum(b, "ngipk,ngop->goik", [seen, rows]), b.shape(weight))
    return _chosen(wanted, by_input, by_weight, reduction.sum_(b, gradient, [0, *spatial]))


def _through_standardizing(
    b: Builder, gradient: Val, standard: Val, inverse: Val, axes: Sequence[int]
) -> Val:
    mean, slope = (reduction.mean(b, part, axes, True) for part in (gradient, gradient * standard))
    return (gradient - mean - standard * slope) * inverse


@aten("native_layer_norm_backward")
def layer_norm(
    b: Builder,
    gradient: Val,
    x: Val,
    sizes: Ints,
    mean: Val,
    inverse: Val,
    weight: Any,
    bias: Any,
    wanted: Wanted,
) -> list[Val | None]:
    standard, outer = (x - mean) * inverse, range(x.rank - len(sizes))
    scaled = gradient if weight is None else gradient * weight
    by_input = _through_standardizing(b, scaled, standard, inverse, range(-len(sizes), 0))
    sums = (reduction.sum_(b, part, outer) for part in (gradient * standard, gradient))
    return _chosen(wanted, by_input, *sums)


@aten("native_group_norm_backward")
def group_norm(
    b: Builder, gradient: Val, x: Val, mean: Val, inverse: Val, weight: Val | None, *settings: Any
) -> list[Val | None]:
    *_, groups, wanted = settings
    scaled = gradient if weight is None else gradient * per_channel(b, weight, x.rank)
    grouped, scaled = (b.reshape(part, b.dim(x, 0), groups, -1) for part in (x, scaled))
    standard = (grouped - mean[..., None]) * inverse[..., None]
    by_input = _through_standardizing(b, scaled, standard, inverse[..., None], [2])
    parts = (gradient * b.reshape(standard, b.shape(x)), gradient)
    sums = (reduction.sum_(b, part, [0, *range(2, x.rank)]) for part in parts)
    return _chosen(wanted, b.reshape(by_input, b.shape(x)), *sums)

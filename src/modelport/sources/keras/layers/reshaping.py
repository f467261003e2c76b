"""Layers that move, repeat, add or drop elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops.layout import to_channels_last
from modelport.ops.resize import repeat
from modelport.sources.keras.context import Context, op
from modelport.sources.keras.layers.convolution import per_axis, spatially
from modelport.sources.keras.layers.images import interpolate, restore_type


@op("Reshape")
def reshape(b: Builder, x: Val, *, target_shape: list[int]) -> Val:
    return b.reshape(x, b.dim(x, 0), target_shape)


@op("Flatten")
def flatten(b: Builder, x: Val, *, data_format: str | None = None) -> Val:
    if data_format == "channels_first" and x.rank > 2:
        x = to_channels_last(b, x)
    return x if x.rank == 2 else b.Flatten(x)


@op("Permute")
def permute(b: Builder, x: Val, *, dims: list[int]) -> Val:
    return b.transpose(x, [0, *dims])


@op("RepeatVector")
def repeat_vector(b: Builder, x: Val, *, n: int) -> Val:
    return b.Expand(b.unsqueeze(x, [1]), [1, n, 1])


def _sides(amounts: Any, rank: int) -> tuple[list[int], list[int]]:
    """The amounts before and after each spatial axis."""
    given = np.asarray(amounts)
    pairs = np.broadcast_to(given[:, None] if given.ndim == 1 and rank > 1 else given, (rank, 2))
    return pairs[:, 0].tolist(), pairs[:, 1].tolist()


@op("ZeroPadding1D", "ZeroPadding2D", "ZeroPadding3D")
def zero_padding(b: Builder, x: Val, *, padding: Any, data_format: str | None = None) -> Val:
    first = 2 if data_format == "channels_first" else 1
    return b.pad(x, *_sides(padding, x.rank - 2), axes=range(first, first + x.rank - 2))


@op("Cropping1D", "Cropping2D", "Cropping3D")
def cropping(b: Builder, x: Val, *, cropping: Any, data_format: str | None = None) -> Val:
    cuts = [slice(a, -z or None) for a, z in zip(*_sides(cropping, x.rank - 2), strict=True)]
    return x[(slice(None),) * (2 if data_format == "channels_first" else 1) + tuple(cuts)]


@op("UpSampling1D", "UpSampling2D", "UpSampling3D")
def up_sampling(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    size: Any,
    data_format: str | None = None,
    interpolation: str = "nearest",
) -> Val:
    factors = per_axis(size, x.rank - 2)
    if interpolation == "nearest":
        is_copy = math.prod(factors) == 1
        return x if is_copy else spatially(b, x, data_format, lambda x: repeat(b, x, factors))

    def compute(x: Val) -> Val:
        y = interpolate(b, x, b.shape(x, 2) * factors, interpolation, scales=factors)
        return restore_type(b, y, x.dtype, layer)

    return spatially(b, x, data_format, compute)

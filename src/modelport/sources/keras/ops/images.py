"""Keras 2's operations on images, from `tf.nn` and `tf.image`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops import pooling, resampling
from modelport.ops.layout import per_channel, to_channels_first, to_channels_last
from modelport.ops.normalization import lrn_by_radius
from modelport.ops.padding import Padding, Window
from modelport.ops.patches import extract_patches
from modelport.sources.keras.context import WAYS_OUT, op
from modelport.sources.keras.layers.convolution import per_axis
from modelport.sources.keras.operands import Operand, promoted, tensor

Sizes = int | Sequence[int]


def _padding(x: Val, padding: object) -> Padding:
    if x.rank != 4 or padding not in ("SAME", "VALID"):
        raise Refusal(f"only images with VALID or SAME padding are supported. {WAYS_OUT}")
    return "same" if padding == "SAME" else "valid"


def _spatial(sizes: Sizes, is_last: bool = True) -> list[int]:
    """The sizes for the rows and the columns. TensorFlow also takes one for each axis."""
    given = np.ravel(sizes).tolist()
    if len(given) != 4:
        return list(per_axis(sizes, 2))
    if given[0] != 1 or given[3 if is_last else 1] != 1:
        raise Refusal(f"the window {given} moves over the batch or the channels")
    return list(given[1:3] if is_last else given[2:])


@op("tf.nn.bias_add")
def bias_add(b: Builder, x: Val, bias: Operand, *, data_format: str | None = None) -> Val:
    x, shift = promoted(b, x, bias)
    return x + (per_channel(b, shift, x.rank) if (data_format or "").startswith("NC") else shift)


@op("tf.nn.max_pool2d", "tf.nn.avg_pool2d", "tf.nn.avg_pool")
def pool(
    b: Builder,
    x: Val,
    *,
    op_type: str,
    ksize: Sizes,
    strides: Sizes | None,
    padding: object,
    data_format: str | None = None,
) -> Val:
    amounts, is_max, is_last = (
        _padding(x, padding),
        op_type == "tf.nn.max_pool2d",
        data_format != "NCHW",
    )
    kernel, steps = np.ravel(ksize).tolist(), np.ravel(strides or 1).tolist()
    if is_max and is_last and len(kernel) == 4 and kernel[3] > 1:
        return pooling.max_pool_channels(b, x, kernel, steps)
    function = pooling.max_pool if is_max else pooling.average_pool
    y = function(
        b,
        to_channels_first(b, x) if is_last else x,
        _spatial(ksize, is_last),
        strides=_spatial(strides or 1, is_last),
        padding=amounts,
    )
    return to_channels_last(b, y, 4) if is_last else y


@op("tf.nn.local_response_normalization", harmless=["name"])
def lrn(
    b: Builder,
    x: Val,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Val:
    return lrn_by_radius(b, x, depth_radius, float(alpha), float(beta), float(bias))


@op("tf.image.extract_patches", harmless=["name"])
def patches(b: Builder, x: Val, *, sizes: Sizes, strides: Sizes, rates: Sizes, padding: str) -> Val:
    window = Window.of(_spatial(sizes), _spatial(strides), _spatial(rates))
    return extract_patches(b, x, window, _padding(x, padding))


@op("tf.image.resize_bilinear", "tf.image.resize_nearest_neighbor", harmless=["name"])
def resize(
    b: Builder,
    x: Val,
    size: Operand,
    *,
    op_type: str,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Val:
    return resampling.resize_images(
        b,
        x,
        tensor(b, size),
        "linear" if op_type == "tf.image.resize_bilinear" else "nearest",
        align_corners=align_corners,
        half_pixel=half_pixel_centers,
    )

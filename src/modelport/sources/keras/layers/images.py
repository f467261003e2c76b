"""Resizing and cropping of images, as on Keras's TensorFlow backend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, FLOAT, INT32, Builder, DataType, Val
from modelport.ops import resampling
from modelport.ops.arithmetic import is_float
from modelport.ops.layout import to_channels_first, to_channels_last
from modelport.ops.resize import resize, resize_nearest
from modelport.sources.keras.context import WAYS_OUT, Context, op
from modelport.sources.keras.layers.convolution import spatially

_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
}
_BOXES = ["bounding_box_format"]


def interpolate(
    b: Builder,
    x: Val,
    sizes: Any,
    method: str,
    *,
    antialias: bool = False,
    scales: Sequence[int] | None = None,
) -> Val:
    """`tf.image.resize` on `[N, C, H, W]`. Only the nearest pixels keep their type."""
    if method == "nearest":
        return resize_nearest(b, x, sizes, align_corners=False, half_pixel=True)
    x = b.cast(x, FLOAT)
    if method == "bilinear" and not antialias:
        return resize(b, x, sizes=sizes, scales=scales, mode="linear", coordinates="half_pixel")
    images, target = to_channels_last(b, x), b.cast(b.vector(sizes), INT32)
    if method == "area":
        y = resampling.resize_area(b, images, target)
    elif method == "bicubic" and not antialias:
        y = resampling.resize_bicubic(b, images, target, half_pixel=True)
    elif method in _KERNELS:
        scale = b.cast(target, FLOAT) / b.cast(b.shape(x, 2), FLOAT)
        shift = b.const([0, 0], FLOAT)
        y = resampling.scale_and_translate(
            b, images, target, scale, shift, _KERNELS[method], antialias=antialias
        )
    else:
        raise Refusal(f"the interpolation {quoted(method)} is unknown")
    return to_channels_first(b, y, 4)


def restore_type(b: Builder, resized: Val, dtype: DataType, layer: Context) -> Val:
    """Keras 3 gives resized images their type back. From 3.6 it rounds, and does not overflow."""
    if layer.version < (3, 0) or resized.dtype == dtype:
        return resized
    if layer.version >= (3, 6) and dtype.is_integer():
        limits = np.iinfo(dtype.numpy())
        resized = b.Clip(b.Round(resized), float(limits.min), float(limits.max))
    return b.cast(resized, dtype)


def on_images(b: Builder, x: Val, data_format: str | None, compute: Callable[[Val], Val]) -> Val:
    """As `spatially`, for a batch or for one image."""
    if x.rank == 3:
        return spatially(b, x[None], data_format, compute)[0]
    return spatially(b, x, data_format, compute)


def _proportional(b: Builder, x: Val, sizes: Sequence[int]) -> Val:
    """In the proportion of `sizes`: the height for this width, and the width for this height."""
    return b.shape(x, 2)[::-1] * list(sizes) / list(sizes[::-1])


def _centre(b: Builder, x: Val, sizes: Val) -> Val:
    start = (b.shape(x, 2) - sizes) / 2
    return b.slice(x, start, start + sizes, [2, 3])


def _crop_to_proportion(b: Builder, x: Val, sizes: Sequence[int]) -> Val:
    return _centre(b, x, b.Max(b.Min(_proportional(b, x, sizes), b.shape(x, 2)), 1))


@op("ops.Resize", harmless=["fill_mode"])
def resize_images(
    b: Builder,
    images: Val,
    *,
    layer: Context,
    size: list[int],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Val:
    def compute(x: Val) -> Val:
        if crop_to_aspect_ratio:
            x = _crop_to_proportion(b, x, size)
        elif pad_to_aspect_ratio:
            margins = b.Max(_proportional(b, x, size) - b.shape(x, 2), 0) / 2
            x = b.pad(x, margins, margins, axes=[2, 3], value=fill_value)
        y = interpolate(b, x, size, interpolation, antialias=antialias)
        return restore_type(b, y, x.dtype, layer)

    return on_images(b, images, data_format, compute)


@op("Resizing", harmless=[*_BOXES, "fill_mode", "name", "seed"])
def resizing(
    b: Builder, x: Val, *, layer: Context, height: int, width: int, **settings: Any
) -> Val:
    y = resize_images(b, layer.floats(x), layer=layer, size=[height, width], **settings)
    return layer.floats(y)


@op("CenterCrop", harmless=_BOXES)
def center_crop(
    b: Builder, x: Val, *, layer: Context, height: int, width: int, data_format: str | None = None
) -> Val:
    """An image that is too small is cropped to the right proportion, and enlarged."""
    sizes = [height, width]

    def compute(x: Val) -> Val:
        def enlarged() -> list[Val]:
            cropped = _crop_to_proportion(b, x, sizes)
            return [layer.floats(interpolate(b, cropped, sizes, "bilinear"))]

        fits = b.ReduceMin(b.shape(x, 2) - sizes, keepdims=0) >= 0
        [y] = b.if_(b.cast(fits, BOOL), lambda: [_centre(b, x, b.vector(sizes))], enlarged)
        return b.declare(y, shape=[*x.dims[:2], *sizes])

    return on_images(b, layer.floats(x), data_format, compute)


@op("RandomCrop", harmless=_BOXES)
def random_crop(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    height: int,
    width: int,
    data_format: str | None = None,
    training: bool = False,
) -> Val:
    if training:
        raise Refusal("it is called with training=True, and its random choice is not supported")
    if layer.version >= (3, 8):
        return layer.floats(x)
    if layer.version >= (3, 0):
        raise Refusal("Keras before 3.8 crops in a way of its own. Save the model with a later one")
    return resizing(b, x, layer=layer, height=height, width=width, crop_to_aspect_ratio=True)


@op(
    "MaxNumBoundingBoxes",
    harmless=[*_BOXES, "max_number", "fill_value", "padding_value", "data_format"],
)
def limit_boxes(b: Builder, images: Val, *boxes: Val) -> Val:
    if boxes:
        raise Refusal(f"bounding boxes beside its images are not supported. {WAYS_OUT}")
    return images


@op("AutoContrast", harmless=[*_BOXES, "data_format"])
def auto_contrast(b: Builder, x: Val, *, layer: Context, value_range: list[float]) -> Val:
    x, (first, last) = layer.floats(x), value_range
    low, high = b.ReduceMin(x, [1, 2]), b.ReduceMax(x, [1, 2])
    return b.Where(high > low, (x - low) / (high - low) * (last - first) + first, x)


@op("ops.RGBToGrayscale")
def rgb_to_grayscale(b: Builder, images: Val, *, data_format: str | None = None) -> Val:
    x = images if is_float(images) else b.cast(images, FLOAT)
    shares = np.array([0.2989, 0.5870, 0.1140], x.dtype.numpy())
    is_first = data_format == "channels_first"
    gray = b.ReduceSum(
        x * (shares[:, None, None] if is_first else shares), [-3 if is_first else -1]
    )
    return b.cast(gray, images.dtype)

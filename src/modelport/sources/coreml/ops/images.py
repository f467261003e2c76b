"""Resizing, cropping and warping of images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops import resize as resizing
from modelport.ops.resampling import interpolate_axis
from modelport.ops.sampling import Interpolation, Outside, sample_image, width_and_height
from modelport.sources.coreml.common import integers, mil, on_images, pick

_NATIVE: dict[str, resizing.Coordinates] = {
    "DEFAULT": "asymmetric",
    "STRICT_ALIGN_CORNERS": "align_corners",
    "UNALIGN_CORNERS": "half_pixel",
}


def _grid(b: Builder, length: Val, count: Any, mode: str) -> Val:
    """Where `count` samples lie between 0 and `length`, along a last axis."""
    steps, total = b.cast(b.arange(count), FLOAT), b.cast(b.scalar(b.vector(count)), FLOAT)
    if mode in ("STRICT_ALIGN_CORNERS", "ALIGN_CORNERS"):
        places = steps * (length / b.Max(total - 1, 1.0))
        return b.Where(total > 1, places, length * 0.5) if mode == "ALIGN_CORNERS" else places
    places = pick(
        {
            "DEFAULT": steps * ((length + 1) / total),
            "OFFSET_CORNERS": (steps + 0.5) * (b.Max(length, 1.0) / total),
            "UNALIGN_CORNERS": (steps + 0.5) * ((length + 1) / total) - 0.5,
        },
        mode,
        "sampling mode",
    )
    return b.Max(b.Min(places, length), 0.0)


def _interpolate(b: Builder, x: Val, axis: int, count: Val, mode: str) -> Val:
    """Linear resizing of one axis, for the grids that ONNX's Resize lacks."""
    last = b.scalar(b.dim(x, axis)) - 1
    places = _grid(b, b.cast(last, FLOAT), count, mode)
    return interpolate_axis(b, x, axis, places)


def bilinear(b: Builder, x: Val, sizes: Val, mode: str) -> Val:
    if mode == "ALIGN_CORNERS" and sizes.is_const and 1 not in sizes.ints(""):
        mode = "STRICT_ALIGN_CORNERS"
    if mode not in _NATIVE:
        return _interpolate(b, _interpolate(b, x, -2, sizes[0], mode), -1, sizes[1], mode)
    return on_images(
        b, x, lambda y: resizing.resize(b, y, sizes=sizes, mode="linear", coordinates=_NATIVE[mode])
    )


def _nearest(b: Builder, x: Val, sizes: Val, *, half_pixel: bool) -> Val:
    return on_images(
        b,
        x,
        lambda y: resizing.resize_nearest(b, y, sizes, align_corners=False, half_pixel=half_pixel),
    )


def upsample(b: Builder, x: Val, scales: Sequence[float], mode: str | None) -> Val:
    """Scale the last two axes bilinearly on a grid, or with none by the nearest pixel."""
    if len(scales) != 2 or min(scales) <= 0:
        raise Refusal(f"{list(scales)} are no factors for height and width")
    if all(float(scale).is_integer() for scale in scales):
        if mode is None:
            return on_images(b, x, lambda y: resizing.repeat(b, y, scales))
        grid = _NATIVE[mode]
        return on_images(
            b, x, lambda y: resizing.resize(b, y, scales=scales, mode="linear", coordinates=grid)
        )
    sizes = b.cast(b.cast(b.shape(x, -2), FLOAT) * np.array(scales, np.float32), INT64)
    return _nearest(b, x, sizes, half_pixel=False) if mode is None else bilinear(b, x, sizes, mode)


@mil("upsample_nearest_neighbor")
def upsample_nearest_neighbor(
    b: Builder, x: Val, *, scale_factor_height: float = 1, scale_factor_width: float = 1
) -> Val:
    return upsample(b, x, [scale_factor_height, scale_factor_width], None)


@mil("upsample_bilinear")
def upsample_bilinear(
    b: Builder,
    x: Val,
    *,
    scale_factor_height: float = 1,
    scale_factor_width: float = 1,
    align_corners: bool = True,
    half_pixel_centers: bool | None = None,
) -> Val:
    if align_corners and half_pixel_centers:
        raise Refusal("it cannot both align the corners and centre the pixels")
    unaligned = "DEFAULT" if half_pixel_centers is False else "UNALIGN_CORNERS"
    mode = "STRICT_ALIGN_CORNERS" if align_corners else unaligned
    return upsample(b, x, [scale_factor_height, scale_factor_width], mode)


@mil("resize_nearest_neighbor")
def resize_nearest_neighbor(
    b: Builder, x: Val, *, target_size_height: int, target_size_width: int
) -> Val:
    return _nearest(b, x, b.vector(target_size_height, target_size_width), half_pixel=True)


@mil("resize_bilinear")
def resize_bilinear(
    b: Builder,
    x: Val,
    *,
    target_size_height: int = 1,
    target_size_width: int = 1,
    sampling_mode: str = "DEFAULT",
) -> Val:
    return bilinear(b, x, b.vector(target_size_height, target_size_width), sampling_mode)


@mil("resize")
def resize(
    b: Builder,
    x: Val,
    shape: Val,
    *,
    resized_dims: int,
    interpolation_mode: str = "LINEAR",
    sampling_mode: str = "DEFAULT",
) -> Val:
    sizes = b.vector(shape)[-resized_dims:]
    sizes = b.Where(sizes > 0, sizes, b.shape(x, -resized_dims))
    if interpolation_mode == "LINEAR" and resized_dims == 2 and x.rank > 2:
        return bilinear(b, x, sizes, sampling_mode)
    if interpolation_mode == "LINEAR":
        for axis in range(-resized_dims, 0):
            x = _interpolate(b, x, axis, sizes[axis], sampling_mode)
        return x
    if interpolation_mode != "NEAREST_NEIGHBOR" or sampling_mode != "DEFAULT" or resized_dims != 2:
        raise Refusal("nearest pixels are defined only for two axes and the default sampling")
    return _nearest(b, x, sizes, half_pixel=True)


def _sample(b: Builder, x: Val, pixels: Val, mode: str, padding: str, value: float = 0.0) -> Val:
    modes: dict[str, Interpolation] = {"bilinear": "linear", "nearest": "nearest"}
    outsides: dict[str, Outside] = {
        "constant": "constant",
        "border": "edge",
        "reflection": "reflect",
        "symmetric": "symmetric",
    }
    return sample_image(
        b,
        x,
        pixels,
        pick(modes, mode, "sampling mode"),
        pick(outsides, padding, "padding mode"),
        value,
    )


@mil("resample")
def resample(
    b: Builder,
    x: Val,
    coordinates: Val,
    *,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Val:
    places = b.cast(coordinates, FLOAT)
    if coordinates_mode != "unnormalized":
        spans = {
            "normalized_minus_one_to_one": (places + 1) * 0.5,
            "normalized_zero_to_one": places,
        }
        places = pick(spans, coordinates_mode, "coordinates mode")
        sizes = width_and_height(b, x)
        places = places * (sizes - 1) if align_corners else places * sizes - 0.5
    return _sample(b, x, places, sampling_mode, padding_mode, padding_value)


@mil("affine")
def affine(
    b: Builder,
    x: Val,
    transform_matrix: Val,
    *,
    output_height: int,
    output_width: int,
    sampling_mode: str,
    padding_mode: str,
    padding_value: float,
    coordinates_mode: str,
    align_corners: bool,
) -> Val:
    if coordinates_mode != "normalized_minus_one_to_one" or not align_corners:
        raise Refusal("Core ML defines it only for aligned corners from -1 to 1")
    across, down = (
        _grid(b, b.const(2.0), n, "STRICT_ALIGN_CORNERS") - 1 for n in (output_width, output_height)
    )
    matrices = b.reshape(transform_matrix, -1, 1, 1, 2, 3)
    by_x, by_y, shift = (matrices[..., term] for term in range(3))
    places = by_x * across[:, None] + by_y * down[:, None, None] + shift
    places = b.Expand(places, b.vector(b.dim(x, 0), 1, 1, 1))
    pixels = (places + 1) * ((width_and_height(b, x) - 1) * 0.5)
    return _sample(b, x, pixels, sampling_mode, padding_mode, padding_value)


@mil("crop_resize")
def crop_resize(
    b: Builder,
    x: Val,
    roi: Val | None = None,
    boxes: Val | None = None,
    box_indices: Val | None = None,
    *,
    target_height: int = 1,
    target_width: int = 1,
    normalized_coordinates: bool = False,
    spatial_scale: float = 1.0,
    box_coordinate_mode: str = "CORNERS_HEIGHT_FIRST",
    sampling_mode: str = "DEFAULT",
    pad_value: float = 0.0,
) -> Val:
    """Before iOS 17 it takes `roi`, whose boxes without an index apply to every image."""
    if roi is not None:
        boxes = b.reshape(roi, -1, roi.size(2))
        boxes, box_indices = (boxes[:, 1:], boxes[:, 0]) if roi.size(2) == 5 else (boxes, None)
    elif boxes is None:
        raise Refusal("it has no boxes")
    else:
        box_indices = box_indices or b.arange(b.dim(boxes, 0))
    low, high = b.split(b.cast(boxes, FLOAT) * spatial_scale, 2, 1)
    if pick({"CORNERS": False, "CENTER": True}, box_coordinate_mode.partition("_")[0], "box mode"):
        low, high = low - high * 0.5, low + high * 0.5
    places, outside = [], []
    for axis, count in ((3, target_width), (2, target_height)):
        column = int((axis == 3) == box_coordinate_mode.endswith("HEIGHT_FIRST"))
        last = b.cast(b.dim(x, axis) - 1, FLOAT)
        start, end = (v[:, column : column + 1] for v in (low, high))
        start, end = (start * last, end * last) if normalized_coordinates else (start, end)
        grid = b.unsqueeze(start + _grid(b, end - start, count, sampling_mode), [4 - axis])
        places.append(b.Expand(grid, [1, target_height, target_width]))
        outside.append((grid < -1e-4) | (grid > last + 1e-4))  # beyond the grid's own rounding
    # All the boxes are sampled as one tall picture, so that no image is copied for each of them.
    tall = b.reshape(b.stack(places, 3), 1, -1, target_width, 2)
    y = _sample(b, x, b.Expand(tall, b.vector(b.dim(x, 0), 1, 1, 1)), "bilinear", "border")
    y = b.reshape(y, b.shape(x, 0, 2), b.dim(boxes, 0), target_height, target_width)
    y = b.move_axis(b.Where(outside[0] | outside[1], pad_value, y), 2, 0)
    if box_indices is None:
        return y
    y = b.GatherND(y, integers(b, box_indices)[:, None], batch_dims=1)
    return y if roi is None else b.unsqueeze(y, [1])

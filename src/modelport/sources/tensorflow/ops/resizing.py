"""Resizing of channels-last images."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops import resampling
from modelport.sources.tensorflow.interpreter import op


@op("ResizeBilinear", "ResizeNearestNeighbor")
def resize(
    b: Builder,
    x: Val,
    size: Val,
    *,
    op_type: str,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Val:
    return resampling.resize_images(
        b,
        x,
        size,
        "linear" if op_type == "ResizeBilinear" else "nearest",
        align_corners=align_corners,
        half_pixel=half_pixel_centers,
    )


@op("ResizeBicubic")
def bicubic(
    b: Builder, x: Val, size: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    return resampling.resize_bicubic(
        b, x, size, align_corners=align_corners, half_pixel=half_pixel_centers
    )


@op("ResizeArea")
def area(b: Builder, x: Val, size: Val, *, align_corners: bool = False) -> Val:
    return resampling.resize_area(b, x, size, align_corners=align_corners)


@op("ScaleAndTranslate")
def scale_and_translate(
    b: Builder,
    x: Val,
    size: Val,
    scale: Val,
    shift: Val,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
) -> Val:
    return resampling.scale_and_translate(
        b, x, size, scale, shift, kernel_type, antialias=antialias
    )

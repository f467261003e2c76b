"""Resizing of channels-last images."""

from __future__ import annotations

from modelport.ir import FLOAT, Builder, Val
from modelport.ops import resampling, resize
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.windows import Layout


@op("ResizeBilinear")
def bilinear(
    b: Builder, x: Val, size: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    layout = Layout(b, "NHWC", 4)
    coordinates = resize.coordinates_of(align_corners, half_pixel_centers)
    image = layout.enter(b.cast(x, FLOAT))
    return layout.leave(resize.resize(b, image, sizes=size, mode="linear", coordinates=coordinates))


@op("ResizeNearestNeighbor")
def nearest(
    b: Builder, x: Val, size: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    layout = Layout(b, "NHWC", 4)
    return layout.leave(
        resize.resize_nearest(
            b, layout.enter(x), size, align_corners=align_corners, half_pixel=half_pixel_centers
        )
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

"""Resizing of channels-last images."""

from __future__ import annotations

import math
from collections.abc import Callable

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops import resize
from modelport.ops.arithmetic import polyval
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.windows import Layout

CUBIC_STEPS = 1024  # TensorFlow reads the weights of a cubic from a table of this size


@op("ResizeBilinear")
def bilinear(
    b: Builder, x: Val, size: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    layout = Layout(b, "NHWC", 4)
    coordinates: resize.Coordinates = (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )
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


def scale_of(b: Builder, source: Val, target: Val, align_corners: bool) -> Val:
    """Input pixels for each output pixel."""
    plain = b.cast(source, FLOAT) / b.cast(target, FLOAT)
    if not align_corners:
        return plain
    return b.Where(
        target > 1, b.cast(source - 1, FLOAT) / b.cast(b.Max(target - 1, 1), FLOAT), plain
    )


def source_places(
    b: Builder, source: Val, target: Val, align_corners: bool, half_pixel: bool
) -> Val:
    steps, scale = b.cast(b.arange(target), FLOAT), scale_of(b, source, target, align_corners)
    return (steps + 0.5) * scale - 0.5 if half_pixel else steps * scale


def resample(b: Builder, x: Val, size: Val, weights: Callable[[int, Val, Val], Val]) -> Val:
    """Multiply each axis by `weights(axis, source, target)`, a `[target, source]` matrix."""
    layout, targets = Layout(b, "NHWC", 4), b.vector(size)
    image = layout.enter(b.cast(x, FLOAT))
    rows, columns = (weights(i, b.dim(image, i + 2), targets[i : i + 1]) for i in (0, 1))
    return layout.leave(rows @ image @ b.transpose(columns, [1, 0]))


@op("ResizeBicubic")
def bicubic(
    b: Builder, x: Val, size: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    y, a = b.cast(with_rank(b, x, 4), FLOAT), -0.5 if half_pixel_centers else -0.75
    for axis in (1, 2):
        source = b.dim(y, axis)
        places = source_places(
            b, source, b.vector(size)[axis - 1 : axis], align_corners, half_pixel_centers
        )
        left = b.Floor(places)
        taps = b.unsqueeze(b.cast(left, INT64), [1]) + [-1, 0, 1, 2]
        fraction = b.unsqueeze(b.Round((places - left) * CUBIC_STEPS) / CUBIC_STEPS, [1])
        d = b.Abs(fraction - [-1.0, 0.0, 1.0, 2.0])
        weights = b.Where(
            d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a
        )
        if half_pixel_centers:  # pixels beyond the edge are left out instead of repeated
            weights = b.Where((taps >= 0) & (taps < source), weights, 0)
            weights = weights / b.ReduceSum(weights, [1])
        picked = b.Gather(y, b.Min(b.Max(taps, 0), source - 1), axis=axis)
        y = b.ReduceSum(picked * b.unsqueeze(weights, range(2, 5 - axis)), [axis + 1], keepdims=0)
    return y


@op("ResizeArea")
def area(b: Builder, x: Val, size: Val, *, align_corners: bool = False) -> Val:
    def weights(_: int, source: Val, target: Val) -> Val:
        scale, pixels = scale_of(b, source, target, align_corners), b.cast(b.arange(source), FLOAT)
        steps = b.unsqueeze(b.cast(b.arange(target), FLOAT), [1])
        ends = b.Where(
            pixels + 1 < b.cast(source, FLOAT), pixels + 1, math.inf
        )  # the last pixel goes on
        return b.Relu(b.Min((steps + 1) * scale, ends) - b.Max(steps * scale, pixels)) / scale

    return resample(b, x, size, weights)


def _lanczos(radius: int) -> Callable[[Builder, Val], Val]:
    def kernel(b: Builder, d: Val) -> Val:
        wave = b.Sin(d * math.pi) * b.Sin(d * (math.pi / radius)) * radius / (d * d * math.pi**2)
        return b.Where(d > radius, 0, b.Where(d <= 1e-3, 1, wave))

    return kernel


def _cubic(near: list[float], far: list[float]) -> Callable[[Builder, Val], Val]:
    return lambda b, d: b.Where(d >= 2, 0, b.Where(d >= 1, polyval(far, d), polyval(near, d)))


_KERNELS: dict[str, Callable[[Builder, Val], Val]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": lambda b, d: b.Where(d >= 1.5, 0, b.Exp(d * d * -2)),
    "box": lambda b, d: b.Where(d < 0.5, 1, b.Where(d > 0.5, 0, d)),
    "triangle": lambda b, d: b.Relu(1 - d),
    "keyscubic": _cubic([1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2]),
    "mitchellcubic": _cubic([7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9]),
}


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
    if kernel_type not in _KERNELS:
        raise Refusal(f"the kernel {quoted(kernel_type)} is unknown")

    def weights(axis: int, source: Val, target: Val) -> Val:
        inverse = 1 / scale[axis]
        steps = b.unsqueeze(b.cast(b.arange(target), FLOAT), [1])
        centres = (steps + 0.5) * inverse - inverse * shift[axis]
        distance = b.Abs(b.cast(b.arange(source), FLOAT) + 0.5 - centres)
        raw = _KERNELS[kernel_type](
            b, distance * (1 / b.Max(inverse, 1)) if antialias else distance
        )
        total = b.ReduceSum(raw, [1])
        inside = (centres >= 0) & (centres <= b.cast(source, FLOAT)) & (b.Abs(total) > 1e-35)
        return b.Where(inside, raw / total, 0)

    return resample(b, x, size, weights)

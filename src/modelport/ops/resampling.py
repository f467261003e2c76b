"""Resizing by filters that ONNX's Resize lacks. Whole images are `[N, H, W, C]`, and float32."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops.arithmetic import polyval
from modelport.ops.layout import to_channels_first, to_channels_last, with_rank
from modelport.ops.resize import coordinates_of, resize, resize_nearest

CUBIC_STEPS = 1024  # TensorFlow reads the weights of a cubic from a table of this size


def interpolate_axis(b: Builder, x: Val, axis: int, places: Val) -> Val:
    """Linear interpolation at a vector of places, none of them negative."""
    last, floor = b.dim(x, axis) - 1, b.Floor(places)
    low, high = (
        b.Gather(x, b.Min(b.cast(pixel, INT64), last), axis=axis) for pixel in (floor, floor + 1)
    )
    return low + (high - low) * b.unsqueeze(places - floor, range(1, x.rank - axis % x.rank))


def cubic_weight(b: Builder, distance: Val, a: float) -> Val:
    """Keys's cubic convolution kernel, for distances from 0 to 2."""
    near, far = [a + 2, -(a + 3), 0, 1], [a, -5 * a, 8 * a, -4 * a]
    return b.Where(distance <= 1, polyval(near, distance), polyval(far, distance))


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
    targets = b.vector(size)
    image = to_channels_first(b, with_rank(b, b.cast(x, FLOAT), 4))
    rows, columns = (weights(i, b.dim(image, i + 2), targets[i : i + 1]) for i in (0, 1))
    return to_channels_last(b, rows @ image @ b.transpose(columns, [1, 0]), 4)


def resize_bicubic(
    b: Builder, x: Val, size: Val, *, align_corners: bool = False, half_pixel: bool = False
) -> Val:
    y, a = b.cast(with_rank(b, x, 4), FLOAT), -0.5 if half_pixel else -0.75
    for axis in (1, 2):
        source = b.dim(y, axis)
        places = source_places(
            b, source, b.vector(size)[axis - 1 : axis], align_corners, half_pixel
        )
        left = b.Floor(places)
        taps = b.unsqueeze(b.cast(left, INT64), [1]) + [-1, 0, 1, 2]
        fraction = b.unsqueeze(b.Round((places - left) * CUBIC_STEPS) / CUBIC_STEPS, [1])
        weights = cubic_weight(b, b.Abs(fraction - [-1.0, 0.0, 1.0, 2.0]), a)
        if half_pixel:  # pixels beyond the edge are left out instead of repeated
            weights = b.Where((taps >= 0) & (taps < source), weights, 0)
            weights = weights / b.ReduceSum(weights, [1])
        picked = b.Gather(y, b.Min(b.Max(taps, 0), source - 1), axis=axis)
        y = b.ReduceSum(picked * b.unsqueeze(weights, range(2, 5 - axis)), [axis + 1], keepdims=0)
    return y


def resize_area(b: Builder, x: Val, size: Val, *, align_corners: bool = False) -> Val:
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
    "keyscubic": lambda b, d: b.Where(d >= 2, 0, cubic_weight(b, d, -0.5)),
    "mitchellcubic": _cubic([7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9]),
}


def scale_and_translate(
    b: Builder, x: Val, size: Val, scale: Val, shift: Val, kernel_type: str, *, antialias: bool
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


def resize_images(
    b: Builder,
    images: Val,
    size: Val,
    mode: Literal["linear", "nearest"],
    *,
    align_corners: bool,
    half_pixel: bool,
) -> Val:
    """TensorFlow's resize of `[N, H, W, C]`. Only the nearest pixels keep their type."""
    x = with_rank(b, images, 4)
    if mode == "nearest":
        x = to_channels_first(b, x)
        y = resize_nearest(b, x, size, align_corners=align_corners, half_pixel=half_pixel)
    else:
        x, coordinates = (
            to_channels_first(b, b.cast(x, FLOAT)),
            coordinates_of(align_corners, half_pixel),
        )
        y = resize(b, x, sizes=size, mode="linear", coordinates=coordinates)
    return to_channels_last(b, y, 4)

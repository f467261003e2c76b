"""Colours, crops and warps of channels-last images."""

from __future__ import annotations

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops.arithmetic import remainder
from modelport.ops.layout import with_rank
from modelport.ops.sampling import sample_pixels
from modelport.sources.tensorflow.interpreter import op


def _to_hsv(b: Builder, x: Val) -> tuple[Val, Val, Val]:
    red, green, blue = (x[..., i : i + 1] for i in range(3))
    value = b.Max(red, green, blue)
    span = value - b.Min(red, green, blue)
    sixths = b.Where(
        b.Equal(red, value),
        (green - blue) / span,
        b.Where(b.Equal(green, value), (blue - red) / span + 2, (red - green) / span + 4),
    )
    hue = b.Where(span > 0, b.Where(sixths < 0, sixths + 6, sixths) / 6, 0)
    return hue, b.Where(value > 0, span / value, 0), value


def _ramps(b: Builder, hue: Val) -> Val:
    """Red, green and blue of a pure hue."""
    return b.Clip(b.Abs(hue * 6 - [3, 2, 4]) * [1, -1, -1] + [-1, 2, 2], 0, 1)


def _to_rgb(b: Builder, hue: Val, saturation: Val, value: Val) -> Val:
    return (1 - saturation + saturation * _ramps(b, hue)) * value


@op("RGBToHSV")
def rgb_to_hsv(b: Builder, x: Val) -> Val:
    return b.concat(_to_hsv(b, x), -1)


@op("HSVToRGB")
def hsv_to_rgb(b: Builder, x: Val) -> Val:
    return _to_rgb(b, *(x[..., i : i + 1] for i in range(3)))


@op("AdjustHue")
def adjust_hue(b: Builder, x: Val, delta: Val) -> Val:
    hue, _, high = _to_hsv(b, x)
    low = b.ReduceMin(x, [-1])
    return low + (high - low) * _ramps(b, remainder(b, hue + b.cast(delta, x.dtype), 1))


@op("AdjustSaturation")
def adjust_saturation(b: Builder, x: Val, factor: Val) -> Val:
    hue, saturation, value = _to_hsv(b, x)
    return _to_rgb(b, hue, b.Clip(saturation * b.cast(factor, x.dtype), 0, 1), value)


@op("AdjustContrastv2")
def adjust_contrast(b: Builder, x: Val, factor: Val) -> Val:
    mean = b.ReduceMean(x, [-3, -2])
    return (x - mean) * b.cast(factor, x.dtype) + mean


@op("CropAndResize")
def crop_and_resize(
    b: Builder,
    x: Val,
    boxes: Val,
    images: Val,
    size: Val,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Val:
    x, boxes = with_rank(b, x, 4), with_rank(b, boxes, 2)

    def places(axis: int) -> tuple[Val, Val]:
        start, end, count = boxes[:, axis : axis + 1], boxes[:, axis + 2 : axis + 3], size[axis]
        last, steps = b.cast(b.dim(x, axis + 1) - 1, FLOAT), b.cast(b.arange(count), FLOAT)
        spaced = start * last + steps * ((end - start) * last / b.cast(b.Max(count - 1, 1), FLOAT))
        found = b.Where(count > 1, spaced, (start + end) * 0.5 * last)
        found = b.unsqueeze(found, [2 - axis])
        return found, (found >= 0) & (found <= last)

    (rows, rows_inside), (columns, columns_inside) = places(0), places(1)
    owners = b.unsqueeze(b.cast(images, INT64), [1, 2])
    crops = sample_pixels(b, x, owners, rows, columns, method == "nearest", 0.0)
    return b.Where(b.unsqueeze(rows_inside & columns_inside, [-1]), crops, extrapolation_value)


@op("ImageProjectiveTransformV2", "ImageProjectiveTransformV3", harmless=["dtype"])
def projective_transform(
    b: Builder,
    x: Val,
    transforms: Val,
    size: Val,
    fill: Val | None = None,
    *,
    interpolation: str,
    fill_mode: str = "CONSTANT",
) -> Val:
    x = with_rank(b, x, 4)
    t = [b.reshape(transforms[:, i], -1, 1, 1) for i in range(8)]
    row, column = (
        b.unsqueeze(b.cast(b.arange(size[0]), FLOAT), [1]),
        b.cast(b.arange(size[1]), FLOAT),
    )
    depth = t[6] * column + t[7] * row + 1
    rows, columns = (
        _bounded(
            b,
            (t[i] * column + t[i + 1] * row + t[i + 2]) / depth,
            b.cast(b.dim(x, axis), FLOAT),
            fill_mode,
        )
        for i, axis in ((3, 1), (0, 2))
    )
    blank = 0.0 if fill is None else b.cast(b.cast(fill, x.dtype), FLOAT)
    images = b.unsqueeze(b.arange(b.dim(x, 0)), [1, 2])
    y = sample_pixels(b, x, images, rows, columns, interpolation == "NEAREST", blank)
    return b.cast(b.Where(b.unsqueeze(b.Equal(depth, 0), [-1]), blank, y), x.dtype)


def _bounded(b: Builder, places: Val, size: Val, mode: str) -> Val:
    """Where a place beyond the image reads instead."""
    if mode == "CONSTANT":
        return places
    if mode == "REFLECT":
        period = size * 2
        below = places + period * b.Floor(-places / period)
        below = b.Where(below < -size, below + period, -below - 1)
        above = places - period * b.Floor(places / period)
        above = b.Where(above >= size, period - above - 1, above)
    elif mode == "WRAP":
        span = b.Max(size - 1, 1)
        below, above = (
            places + size * (b.Floor(-places / span) + 1),
            places - size * b.Floor(places / span),
        )
    elif mode == "NEAREST":
        below = above = places
    else:
        raise Refusal(f"the fill mode {quoted(mode)} is unknown")
    return b.Min(
        b.Max(b.Where(places < 0, below, b.Where(places > size - 1, above, places)), 0), size - 1
    )

"""Resizing, cropping and windows, where TensorFlow.js picks other pixels than Keras."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, Builder, Val
from modelport.ops.axes import along
from modelport.ops.padding import Window
from modelport.ops.resampling import interpolate_axis
from modelport.ops.resize import coordinates_of, resize
from modelport.sources.keras.context import Context
from modelport.sources.keras.layers.convolution import per_axis, spatially
from modelport.sources.keras.layers.images import on_images
from modelport.sources.tfjs.layers import AsKeras, configured, op


def _bilinear(b: Builder, x: Val, aligns_corners: bool, **target: Any) -> Val:
    coordinates = coordinates_of(aligns_corners, half_pixel=False)
    return resize(b, b.cast(x, FLOAT), mode="linear", coordinates=coordinates, **target)


def _length(b: Builder, x: Val, axis: int) -> Val:
    """Places are float64, as in JavaScript, since their rounding decides between two pixels."""
    return b.cast(b.dim(x, axis), DOUBLE)


def _steps(b: Builder, count: int) -> Val:
    return b.cast(b.arange(count), DOUBLE)


def _pixels_at(b: Builder, x: Val, axis: int, places: Val) -> Val:
    return b.Gather(x, b.Min(b.cast(b.Floor(places), INT64), b.dim(x, axis) - 1), axis=axis)


@op("UpSampling2D")
def up_sampling(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    if layer.config.get("interpolation") != "bilinear":
        return as_keras(layer, [x])
    factors, data_format = per_axis(layer.config["size"], 2), layer.config.get("data_format")
    return spatially(b, x, data_format, lambda y: _bilinear(b, y, False, scales=factors))


@op("Resizing")
def resizing(b: Builder, x: Val, *, layer: Context) -> Val:
    """`cropToAspectRatio` crops nothing. It only keeps the corners from being aligned."""
    sizes = [layer.config["height"], layer.config["width"]]
    aligns_corners = not layer.config.get("crop_to_aspect_ratio")

    def compute(y: Val) -> Val:
        if layer.config.get("interpolation") != "nearest":
            return _bilinear(b, y, aligns_corners, sizes=sizes)
        for axis, count in enumerate(sizes, 2):
            spare = int(aligns_corners and count > 1)
            places = _steps(b, count) * ((_length(b, y, axis) - spare) / (count - spare))
            y = _pixels_at(b, y, axis, places + 0.5 if aligns_corners else places)
        return y

    return on_images(b, x, None, compute)


def _sample_span(b: Builder, x: Val, axis: int, start: Val, count: int) -> Val:
    """One axis of `cropAndResize` by the nearest pixel. The box is float32, and outside is 0."""
    length, first = _length(b, x, axis), b.cast(start, DOUBLE)
    low, high = (b.cast(b.cast(edge / length, FLOAT), DOUBLE) for edge in (first, first + count))
    last = length - 1
    if count > 1:
        places = low * last + _steps(b, count) * ((high - low) * last / (count - 1))
    else:
        places = (low + high) * 0.5 * last
    is_inside = b.unsqueeze(places <= last, range(1, x.rank - axis))
    return b.Where(is_inside, _pixels_at(b, x, axis, places + 0.5), 0)


def _blend(b: Builder, x: Val, axis: int, count: int) -> Val:
    """One axis of `resizeBilinear` in float64, for integers, which its last digit can change."""
    places = _steps(b, count) * (_length(b, x, axis) / count)
    return interpolate_axis(b, x, axis, places)


@op("CenterCrop")
def center_crop(b: Builder, x: Val, *, layer: Context) -> Val:
    """It resamples a box at the centre. An image that is too small is resized whole."""
    height, width = layer.config["height"], layer.config["width"]

    def compute(y: Val) -> Val:
        spare = b.shape(y, 2) - [height, width]

        def cropped() -> list[Val]:
            top, left = spare[:1] / 2, b.Max(spare[1:] / 2, b.Min(spare[1:], 1))
            return [_sample_span(b, _sample_span(b, y, 2, top, height), 3, left, width)]

        def resized() -> list[Val]:
            if y.dtype == FLOAT:
                return [_bilinear(b, y, False, sizes=[height, width])]
            exact = _blend(b, _blend(b, b.cast(y, DOUBLE), 3, width), 2, height)
            return [b.cast(b.cast(exact, FLOAT), y.dtype)]

        [result] = b.if_(b.cast(b.ReduceMin(spare, keepdims=0) >= 0, BOOL), cropped, resized)
        return b.declare(result, shape=[*y.dims[:2], height, width])

    return on_images(b, x, None, compute)


@op("RandomHeight", "RandomWidth")
def random_size(b: Builder, x: Val) -> Val:
    raise Refusal("TensorFlow.js gives it a random size even when it predicts")


@op("DepthwiseConv2D")
def depthwise_convolution(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    """TensorFlow.js saves the dilation, but does not apply it."""
    return as_keras(configured(layer, dilation_rate=1), [x])


@op("SeparableConv2D")
def separable_convolution(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    is_per_axis = layer.has("bias") or "softmax" in str(layer.config.get("activation"))
    if layer.config.get("data_format") == "channels_first" and is_per_axis:
        raise Refusal("with channels first, TensorFlow.js takes the wrong axis for the channels")
    return as_keras(layer, [x])


def _gaps(layer: Context) -> dict[int, tuple[int, int]]:
    """The span and stride on each axis where "same" windows leave cells out between them."""
    config = layer.config
    window = Window.of(
        per_axis(config.get("kernel_size") or config["pool_size"], 3),
        per_axis(config["strides"], 3),
        per_axis(config.get("dilation_rate", 1), 3),
    )
    first = 2 if config.get("data_format") == "channels_first" else 1
    return {
        axis: (span, stride)
        for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True), first)
        if span < stride and config.get("padding") == "same"
    }


@op("Conv3D", "MaxPooling3D", "AveragePooling3D")
def window_3d(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    """In three dimensions, half of the cells behind the last window are skipped at the start."""
    for axis, (span, stride) in _gaps(layer).items():
        unused = b.Max(b.Mod(b.dim(x, axis) - 1, stride) + 1 - span, 0)
        x = b.slice(x, (unused + 1) / 2, b.dim(x, axis), [axis])
    return as_keras(layer, [x])


@op("Conv3DTranspose")
def transposed_convolution_3d(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    """Likewise, half of the cells that no window reaches move from the end to the start."""
    y = as_keras(layer, [x])
    for axis, (span, stride) in _gaps(layer).items():
        cut = (span - stride) // 2
        y = b.concat([along(y, axis, slice(cut, None)), along(y, axis, slice(cut))], axis)
    return y

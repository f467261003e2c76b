"""Convolutions: plain, depthwise, separable, transposed and unshared."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ops.convolution import (
    conv,
    conv_transpose,
    depthwise_kernel,
    kernel_from_channels_last,
)
from modelport.ops.layout import to_channels_first, to_channels_last
from modelport.ops.padding import Padding, Window
from modelport.sources.keras.context import Context, op
from modelport.sources.keras.layers.activations import activate

# The weights' shapes say the same.
_IN_WEIGHTS = ("filters", "kernel_size", "use_bias", "depth_multiplier", "lora_rank", "lora_alpha")


def per_axis(value: Any, rank: int) -> list[int]:
    """A setting that is one number, or one for each spatial axis."""
    return [int(n) for n in np.broadcast_to(value, rank)]


def spatially(b: Builder, x: Val, data_format: str | None, compute: Callable[[Val], Val]) -> Val:
    """Apply a channels-first computation to a tensor in either layout."""
    if data_format == "channels_first":
        return compute(x)
    return to_channels_last(b, compute(to_channels_first(b, x)))


def padding_of(padding: Any, window: Window | None = None) -> Padding:
    name = str(padding).lower()
    if name == "causal" and window is not None:
        return [(span - 1, 0) for span in window.spans]
    if name not in ("valid", "same"):
        raise Refusal(f"the padding {quoted(padding)} is unknown")
    return "same" if name == "same" else "valid"


def convolve(
    b: Builder, x: Val, kernel: Val, bias: Val | None, strides: Any, dilations: Any, padding: str
) -> Val:
    """Convolve with a kernel in ONNX's layout, in as many groups as its shape implies."""
    sizes = [kernel.size(axis) for axis in range(2, kernel.rank)]
    window = Window.of(sizes, per_axis(strides, len(sizes)), per_axis(dilations, len(sizes)))
    return conv(
        b,
        x,
        kernel,
        bias,
        strides=window.strides,
        dilations=window.dilations,
        padding=padding_of(padding, window),
        groups=max(x.size(1) // kernel.size(1), 1),
    )


@op(
    *("Conv1D", "Conv2D", "Conv3D"),
    *("DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D"),
    harmless=[*_IN_WEIGHTS, "groups"],
)
def convolution(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    op_type: str,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    activation: Any = None,
) -> Val:
    def compute(x: Val) -> Val:
        bias = layer.optional("bias")
        if op_type.startswith("Separable"):
            kernel = depthwise_kernel(b, layer.weight("depthwise_kernel"))
            x = convolve(b, x, kernel, None, strides, dilation_rate, padding)
            return conv(b, x, kernel_from_channels_last(b, layer.weight("pointwise_kernel")), bias)
        arrange = depthwise_kernel if op_type.startswith("Depthwise") else kernel_from_channels_last
        kernel = arrange(b, layer.weight("kernel"))
        return convolve(b, x, kernel, bias, strides, dilation_rate, padding)

    x, rank = layer.floats(x), int(op_type[-2]) + 2
    if x.rank <= rank:
        return activate(b, spatially(b, x, data_format, compute), activation, layer)
    # Keras 2 takes any number of batch axes.
    y = spatially(b, b.reshape(x, -1, b.shape(x, 1 - rank)), data_format, compute)
    return activate(b, b.reshape(y, b.shape(x, 0, 1 - rank), b.shape(y, 1)), activation, layer)


def deconvolve(
    b: Builder,
    x: Val,
    kernel: Val,
    bias: Val | None,
    strides: Any,
    dilations: Any,
    padding: str,
    output_padding: Any,
) -> Val:
    """Transposed convolution with a kernel in Keras's layout."""
    rank = kernel.rank - 2
    sizes = [kernel.size(axis) for axis in range(rank)]
    window = Window.of(sizes, per_axis(strides, rank), per_axis(dilations, rank))
    extras = output_padding if isinstance(output_padding, list) else [output_padding] * rank
    crops = []
    for span, stride, extra in zip(window.spans, window.strides, extras, strict=True):
        if padding_of(padding) == "valid":
            crops.append((0, -(max(stride - span, 0) if extra is None else extra)))
        else:
            total = span - (stride if extra is None else span % 2 + extra)
            crops.append((max(total, 0) // 2, total - max(total, 0) // 2))
    kernel = kernel_from_channels_last(b, kernel)
    return conv_transpose(
        b, x, kernel, bias, strides=window.strides, dilations=window.dilations, padding=crops
    )


@op("Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose", harmless=_IN_WEIGHTS)
def transposed_convolution(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    data_format: str | None = None,
    dilation_rate: Any = 1,
    groups: int = 1,
    activation: Any = None,
) -> Val:
    if groups != 1:
        raise Refusal("Keras has no transposed convolution in groups")

    def compute(x: Val) -> Val:
        kernel, bias = layer.weight("kernel"), layer.optional("bias")
        return deconvolve(b, x, kernel, bias, strides, dilation_rate, padding, output_padding)

    return activate(b, spatially(b, layer.floats(x), data_format, compute), activation, layer)


@op("LocallyConnected1D", "LocallyConnected2D", harmless=["filters", "use_bias"])
def locally_connected(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    kernel_size: list[int],
    strides: list[int],
    padding: str = "valid",
    data_format: str | None = None,
    implementation: int = 1,
    activation: Any = None,
) -> Val:
    if implementation != 1 or padding != "valid" or data_format == "channels_first":
        raise Refusal("only implementation 1 with channels last is supported")
    space = [x.size(axis) for axis in range(1, x.rank)]
    places = np.arange(np.prod(space)).reshape(space)
    windows = np.lib.stride_tricks.sliding_window_view(places, [*kernel_size, space[-1]])
    windows = windows[tuple(slice(None, None, stride) for stride in strides)]
    kernel = layer.weight("kernel")  # [positions, window, filters]
    patches = b.Gather(b.Flatten(x), windows.reshape(kernel.size(0), 1, -1), axis=1)
    y = b.reshape(patches @ kernel, b.dim(x, 0), windows.shape[: len(strides)], kernel.size(2))
    return activate(b, y + layer.weight("bias") if layer.has("bias") else y, activation, layer)

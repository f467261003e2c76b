"""Convolutions, and the operators that rearrange pixels around them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.convolution import (
    conv,
    conv_transpose,
    depthwise_kernel,
    kernel_from_channels_last,
)
from modelport.ops.layout import with_rank
from modelport.ops.padding import Window
from modelport.ops.patches import extract_patches, taps
from modelport.ops.pooling import lowest
from modelport.ops.resampling import resize_images
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.fusion import apply_fused
from modelport.sources.tensorflow.ops.shapes import pad
from modelport.sources.tensorflow.ops.windows import Layout

Ints = Sequence[int]
_HINTS = ("use_cudnn_on_gpu",)


def _rank(op_type: str, kernel: Val) -> int:
    return kernel.rank if op_type == "Conv" else 5 if "3D" in op_type else 4


@op("Conv", "Conv2D", "Conv3D", "DepthwiseConv2dNative", harmless=_HINTS)
def convolve(
    b: Builder,
    x: Val,
    kernel: Val,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
    batch_dims: int = 1,
    groups: int = 1,
    op_type: str,
) -> Val:
    layout = Layout(b, data_format, _rank(op_type, kernel))
    kernel, steps, gaps = (
        with_rank(b, kernel, layout.rank),
        layout.spatial(strides),
        layout.spatial(dilations),
    )
    is_depthwise = op_type.startswith("Depthwise")
    weights = (depthwise_kernel if is_depthwise else kernel_from_channels_last)(b, kernel)

    def apply(image: Val) -> Val:
        image = layout.enter(image)
        channels, count = image.dims[1], groups
        if is_depthwise:
            count = kernel.size(-2)
        elif isinstance(channels, int):  # the channels imply the groups
            count = max(channels // kernel.size(-2), 1)
        amounts = layout.padding(padding, explicit_paddings)
        return layout.leave(
            conv(b, image, weights, strides=steps, dilations=gaps, padding=amounts, groups=count)
        )

    if batch_dims != 1:
        y = apply(b.reshape(x, b.ReduceProd(b.shape(x, 0, batch_dims)), b.shape(x, batch_dims)))
        return b.reshape(y, b.shape(x, 0, batch_dims), b.shape(y, 1))
    return apply(x)


@op("FusedPadConv2D", "FusedResizeAndPadConv2D")
def resize_pad_and_convolve(
    b: Builder,
    x: Val,
    *operands: Val,
    resize_align_corners: bool = False,
    mode: str,
    strides: Ints,
    padding: str,
) -> Val:
    """What TensorFlow 1's `optimize_for_inference` makes of these three steps."""
    if x.dims[0] != 1:
        raise Refusal(
            "in a batch, TensorFlow's kernel can repeat the first image's result. Give the model a "
            "batch of 1 with --inputs, or convert the graph from before optimize_for_inference"
        )
    *size, amounts, kernel = operands
    if size:
        y = resize_images(
            b, x, size[0], "linear", align_corners=resize_align_corners, half_pixel=False
        )
        x = b.cast(y, x.dtype)
    padded = pad(b, x, amounts, mode=mode)
    window: dict[str, Any] = {"strides": strides, "padding": padding}
    return convolve(b, padded, kernel, **window, op_type="Conv2D")


@op("_FusedConv2D", "FusedDepthwiseConv2dNative", harmless=(*_HINTS, "num_args", "num_host_args"))
def fused_convolve(
    b: Builder,
    x: Val,
    kernel: Val,
    *args: Val,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    filter_format: str = "HWIO",
    dilations: Ints = (),
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
    op_type: str,
) -> Val:
    if data_format != "NHWC" or filter_format != "HWIO":
        raise Refusal("only NHWC with an HWIO kernel is supported")
    window: dict[str, Any] = {
        "strides": strides,
        "padding": padding,
        "explicit_paddings": explicit_paddings,
        "dilations": dilations,
    }
    plain = "Conv2D" if op_type == "_FusedConv2D" else "DepthwiseConv2dNative"
    y = convolve(b, x, kernel, **window, op_type=plain)
    return apply_fused(b, y, args, fused_ops, epsilon, leakyrelu_alpha)


@op(
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
    harmless=_HINTS,
)
def convolve_transposed(
    b: Builder,
    sizes: Val,
    kernel: Val,
    x: Val,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
    op_type: str,
) -> Val:
    layout = Layout(b, data_format, _rank(op_type, kernel))
    kernel, is_whole = with_rank(b, kernel, layout.rank), sizes.shape != (2,)
    if op_type.startswith("Depthwise"):
        weights, groups = depthwise_kernel(b, kernel), kernel.size(-2)
    else:
        channels = sizes[-1 if layout.is_last else 1].const if is_whole else None
        weights, groups = (
            kernel_from_channels_last(b, kernel),
            1 if channels is None else int(channels) // kernel.size(-2),
        )
    y = conv_transpose(
        b,
        layout.enter(x),
        weights,
        strides=layout.spatial(strides),
        dilations=layout.spatial(dilations),
        padding=layout.padding(padding, explicit_paddings),
        groups=groups,
        sizes=layout.spatial_part(sizes) if is_whole else sizes,
    )
    return layout.leave(y)


@op("SpaceToDepth", "DepthToSpace")
def shuffle_depth(
    b: Builder, x: Val, *, block_size: int, data_format: str = "NHWC", op_type: str
) -> Val:
    layout = Layout(b, data_format, 4)
    return layout.leave(b.node(op_type, layout.enter(x), blocksize=block_size)[0])


@op("ExtractImagePatches", "ExtractVolumePatches")
def patches(
    b: Builder, x: Val, *, ksizes: Ints, strides: Ints, rates: Ints = (), padding: str
) -> Val:
    layout = Layout(b, "NHWC", len(ksizes))
    window = Window.of(*map(layout.spatial, (ksizes, strides, rates)))
    return extract_patches(b, x, window, layout.padding(padding))


@op("Dilation2D")
def dilation(b: Builder, x: Val, kernel: Val, *, strides: Ints, rates: Ints, padding: str) -> Val:
    layout = Layout(b, "NHWC", 4)
    window = Window.of(
        [kernel.size(0), kernel.size(1)], layout.spatial(strides), layout.spatial(rates)
    )
    if not x.dtype.is_floating_point():
        raise Refusal("only floating-point input is supported")
    seen = taps(b, layout.enter(x), window, layout.padding(padding), lowest(x.dtype))
    heights = b.reshape(kernel, len(seen), -1, 1, 1)
    return layout.leave(b.Max(*(tap + heights[i] for i, tap in enumerate(seen))))

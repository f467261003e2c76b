"""Layers of networks, resizing and the Fourier transform. Images have their channels last."""

from __future__ import annotations

import struct
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops import fourier, resampling
from modelport.ops.convolution import conv, conv_transpose
from modelport.ops.einsum import swap_last_axes
from modelport.ops.layout import to_channels_first, to_channels_last
from modelport.ops.normalization import l2_normalize, lrn_by_radius
from modelport.ops.pooling import average_pool, max_pool
from modelport.sources.tflite.interpreter import Site, op
from modelport.sources.tflite.ops.elementwise import fused
from modelport.sources.tflite.quantization import linear

# From each operator's order of a kernel's axes to ONNX's.
_KERNELS = {
    "CONV_2D": [0, 3, 1, 2],
    "DEPTHWISE_CONV_2D": [3, 0, 1, 2],
    "TRANSPOSE_CONV": [3, 0, 1, 2],
    "CONV_3D": [4, 3, 0, 1, 2],
    "CONV_3D_TRANSPOSE": [4, 3, 0, 1, 2],
}


def _padding(name: str) -> Any:
    if name not in ("same", "valid"):
        raise Refusal(f"its {name} is unknown")
    return name


@op(*_KERNELS, harmless=["depth_multiplier"])
def convolution(
    b: Builder,
    *inputs: Val,
    node: Site,
    op_type: str,
    padding: str,
    stride_h: int,
    stride_w: int,
    stride_d: int = 1,
    dilation_h: int = 1,
    dilation_w: int = 1,
    dilation_d: int = 1,
    activation: str = "NONE",
) -> Val:
    perm, is_transposed = _KERNELS[op_type], "TRANSPOSE" in op_type
    x, kernel, *bias = (inputs[2], inputs[1], *inputs[3:]) if is_transposed else inputs
    rank = len(perm)
    x, kernel = to_channels_first(b, x, rank), b.transpose(kernel, perm)
    spatial = rank - 2
    settings = {
        "strides": [stride_d, stride_h, stride_w][-spatial:],
        "dilations": [dilation_d, dilation_h, dilation_w][-spatial:],
        "padding": _padding(padding),
    }
    if is_transposed:
        y = conv_transpose(b, x, kernel, *bias, sizes=b.vector(inputs[0])[1:-1], **settings)
    else:
        channels = x.dims[1]
        if not isinstance(channels, int):
            # The file states the size that it was made for, which implies the groups.
            stated = node.operator.inputs[0].shape[-1:] if node.operator.inputs[0] else ()
            is_depthwise = op_type == "DEPTHWISE_CONV_2D"
            channels = x.size(1) if is_depthwise else max(stated, default=1)
        y = conv(b, x, kernel, *bias, groups=max(channels // kernel.size(1), 1), **settings)
    return to_channels_last(b, fused(b, y, activation), rank)


@op("Convolution2DTransposeBias")
def transposed_convolution_with_bias(
    b: Builder, x: Val, kernel: Val, bias: Val, *, custom_options: bytes
) -> Val:
    """MediaPipe's operator. Its options are a C struct."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", custom_options)
    y = conv_transpose(
        b,
        to_channels_first(b, x, 4),
        b.transpose(kernel, _KERNELS["TRANSPOSE_CONV"]),
        bias,
        strides=[stride_h, stride_w],
        padding=_padding({1: "same", 2: "valid"}.get(padding, f"padding {padding}")),
    )
    return to_channels_last(b, y, 4)


@op("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def pooling(
    b: Builder,
    x: Val,
    *,
    op_type: str,
    padding: str,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
    activation: str = "NONE",
) -> Val:
    x, is_l2 = to_channels_first(b, x, 4), op_type == "L2_POOL_2D"
    pool = max_pool if op_type == "MAX_POOL_2D" else average_pool
    window, strides = [filter_height, filter_width], [stride_h, stride_w]
    y = pool(b, x * x if is_l2 else x, window, strides=strides, padding=_padding(padding))
    return to_channels_last(b, fused(b, b.Sqrt(y) if is_l2 else y, activation), 4)


@op("FULLY_CONNECTED")
def fully_connected(
    b: Builder,
    x: Val,
    weights: Val,
    bias: Val | None = None,
    *,
    activation: str = "NONE",
    keep_num_dims: bool = False,
    weights_format: int = 0,
) -> Val:
    if weights_format:
        raise Refusal("shuffled weights are not supported")
    if not keep_num_dims:
        x = b.reshape(x, -1, b.dim(weights, 1))
    weights, bias = b.cast(weights, x.dtype), bias and b.cast(bias, x.dtype)
    return fused(b, linear(b, x, weights, bias), activation)


@op("BATCH_MATMUL")
def batch_matmul(b: Builder, x: Val, y: Val, *, adj_x: bool = False, adj_y: bool = False) -> Val:
    if adj_y:
        y = b.transpose(y, [*range(y.rank - 2), y.rank - 1, y.rank - 2])
    return (swap_last_axes(b, x) if adj_x else x) @ y


@op("L2_NORMALIZATION")
def l2_normalization(b: Builder, x: Val, *, activation: str = "NONE") -> Val:
    return fused(b, l2_normalize(b, x, [-1], 1e-12), activation)


@op("LOCAL_RESPONSE_NORMALIZATION")
def lrn(
    b: Builder,
    x: Val,
    *,
    depth_radius: int = 0,
    bias: float = 0.0,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> Val:
    return lrn_by_radius(b, x, depth_radius, alpha, beta, bias)


@op("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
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
        "linear" if op_type == "RESIZE_BILINEAR" else "nearest",
        align_corners=align_corners,
        half_pixel=half_pixel_centers,
    )


@op("RFFT2D")
def rfft2d(b: Builder, x: Val, lengths: Val) -> fourier.Complex:
    return fourier.rfft(b, x, b.declare(lengths, shape=[2]))

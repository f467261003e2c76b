"""`keras.ops.nn` and `tf.nn`: activations and convolutions as functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.convolution import conv, depthwise_kernel, kernel_from_channels_last
from modelport.sources.keras.context import op
from modelport.sources.keras.layers.activations import FUNCTIONS, built_in
from modelport.sources.keras.layers.convolution import convolve, deconvolve, per_axis, spatially
from modelport.sources.keras.layers.images import interpolate, on_images
from modelport.sources.keras.operands import tensor

_OPERATIONS = {
    "celu": ["ops.Celu"],
    "elu": ["ops.Elu", "tf.nn.elu"],
    "gelu": ["ops.Gelu", "tf.nn.gelu"],
    "glu": ["ops.Glu"],
    "hard_shrink": ["ops.HardShrink"],
    "hard_sigmoid": ["ops.HardSigmoid"],
    "hard_silu": ["ops.HardSilu"],
    "hard_tanh": ["ops.HardTanh"],
    "leaky_relu": ["ops.LeakyRelu"],
    "log_sigmoid": ["ops.LogSigmoid", "tf.math.log_sigmoid"],
    "log_softmax": ["ops.LogSoftmax"],
    "mish": ["ops.Mish"],
    "relu": ["ops.Relu", "tf.nn.relu"],
    "relu6": ["ops.Relu6", "tf.nn.relu6"],
    "selu": ["ops.Selu", "tf.nn.selu"],
    "sigmoid": ["ops.Sigmoid", "tf.math.sigmoid"],
    "silu": ["ops.Silu", "tf.nn.silu"],
    "soft_shrink": ["ops.SoftShrink"],
    "softmax": ["ops.Softmax"],
    "softplus": ["ops.Softplus", "tf.math.softplus"],
    "softsign": ["ops.Softsign", "tf.nn.softsign"],
    "sparse_plus": ["ops.SparsePlus"],
    "sparse_sigmoid": ["ops.SparseSigmoid"],
    "sparsemax": ["ops.Sparsemax"],
    "squareplus": ["ops.Squareplus"],
    "tanh_shrink": ["ops.TanhShrink"],
}
for _function, _operations in _OPERATIONS.items():
    op(*_operations)(built_in(_function))
op("ops.ReLU")(FUNCTIONS["relu"])


@op("tf.nn.softmax", "tf.nn.log_softmax")
def tf_softmax(b: Builder, x: Val, *, op_type: str, axis: int | None = None) -> Val:
    return FUNCTIONS[op_type.removeprefix("tf.nn.")](b, x, axis=-1 if axis is None else axis)


@op("tf.nn.leaky_relu")
def tf_leaky_relu(b: Builder, x: Val, *, alpha: float = 0.2) -> Val:
    return b.LeakyRelu(x, alpha=float(alpha))


@op("ops.Threshold")
def threshold(b: Builder, x: Val, *, threshold: float, default_value: float) -> Val:
    return b.Where(x > threshold, x, default_value)


@op("ops.Conv", "ops.DepthwiseConv", "ops.SeparableConv")
def convolution(
    b: Builder,
    x: Val,
    kernel: Any,
    pointwise: Any = None,
    *,
    op_type: str,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Val:
    def compute(x: Val) -> Val:
        arrange = kernel_from_channels_last if op_type == "ops.Conv" else depthwise_kernel
        y = convolve(
            b, x, arrange(b, tensor(b, kernel, x.dtype)), None, strides, dilation_rate, padding
        )
        if pointwise is None:
            return y
        return conv(b, y, kernel_from_channels_last(b, tensor(b, pointwise, x.dtype)))

    return spatially(b, x, data_format, compute)


@op("ops.ConvTranspose")
def transposed_convolution(
    b: Builder,
    x: Val,
    kernel: Any,
    *,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Val:
    settings = strides, dilation_rate, padding, output_padding
    return spatially(
        b, x, data_format, lambda x: deconvolve(b, x, tensor(b, kernel, x.dtype), None, *settings)
    )


@op("ops.DepthToSpace", "ops.SpaceToDepth", "tf.nn.depth_to_space", "tf.nn.space_to_depth")
def shuffle(
    b: Builder, x: Val, block_size: int, *, op_type: str, data_format: str | None = None
) -> Val:
    kind = "DepthToSpace" if op_type.lower().endswith("space") else "SpaceToDepth"
    layout = "channels_first" if data_format == "NCHW" else data_format
    return spatially(b, x, layout, lambda x: b.node(kind, x, blocksize=block_size)[0])


@op("ops.ExtractPatches")
def extract_patches(
    b: Builder,
    x: Val,
    *,
    size: Any,
    strides: Any = None,
    dilation_rate: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
) -> Val:
    def compute(x: Val) -> Val:
        sizes, channels = per_axis(size, x.rank - 2), x.size(1)
        count = int(np.prod(sizes))
        picker = np.tile(np.eye(count, dtype=x.dtype.numpy()), (channels, 1)).reshape(-1, 1, *sizes)
        y = convolve(b, x, b.const(picker), None, strides or sizes, dilation_rate, padding)
        return b.Gather(y, np.arange(channels * count).reshape(channels, count).T.ravel(), axis=1)

    return on_images(b, x, data_format, compute)


@op("tf.image.resize")
def tf_resize(
    b: Builder,
    x: Val,
    size: Any,
    *,
    method: str = "bilinear",
    antialias: bool = False,
    preserve_aspect_ratio: bool = False,
) -> Val:
    if preserve_aspect_ratio:
        raise Refusal("preserve_aspect_ratio is not supported")
    return on_images(b, x, None, lambda x: interpolate(b, x, size, method, antialias=antialias))

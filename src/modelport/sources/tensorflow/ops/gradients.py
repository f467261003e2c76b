"""The gradients of common layers, which a saliency map or a physics model leaves in its graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops import gathering, resampling, scattering
from modelport.ops.convolution import conv, conv_transpose
from modelport.ops.einsum import einsum
from modelport.ops.layout import per_channel
from modelport.ops.padding import Window
from modelport.ops.patches import taps
from modelport.ops.pooling import places_of_maxima
from modelport.ops.shapes import aligned
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops import shapes
from modelport.sources.tensorflow.ops.indexing import sliced_places
from modelport.sources.tensorflow.ops.normalization import norm_layout
from modelport.sources.tensorflow.ops.windows import Layout

Ints = Sequence[int]
SELU_SCALE, SELU_FLOOR = 1.0507009873554805, 1.7580993408473768

_FORMULAS: dict[str, Callable[..., Val]] = {
    "EluGrad": lambda b, dy, y: b.Where(y < 0, dy * (y + 1), dy),
    "InvGrad": lambda b, y, dy: -dy * y * y,
    "ReciprocalGrad": lambda b, y, dy: -dy * y * y,
    "Relu6Grad": lambda b, dy, x: b.Where((x > 0) & (x < 6), dy, 0),
    "ReluGrad": lambda b, dy, x: b.Where(x > 0, dy, 0),
    "RsqrtGrad": lambda b, y, dy: dy * y * y * y * -0.5,
    "SeluGrad": lambda b, dy, y: dy * b.Where(y < 0, y + SELU_FLOOR, SELU_SCALE),
    "SigmoidGrad": lambda b, y, dy: dy * y * (1 - y),
    "SoftplusGrad": lambda b, dy, x: dy * b.Sigmoid(x),
    "SoftsignGrad": lambda b, dy, x: dy / ((size := b.Abs(x) + 1) * size),
    "SqrtGrad": lambda b, y, dy: dy * 0.5 / y,
    "TanhGrad": lambda b, y, dy: dy * (1 - y * y),
}
for _name, _formula in _FORMULAS.items():
    op(_name)(_formula)


@op("LeakyReluGrad")
def leaky_relu(b: Builder, dy: Val, x: Val, *, alpha: float = 0.2) -> Val:
    return b.Where(x > 0, dy, dy * alpha)


@op("BiasAddGrad")
def bias_add(b: Builder, dy: Val, *, data_format: str = "NHWC") -> Val:
    kept = 1 if data_format.startswith("NC") else dy.rank - 1
    return b.ReduceSum(dy, [axis for axis in range(dy.rank) if axis != kept], keepdims=0)


@op("BroadcastGradientArgs")
def broadcast_axes(b: Builder, one: Val, other: Val) -> list[Val]:
    """For each operand, the axes along which it was broadcast."""
    pair = aligned(b, one, other)
    differ = (
        b.ReduceSum(b.Abs(pair[0] - pair[1]))
        + b.cast(b.Abs(b.Size(one) - b.Size(other)), one.dtype)
        > 0
    )
    return [
        b.cast(gathering.true_places(b, b.Equal(sizes, 1) & differ), one.dtype) for sizes in pair
    ]


def _sent_back(b: Builder, dy: Val, places: Val, sizes: Val) -> Val:
    """The gradient of any operator that only picks elements, given the flat place of each pick."""
    blank = b.full(b.ReduceProd(b.vector(sizes)), 0, dy.dtype)
    return b.reshape(
        scattering.scatter_rows(b, blank, b.reshape(places, -1), b.reshape(dy, -1), "add"), sizes
    )


@op("StridedSliceGrad")
def strided_slice(
    b: Builder, sizes: Val, begin: Val, end: Val, strides: Val, dy: Val, **masks: Any
) -> Val:
    return _sent_back(b, dy, sliced_places(b, sizes, (begin, end, strides), masks), sizes)


@op("MirrorPadGrad")
def mirror_pad(b: Builder, dy: Val, paddings: Val, *, mode: str) -> Val:
    sizes = b.shape(dy) - b.vector(paddings[:, 0] + paddings[:, 1])
    return _sent_back(
        b, dy, shapes.pad(b, gathering.positions(b, sizes), paddings, mode=mode), sizes
    )


@op("ResizeNearestNeighborGrad")
def resize_nearest(
    b: Builder, dy: Val, size: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    sizes = b.vector(b.dim(dy, 0), size, b.dim(dy, 3))
    flags = {"align_corners": align_corners, "half_pixel": half_pixel_centers}
    places = resampling.resize_images(
        b, b.cast(gathering.positions(b, sizes), np.int32), b.shape(dy, 1, 3), "nearest", **flags
    )
    return _sent_back(b, dy, places, sizes)


@op("ResizeBilinearGrad")
def resize_bilinear(
    b: Builder, dy: Val, x: Val, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Val:
    def weights(_: int, resized: Val, original: Val) -> Val:
        places = resampling.source_places(b, original, resized, align_corners, half_pixel_centers)
        places = b.Min(b.Relu(places), b.cast(original - 1, FLOAT))
        return b.Relu(1 - b.Abs(places - b.unsqueeze(b.cast(b.arange(original), FLOAT), [1])))

    return b.cast(resampling.resample(b, dy, b.shape(x, 1, 3), weights), x.dtype)


@op("MaxPoolGrad", "MaxPool3DGrad", harmless=["TInput"])
def max_pool(
    b: Builder,
    x: Val,
    y: Val,
    dy: Val,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
) -> Val:
    layout = Layout(b, data_format, len(ksize))
    image, window = layout.enter(x), Window.of(layout.spatial(ksize), layout.spatial(strides), None)
    found = places_of_maxima(
        b,
        image,
        gathering.positions(b, b.shape(image)),
        window,
        layout.padding(padding, explicit_paddings),
    )
    return layout.leave(_sent_back(b, layout.enter(dy), found, b.shape(image)))


@op("AvgPoolGrad", "AvgPool3DGrad")
def average_pool(
    b: Builder,
    sizes: Val,
    dy: Val,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
) -> Val:
    layout = Layout(b, data_format, len(ksize))
    window: dict[str, Any] = {
        "strides": layout.spatial(strides),
        "padding": layout.padding(padding),
    }
    ones, space = (
        b.const(np.ones([1, 1, *layout.spatial(ksize)]), dy.dtype),
        layout.spatial_part(sizes),
    )
    shares = layout.enter(dy) / conv(b, b.full([1, 1, space], 1, dy.dtype), ones, **window)
    planes = b.reshape(shares, b.dim(shares, 0) * b.dim(shares, 1), 1, b.shape(shares, 2))
    spread = conv_transpose(b, planes, ones, sizes=space, **window)
    return layout.leave(b.reshape(spread, b.shape(shares, 0, 2), space))


@op("Conv2DBackpropFilter", "DepthwiseConv2dNativeBackpropFilter", harmless=["use_cudnn_on_gpu"])
def kernel_gradient(
    b: Builder,
    x: Val,
    sizes: Val,
    dy: Val,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    dilations: Ints = (),
    op_type: str,
) -> Val:
    layout, shape = Layout(b, data_format, 4), sizes.ints("the kernel's shape")
    image, change = layout.enter(x), layout.enter(dy)
    window = Window.of(shape[:2], layout.spatial(strides), layout.spatial(dilations))
    seen = b.stack(taps(b, image, window, layout.padding(padding, explicit_paddings)))
    if op_type.startswith("Depthwise"):
        change = b.reshape(change, b.dim(change, 0), shape[2:], b.shape(change, 2))
        return b.reshape(einsum(b, "knchw,ncmhw->kcm", [seen, change]), shape)
    if image.dims[1] != shape[2] and isinstance(image.dims[1], int):
        raise Refusal("the gradient of a grouped kernel is not supported")
    return b.reshape(einsum(b, "knchw,nohw->kco", [seen, change]), shape)


@op("FusedBatchNormGradV3")
def batch_norm(
    b: Builder,
    dy: Val,
    x: Val,
    scale: Val,
    mean: Val,
    variance: Val,
    reserve: Val,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> list[Val]:
    layout = norm_layout(b, data_format)
    change, image = (b.cast(layout.enter(v), scale.dtype) for v in (dy, x))
    axes = [0, *range(2, layout.rank)]
    inverse = per_channel(b, 1 / b.Sqrt(variance + epsilon), layout.rank)
    normal = (image - per_channel(b, mean, layout.rank)) * inverse
    sums = [b.ReduceSum(v, axes, keepdims=0) for v in (change * normal, change)]
    if is_training:
        change = change - b.ReduceMean(change, axes) - normal * b.ReduceMean(change * normal, axes)
    return [
        layout.leave(b.cast(change * inverse * per_channel(b, scale, layout.rank), x.dtype)),
        *sums,
    ]

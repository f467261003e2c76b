"""Convolutions and dense layers."""

from __future__ import annotations

import itertools
import math
from typing import Any

from modelport.errors import Refusal
from modelport.graph import INT64, Builder, Val
from modelport.nn.convolution import conv, conv_transpose
from modelport.nn.padding import Window
from modelport.readers.caffe.ops.common import Sizes, axis_of, count, merge_axes, op, per_axis
from modelport.readers.caffe.weights import Blobs

MAX_PATCH = 4096
_DEPTHWISE = ("ConvolutionDepthwise", "DepthwiseConvolution")


@op("Convolution", "Deconvolution", "Im2col", *_DEPTHWISE, harmless=["force_nd_im2col"])
def convolution(
    b: Builder,
    first: Val,
    *others: Val,
    op_type: str,
    blobs: Blobs,
    num_output: int = 0,
    bias_term: bool = True,
    group: int = 1,
    axis: int = 1,
    kernel_size: Sizes = (),
    kernel_h: int | None = None,
    kernel_w: int | None = None,
    stride: Sizes = (),
    stride_h: int | None = None,
    stride_w: int | None = None,
    pad: Sizes = (),
    pad_h: int | None = None,
    pad_w: int | None = None,
    dilation: Sizes = (),
) -> list[Val]:
    """Several bottoms are convolved with the same weights."""
    axis = axis_of(first, axis)
    rank, channels = first.rank - axis - 1, first.size(axis)
    window = Window.of(
        per_axis("kernel", kernel_size, kernel_h, kernel_w, rank),
        per_axis("stride", stride, stride_h, stride_w, rank, 1),
        per_axis("dilation", dilation, None, None, rank, 1),
    )
    pads = per_axis("pad", pad, pad_h, pad_w, rank, 0)
    if op_type in _DEPTHWISE:
        if group not in (1, channels):
            raise Refusal(f"it has {group} groups for {channels} channels")
        group, num_output = channels, num_output or channels
    if op_type != "Im2col":
        if not num_output or not group or channels % group or num_output % group:
            raise Refusal(f"{channels} inputs and {num_output} outputs make no {group} groups")
        wide, split = (channels, num_output)[:: 1 if op_type == "Deconvolution" else -1]
        kernel = blobs.take(0, "weight", [wide, split // group, *window.kernel])
        bias = blobs.take(1, "bias", [num_output]) if bias_term else None
    attrs: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
    attrs |= {"padding": list(zip(pads, pads, strict=True)), "groups": group}

    def convolve(x: Val) -> Val:
        y = merge_axes(b, x, 0, axis)
        if op_type == "Im2col":
            y = _patches(b, y, window, pads)
        else:
            y = (conv_transpose if op_type == "Deconvolution" else conv)(
                b, y, kernel, bias, **attrs
            )
        if any(isinstance(size, int) and size < 1 for size in y.dims[2:]):
            raise Refusal(f"its kernel {list(window.kernel)} is larger than its input")
        return y if axis == 1 else b.reshape(y, b.shape(x, 0, axis), b.shape(y, 1))

    return [convolve(x) for x in (first, *others)]


def _patches(b: Builder, x: Val, window: Window, pads: list[int]) -> Val:
    if math.prod(window.kernel) > MAX_PATCH:
        raise Refusal(f"its kernel has over {MAX_PATCH} cells")
    x = b.pad(x, pads, pads, axes=window.axes)
    cuts = [
        [slice(i * dilation, i * dilation + 1 - span or None, stride) for i in range(size)]
        for size, dilation, span, stride in zip(
            window.kernel, window.dilations, window.spans, window.strides, strict=True
        )
    ]
    return merge_axes(b, b.stack([x[..., *cut] for cut in itertools.product(*cuts)], 2), 1, 3)


@op("InnerProduct")
def inner_product(
    b: Builder,
    x: Val,
    *,
    blobs: Blobs,
    num_output: int,
    bias_term: bool = True,
    axis: int = 1,
    transpose: bool = False,
) -> Val:
    axis = axis_of(x, axis)
    weight = blobs.take(0, "weight", [num_output, count(x, axis)][:: -1 if transpose else 1])
    bias = blobs.take(1, "bias", [num_output]) if bias_term else None
    x = merge_axes(b, x, axis)
    if axis == 1:
        return b.Gemm(x, weight, bias, transB=None if transpose else 1)
    y = x @ (weight if transpose else b.transpose(weight, [1, 0]))
    return y if bias is None else y + bias


@op("Embed")
def embed(
    b: Builder, x: Val, *, blobs: Blobs, num_output: int, input_dim: int, bias_term: bool = True
) -> Val:
    y = b.Gather(blobs.take(0, "weight", [input_dim, num_output]), b.cast(x, INT64))
    return y + blobs.take(1, "bias", [num_output]) if bias_term else y

"""Convolutions and dense layers."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val
from modelport.ops.axes import axis_of, fixed_count, merge_axes
from modelport.ops.convolution import conv, conv_transpose
from modelport.ops.padding import Window
from modelport.ops.patches import taps
from modelport.sources.caffe.ops.common import Sizes, op, per_axis
from modelport.sources.caffe.weights import Blobs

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
    axis, is_transposed = axis_of(first, axis), op_type == "Deconvolution"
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
        whole, grouped = (channels, num_output) if is_transposed else (num_output, channels)
        kernel = blobs.take(0, "weight", [whole, grouped // group, *window.kernel])
        bias = blobs.take(1, "bias", [num_output]) if bias_term else None
    attrs: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
    attrs |= {"padding": list(zip(pads, pads, strict=True)), "groups": group}

    def convolve(x: Val) -> Val:
        y = merge_axes(b, x, 0, axis)
        if op_type == "Im2col":
            y = merge_axes(b, b.stack(taps(b, y, window, attrs["padding"]), 2), 1, 3)
        else:
            y = (conv_transpose if is_transposed else conv)(b, y, kernel, bias, **attrs)
        if any(isinstance(size, int) and size < 1 for size in y.dims[2:]):
            raise Refusal(f"its kernel {list(window.kernel)} is larger than its input")
        return y if axis == 1 else b.reshape(y, b.shape(x, 0, axis), b.shape(y, 1))

    return [convolve(x) for x in (first, *others)]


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
    inputs = fixed_count(x.dims[axis:])
    weight = blobs.take(0, "weight", [inputs, num_output] if transpose else [num_output, inputs])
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

"""Convolutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, DataType, Val
from modelport.ops import convolution
from modelport.ops.padding import Padding
from modelport.sources.pytorch.ops.common import aten, fixed, per_axis

Ints = Sequence[int]


def batched(b: Builder, x: Val, spatial_rank: int, compute: Callable[[Val], Val]) -> Val:
    """PyTorch's layers also take one example without a batch axis."""
    return compute(x) if x.rank == spatial_rank + 2 else b.squeeze(compute(x[None]), [0])


def _padding(given: Ints | str, rank: int) -> Padding:
    if not isinstance(given, str):
        return [(amount, amount) for amount in per_axis(given, rank, "its padding")]
    if given not in ("same", "valid"):
        raise Refusal(f"the padding {given!r} is not supported")
    return "same" if given == "same" else "valid"


@aten("conv1d", "conv2d", "conv3d", "_convolution_mode")
def conv(
    b: Builder,
    x: Val,
    weight: Val,
    bias: Val | None = None,
    stride: Ints = (1,),
    padding: Ints | str = (0,),
    dilation: Ints = (1,),
    groups: int = 1,
    *,
    dtype: DataType,
) -> Val:
    rank = weight.rank - 2

    def convolve(images: Val) -> Val:
        return convolution.conv(
            b,
            images,
            b.cast(weight, dtype),
            bias and b.cast(bias, dtype),
            strides=per_axis(stride, rank, "its stride"),
            dilations=per_axis(dilation, rank, "its dilation"),
            padding=_padding(padding, rank),
            groups=fixed(groups, "its number of groups"),
        )

    return batched(b, b.cast(x, dtype), rank, convolve)


@aten("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def conv_transpose(
    b: Builder,
    x: Val,
    weight: Val,
    bias: Val | None = None,
    stride: Ints = (1,),
    padding: Ints = (0,),
    output_padding: Ints = (0,),
    groups: int = 1,
    dilation: Ints = (1,),
    *,
    dtype: DataType,
) -> Val:
    rank = weight.rank - 2
    crops, extras = (per_axis(part, rank, "its padding") for part in (padding, output_padding))

    def convolve(images: Val) -> Val:
        return convolution.conv_transpose(
            b,
            images,
            b.cast(weight, dtype),
            bias and b.cast(bias, dtype),
            strides=per_axis(stride, rank, "its stride"),
            dilations=per_axis(dilation, rank, "its dilation"),
            padding=[(crop, crop - extra) for crop, extra in zip(crops, extras, strict=True)],
            groups=fixed(groups, "its number of groups"),
        )

    return batched(b, b.cast(x, dtype), rank, convolve)


@aten("convolution", "_convolution")
def general(
    b: Builder,
    x: Val,
    weight: Val,
    bias: Val | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    *tuning: Any,
    dtype: DataType,
) -> Val:
    if not transposed:
        return conv(b, x, weight, bias, stride, padding, dilation, groups, dtype=dtype)
    return conv_transpose(
        b, x, weight, bias, stride, padding, output_padding, groups, dilation, dtype=dtype
    )

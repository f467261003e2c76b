"""Convolutions, pooling and products of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops import convolution, einsum, pooling
from modelport.ops.attention import scaled_dot_product_attention
from modelport.ops.ceiling import has_empty_window, rounded_up
from modelport.ops.padding import Padding, Window
from modelport.sources.coreml.common import MIL, Ints, mil, pairs, pick


def _padding(pad_type: str, pad: Ints, rank: int) -> Padding:
    if pad_type.lower() == "custom":
        return pairs(pad or [0] * 2 * rank)
    named: dict[str, Padding] = {"same": "same", "same_lower": "same_lower"}
    return pick(named | {"valid": [(0, 0)] * rank}, pad_type.lower(), "padding")


@mil("conv", "conv_transpose")
def conv(
    b: Builder,
    x: Val,
    weight: Val,
    bias: Val | None = None,
    *,
    op_type: str,
    strides: Ints | None = None,
    dilations: Ints | None = None,
    pad_type: str = "valid",
    pad: Ints = (),
    groups: int = 1,
    output_shape: Ints = (),
) -> Val:
    attrs: dict[str, Any] = {"strides": strides, "dilations": dilations, "groups": groups}
    attrs["padding"] = _padding(pad_type, pad, weight.rank - 2)
    if op_type == MIL + "conv":
        return convolution.conv(b, x, weight, bias, **attrs)
    return convolution.conv_transpose(b, x, weight, bias, sizes=output_shape[2:] or None, **attrs)


@mil("max_pool", "avg_pool", "l2_pool")
def pool(
    b: Builder,
    x: Val,
    *,
    op_type: str,
    kernel_sizes: Ints,
    strides: Ints | None = None,
    pad_type: str = "valid",
    pad: Ints = (),
    ceil_mode: bool = False,
    exclude_padding_from_average: bool = False,
) -> Val:
    window = Window.of(kernel_sizes, strides, None)
    kernel, padding = window.kernel, _padding(pad_type, pad, window.rank)
    attrs: dict[str, Any] = {"strides": window.strides, "padding": padding}
    if ceil_mode and not isinstance(padding, str):
        if has_empty_window(x, kernel, window.strides, padding):
            raise Refusal("its last window may lie outside the input")
        attrs |= rounded_up(x, kernel, window.strides, padding)
    if op_type == MIL + "max_pool":
        return pooling.max_pool(b, x, kernel, **attrs)
    if op_type == MIL + "avg_pool":
        counted = not exclude_padding_from_average
        return pooling.average_pool(b, x, kernel, count_padding=counted, **attrs)
    pads = window.fixed_pads(x, attrs["padding"])
    before, after = zip(*pads, strict=True) if pads else window.run_time_pads(b, x, padding)
    x = b.pad(x, before, after, axes=window.axes)
    return b.LpPool(x, ceil_mode=int(attrs.get("ceil_mode", 0)) or None, **window.attributes())


@mil("linear")
def linear(b: Builder, x: Val, weight: Val, bias: Val | None = None) -> Val:
    if x.dtype != weight.dtype or (bias is not None and bias.dtype != x.dtype):
        x, weight, bias = b.cast(x, FLOAT), b.cast(weight, FLOAT), bias and b.cast(bias, FLOAT)
    if x.shape is not None and x.rank == 2 and x.dtype == FLOAT:
        return b.Gemm(x, weight, bias, transB=1)
    y = x @ b.transpose(weight, [1, 0])
    return y if bias is None else y + bias


@mil("matmul")
def matmul(
    b: Builder, x: Val, y: Val, *, transpose_x: bool = False, transpose_y: bool = False
) -> Val:
    if x.dtype != y.dtype:  # from iOS 17, a constant may be of another type
        x, y = b.cast(x, FLOAT), b.cast(y, FLOAT)
    return einsum.matmul(b, x, y, transpose_x and x.rank > 1, transpose_y and y.rank > 1)


@mil("einsum")
def einsum_(b: Builder, *values: Val, equation: str) -> Val:
    """The one equation that Core ML has, in which axes of size 1 broadcast."""
    letters: Sequence[str] = list(dict.fromkeys(filter(str.isalpha, equation)))
    spelled = "".join(str(letters.index(c)) if c.isalpha() else c.strip() for c in equation)
    if spelled not in ("0123,0324->0124", "012,213->013") or len(values) != 2:
        raise Refusal(f"the equation '{equation}' is not one of Core ML's")
    x, y = (b.move_axis(value, -3, -2) for value in values)
    return b.move_axis(x @ y, -3, -2)


@mil("scaled_dot_product_attention")
def attention(b: Builder, query: Val, key: Val, value: Val, attn_mask: Val | None = None) -> Val:
    return scaled_dot_product_attention(b, query, key, value, attn_mask)

"""Convolutions. One with stored weights is a sublayer, and any other a call."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.ops.padding import ATTRIBUTES, Window, paddle_order
from modelport.targets.paddle.spelling import call, literal, per_axis


def _convolve(
    c: Code,
    x: Any,
    weight: Operand,
    bias: Operand | None,
    window: Window,
    group: int,
    transposed: bool = False,
    **settings: Any,
) -> str:
    if window.rank > 3:
        raise Refusal("Paddle convolves over at most three axes")
    settings = {
        "stride": per_axis(window.strides, 1),
        **settings,
        "dilation": per_axis(window.dilations, 1),
        "groups": group if group > 1 else None,
    }
    if weight.is_const:
        channels = weight.size(1) * group, weight.size(0)
        constructor = call(
            f"nn.Conv{window.rank}D{'Transpose' * transposed}",
            *(channels[::-1] if transposed else channels),
            per_axis(window.kernel),
            **settings,
            bias_attr=None if bias else False,
        )
        if layer := c.sublayer(constructor, weight=weight, bias=bias):
            return f"{layer}({x})"
    function = f"F.conv{window.rank}d{'_transpose' * transposed}"
    return call(function, x, weight, bias=bias, **settings)


@op("Conv", harmless=ATTRIBUTES)
def conv(
    c: Code, x: Operand, weight: Operand, bias: Operand | None = None, *, group: int = 1
) -> str:
    window = Window.of(x, c.node.attrs, weight)
    padding, padded = window.padding, str(x)
    if padding is None or min(window.pads or [0]) < 0:
        axes = list(range(2, 2 + window.rank))
        padded = call("pad", x, window.amounts, literal("constant"), axes=axes)
        padding = 0
    return _convolve(c, padded, weight, bias, window, group, padding=padding or None)


@op("ConvTranspose", harmless=ATTRIBUTES)
def conv_transpose(
    c: Code,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    group: int = 1,
    output_padding: list[int] | None = None,
    output_shape: list[int] | None = None,
) -> str | Val:
    window = Window.of(x, c.node.attrs, weight)
    rank, spans, strides = window.rank, window.spans, window.strides
    extra = output_padding or [0] * rank
    if output_shape:
        whole = [(x.size(2 + i) - 1) * strides[i] + spans[i] + extra[i] for i in range(rank)]
        totals = [a - z for a, z in zip(whole, output_shape[-rank:], strict=True)]
        pads = window.shared([max(total, 0) for total in totals])
        extra = [amount - min(total, 0) for amount, total in zip(extra, totals, strict=True)]
    elif window.auto_pad.startswith("SAME"):
        totals = [spans[i] + extra[i] - strides[i] for i in range(rank)]
        pads = window.shared([max(total, 0) for total in totals])
        extra = [amount - min(total, 0) for amount, total in zip(extra, totals, strict=True)]
    else:
        pads = window.pads or []
    # What is added at the end and what is cut there cancel out.
    after = [cut - added for cut, added in zip(pads[rank:], extra, strict=True)]
    extra = [max(-amount, 0) for amount in after]
    pads = pads[:rank] + [max(amount, 0) for amount in after]
    if min(pads) < 0 or any(added >= step for added, step in zip(extra, strides, strict=True)):
        b, attrs = c.b, {"group": group, "strides": strides, "dilations": window.dilations}
        y = b.ConvTranspose(x, weight, **attrs)
        y = b.pad(y, [-n for n in pads[:rank]], [-n for n in after], axes=range(2, 2 + rank))
        return y + b.reshape(bias, -1, [1] * rank) if bias else y
    settings = {"padding": paddle_order(pads) or None, "output_padding": per_axis(extra, 0)}
    return _convolve(c, x, weight, bias, window, group, transposed=True, **settings)


@op("DeformConv", harmless=ATTRIBUTES)
def deform_conv(
    c: Code,
    x: Operand,
    weight: Operand,
    offset: Operand,
    bias: Operand | None = None,
    mask: Operand | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
) -> str:
    window = Window.of(x, c.node.attrs, weight)
    if window.rank != 2:
        raise Refusal("Paddle's deformable convolution has two axes")
    padded = str(x)
    if any(window.pads or ()):
        padded = call("pad", x, window.amounts, literal("constant"), axes=[2, 3])
    # Paddle wants as many filters for each group of offsets, so each comes that many times.
    copies = offset_group if weight.size(0) % offset_group else 1
    kernel, shift = (
        v and (f"{v}.repeat_interleave({copies}, 0)" if copies > 1 else v) for v in (weight, bias)
    )
    text = call(
        "paddle.vision.ops.deform_conv2d",
        *(padded, offset, kernel, shift),
        stride=window.strides,
        dilation=window.dilations,
        deformable_groups=offset_group,
        groups=group,
        mask=mask,
    )
    return f"{text}[:, ::{copies}]" if copies > 1 else text

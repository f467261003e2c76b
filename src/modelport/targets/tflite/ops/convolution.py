"""Convolutions and transposed convolutions."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.ops.layout import per_channel, to_channels_last
from modelport.ops.padding import window_of
from modelport.passes.definitions import windows
from modelport.passes.matching import is_all
from modelport.targets.tflite.ops.images import built_in_padding, on_channels_last, spatial
from modelport.targets.tflite.selector import Selector, layer


@layer("Conv", harmless=["kernel_shape"])
def convolution(b: Selector, x: Val, kernel: Val, bias: Val | None = None, **attrs: Any) -> Val:
    window, padding = window_of(windows.kernel_sizes(kernel), attrs)
    groups, rank = attrs.get("group", 1), kernel.rank
    if window.rank > 3:
        raise Refusal("LiteRT convolves at most three axes")
    x = b.declare(x, shape=[None, kernel.size(1) * groups, *[None] * window.rank])
    if window.rank == 3 and groups > 1:
        parts = [b.split(x, groups, 1), b.split(kernel, groups)]
        parts += [b.split(bias, groups)] if bias else []
        settings = attrs | {"group": None}
        return b.concat([b.Conv(*own, **settings) for own in zip(*parts, strict=True)], 1)
    mode, pixels = built_in_padding(b, x, window, padding), to_channels_last(b, x)
    if mode is None:
        pixels = b.pad(pixels, *window.amounts(b, x, padding), axes=range(1, rank - 1))
    options = spatial("stride", window.strides) | spatial("dilation", window.dilations)
    row = 1 if window.rank == 1 else None
    if window.rank == 3:
        name, weights = "CONV_3D", b.arranged(kernel, [2, 3, 4, 1, 0])
    elif groups > 1 and kernel.size(1) == 1:
        name, weights = "DEPTHWISE_CONV_2D", b.arranged(kernel, [*range(1, rank), 0], row)
        options["depth_multiplier"] = kernel.size(0) // groups
    else:
        name, weights = "CONV_2D", b.arranged(kernel, [0, *range(2, rank), 1], row)
    shift = bias or np.zeros(kernel.size(0), x.dtype.numpy())
    return on_channels_last(
        b, name, pixels, lambda x: [x, weights, shift], padding=mode or "valid", **options
    )


@layer("ConvTranspose", harmless=["kernel_shape"])
def transposed(b: Selector, x: Val, kernel: Val, bias: Val | None = None, **attrs: Any) -> Val:
    window, padding = window_of(windows.kernel_sizes(kernel), attrs)
    if attrs.get("group", 1) > 1 or window.is_dilated or window.rank > 2:
        spread, mirrored = windows.as_convolution(b, x, kernel, attrs)
        return b.Conv(spread, mirrored, bias, group=attrs.get("group"), dilations=window.dilations)
    first, last = windows.crops(b, x, window, padding, attrs)
    surplus = np.subtract(window.spans, window.strides)
    if is_all(b.vector(first, last), 0):
        mode, sizes = "valid", b.shape(x, 2) * list(window.strides) + surplus
    elif surplus.min() >= 0 and is_all(b.vector(first - surplus // 2, first + last - surplus), 0):
        mode, sizes = "same", b.shape(x, 2) * list(window.strides)
    else:
        only_crops = b.sizes.is_natural(b.vector(first, last))
        whole = b.ConvTranspose(x, kernel, bias if only_crops else None, strides=window.strides)
        y = b.pad(whole, -first, -last, axes=window.axes)
        return y if bias is None or only_crops else y + per_channel(b, bias, kernel.rank)
    is_row = window.rank == 1
    shape = b.int32(b.vector(b.dim(x, 0), [1] * is_row, sizes, kernel.size(1)))
    weights = b.arranged(kernel, [1, *range(2, kernel.rank), 0], 1 if is_row else None)
    return on_channels_last(
        b,
        "TRANSPOSE_CONV",
        to_channels_last(b, x),
        lambda x: [shape, weights, x, bias],
        padding=mode,
        **spatial("stride", window.strides),
    )

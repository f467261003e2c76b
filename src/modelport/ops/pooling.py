"""Max and average pooling, of any spatial rank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, DataType, Val
from modelport.ops.layout import with_rank
from modelport.ops.padding import Padding, Window
from modelport.ops.patches import taps


def lowest(dtype: DataType) -> float:
    """The value that loses every comparison."""
    return -np.inf if dtype.is_floating_point() else np.iinfo(dtype.numpy()).min


def _native(x: Val, window: Window, padding: Padding, ceil_mode: bool) -> dict[str, Any] | None:
    """The attributes that say this padding, if there are any."""
    pads = window.fixed_pads(x, padding)
    if pads is None:
        auto_pad = window.auto_pad(padding)
        return None if auto_pad is None else {**window.attributes(), "auto_pad": auto_pad}
    if any(min(pad) < 0 for pad in pads):
        return None
    return {**window.attributes(pads), "ceil_mode": int(ceil_mode) or None}


def max_pool(
    b: Builder,
    x: Val,
    kernel: Sequence[int],
    *,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    padding: Padding = "valid",
    ceil_mode: bool = False,
) -> Val:
    """Pool `[N, C, *space]`. `ceil_mode` adds no window that starts in the padding."""
    window = Window.of(kernel, strides, dilations)
    x = with_rank(b, x, window.rank + 2)
    if (attrs := _native(x, window, padding, ceil_mode)) is not None:
        return b.MaxPool(x, **attrs)
    return max_pool_after_padding(b, x, window, padding, ceil_mode)


def max_pool_after_padding(
    b: Builder, x: Val, window: Window, padding: Padding, ceil_mode: bool
) -> Val:
    padded = b.pad(x, *window.amounts(b, x, padding), axes=window.axes, value=lowest(x.dtype))
    return b.MaxPool(padded, ceil_mode=int(ceil_mode) or None, **window.attributes())


def average_pool(
    b: Builder,
    x: Val,
    kernel: Sequence[int],
    *,
    strides: Sequence[int] | None = None,
    padding: Padding = "valid",
    ceil_mode: bool = False,
    count_padding: bool = False,
) -> Val:
    """Pool `[N, C, *space]`. Cells that `ceil_mode` adds beyond the padding never count."""
    window = Window.of(kernel, strides, None)
    x = with_rank(b, x, window.rank + 2)
    if (attrs := _native(x, window, padding, ceil_mode)) is not None:
        return b.AveragePool(x, count_include_pad=int(count_padding) or None, **attrs)
    return average_pool_after_padding(b, x, window, padding, ceil_mode, count_padding)


def average_pool_after_padding(
    b: Builder, x: Val, window: Window, padding: Padding, ceil_mode: bool, count_padding: bool
) -> Val:
    amounts = window.amounts(b, x, padding)

    def pooled(values: Val) -> Val:
        padded = b.pad(values, *amounts, axes=window.axes)
        return b.AveragePool(padded, ceil_mode=int(ceil_mode) or None, **window.attributes())

    if count_padding:
        return pooled(x)
    return pooled(x) / pooled(b.full([1, 1, b.shape(x, 2)], 1, x.dtype))


def max_pool_with_indices(
    b: Builder,
    x: Val,
    kernel: Sequence[int],
    *,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    padding: Sequence[tuple[int, int]] = (),
    ceil_mode: bool = False,
) -> tuple[Val, Val]:
    """The maxima, and the flat place of each within its channel."""
    attrs = Window.of(kernel, strides, dilations).attributes(padding)
    y, places = b.node("MaxPool", x, outputs=2, ceil_mode=int(ceil_mode) or None, **attrs)
    return y, b.Mod(places, b.ReduceProd(b.shape(x, 2)))


def max_unpool(b: Builder, x: Val, places: Val, sizes: Val) -> Val:
    """Zeros of these spatial sizes, with each value at its flat place within its channel."""
    planes = b.shape(x, 0, 2)
    zeros = b.full([planes, b.ReduceProd(sizes)], 0, x.dtype)
    y = b.ScatterElements(zeros, b.reshape(places, planes, -1), b.reshape(x, planes, -1), axis=2)
    return b.reshape(y, planes, sizes)


def places_of_maxima(b: Builder, x: Val, places: Val, window: Window, padding: Padding) -> Val:
    """For each window over `[N, C, *space]`, the entry of `places` at its first maximum."""
    seen = b.stack(taps(b, x, window, padding, lowest(x.dtype)), -1)
    candidates = b.stack(taps(b, places, window, padding), -1)
    return b.squeeze(b.GatherElements(candidates, b.ArgMax(seen, axis=-1), axis=-1), [-1])


def max_pool_channels(b: Builder, x: Val, kernel: Sequence[int], strides: Sequence[int]) -> Val:
    """The largest of each group of channels. They come last, and the sizes are for all axes."""
    if list(strides) != list(kernel) or set(kernel[:-1]) != {1}:
        raise Refusal("it pools over both the channels and the pixels")
    return b.ReduceMax(b.reshape(x, b.shape(x, 0, -1), -1, kernel[-1]), [-1], keepdims=0)

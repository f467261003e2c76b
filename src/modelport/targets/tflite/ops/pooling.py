"""Pooling over windows, and moving pixels between space and channels."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Val
from modelport.ir.functions import expand
from modelport.ir.traversal import is_used
from modelport.ops import pooling
from modelport.ops.gathering import positions
from modelport.ops.layout import to_channels_last
from modelport.ops.padding import Padding, Window, window_of
from modelport.passes.definitions import windows
from modelport.passes.folding import is_rectified
from modelport.passes.matching import is_all, made_by
from modelport.targets.tflite.ops.images import built_in_padding, on_channels_last, spatial
from modelport.targets.tflite.selector import Selector, layer


def _pooled(b: Selector, name: str, pixels: Val, window: Window, mode: str) -> Val:
    height, width = (1, *window.kernel)[-2:]
    options, channels = spatial("stride", window.strides), pixels.dims[-1]
    is_float = pixels.dtype == FLOAT and not made_by(b.current.inputs[0], "DequantizeLinear")
    if height == width == 1 and is_float and isinstance(channels, int):  # XNNPACK leaves such pools
        ones, zeros = np.ones((1, 1, 1, channels), np.float32), np.zeros(channels, np.float32)
        options |= {"padding": mode, "depth_multiplier": 1}
        return on_channels_last(
            b, "DEPTHWISE_CONV_2D", pixels, lambda x: [x, ones, zeros], **options
        )
    return on_channels_last(
        b, name, pixels, padding=mode, filter_height=height, filter_width=width, **options
    )


def _beyond(b: Selector, window: Window, after: Any, attrs: dict[str, Any]) -> Val:
    """The further padding that gives the windows of `ceil_mode`, none of which starts in it."""
    if not attrs.get("ceil_mode") or attrs.get("auto_pad", "").startswith("SAME"):
        return b.vector([0] * window.rank)
    room = b.Max(b.vector(window.spans) - 1 - b.vector(after), 0)
    return b.Min(b.vector(window.strides) - 1, room)


def _window(x: Val, attrs: dict[str, Any]) -> tuple[Window, Padding]:
    """With `ceil_mode`, one window may be far longer than its axis. It is cut, to spare padding."""
    window, padding = window_of(attrs["kernel_shape"], attrs)
    if window.is_dilated or "auto_pad" in attrs or any(attrs.get("pads", ())):
        return window, padding
    axes = zip(x.dims[2:], window.kernel, window.strides, strict=True)
    fitted = [(n, 1) if isinstance(n, int) and n < k else (k, stride) for n, k, stride in axes]
    kernel, strides = zip(*fitted, strict=True)
    return Window.of(kernel, strides, None), padding


@layer("MaxPool")
def max_pool(b: Selector, x: Val, **attrs: Any) -> Val | list[Val]:
    window, padding = _window(x, attrs)
    if any(is_used(y.value) for y in b.current.outputs[1:]):
        return [b.MaxPool(x, **attrs), _places_of_maxima(b, x, window, padding, attrs)]
    if window.is_dilated or window.rank > 2:
        return windows.pool_by_slices(b, b.current)
    mode, pixels = built_in_padding(b, x, window, padding), to_channels_last(b, x)
    if mode is None:
        before, after = window.amounts(b, x, padding)
        after = b.vector(after) + _beyond(b, window, after, attrs)
        fill = None if _is_never_negative(x) else pooling.lowest(x.dtype)  # XNNPACK pads with zeros
        pixels = b.pad(pixels, before, after, axes=range(1, x.rank - 1), value=fill)
    return _pooled(b, "MAX_POOL_2D", pixels, window, mode or "valid")


def _is_never_negative(x: Val) -> bool:
    reading = made_by(x, "DequantizeLinear")
    if reading is None:
        return is_rectified(x)
    zero_point = reading.input(2)
    return bool(
        np.all((0 if zero_point is None else zero_point.const) == reading.inputs[0].dtype.min)
    )


def _places_of_maxima(
    b: Selector, x: Val, window: Window, padding: Padding, attrs: dict[str, Any]
) -> Val:
    pads = window.fixed_pads(x, padding)
    if pads is None:
        raise Refusal("its places need a padding that is fixed")
    beyond = _beyond(b, window, [after for _, after in pads], attrs).ints("")
    pads = [(before, after + more) for (before, after), more in zip(pads, beyond, strict=True)]
    order = [0, 1, *(window.axes[::-1] if attrs.get("storage_order") else window.axes)]
    places = b.transpose(positions(b, b.Gather(b.shape(x), order)), order)
    return pooling.places_of_maxima(b, x, places, window, pads)


@layer("AveragePool")
def average_pool(b: Selector, x: Val, **attrs: Any) -> Val:
    window, padding = _window(x, attrs)
    windows.require_agreed_mean(attrs)
    if window.is_dilated or window.rank > 2:
        return windows.pool_by_slices(b, b.current)
    mode, pixels = built_in_padding(b, x, window, padding), to_channels_last(b, x)
    before, after = (b.vector(side) for side in window.amounts(b, x, padding))
    counts_padding = attrs.get("count_include_pad") and not is_all(b.vector(before, after), 0)
    if mode == "valid" or (mode == "same" and not counts_padding):
        return _pooled(b, "AVERAGE_POOL_2D", pixels, window, mode)
    beyond = _beyond(b, window, after, attrs)
    pixels = b.pad(pixels, before, after + beyond, axes=range(1, x.rank - 1))
    y = _pooled(b, "AVERAGE_POOL_2D", pixels, window, "valid")
    if counts_padding and is_all(beyond, 0):
        return y
    # Each mean is of the whole window, where only some of its cells count.
    shares = []
    for index, (cells, stride) in enumerate(zip(window.kernel, window.strides, strict=True)):
        starts = b.arange(b.dim(y, index + 2)) * stride - before[index]
        end = b.dim(x, index + 2) + (after[index] if counts_padding else 0)
        count = b.Min(starts + cells, end) - (starts if counts_padding else b.Max(starts, 0))
        shares.append(b.along(cells / b.cast(b.Max(count, 0), y.dtype), index + 2, x.rank))
    return y * reduce(b.Mul, shares)


@layer("LpPool")
def norm_pool(b: Selector, x: Val, **attrs: Any) -> Val:
    return windows.pool_by_slices(b, b.current)


@layer("DepthToSpace")
def depth_to_space(b: Selector, x: Val, *, blocksize: int, mode: str = "DCR") -> Val:
    pixels = to_channels_last(b, x, 4)
    if mode != "DCR":  # the two modes differ only in the order of the channels
        grouped = b.reshape(pixels, -1, b.dim(x, 1) / blocksize**2, blocksize**2)
        pixels = b.reshape(b.transpose(grouped, [0, 2, 1]), b.shape(pixels))
    return on_channels_last(b, "DEPTH_TO_SPACE", pixels, block_size=blocksize)


@layer("SpaceToDepth")
def space_to_depth(b: Selector, x: Val, *, blocksize: int, mode: str = "DCR") -> Any:
    if mode != "DCR":
        return expand(b, b.current)
    return on_channels_last(b, "SPACE_TO_DEPTH", to_channels_last(b, x, 4), block_size=blocksize)

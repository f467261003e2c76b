"""Pooling, and the layers that undo it."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops.ceiling import has_empty_window, rounded_up
from modelport.ops.pooling import average_pool, max_pool, max_pool_with_indices, max_unpool
from modelport.ops.resize import repeat
from modelport.sources.caffe.ops.common import need_rank, op, per_axis

_FLOAT32 = np.finfo(np.float32)


@op("Pooling")
def pooling(
    b: Builder,
    x: Val,
    *,
    tops: int = 1,
    pool: str = "MAX",
    global_pooling: bool = False,
    round_mode: str = "CEIL",
    ceil_mode: bool = True,
    kernel_size: int | None = None,
    kernel_h: int | None = None,
    kernel_w: int | None = None,
    stride: int | None = None,
    stride_h: int | None = None,
    stride_w: int | None = None,
    pad: int | None = None,
    pad_h: int | None = None,
    pad_w: int | None = None,
) -> list[Val]:
    """A second top holds the place of each maximum within its channel."""
    need_rank(x, 4)
    strides = per_axis("stride", stride, stride_h, stride_w, 2, 1)
    pads = per_axis("pad", pad, pad_h, pad_w, 2, 0)
    if global_pooling:
        if kernel_size or kernel_h or kernel_w or any(pads) or strides != [1, 1]:
            raise Refusal("global pooling takes no kernel, stride or pad")
        if tops == 1 and pool in ("MAX", "AVE"):
            return [b.GlobalMaxPool(x) if pool == "MAX" else b.GlobalAveragePool(x)]
        kernel_h, kernel_w = x.size(2), x.size(3)
    kernel = per_axis("kernel", kernel_size, kernel_h, kernel_w, 2)
    if min(strides) < 1 or any(p >= k for p, k in zip(pads, kernel, strict=True)):
        raise Refusal(f"its kernel {kernel} must exceed its pad {pads}, and its stride be over 0")
    padding = list(zip(pads, pads, strict=True))
    window: dict[str, Any] = {"strides": strides, "padding": padding}
    ceil = ceil_mode and round_mode == "CEIL"
    if ceil and has_empty_window(x, kernel, strides, padding):
        if pool != "MAX" or tops > 1:
            raise Refusal("its last window may lie outside the input, where Caffe has no result")
        x = b.pad(x, [0, 0], [s - 1 for s in strides], axes=[2, 3], value=_FLOAT32.min)
    elif ceil:
        window |= rounded_up(x, kernel, strides, padding)
    if pool == "AVE":
        return [average_pool(b, x, kernel, count_padding=True, **window)]
    if pool == "STOCHASTIC":  # outside training, each value weighs as much as it is large
        total = average_pool(b, x, kernel, **window) + _FLOAT32.tiny
        return [average_pool(b, x * x, kernel, **window) / total]
    if pool != "MAX":
        raise Refusal(f"the method {pool} is not supported")
    if tops == 1:
        return [max_pool(b, x, kernel, **window)]
    y, places = max_pool_with_indices(b, x, kernel, **window)
    return [y, b.cast(places, FLOAT)]


@op("SPP")
def spatial_pyramid(b: Builder, x: Val, *, pyramid_height: int, pool: str = "MAX") -> Val:
    need_rank(x, 4)
    levels = pooling(b, x, pool=pool, global_pooling=True)
    for level in range(1, pyramid_height):
        window: dict[str, Any] = {}
        for side, size in (("h", x.size(2)), ("w", x.size(3))):
            kernel = -(-size >> level)
            window |= {f"kernel_{side}": kernel, f"stride_{side}": kernel}
            window[f"pad_{side}"] = ((kernel << level) - size + 1) // 2
        levels += pooling(b, x, pool=pool, **window)
    return levels[0] if len(levels) == 1 else b.concat([b.Flatten(y) for y in levels], 1)


@op("ROIPooling")
def roi_pooling(
    b: Builder, x: Val, rois: Val, *, pooled_h: int, pooled_w: int, spatial_scale: float = 1.0
) -> Val:
    rois = b.reshape(rois, b.dim(rois, 0), 5)
    return b.MaxRoiPool(x, rois, pooled_shape=[pooled_h, pooled_w], spatial_scale=spatial_scale)


@op("Upsample")
def upsample(
    b: Builder,
    x: Val,
    places: Val | None = None,
    *,
    scale: int = 0,
    scale_h: int | None = None,
    scale_w: int | None = None,
    pad_out_h: bool = False,
    pad_out_w: bool = False,
    upsample_h: int | None = None,
    upsample_w: int | None = None,
) -> Val:
    """Repeats pixels, as in YOLO. Given a pooling's second top, it unpools, as in SegNet."""
    need_rank(x, 4)
    factors = [scale_h or scale, scale_w or scale]
    if not all(factors) and not (upsample_h and upsample_w):
        raise Refusal("its scale is missing, and forks differ on the default")
    if places is None:
        if pad_out_h or pad_out_w or upsample_h or upsample_w:
            raise Refusal("an output size needs the pooling's mask as a second bottom")
        return repeat(b, x, factors)
    if upsample_h and upsample_w:
        sizes = b.vector(upsample_h, upsample_w)
    else:
        sizes = b.shape(x, 2) * factors - [int(pad_out_h), int(pad_out_w)]
    return max_unpool(b, x, b.cast(places, INT64), sizes)

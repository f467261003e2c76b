"""Pooling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from modelport.ir import Builder, Val
from modelport.ops import adaptive_pooling, ceiling, pooling
from modelport.ops.padding import Window
from modelport.sources.pytorch.ops.common import Number, aten, per_axis
from modelport.sources.pytorch.ops.convolution import Ints, batched


def spatial_rank(op_type: str) -> int:
    return next(rank for rank in (1, 2, 3) if f"{rank}d" in op_type)


def window_of(
    rank: int, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints = (1,)
) -> tuple[Window, list[tuple[int, int]]]:
    """Without a stride, windows lie side by side."""
    settings = (per_axis(part, rank, "its window") for part in (kernel, stride or kernel, dilation))
    return Window.of(*settings), [(pad, pad) for pad in per_axis(padding, rank, "its padding")]


def _rounding(x: Val, window: Window, pads: ceiling.Pads, ceil_mode: bool) -> dict[str, Any]:
    if not ceil_mode:
        return {"padding": pads}
    settings = ceiling.rounded_up(x, window.spans, window.strides, pads)
    return settings | {
        "padding": [(before, max(after, 0)) for before, after in settings["padding"]]
    }


def _with_places(b: Builder, x: Val, rank: int, pool: Callable[[Val], Sequence[Val]]) -> list[Val]:
    return list(pool(x)) if x.rank == rank + 2 else [b.squeeze(y, [0]) for y in pool(x[None])]


@aten("max_pool1d", "max_pool2d", "max_pool3d")
@aten("max_pool1d_with_indices", "max_pool2d_with_indices", "max_pool3d_with_indices")
def max_pool(
    b: Builder,
    x: Val,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil_mode: bool = False,
    *,
    op_type: str,
    result_count: int,
) -> list[Val]:
    window, pads = window_of(spatial_rank(op_type), kernel, stride, padding, dilation)

    def pool(images: Val) -> list[Val]:
        settings: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
        settings |= _rounding(images, window, pads, ceil_mode)
        y = pooling.max_pool(b, images, window.kernel, **settings)
        if result_count == 1:
            return [y]
        # A node of their own, since most models leave them unread.
        return [y, pooling.max_pool_with_indices(b, images, window.kernel, **settings)[1]]

    return _with_places(b, x, window.rank, pool)


@aten("avg_pool1d", "avg_pool2d", "avg_pool3d")
def avg_pool(
    b: Builder,
    x: Val,
    kernel: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
    *,
    op_type: str,
) -> Val:
    window, pads = window_of(spatial_rank(op_type), kernel, stride, padding)

    def average(images: Val, **settings: Any) -> Val:
        return pooling.average_pool(b, images, window.kernel, strides=window.strides, **settings)

    def pool(images: Val) -> Val:
        is_counted = count_padding and any(map(any, pads))
        y = average(images, count_padding=is_counted, **_rounding(images, window, pads, ceil_mode))
        if divisor is None:
            return y
        whole = [(pad, pad + step - 1) for (pad, _), step in zip(pads, window.strides, strict=True)]
        sums = average(images, padding=whole, count_padding=True) * (
            math.prod(window.kernel) / divisor
        )
        return b.slice(sums, [0] * window.rank, b.shape(y, 2), window.axes)

    return batched(b, x, window.rank, pool)


@aten("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d")
@aten("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def adaptive_avg_pool(b: Builder, x: Val, sizes: Sequence[Any]) -> Val:
    return batched(b, x, len(sizes), lambda v: adaptive_pooling.adaptive_average_pool(b, v, sizes))


@aten("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_max_pool(b: Builder, x: Val, sizes: Sequence[Any]) -> list[Val]:
    return _with_places(b, x, len(sizes), lambda v: adaptive_pooling.adaptive_max_pool(b, v, sizes))


@aten("max_unpool2d", "max_unpool3d")
def max_unpool(b: Builder, x: Val, places: Val, sizes: Sequence[Number], *window: Ints) -> Val:
    def unpool(images: Val) -> Val:
        return pooling.max_unpool(b, images, places, b.vector(sizes))

    return batched(b, x, len(sizes), unpool)

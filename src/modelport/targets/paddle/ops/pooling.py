"""Pooling, and the operators that undo it."""

from __future__ import annotations

import math
from typing import Any

from modelport.ir import Val
from modelport.passes.definitions.windows import require_agreed_mean
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.ops.padding import ATTRIBUTES, Window
from modelport.targets.paddle.spelling import call, per_axis


def _native(kind: str, window: Window, ceil_mode: int, **settings: Any) -> str | None:
    """A call of Paddle's own pooling, if that has the same windows."""
    if window.is_dilated or window.padding is None or window.rank > 3:
        return None
    if any(pad >= size for pad, size in zip(window.pads or [], window.kernel * 2, strict=False)):
        return None  # Paddle makes up a result for a window that holds only padding
    rounds_up = bool(ceil_mode) and window.auto_pad == "NOTSET" and max(window.strides) > 1
    ends = zip(window.kernel, window.strides, (window.pads or [])[window.rank :], strict=False)
    # Paddle keeps a last window that starts past the input, which ONNX drops.
    if rounds_up and any(stride + after > size for size, stride, after in ends):
        return None
    return call(
        f"F.{kind}_pool{window.rank}d",
        window.x,
        per_axis(window.kernel),
        stride=per_axis(window.strides),
        padding=window.padding or None,
        ceil_mode=rounds_up or None,
        **settings,
    )


def _general(helper: str, x: Any, window: Window, ceil_mode: int, **settings: Any) -> str:
    rounds_up = bool(ceil_mode) and window.auto_pad == "NOTSET"
    shape = window.kernel, window.strides, window.amounts, window.dilations
    return call(helper, x, *shape, ceil_mode=rounds_up, **settings)


@op("MaxPool", harmless=ATTRIBUTES)
def max_pool(c: Code, x: Operand, *, ceil_mode: int = 0, storage_order: int = 0) -> list[str]:
    window = Window.of(x, c.node.attrs)
    return [
        _native("max", window, ceil_mode)
        or call("first_maximum", _general("windows", x, window, ceil_mode, fill=-math.inf)),
        _general("max_pool_places", x, window, ceil_mode, column_major=bool(storage_order)),
    ]


@op("AveragePool", harmless=ATTRIBUTES)
def average_pool(c: Code, x: Operand, *, ceil_mode: int = 0, count_include_pad: int = 0) -> str:
    window = Window.of(x, c.node.attrs)
    pads = window.pads
    counts_padding = bool(count_include_pad) and (pads is None or any(pads))
    require_agreed_mean(c.node.attrs)
    # Paddle counts as much padding at the end as there is at the start.
    is_even = pads is not None and pads[: window.rank] == pads[window.rank :]
    if not counts_padding or (is_even and not ceil_mode):
        exclusive = False if counts_padding else None
        if text := _native("avg", window, ceil_mode, exclusive=exclusive):
            return text
    return _general("average_pool", x, window, ceil_mode, count_padding=counts_padding)


@op("LpPool", harmless=ATTRIBUTES)
def lp_pool(c: Code, x: Operand, *, ceil_mode: int = 0, p: int = 2) -> str:
    cells = _general("windows", f"{x}.abs() ** {p}", Window.of(x, c.node.attrs), ceil_mode)
    return f"{cells}.sum(-1) ** (1 / {p})"


@op("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(c: Code, x: Operand, *, op_type: str, p: int = 2) -> str:
    if op_type == "GlobalAveragePool" and len(x.shape or ()) == 4:
        return f"F.adaptive_avg_pool2d({x}, 1)"
    if x.shape is not None and x.rank <= 2:
        return f"{x}.abs()" if op_type == "GlobalLpPool" else str(x)
    axes = f"list(range(2, {x}.ndim))" if x.shape is None else list(range(2, x.rank))
    if op_type == "GlobalLpPool":
        return f"{call('paddle.sum', f'{x}.abs() ** {p}', axes, keepdim=True)} ** (1 / {p})"
    return call(
        "paddle.amax" if op_type == "GlobalMaxPool" else "paddle.mean", x, axes, keepdim=True
    )


@op("MaxUnpool", harmless=ATTRIBUTES)
def max_unpool(c: Code, x: Operand, places: Operand, shape: Operand | None = None) -> str:
    if shape is not None:
        return call("max_unpool", x, places, shape.vector)
    window = Window.of(x, c.node.attrs)
    pads, rank = window.pads or [], window.rank
    sizes: list[str] = [x.extent(0), x.extent(1)]
    for i, stride in enumerate(window.strides):
        rest = window.kernel[i] - stride - pads[i] - pads[rank + i]
        sizes.append(f"{x.extent(2 + i)} * {stride} + {rest}")
    return f"max_unpool({x}, {places}, [{', '.join(sizes)}])"


@op("MaxRoiPool")
def max_roi_pool(
    c: Code, x: Operand, rois: Operand, *, pooled_shape: list[int], spatial_scale: float = 1.0
) -> str:
    return call("max_roi_pool", x, rois, pooled_shape, spatial_scale)


@op("Col2Im")
def columns_to_image(
    c: Code,
    x: Operand,
    image: Operand,
    block: Operand,
    *,
    dilations: list[int] | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
) -> str | Val:
    ones = [1] * image.size(0)
    settings = strides or ones, pads or [0] * 2 * len(ones), dilations or ones
    return call("columns_to_image", x, image.vector, block.vector, *settings)

"""Max and average pooling, of any spatial rank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import Builder, DataType, Val
from modelport.ops.layout import with_rank
from modelport.ops.padding import Padding, Window


def lowest(dtype: DataType) -> Any:
    """The value that loses every comparison."""
    return -np.inf if dtype.is_floating_point() else np.iinfo(dtype.numpy()).min


def _native(x: Val, window: Window, padding: Padding, ceil_mode: bool) -> dict[str, Any] | None:
    """The attributes that say this padding, if ONNX Runtime takes them."""
    pads = window.fixed_pads(x, padding)
    if pads is None:
        auto_pad = window.auto_pad(padding)
        return None if auto_pad is None else {**window.attributes(), "auto_pad": auto_pad}
    if any(max(pad) >= k or min(pad) < 0 for pad, k in zip(pads, window.kernel, strict=True)):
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
    amounts = window.amounts(b, x, padding)

    def pooled(values: Val) -> Val:
        padded = b.pad(values, *amounts, axes=window.axes)
        return b.AveragePool(padded, ceil_mode=int(ceil_mode) or None, **window.attributes())

    if count_padding:
        return pooled(x)
    return pooled(x) / pooled(b.full([1, 1, b.shape(x, 2)], 1, x.dtype))

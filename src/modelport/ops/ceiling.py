"""Pooling that rounds its number of windows up, as Caffe and Core ML define it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import Val

Pads = Sequence[tuple[int, int]]


def rounded_up(x: Val, kernel: Sequence[int], strides: Sequence[int], pads: Pads) -> dict[str, Any]:
    """The `padding` and `ceil_mode` for nn.pooling. A window that starts in the padding is dropped.

    Padding that no window reaches is cut off, or ONNX's shape inference would count that window.
    """
    trimmed, adds_window = [], False
    for size, span, stride, (before, after) in zip(x.dims[2:], kernel, strides, pads, strict=True):
        if isinstance(size, int):
            steps, rest = divmod(size + before + after - span, stride)
            adds = rest > 0 and (steps + 1) * stride < size + before
        else:
            rest, adds = 0, stride > 1
        trimmed.append((before, after if adds else after - rest))
        adds_window |= adds
    return {"padding": trimmed if adds_window else pads, "ceil_mode": adds_window}


def has_empty_window(x: Val, kernel: Sequence[int], strides: Sequence[int], pads: Pads) -> bool:
    """Without any padding, these formats keep even a last window that starts past the input."""
    return not any(map(any, pads)) and any(
        stride > span and (isinstance(size, str) or -((span - size) // stride) * stride >= size)
        for size, span, stride in zip(x.dims[2:], kernel, strides, strict=True)
    )

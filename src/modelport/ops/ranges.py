"""Evenly spaced values."""

from __future__ import annotations

from modelport.ir import INT64, Builder, Val
from modelport.ops.arithmetic import is_float


def arange(b: Builder, start: Val, stop: Val, step: Val) -> Val:
    """From `start` up to `stop`. The steps are counted in the type of the arguments."""
    start, stop, step = (b.scalar(bound) for bound in (start, stop, step))
    if not is_float(start):
        return b.Range(start, stop, step)
    # ONNX's Range leaves open how its count and its values are rounded.
    return start + b.cast(b.arange(b.Ceil((stop - start) / step)), start.dtype) * step


def linspace(b: Builder, start: Val, stop: Val, count: Val) -> Val:
    steps, last = b.arange(count), b.cast(b.Max(count - 1, 1), INT64)
    points = start + b.cast(steps, start.dtype) * ((stop - start) / b.cast(last, start.dtype))
    return b.Where(b.Equal(steps, last), stop, points)

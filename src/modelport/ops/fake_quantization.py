"""Fake quantisation: floats that are rounded to the levels of an integer type.

Each framework decides ties by its own float arithmetic, and QuantizeLinear by another. So a reader
rounds as its source does, and the pair of nodes that follows only tells runtimes of the levels.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelport.ir import FLOAT, Builder, Val
from modelport.ops.arithmetic import round_


@dataclass(frozen=True)
class NudgedRange:
    """A range that was moved so that zero is one of its levels."""

    low: Val
    high: Val
    step: Val
    zero_point: Val


def nudged_range(b: Builder, low: Val, high: Val, levels: tuple[int, int]) -> NudgedRange:
    first, last = levels
    step = (high - low) / (last - first)
    zero_point = round_(b, b.Clip(first - low / step, first, last), halves="away")
    return NudgedRange((first - zero_point) * step, (last - zero_point) * step, step, zero_point)


def marked_as_quantized(
    b: Builder, x: Val, step: Val, zero_point: Val, levels: tuple[int, int], axis: int = -1
) -> Val:
    """`x`, which lies on the levels already, behind a QuantizeLinear and a DequantizeLinear."""
    first, last = levels
    types = ("int8", "int16") if first < 0 else ("uint8", "uint16")
    dtype = next((np.dtype(name) for name in types if last <= np.iinfo(name).max), None)
    if dtype is None or x.dtype != FLOAT:
        return x
    operands, along = (step, b.cast(zero_point, dtype)), None if step.shape == () else axis
    return b.DequantizeLinear(b.QuantizeLinear(x, *operands, axis=along), *operands, axis=along)

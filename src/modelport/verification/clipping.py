"""The ranges that a statically quantised model was calibrated for, and what lies beyond them."""

from __future__ import annotations

import numpy as np

from modelport.catalog.running import Arrays
from modelport.ir.program import Program
from modelport.verification.arithmetic import grid_of

Ranges = dict[str, tuple[float, float]]


def calibrated_ranges(model: Program) -> Ranges:
    """The lowest and highest value that each float tensor can have once it is quantised."""
    ranges = {}
    for node in model.graph:
        if node.op_type == "QuantizeLinear" and (grid := grid_of(node)):
            (scale, zero), x, dtype = grid, node.inputs[0], node.outputs[0].dtype
            if x is not None and x.name and dtype and dtype.is_integer():
                ranges[x.name] = (dtype.min - zero) * scale, (dtype.max - zero) * scale
    return ranges


def overrun(ranges: Ranges, tensors: Arrays) -> float:
    """The relative error of clipping the tensors to their ranges, in all."""
    errors = []
    for name, (low, high) in ranges.items():
        if name in tensors:
            x = np.asarray(tensors[name], np.float64)
            x = x if low < 0 else np.maximum(x, 0)  # a range that starts at 0 stands for a ReLU
            step = (high - low) / 255
            beyond = x - np.clip(x, low - step, high + step)
            errors.append(np.linalg.norm(beyond) / (np.linalg.norm(x) or 1))
    return float(np.linalg.norm(errors))

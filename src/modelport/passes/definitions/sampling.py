"""Reading images at computed places, with Gathers."""

from __future__ import annotations

import itertools
from functools import reduce

from modelport.core.errors import Refusal
from modelport.ir import (
    FLOAT,
    INT64,
    Node,
    Val,
)
from modelport.passes.definitions.rewriter import Rewriter


def grid_sample(b: Rewriter, node: Node) -> Val:
    (x, grid), attrs = node.inputs, node.attrs
    mode, padding = attrs.get("mode", "linear"), attrs.get("padding_mode", "zeros")
    if mode == "cubic":
        raise Refusal("its cubic mode has no other form")
    grid, neighbours = b.cast(grid, FLOAT), []
    for axis in range(2, x.rank):
        size, at = b.cast(b.scalar(b.dim(x, axis)), FLOAT), grid[..., x.rank - 1 - axis]
        margin = 0.0 if attrs.get("align_corners") else 0.5
        span = size - (1.0 - 2 * margin)
        place = (at + 1.0) * 0.5 * span
        if padding == "reflection":
            period = b.Max(span, 1.0) * 2.0
            place = span - b.Abs(place - b.Floor(place / period) * period - span)
        place -= margin
        if padding != "zeros":
            place = b.Min(b.Max(place, 0.0), size - 1.0)
        low = b.Round(place) if mode == "nearest" else b.Floor(place)
        pairs = [(low, b.const(1.0))]
        if mode != "nearest":
            pairs = [(low, low + 1.0 - place), (low + 1.0, place - low)]
        neighbours.append(
            [
                (
                    b.cast(b.Min(b.Max(index, 0.0), size - 1.0), INT64),
                    weight * b.cast((index > -1.0) & (index < size), FLOAT),
                )
                for index, weight in pairs
            ]
        )
    pixels, terms = b.move_axis(x, 1, -1), []
    for corner in itertools.product(*neighbours):
        indices, weights = zip(*corner, strict=True)
        weight = b.cast(b.Unsqueeze(reduce(b.Mul, weights), [-1]), x.dtype)
        terms.append(b.GatherND(pixels, b.stack(indices, -1), batch_dims=1) * weight)
    return b.move_axis(reduce(b.Add, terms), -1, 1)

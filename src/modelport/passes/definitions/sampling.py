"""Reading images at computed places, with Gathers."""

from __future__ import annotations

import itertools
from functools import reduce

import numpy as np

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


def roi_align(
    b: Rewriter,
    x: Val,
    regions: Val,
    images: Val,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Val:
    """Samples lie along `[region, row, sample, column, sample, channel]`."""
    is_centred = coordinate_transformation_mode == "half_pixel"
    corners = b.cast(regions, FLOAT) * spatial_scale - 0.5 * is_centred
    sides, portions = [], []
    for axis, bins in ((2, output_height), (3, output_width)):
        start, end = (corners[:, place, None, None] for place in (3 - axis, 5 - axis))
        step = (end - start if is_centred else b.Max(end - start, 1.0)) / bins
        count = b.const(float(sampling_ratio)) if sampling_ratio else b.Max(b.Ceil(step), 0.0)
        samples = b.cast(b.arange(b.ReduceMax(b.concat([b.reshape(count, -1), [1.0]]))), FLOAT)
        places = start + step * np.arange(bins, dtype=np.float32)[:, None]
        places += (samples + 0.5) * step / b.Max(count, 1.0)
        # A region with fewer samples than others repeats its first, with a share of 0.
        places = b.Where(samples < count, places, places[..., :1])
        added = [3, 4] if axis == 2 else [1, 2]
        sides.append(
            [
                (b.unsqueeze(index, added), b.unsqueeze(weight, added))
                for index, weight in _neighbours(b, places, b.scalar(b.dim(x, axis)))
            ]
        )
        shares = b.cast(samples < count, FLOAT) / b.Max(count, 1.0)
        portions.append(b.unsqueeze(b.Expand(shares, b.shape(places)), added))
    pixels = b.reshape(b.move_axis(x, 1, -1), -1, b.dim(x, 1))
    first_rows = b.unsqueeze(b.cast(images, INT64) * b.dim(x, 2), [1, 2, 3, 4])
    terms = [
        b.Gather(pixels, (first_rows + row) * b.dim(x, 3) + column)
        * b.cast(down * across, x.dtype)[..., None]
        for (row, down), (column, across) in itertools.product(*sides)
    ]
    shares = b.cast(portions[0] * portions[1], x.dtype)[..., None]
    if mode == "max":  # of the weighted neighbours themselves, as the standard has it
        y = b.ReduceMax(reduce(b.Max, terms) * b.Sign(shares[:, :, :1, :, :1]), [2, 4], keepdims=0)
    else:
        y = b.ReduceSum(reduce(b.Add, terms) * shares, [2, 4], keepdims=0)
    return b.move_axis(y, -1, 1)


def _neighbours(b: Rewriter, places: Val, size: Val) -> list[tuple[Val, Val]]:
    """The two pixels around each place with their weights, which are 0 well outside the image."""
    last = b.cast(size - 1, FLOAT)
    is_inside = b.cast((places >= -1.0) & (places <= last + 1.0), FLOAT)
    places = b.Min(b.Max(places, 0.0), last)
    low = b.Floor(places)
    pairs = (low, low + 1.0 - places), (b.Min(low + 1.0, last), places - low)
    return [(b.cast(index, INT64), weight * is_inside) for index, weight in pairs]

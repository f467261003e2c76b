"""Reading images at computed places, with Gathers."""

from __future__ import annotations

import itertools
from functools import reduce
from typing import Any

import numpy as np

from modelport.ir import (
    FLOAT,
    INT64,
    Node,
    Val,
)
from modelport.ops.padding import window_of
from modelport.passes.definitions.resizing import tap_weight
from modelport.passes.definitions.rewriter import Rewriter
from modelport.passes.definitions.windows import kernel_sizes

Taps = list[tuple[Val, Val]]  # along one axis, each neighbour's index and weight
_CUBIC = -0.75


def grid_sample(b: Rewriter, node: Node) -> Val:
    (x, grid), attrs = node.inputs, node.attrs
    mode, padding = attrs.get("mode", "linear"), attrs.get("padding_mode", "zeros")
    grid, margin = b.cast(grid, FLOAT), 0.0 if attrs.get("align_corners") else 0.5

    def taps_along(axis: int) -> Taps:
        size = b.cast(b.scalar(b.dim(x, axis)), FLOAT)
        span = size - (1.0 - 2 * margin)

        def inside(place: Val) -> Val:
            if padding == "reflection":
                period, shifted = b.Max(span, 1.0) * 2.0, place + margin
                place = span - b.Abs(shifted - b.Floor(shifted / period) * period - span) - margin
            return place if padding == "zeros" else b.Min(b.Max(place, 0.0), size - 1.0)

        place = (grid[..., x.rank - 1 - axis] + 1.0) * 0.5 * span - margin
        if mode == "nearest":
            return _within(b, [(b.Round(inside(place)), b.const(1.0))], size)
        if mode == "linear":
            return _within(b, _linear_taps(b, inside(place)), size)
        around = [b.Floor(place) + float(step) for step in (-1, 0, 1, 2)]
        return _within(
            b, [(inside(i), tap_weight(b, place - i, mode, _CUBIC)) for i in around], size
        )

    return _weighted_sum(b, x, [taps_along(axis) for axis in range(2, x.rank)])


def _linear_taps(b: Rewriter, place: Val) -> Taps:
    low = b.Floor(place)
    return [(low, low + 1.0 - place), (low + 1.0, place - low)]


def _within(b: Rewriter, taps: Taps, size: Val) -> Taps:
    """With whole indices. A neighbour outside the image has the weight 0."""
    return [
        (
            b.cast(b.Min(b.Max(index, 0.0), size - 1.0), INT64),
            weight * b.cast((index > -1.0) & (index < size), FLOAT),
        )
        for index, weight in taps
    ]


def _weighted_sum(b: Rewriter, x: Val, neighbours: list[Taps]) -> Val:
    pixels, terms = b.move_axis(x, 1, -1), []
    for corner in itertools.product(*neighbours):
        indices, weights = zip(*corner, strict=True)
        weight = b.cast(b.Unsqueeze(reduce(b.Mul, weights), [-1]), x.dtype)
        terms.append(b.GatherND(pixels, b.stack(indices, -1), batch_dims=1) * weight)
    return b.move_axis(reduce(b.Add, terms), -1, 1)


def affine_grid(b: Rewriter, theta: Val, sizes: Val, *, align_corners: int = 0) -> Val:
    rank = sizes.size(0) - 2
    theta, space = b.declare(theta, shape=[None, rank, rank + 1]), sizes[2:]
    coordinates = [b.full(space, 1, theta.dtype)]
    for axis in range(rank):
        count = b.cast(space[axis], theta.dtype)
        centred = b.cast(b.arange(space[axis]), theta.dtype) * 2.0 - (count - 1.0)
        steps = centred / (b.Max(count - 1.0, 1.0) if align_corners else count)
        coordinates.insert(0, b.Expand(b.along(steps, axis, rank), space))
    points = b.reshape(b.stack(coordinates, -1), 1, -1, rank + 1)
    return b.reshape(points @ b.move_axis(theta, 1, 2), b.dim(theta, 0), space, rank)


def deformable_convolution(
    b: Rewriter,
    x: Val,
    kernel: Val,
    offsets: Val,
    bias: Val | None = None,
    mask: Val | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
    **attrs: Any,
) -> Val:
    """Each cell of each window is read as a channel, and a convolution of size 1 joins them."""
    window, padding = window_of(kernel_sizes(kernel), attrs)
    before, cells = b.vector(window.amounts(b, x, padding)[0]), np.indices(window.kernel)
    count, space, channels = cells[0].size, b.shape(offsets, 2), kernel.size(1) * group
    moves = b.reshape(b.cast(offsets, FLOAT), -1, count, window.rank, space)
    neighbours = []
    for index, axis in enumerate(window.axes):
        starts = b.arange(b.dim(offsets, axis)) * window.strides[index] - before[index]
        within = b.const(cells[index].ravel() * window.dilations[index])
        usual = b.along(within, 1, x.rank) + b.along(starts, axis, x.rank)
        taps = _linear_taps(b, moves[:, :, index] + b.cast(usual, FLOAT))
        neighbours.append(_within(b, taps, b.cast(b.scalar(b.dim(x, axis)), FLOAT)))
    y = _weighted_sum(b, b.reshape(x, -1, channels // offset_group, b.shape(x, 2)), neighbours)
    if mask is not None:
        y *= b.reshape(mask, -1, 1, count, space)
    pointwise = b.reshape(kernel, kernel.size(0), -1, [1] * window.rank)
    return b.Conv(b.reshape(y, -1, channels * count, space), pointwise, bias, group=group)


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

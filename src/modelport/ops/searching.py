"""Finding the place of values among sorted ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from modelport.ir import DOUBLE, FLOAT, INT64, Builder, Val
from modelport.ir.composites import composite
from modelport.ops.arithmetic import is_float
from modelport.ops.axes import fixed_count
from modelport.ops.gathering import positions

Side = Literal["left", "right"]

_MAX_COMPARED = 256  # above this many edges, a search is cheaper than comparing with all


def searchsorted(
    b: Builder, edges: Val, x: Val, side: Side = "left", *, nan_first: bool = False
) -> Val:
    """How many `edges` lie below each value, or for the "right" side also on it.

    The edges are sorted along their last axis, and their other axes broadcast to `x`.
    A NaN lies behind all edges. With `nan_first` it lies before them, and NaN may pad the edges.
    """
    nan_first = nan_first or not is_float(x)
    return SEARCH_SORTED(b, x, edges, right=int(side == "right"), nan_first=int(nan_first))


def bucketize(b: Builder, x: Val, boundaries: Sequence[float]) -> Val:
    """TensorFlow's buckets: the boundaries are float32, and a value on one is in the next."""
    x = x if x.dtype == DOUBLE else b.cast(x, FLOAT)
    return searchsorted(b, b.const(np.array(boundaries, np.float32), x.dtype), x, "right")


def _search_sorted(b: Builder, x: Val, edges: Val, *, right: int, nan_first: int) -> Val:
    def is_past(values: Val, edge: Val) -> Val:
        if nan_first:
            return values >= edge if right else values > edge
        return ~(values < edge if right else values <= edge)

    if (count := fixed_count(edges.dims)) is not None and count <= _MAX_COMPARED:
        return b.ReduceSum(b.cast(is_past(b.unsqueeze(x, [-1]), edges), INT64), [-1], keepdims=0)
    return _bisect(b, x, edges, is_past)


def _bisect(b: Builder, x: Val, edges: Val, is_past: Callable[[Val, Val], Val]) -> Val:
    """The answer lies from `place` to `place + left`, and each step halves what is left."""
    length = b.scalar(b.dim(edges, -1))
    starts = positions(b, b.shape(edges, 0, -1)) * length if edges.rank > 1 else b.const(0, INT64)
    table = b.reshape(edges, -1)
    if not length.is_const or length.const == 0:
        table = b.pad(table, [0], [1])  # so that there is an entry to look at

    def halve(place: Val, left: Val) -> list[Val]:
        further = place + left / 2
        return [b.Where(is_past(x, b.Gather(table, further)), further, place), left - left / 2]

    def step(_: Val, place: Val, left: Val) -> tuple[Val, list[Val], list[Val]]:
        return left > 2, halve(place, left), []

    place, left = starts, length
    if length.is_const:
        while left.ints("")[0] > 1:
            place, left = halve(place, left)
    else:
        place, _ = b.loop(step, [b.Expand(starts, b.shape(x)), length], condition=length > 1)
    found = place - starts + b.cast(is_past(x, b.Gather(table, place)), INT64)
    return found if length.is_const and length.const != 0 else b.Min(found, length)


SEARCH_SORTED = composite("SearchSorted", dtype=INT64)(_search_sorted)

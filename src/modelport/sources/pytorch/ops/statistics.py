"""Counts, histograms and quantiles."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, DataType, Val
from modelport.ops import assertion, gathering, reduction, segments, sorting
from modelport.sources.pytorch.ops.common import Number, aten, axes_of, cast
from modelport.sources.pytorch.ops.reductions import Dims, nansum


@aten("nanmean")
def nanmean(b: Builder, x: Val, dim: Dims = None, keepdim: bool = False, *, dtype: DataType) -> Val:
    count = reduction.count_nonzero(b, ~b.IsNaN(x), axes_of(x, dim), keepdim)
    return nansum(b, x, dim, keepdim, dtype=dtype) / b.cast(count, dtype)


@aten("quantile")
def quantile(
    b: Builder,
    x: Val,
    shares: Any,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Val:
    """The shares become the first axis. A row with a NaN gives NaN."""
    ordered = sorting.sort(b, b.reshape(x, -1) if dim is None else b.move_axis(x, dim, 0), 0)
    ranks = cast(b, shares, x.dtype) * b.cast(b.scalar(b.dim(ordered, 0)) - 1, x.dtype)

    def at(rounding: str) -> Val:
        return b.Gather(ordered, b.cast(b.node(rounding, ranks)[0], INT64))

    if interpolation in ("linear", "midpoint"):
        fraction = b.unsqueeze(ranks - b.Floor(ranks), range(1 - ordered.rank, 0))
        low, high = at("Floor"), at("Ceil")
        y = low + (high - low) * (fraction if interpolation == "linear" else 0.5)
    else:
        y = at({"lower": "Floor", "higher": "Ceil", "nearest": "Round"}[interpolation])
    y = b.Where(b.IsNaN(ordered[-1]), ordered[-1], y)
    return b.unsqueeze(y, [axis + ranks.rank for axis in axes_of(x, dim)]) if keepdim else y


@aten("bincount")
def bincount(
    b: Builder, x: Val, weights: Val | None = None, least: Number = 0, *, dtype: DataType
) -> Val:
    ids = b.cast(x, INT64)
    ids = assertion.unless(b, reduction.any_(b, ids < 0, [0]), ids)
    count = b.ReduceMax(b.vector(least, ids + 1), keepdims=0)
    amounts = b.full(b.shape(ids), 1, dtype) if weights is None else b.cast(weights, dtype)
    return segments.segment_reduce(b, amounts, ids, count, "add")


@aten("histc")
def histogram(b: Builder, x: Val, bins: int = 100, low: Number = 0, high: Number = 0) -> Val:
    """Equal bounds stand for those of the data. The last bin includes its upper edge."""
    if not x.dtype.is_floating_point():
        raise Refusal("on a CPU, PyTorch has no histogram of integers")
    values, first, last = b.reshape(x, -1), cast(b, low, x.dtype), cast(b, high, x.dtype)
    if low == high:
        first, last = reduction.min_(b, values, [0]), reduction.max_(b, values, [0])
        margin = b.cast(b.Equal(first, last), x.dtype)
        first, last = first - margin, last + margin
    is_inside = (values >= first) & (values <= last)
    places = b.Where(is_inside, b.Min((values - first) * bins / (last - first), bins - 1), -1)
    ones = b.full(b.shape(values), 1, x.dtype)
    return segments.segment_reduce(b, ones, b.cast(places, INT64), bins, "add")


@aten("unique_consecutive")
def unique_consecutive(
    b: Builder, x: Val, has_inverse: bool = False, has_counts: bool = False, dim: int | None = None
) -> list[Val | None]:
    if dim is not None and x.rank > 1:
        raise Refusal("only runs of elements are supported, and none of slices")
    values = b.reshape(x, -1)
    count = b.dim(values, 0)
    is_first = b.concat([b.full(b.Min(count, 1), True), ~b.Equal(values[1:], values[:-1])])
    starts = gathering.true_places(b, is_first)
    return [
        b.Gather(values, starts),
        b.reshape(b.CumSum(b.cast(is_first, INT64), 0) - 1, b.shape(x)) if has_inverse else None,
        b.concat([starts, count])[1:] - starts if has_counts else None,
    ]

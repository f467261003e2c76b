"""Reductions over the rows that share an id, and counts."""

from __future__ import annotations

import math
from typing import Any, Literal

import ml_dtypes
import numpy as np

from modelport.ir import INT64, Builder, Val
from modelport.ops.arithmetic import is_float
from modelport.ops.scattering import scatter_rows

Combination = Literal["add", "mul", "min", "max"]
Summary = Literal[Combination, "mean", "sqrt_n"]


def segment_reduce(b: Builder, x: Val, ids: Val, count: int | Val, reduction: Combination) -> Val:
    """Reduce the rows of each id. Negative ids are dropped, and an empty segment is neutral."""
    limits = (ml_dtypes.finfo if is_float(x) else np.iinfo)(x.dtype.numpy())
    neutral = {"add": 0, "mul": 1, "min": limits.max, "max": limits.min}[reduction]
    return _starting_from(b, neutral, x, ids, count, reduction)


def _starting_from(
    b: Builder,
    start: float | np.number[Any],
    x: Val,
    ids: Val,
    count: int | Val,
    reduction: Combination,
) -> Val:
    total, inner = b.vector(count), b.shape(x, ids.rank)
    rows = b.reshape(b.cast(ids, INT64), -1)
    target = b.full([total + 1, inner], start, x.dtype)
    updates = b.reshape(x, b.dim(rows, 0), inner)
    return scatter_rows(b, target, b.Where(rows < 0, total, rows), updates, reduction)[:total]


def summarize(b: Builder, x: Val, ids: Val, summary: Summary, count: Val | None = None) -> Val:
    """As `segment_reduce` for a vector of ids. An empty segment gives 0, or 1 for a product.

    "sqrt_n" is the sum over the root of the number of rows.
    """
    ids = b.declare(ids, shape=[None])
    count = b.ReduceMax(b.vector(-1, ids)) + 1 if count is None else count
    if summary == "add" or summary == "mul":
        return segment_reduce(b, x, ids, count, summary)
    sizes = segment_reduce(b, b.full(b.shape(ids), 1, INT64), ids, count, "add")
    sizes = b.unsqueeze(sizes, range(1, x.rank))
    if summary == "max" or summary == "min":
        if not is_float(x):
            return b.Where(sizes > 0, segment_reduce(b, x, ids, count, summary), 0)
        start = -math.inf if summary == "max" else math.inf
        return b.Where(sizes > 0, _starting_from(b, start, x, ids, count, summary), 0)
    divisor = b.cast(b.Max(sizes, 1), x.dtype)
    total = segment_reduce(b, x, ids, count, "add")
    return total / (b.Sqrt(divisor) if summary == "sqrt_n" else divisor)


def bincount(
    b: Builder,
    x: Val,
    size: Val,
    weights: Val,
    rows: Val | None = None,
    owners: Val | None = None,
    *,
    binary: bool = False,
) -> Val:
    """The weight of each value below `size`. Empty `weights` are ones, and `binary` counts once.

    With `rows`, each value counts in the row that `owners` gives for it.
    """
    bins, ids = b.vector(size), b.cast(x, INT64)
    placed = ids if owners is None else ids + owners * bins
    flat = b.reshape(b.Where(ids < bins, placed, -1), -1)
    given = b.reshape(weights, -1)[: 0 if binary else None]
    amounts = b.pad(given, [0], b.dim(flat, 0) - b.dim(given, 0), value=1)
    counts = segment_reduce(b, amounts, flat, bins if rows is None else rows * bins, "add")
    counts = b.Min(counts, 1) if binary else counts
    return counts if rows is None else b.reshape(counts, rows, bins)

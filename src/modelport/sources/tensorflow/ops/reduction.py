"""Reductions, running reductions, segments and counts."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from modelport.ir import INT64, Builder, DataType, Val
from modelport.ops import gathering, reduction
from modelport.ops.special import logaddexp
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.ragged import rows_and_columns

_REDUCTIONS = {
    "Sum": "ReduceSum",
    "Prod": "ReduceProd",
    "Max": "ReduceMax",
    "Min": "ReduceMin",
    "EuclideanNorm": "ReduceL2",
}
_COMPOSED = {"Mean": reduction.mean, "All": reduction.all_, "Any": reduction.any_}
_SEGMENTS: dict[str, gathering.Reduction] = {
    "Sum": "add",
    "Prod": "mul",
    "Max": "max",
    "Min": "min",
}


@op(*_REDUCTIONS, *_COMPOSED)
def reduce(b: Builder, x: Val, axes: Val, *, keep_dims: bool = False, op_type: str) -> Val:
    if op_type in _COMPOSED:
        return _COMPOSED[op_type](b, x, axes, keep_dims)
    operand = (
        b.Abs(x) if op_type == "EuclideanNorm" and not (axes.is_const and axes.ints("")) else x
    )
    return reduction.reduce(b, _REDUCTIONS[op_type], operand, axes, keep_dims)


@op("L2Loss")
def l2_loss(b: Builder, x: Val) -> Val:
    return b.ReduceSumSquare(x, keepdims=0) / 2


@op("ArgMax", "ArgMin")
def arg_extreme(
    b: Builder, x: Val, axis: Val, *, output_type: DataType = INT64, op_type: str
) -> Val:
    [along] = axis.ints("its axis")
    return b.cast(b.node(op_type, x, axis=along, keepdims=0)[0], output_type)


@op("Cumsum")
def cumsum(b: Builder, x: Val, axis: Val, *, exclusive: bool = False, reverse: bool = False) -> Val:
    return b.CumSum(x, axis, exclusive=exclusive or None, reverse=reverse or None)


@op("Cumprod", "CumulativeLogsumexp")
def accumulate(
    b: Builder, x: Val, axis: Val, *, exclusive: bool = False, reverse: bool = False, op_type: str
) -> Val:
    combine, neutral = (b.Mul, 1) if op_type == "Cumprod" else (partial(logaddexp, b), -math.inf)
    [along] = axis.ints("its axis")
    return reduction.accumulate(b, x, along, combine, neutral, exclusive=exclusive, reverse=reverse)


@op(*(f"UnsortedSegment{kind}" for kind in _SEGMENTS), *(f"Segment{kind}V2" for kind in _SEGMENTS))
def segments(b: Builder, x: Val, ids: Val, count: Val, *, op_type: str) -> Val:
    kind = op_type.removesuffix("V2").rpartition("Segment")[2]
    return gathering.segment_reduce(b, x, ids, count, _SEGMENTS[kind])


def _by_segment(b: Builder, kind: str, x: Val, ids: Val, count: Any = None) -> Val:
    """An empty segment gives 0, or 1 for a product."""
    count = b.ReduceMax(b.vector(-1, ids)) + 1 if count is None else count
    y = gathering.segment_reduce(b, x, ids, count, _SEGMENTS.get(kind, "add"))
    if kind in ("Sum", "Prod"):
        return y
    sizes = gathering.segment_reduce(b, b.full(b.shape(ids), 1, INT64), ids, count, "add")
    sizes = b.unsqueeze(sizes, range(1, x.rank))
    if kind in ("Max", "Min"):
        return b.Where(sizes > 0, y, 0)
    divisor = b.cast(b.Max(sizes, 1), x.dtype)
    return y / (b.Sqrt(divisor) if kind == "SqrtN" else divisor)


@op(*(f"Segment{kind}" for kind in (*_SEGMENTS, "Mean")))
def sorted_segments(b: Builder, x: Val, ids: Val, *, op_type: str) -> Val:
    return _by_segment(b, op_type.removeprefix("Segment"), x, b.declare(ids, shape=[None]))


@op(
    *(
        f"SparseSegment{kind}{counted}"
        for kind in ("Sum", "Mean", "SqrtN")
        for counted in ("", "WithNumSegments")
    ),
    harmless=["sparse_gradient"],
)
def sparse_segments(
    b: Builder, x: Val, rows: Val, ids: Val, count: Val | None = None, *, op_type: str
) -> Val:
    kind = op_type.removeprefix("SparseSegment").removesuffix("WithNumSegments")
    rows, ids = (b.declare(vector, shape=[None]) for vector in (rows, ids))
    return _by_segment(b, kind, b.Gather(x, rows), ids, count)


@op("Bincount", "DenseBincount")
def bincount(
    b: Builder, x: Val, size: Val, weights: Val, *, binary_output: bool = False, op_type: str
) -> Val:
    """Values of `size` and more are left out. No weights at all means ones."""
    if op_type == "Bincount" or x.rank != 2:
        return _counted(b, x, size, weights, binary_output)
    rows = b.dim(x, 0)
    return _counted(b, x, size, weights, binary_output, rows, b.unsqueeze(b.arange(rows), [1]))


@op("RaggedBincount")
def ragged_bincount(
    b: Builder, splits: Val, x: Val, size: Val, weights: Val, *, binary_output: bool = False
) -> Val:
    owners, _ = rows_and_columns(b, splits)
    return _counted(b, x, size, weights, binary_output, b.dim(splits, 0) - 1, owners)


@op("SparseBincount")
def sparse_bincount(
    b: Builder,
    indices: Val,
    x: Val,
    sizes: Val,
    size: Val,
    weights: Val,
    *,
    binary_output: bool = False,
) -> Val:
    rows = () if sizes.size(0) == 1 else (sizes[:1], indices[:, 0])
    return _counted(b, x, size, weights, binary_output, *rows)


def _counted(
    b: Builder,
    x: Val,
    size: Val,
    weights: Val,
    binary_output: bool,
    rows: Val | None = None,
    owners: Val | None = None,
) -> Val:
    """With `rows`, each value counts in the row that `owners` gives for it."""
    bins, ids = b.vector(size), b.cast(x, INT64)
    placed = ids if owners is None else ids + owners * bins
    flat = b.reshape(b.Where(ids < bins, placed, -1), -1)
    given = b.reshape(weights, -1)[: 0 if binary_output else None]
    amounts = b.pad(given, [0], b.dim(flat, 0) - b.dim(given, 0), value=1)
    counts = gathering.segment_reduce(
        b, amounts, flat, bins if rows is None else rows * bins, "add"
    )
    counts = b.Min(counts, 1) if binary_output else counts
    return counts if rows is None else b.reshape(counts, rows, bins)

"""Reductions, running reductions, segments and counts."""

from __future__ import annotations

from collections.abc import Callable

from modelport.ir import INT64, Builder, DataType, Val
from modelport.ops import cumulative, reduction, segments, sorting
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.ops.ragged import rows_and_columns

_REDUCTIONS: dict[str, Callable[[Builder, Val, Val, bool], Val]] = {
    "All": reduction.all_,
    "Any": reduction.any_,
    "EuclideanNorm": reduction.vector_norm,
    "Max": reduction.max_,
    "Mean": reduction.mean,
    "Min": reduction.min_,
    "Prod": reduction.prod,
    "Sum": reduction.sum_,
}
_COUNTED_SEGMENTS: dict[str, segments.Combination] = {
    "SegmentMaxV2": "max",
    "SegmentMinV2": "min",
    "SegmentProdV2": "mul",
    "SegmentSumV2": "add",
    "UnsortedSegmentMax": "max",
    "UnsortedSegmentMin": "min",
    "UnsortedSegmentProd": "mul",
    "UnsortedSegmentSum": "add",
}
_SORTED_SEGMENTS: dict[str, segments.Summary] = {
    "SegmentMax": "max",
    "SegmentMean": "mean",
    "SegmentMin": "min",
    "SegmentProd": "mul",
    "SegmentSum": "add",
}
_SPARSE_SEGMENTS: dict[str, segments.Summary] = {
    "SparseSegmentMean": "mean",
    "SparseSegmentMeanWithNumSegments": "mean",
    "SparseSegmentSqrtN": "sqrt_n",
    "SparseSegmentSqrtNWithNumSegments": "sqrt_n",
    "SparseSegmentSum": "add",
    "SparseSegmentSumWithNumSegments": "add",
}


@op(*_REDUCTIONS)
def reduce(b: Builder, x: Val, axes: Val, *, keep_dims: bool = False, op_type: str) -> Val:
    return _REDUCTIONS[op_type](b, x, axes, keep_dims)


@op("L2Loss")
def l2_loss(b: Builder, x: Val) -> Val:
    return b.ReduceSumSquare(x, keepdims=0) / 2


@op("ArgMax", "ArgMin")
def arg_extreme(
    b: Builder, x: Val, axis: Val, *, output_type: DataType = INT64, op_type: str
) -> Val:
    function = sorting.argmax if op_type == "ArgMax" else sorting.argmin
    return b.cast(function(b, x, axis.ints("its axis")[0], nan="ties_with_limit"), output_type)


op("Cumsum")(cumulative.cumsum)


@op("Cumprod", "CumulativeLogsumexp")
def accumulate(
    b: Builder, x: Val, axis: Val, *, exclusive: bool = False, reverse: bool = False, op_type: str
) -> Val:
    function = cumulative.cumprod if op_type == "Cumprod" else cumulative.logcumsumexp
    return function(b, x, axis.ints("its axis")[0], exclusive=exclusive, reverse=reverse)


@op(*_COUNTED_SEGMENTS)
def counted_segments(b: Builder, x: Val, ids: Val, count: Val, *, op_type: str) -> Val:
    return segments.segment_reduce(b, x, ids, count, _COUNTED_SEGMENTS[op_type])


@op(*_SORTED_SEGMENTS)
def sorted_segments(b: Builder, x: Val, ids: Val, *, op_type: str) -> Val:
    return segments.summarize(b, x, ids, _SORTED_SEGMENTS[op_type])


@op(*_SPARSE_SEGMENTS, harmless=["sparse_gradient"])
def sparse_segments(
    b: Builder, x: Val, rows: Val, ids: Val, count: Val | None = None, *, op_type: str
) -> Val:
    picked = b.Gather(x, b.declare(rows, shape=[None]))
    return segments.summarize(b, picked, ids, _SPARSE_SEGMENTS[op_type], count)


@op("Bincount", "DenseBincount")
def bincount(
    b: Builder, x: Val, size: Val, weights: Val, *, binary_output: bool = False, op_type: str
) -> Val:
    if op_type == "Bincount" or x.rank != 2:
        return segments.bincount(b, x, size, weights, binary=binary_output)
    rows = b.dim(x, 0)
    owners = b.unsqueeze(b.arange(rows), [1])
    return segments.bincount(b, x, size, weights, rows, owners, binary=binary_output)


@op("RaggedBincount")
def ragged_bincount(
    b: Builder, splits: Val, x: Val, size: Val, weights: Val, *, binary_output: bool = False
) -> Val:
    rows, (owners, _) = b.dim(splits, 0) - 1, rows_and_columns(b, splits)
    return segments.bincount(b, x, size, weights, rows, owners, binary=binary_output)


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
    rows, owners = (None, None) if sizes.size(0) == 1 else (sizes[:1], indices[:, 0])
    return segments.bincount(b, x, size, weights, rows, owners, binary=binary_output)

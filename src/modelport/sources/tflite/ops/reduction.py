"""Reductions, segments, sorting and searching."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import INT32, Builder, Val
from modelport.ops import cumulative, reduction, searching, segments, sorting
from modelport.sources.tflite.interpreter import Site, op

_REDUCTIONS = {
    "MEAN": reduction.mean,
    "REDUCE_ALL": reduction.all_,
    "REDUCE_ANY": reduction.any_,
    "REDUCE_MAX": reduction.max_,
    "REDUCE_MIN": reduction.min_,
    "REDUCE_PROD": reduction.prod,
    "SUM": reduction.sum_,
}
_SEGMENTS: dict[str, segments.Combination] = {
    "UNSORTED_SEGMENT_MAX": "max",
    "UNSORTED_SEGMENT_MIN": "min",
    "UNSORTED_SEGMENT_PROD": "mul",
    "UNSORTED_SEGMENT_SUM": "add",
}

op("CUMSUM")(cumulative.cumsum)


@op(*_REDUCTIONS)
def reduce(b: Builder, x: Val, axes: Val, *, op_type: str, keep_dims: bool = False) -> Val:
    return _REDUCTIONS[op_type](b, x, axes, keep_dims)


@op(*_SEGMENTS)
def unsorted_segments(b: Builder, x: Val, ids: Val, count: Val, *, op_type: str) -> Val:
    return segments.segment_reduce(b, x, ids, count, _SEGMENTS[op_type])


@op("SEGMENT_SUM")
def segment_sum(b: Builder, x: Val, ids: Val) -> Val:
    return segments.summarize(b, x, ids, "add")


@op("ARG_MAX", "ARG_MIN")
def arg_extreme(b: Builder, x: Val, axis: Val, *, op_type: str, node: Site) -> Val:
    function = sorting.argmax if op_type == "ARG_MAX" else sorting.argmin
    return b.cast(function(b, x, axis.ints("its axis")[0], nan="loses"), node.dtype())


@op("TOPK_V2")
def top_k(b: Builder, x: Val, k: Val, *, node: Site) -> list[Val]:
    values, indices = sorting.top_k(b, x, k, nan_is_unordered=True)
    return [values, b.cast(indices, node.dtype(1))]


@op("UNIQUE")
def unique(b: Builder, x: Val, *, node: Site) -> list[Val]:
    values, indices, _ = sorting.unique(b, x)
    return [values, b.cast(indices, node.dtype(1))]


@op("BUCKETIZE")
def bucketize(b: Builder, x: Val, *, boundaries: Sequence[float] = ()) -> Val:
    return b.cast(searching.bucketize(b, x, boundaries), INT32)

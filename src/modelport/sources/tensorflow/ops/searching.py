"""Sorting, searching and sets."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT32, INT64, Builder, DataType, Val
from modelport.ops import gathering, searching, sorting
from modelport.ops.layout import with_rank
from modelport.ops.reduction import any_
from modelport.sources.tensorflow.interpreter import op


# Sorted results are also right where TensorFlow promises no order.
@op("TopKV2", "TopK", harmless=["sorted"])
def top_k(
    b: Builder,
    x: Val,
    count: Val | None = None,
    *,
    k: int = 0,
    index_type: DataType = INT32,
) -> list[Val]:
    values, indices = sorting.top_k(b, x, k if count is None else count, nan_is_unordered=True)
    return [values, b.cast(indices, index_type)]


@op("NthElement")
def nth_element(b: Builder, x: Val, n: Val, *, reverse: bool = False) -> Val:
    return sorting.top_k(b, x, n + 1, largest=reverse, nan_is_unordered=True)[0][..., -1]


op("InTopKV2")(sorting.in_top_k)


@op("InTopK")
def in_fixed_top_k(b: Builder, scores: Val, targets: Val, *, k: int) -> Val:
    return sorting.in_top_k(b, scores, targets, b.const(k, INT64))


@op("LowerBound", "UpperBound")
def search_sorted(
    b: Builder, rows: Val, values: Val, *, out_type: DataType = INT32, op_type: str
) -> Val:
    edges, values = b.unsqueeze(with_rank(b, rows, 2), [1]), with_rank(b, values, 2)
    if op_type == "LowerBound":
        return b.cast(searching.searchsorted(b, edges, values, nan_first=True), out_type)
    return b.cast(searching.searchsorted(b, edges, values, "right"), out_type)


@op("Bucketize")
def bucketize(b: Builder, x: Val, *, boundaries: list[float]) -> Val:
    return b.cast(searching.bucketize(b, x, boundaries), INT32)


@op("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(b: Builder, x: Val, axis: Val | None = None, *, out_idx: DataType = INT32) -> list[Val]:
    along = [] if axis is None else axis.ints("its axis")
    values, indices, counts = sorting.unique(b, x, along[0] if along else None)
    return [values, b.cast(indices, out_idx), b.cast(counts, out_idx)]


@op("ListDiff")
def list_diff(b: Builder, x: Val, y: Val, *, out_idx: DataType = INT32) -> list[Val]:
    kept = gathering.true_places(b, ~any_(b, b.Equal(b.unsqueeze(x, [1]), y), [1]))
    return [b.Gather(x, kept), b.cast(kept, out_idx)]


@op("DenseToDenseSetOperation", harmless=["validate_indices"])
def set_operation(b: Builder, one: Val, other: Val, *, set_operation: str) -> list[Val]:
    """Each row is a set. The result is sparse, with each row's members in order."""
    groups = b.shape(one, 0, -1)
    rows = b.reshape(b.concat([one, other], -1), b.ReduceProd(groups), -1)
    members, codes = b.node("Unique", rows, outputs=3)[::2]
    codes, kinds = b.reshape(codes, b.shape(rows)), b.dim(members, 0)
    blank = b.full([b.dim(rows, 0), kinds], False, BOOL)
    first, second = (
        b.ScatterElements(blank, part, b.full(b.shape(part), True, BOOL), axis=1)
        for part in (codes[:, : b.dim(one, -1)], codes[:, b.dim(one, -1) :])
    )
    results = {
        "a-b": first & ~second,
        "b-a": second & ~first,
        "intersection": first & second,
        "union": first | second,
    }
    if set_operation not in results:
        raise Refusal(f"the set operation '{set_operation}' is unknown")
    kept = b.reshape(results[set_operation], groups, kinds)
    places, counted = gathering.argwhere(b, kept), b.CumSum(b.cast(kept, INT64), -1)
    indices = b.concat([places[:, :-1], b.unsqueeze(b.GatherND(counted, places) - 1, [1])], 1)
    return [
        indices,
        b.Gather(members, places[:, -1]),
        b.vector(groups, b.ReduceMax(b.vector(0, counted))),
    ]


@op("CTCGreedyDecoder")
def ctc_greedy(
    b: Builder, logits: Val, lengths: Val, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Val]:
    scores = b.transpose(logits, [1, 0, 2])
    best = b.ArgMax(scores, axis=2, keepdims=0)
    active = b.arange(b.dim(scores, 1)) < b.unsqueeze(b.cast(lengths, INT64), [1])
    kept = active & ~b.Equal(
        best, b.dim(scores, 2) + blank_index if blank_index < 0 else blank_index
    )
    if merge_repeated:
        kept &= ~b.Equal(best, b.pad(best, [1], [0], axes=[1], value=-1)[:, :-1])
    places, counted = gathering.argwhere(b, kept), b.CumSum(b.cast(kept, INT64), 1)
    indices = b.stack([places[:, 0], b.GatherND(counted, places) - 1], 1)
    total = b.ReduceSum(b.Where(active, b.ReduceMax(scores, [2], keepdims=0), 0), [1])
    sizes = b.vector(b.dim(scores, 0), b.ReduceMax(b.vector(0, counted)))
    return [indices, b.GatherND(best, places), sizes, -total]

"""Reading, writing and finding elements by index."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT, INT32, INT64, STRING, Val
from modelport.ir.traversal import is_used
from modelport.ops import float_bits
from modelport.ops.gathering import positions
from modelport.ops.layout import per_channel
from modelport.ops.sorting import sorting_key
from modelport.passes.definitions import indexing
from modelport.passes.matching import made_by, number
from modelport.targets.tflite.selector import Selector, op

_SEGMENTS = {"add": "SUM", "max": "MAX", "min": "MIN", "mul": "PROD"}


def _from_start(b: Selector, indices: Val, sizes: Val) -> Val:
    """LiteRT takes no index that counts from the end."""
    if indices.dtype not in (INT32, INT64):
        indices = b.cast(indices, INT32)
    if not b.sizes.is_natural(indices):
        indices = b.Where(indices < 0, indices + b.cast(sizes, indices.dtype), indices)
    return b.int32(indices) if indices.is_const or b.sizes.holds(indices) else indices


@op("Gather")
def gather(b: Selector, x: Val, indices: Val, *, axis: int = 0) -> Val:
    if x.dtype == STRING and x.rank > 1:  # its kernel takes text only from a vector
        return b.Gather(b.reshape(x, -1), b.Gather(positions(b, b.shape(x)), indices, axis=axis))
    index = number(indices) if indices.shape == () else None
    size = x.dims[axis] if x.shape else None
    if index is not None and x.dtype == FLOAT and isinstance(size, int) and -size <= index < size:
        start = int(index) % size  # XNNPACK takes a slice, and no GATHER
        return b.squeeze(b.slice(x, start, start + 1, axis) if size > 1 else x, [axis])
    return b.builtin("GATHER", x, _from_start(b, indices, b.scalar(b.dim(x, axis))), axis=axis)


@op("GatherND")
def gather_nd(b: Selector, x: Val, indices: Val, *, batch_dims: int = 0) -> Val:
    if batch_dims:
        return b.Gather(*indexing.as_rows(b, x, indices, batch_dims))
    return b.builtin("GATHER_ND", x, _from_start(b, indices, b.shape(x, 0, indices.size(-1))))


@op("ScatterND")
def scatter_nd(b: Selector, x: Val, indices: Val, updates: Val, *, reduction: str = "none") -> Val:
    """LiteRT's own can only add into zeros, so this reduces over the rows that share a place."""
    if reduction == "mean":
        return indexing.scattered_mean(b, b.current)
    rows, places = indexing.as_rows(b, x, indices)
    places, count = b.int32(b.reshape(places, -1)), b.scalar(b.dim(rows, 0))
    updates = b.reshape(updates, b.dim(places, 0), b.shape(rows, 1))

    def reduced(how: str, values: Val) -> Val:
        form = values.dtype, [rows.dims[0], *values.dims[1:]]
        if how == "SUM" and values.dtype == INT64:
            sizes = b.int32(b.vector(count, b.shape(values, 1)))
            return b.builtin("SCATTER_ND", b.unsqueeze(places, [1]), values, sizes, form=form)
        return b.builtin(f"UNSORTED_SEGMENT_{how}", values, places, b.int32(count), form=form)

    if reduction in ("max", "min") and x.dtype == INT64 and updates.rank == 1:
        # There is no kernel for these. In their order, the last update of a place wins.
        largest = int(reduction == "min")
        updates, order = b.node("TopK", updates, b.dim(updates, 0), outputs=2, largest=largest)
        winners = b.ScatterND(
            rows, b.unsqueeze(b.cast(b.Gather(places, order), INT64), [1]), updates
        )
        return b.reshape(b.node(reduction.title(), rows, winners)[0], b.shape(x))
    if reduction == "none":
        latest = reduced("MAX", b.int32(b.arange(b.dim(places, 0))))
        chosen = b.Where(latest < 0, b.int32(b.arange(count)), latest + b.int32(count))
        return b.reshape(b.Gather(b.concat([rows, updates]), b.Max(chosen, 0)), b.shape(x))
    if reduction not in _SEGMENTS:
        raise Refusal(f"there is no reduction '{reduction}'")
    combined = reduced(_SEGMENTS[reduction], updates)
    if reduction in ("max", "min"):
        hits = per_channel(b, reduced("SUM", b.full(b.shape(places), 1, INT32)), rows.rank, 0)
        y = b.Where(hits > 0, b.node(reduction.title(), rows, combined)[0], rows)
    else:
        [y] = b.node(reduction.title(), rows, combined)
    return b.reshape(y, b.shape(x))


@op("NonZero")
def nonzero(b: Selector, x: Val) -> Val:
    if x.rank == 0:
        raise Refusal("its input has no axes")
    places = b.builtin("WHERE", b.cast(x, BOOL), form=(INT64, b.result.dims[::-1]))
    return b.transpose(places, [1, 0])


@op("Compress")
def compress(b: Selector, x: Val, condition: Val, *, axis: int | None = None) -> Val:
    places = b.squeeze(b.NonZero(condition), [0])
    return b.Gather(b.reshape(x, -1) if axis is None else x, places, axis=axis)


@op("TopK", harmless=["sorted"])
def top_k(b: Selector, x: Val, k: Val, *, axis: int = -1, largest: int = 1) -> list[Val]:
    if (keys := _integer_keys(b, x)) is not None and not is_used(b.result.value):
        return b.again(b.current, keys, k)
    if axis != -1 and axis != x.rank - 1:
        results = b.node("TopK", b.move_axis(x, axis, -1), k, outputs=2, largest=largest)
        return [b.move_axis(y, -1, axis) for y in results]
    if not largest:
        turned = b.Neg if x.dtype.is_floating_point() else b.BitwiseNot
        values, places = b.node("TopK", turned(x), k, outputs=2)
        return [turned(values), places]
    shape = b.result.shape
    inputs = [x, b.int32(b.scalar(k))]
    values, places = b.builtins("TOPK_V2", inputs, [(x.dtype, shape), (INT32, shape)])
    return [values, b.cast(places, INT64)]


def _integer_keys(b: Selector, keys: Val) -> Val | None:
    """In place of a sorting key in float64: a float's bits count up with its magnitude."""
    if turn := made_by(keys, "Transpose"):
        inner = _integer_keys(b, turn.inputs[0])
        return inner and b.again(turn, inner)[0]
    if (node := made_by(keys, sorting_key.op_type)) is None:
        return None
    x = b.cast(node.inputs[0], FLOAT)
    if node.attrs.get("signed_zeros"):
        return float_bits.total_order(b, x)
    size = float_bits.view(b, b.Abs(x), INT32)
    return b.Where(x < 0, -size, size)


@op("Unique")
def unique(b: Selector, x: Val, *, axis: int | None = None, sorted: int = 1) -> list[Val]:
    if axis is not None and x.rank != 1:
        raise Refusal("LiteRT finds distinct elements, and no distinct slices")
    x = b.reshape(x, -1)
    forms = [(x.dtype, [None]), (INT32, x.shape)]
    values, groups = b.builtins("UNIQUE", [x], forms, idx_out_type="int32")
    if sorted:
        count = b.dim(values, 0)
        values, order = b.node("TopK", values, count, outputs=2, largest=0)
        groups = b.Gather(b.node("TopK", order, count, outputs=2, largest=0)[1], groups)
    groups = b.cast(groups, INT64)
    spots, zeros = b.unsqueeze(groups, [1]), b.full(b.shape(values), 0, INT32)
    places = b.int32(b.arange(b.dim(x, 0)))
    firsts = b.ScatterND(zeros + b.int32(b.dim(x, 0)), spots, places, reduction="min")
    counts = b.ScatterND(zeros, spots, b.full(b.shape(x), 1, INT32), reduction="add")
    return [values, b.cast(firsts, INT64), groups, b.cast(counts, INT64)]

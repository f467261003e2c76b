"""ONNX Runtime's ScatterND splits its work among threads, which race on a repeated index."""

from __future__ import annotations

from modelport.ir import BOOL, FLOAT, FLOAT16, INT64, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.types import BFLOAT16, INT64_MAX
from modelport.ops.axes import fixed_count
from modelport.ops.gathering import ravel_multi_index, true_places
from modelport.ops.reduction import all_
from modelport.passes.matching import made_by, private

rules = Rules()

_ON_BOOLEANS = {"max": "add", "min": "mul"}
_LONG_ROW, _MANY_ROWS = 8, 1024


@rules.on("ScatterND")
def _one_by_one(b: Builder, node: Node) -> Val | None:
    """ScatterElements has no such race."""
    (target, indices, updates), reduction = node.inputs, node.attrs.get("reduction", "none")
    if reduction == "none" or target.shape is None or not indices.shape:
        return None
    if not isinstance(depth := indices.dims[-1], int) or depth == 0:
        return None
    outer, inner = b.shape(target, 0, depth), b.shape(target, depth)
    if depth == 1:
        lift = made_by(indices, "Unsqueeze")
        is_lifted = lift is not None and lift.inputs[0].shape == indices.dims[:-1]
        flat, rows = target, lift.inputs[0] if lift and is_lifted else indices
    else:
        flat = b.reshape(target, b.ReduceProd(outer), inner)
        rows = ravel_multi_index(b, b.Where(indices < 0, indices + outer, indices), outer)
    places = b.reshape(rows, -1, [1] * (target.rank - depth))
    if indices.rank != 2:
        updates = b.reshape(updates, b.dim(places, 0), inner)
    if reduction == "add" and depth == 1 and _has_many_long_rows(updates):
        places, updates = _with_runs_summed(b, places, updates, outer)
    if target.rank > depth:
        places = b.Expand(places, b.shape(updates))
    result = b.ScatterElements(flat, places, updates, reduction=reduction)
    return result if depth == 1 else b.reshape(result, b.shape(target))


def _has_many_long_rows(updates: Val) -> bool:
    count, *row = updates.dims
    is_long = (fixed_count(row) or 0) >= _LONG_ROW
    return is_long and updates.dtype == FLOAT and (not isinstance(count, int) or count > _MANY_ROWS)


def _with_runs_summed(b: Builder, places: Val, updates: Val, targets: Val) -> tuple[Val, Val]:
    """Blocks of rows that all go to one place, as in a bag of embeddings, are summed first.

    ScatterElements takes some fifty times as long for an element as ReduceSum does.
    """
    rows, count = b.reshape(places, -1), b.dim(places, 0)
    size = b.cast(b.Sqrt(b.cast(count / b.Max(targets, 1), FLOAT)), INT64) + 1
    # Places that no row has fill up the last block.
    grid = b.reshape(b.pad(rows, [0], b.Mod(-count, size), value=INT64_MAX), -1, size)
    is_run = all_(b, b.Equal(grid, grid[:, :1]), [1])
    runs = b.unsqueeze(true_places(b, is_run) * size, [1]) + b.arange(size)
    others = true_places(b, ~b.Gather(is_run, b.arange(count) / size))
    lookup = private(updates, "Gather")
    is_lookup = lookup and not lookup.attrs.get("axis") and lookup.inputs[1].rank == 1

    def picked(chosen: Val) -> Val:
        if lookup and is_lookup:
            return b.Gather(lookup.inputs[0], b.Gather(lookup.inputs[1], chosen))
        return b.Gather(updates, chosen)

    sums = b.ReduceSum(picked(runs), [1], keepdims=0)
    return b.Gather(places, b.concat([runs[:, 0], others])), b.concat([sums, picked(others)])


@rules.on("ScatterElements")
def _reductions_that_it_lacks(b: Builder, node: Node) -> Val | None:
    (target, indices, updates), reduction = node.inputs, node.attrs.get("reduction", "none")
    if target.value.dtype == BOOL and reduction in _ON_BOOLEANS:
        return b.ScatterElements(
            *node.inputs, **node.attrs | {"reduction": _ON_BOOLEANS[reduction]}
        )
    if target.value.dtype not in (FLOAT16, BFLOAT16) or reduction == "none":
        return None
    wide = b.ScatterElements(b.cast(target, FLOAT), indices, b.cast(updates, FLOAT), **node.attrs)
    return b.cast(wide, target.dtype)

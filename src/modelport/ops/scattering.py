"""Writing by index. With a reduction, a place may come more than once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val
from modelport.ops.arithmetic import is_float
from modelport.ops.axes import axis_of

Reduction = Literal["add", "sub", "mul", "div", "min", "max"]


def _in_onnx(b: Builder, updates: Val, reduction: Reduction | None) -> tuple[Val, str | None]:
    """ONNX neither subtracts nor divides."""
    if reduction == "sub":
        return (-updates if updates.dtype.is_signed() else 0 - updates), "add"
    if reduction == "div" and not is_float(updates):
        raise Refusal("a scatter that divides integers is not supported")
    return (b.Reciprocal(updates), "mul") if reduction == "div" else (updates, reduction)


def scatter_nd(
    b: Builder, target: Val, indices: Val, updates: Val, reduction: Reduction | None = None
) -> Val:
    """Write or combine `updates` at the places that the last axis of `indices` spells."""
    indices = b.cast(indices, INT64)
    if indices.rank == 1 and updates.rank == target.rank:
        indices = b.unsqueeze(indices, [1])
    updates, combination = _in_onnx(b, updates, reduction)
    return b.ScatterND(target, indices, updates, reduction=combination)


def scatter_rows(
    b: Builder, target: Val, rows: Val, updates: Val, reduction: Reduction | None = None
) -> Val:
    """Write or combine `updates[i]` into `target[rows[i]]`."""
    return scatter_nd(b, target, b.unsqueeze(rows, [-1]), updates, reduction)


def put_along_axis(
    b: Builder,
    target: Val,
    indices: Val,
    updates: Val,
    axis: int,
    reduction: Reduction | None = None,
) -> Val:
    """Each update has an index of its own on the axis."""
    updates, combination = _in_onnx(b, updates, reduction)
    return b.ScatterElements(target, indices, updates, axis=axis, reduction=combination)


def put_slices(
    b: Builder,
    target: Val,
    indices: Val,
    updates: Val,
    axis: int,
    reduction: Reduction | None = None,
) -> Val:
    """The reverse of a gather: each index names a whole slice across the axis."""
    axis, places = axis_of(target, axis), b.vector(indices)
    sizes = b.vector(b.shape(target, 0, axis), b.shape(places), b.shape(target, axis + 1))
    places = b.Expand(b.unsqueeze(places, range(1, target.rank - axis)), sizes)
    return put_along_axis(b, target, places, b.reshape(updates, sizes), axis, reduction)


def set_item(b: Builder, x: Val, key: Sequence[slice | int | Val], update: Val) -> Val:
    """`x` after `x[key] = update`, for a slice or an index on each of the first axes."""
    places = [b.arange(b.dim(x, axis)) for axis in range(len(key))]
    picked = [place[item] for place, item in zip(places, key, strict=True)]
    while len(picked) > 1 and picked[-1] == places[len(picked) - 1]:  # whole rows need no index
        picked.pop()
    vectors = [b.vector(place) for place in picked]
    sizes = b.vector([b.shape(vector) for vector in vectors])
    grids = [
        b.Expand(b.unsqueeze(vector, range(1, len(vectors) - axis)), sizes)
        for axis, vector in enumerate(vectors)
    ]
    return b.ScatterND(x, b.stack(grids, -1), b.reshape(update, sizes, b.shape(x, len(vectors))))


def sparse_to_dense(b: Builder, indices: Val, sizes: Val, values: Val, default: Val) -> Val:
    places = b.cast(indices, INT64)
    places = places if places.rank == 2 else b.reshape(places, -1, 1)
    return b.ScatterND(b.full(sizes, default), places, b.Expand(values, b.dim(places, 0)))

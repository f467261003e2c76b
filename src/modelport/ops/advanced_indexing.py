"""NumPy's indexing by tensors of integers or booleans. None in a key stands for a whole axis."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT64, Builder, Val
from modelport.ops.axes import in_order

Key = Sequence[Val | None]


def take(b: Builder, x: Val, key: Key) -> Val:
    """`x[key]`."""
    indices = _by_axis(b, key)
    if len(indices) == 1:
        [(axis, index)] = indices.items()
        return b.Gather(x, index, axis=axis or None)
    places = _stacked(b, list(indices.values()))
    picked = b.GatherND(b.transpose(x, _indexed_first(x, indices)), places)
    return b.transpose(picked, _result_order(indices, places.rank - 1, picked.rank))


def put(b: Builder, x: Val, key: Key, values: Val, *, accumulate: bool = False) -> Val:
    """`x` after `x[key] = values`. With `accumulate`, each is added, also at a repeated place."""
    given = [(axis, item) for axis, item in enumerate(key) if item is not None]
    if len(given) == 1 and given[0][1].dtype == BOOL and set(values.dims) <= {1} and not accumulate:
        [(axis, mask)] = given
        return b.Where(b.unsqueeze(mask, range(axis + mask.rank - x.rank, 0)), b.scalar(values), x)
    indices = _by_axis(b, key)
    places = _stacked(b, list(indices.values()))
    rank = places.rank - 1 + x.rank - len(indices)
    values = b.unsqueeze(b.squeeze(values, range(values.rank - rank)), range(rank - values.rank))
    order = _result_order(indices, places.rank - 1, rank)
    values = b.transpose(values, [order.index(axis) for axis in range(rank)])

    def write(moved: Val) -> Val:
        updates = b.Expand(values, b.vector(b.shape(places, 0, -1), b.shape(moved, len(indices))))
        return b.ScatterND(moved, places, updates, reduction="add" if accumulate else None)

    return in_order(b, x, _indexed_first(x, indices), write)


def _by_axis(b: Builder, key: Key) -> dict[int, Val]:
    """A mask stands for the indices of its true elements, on as many axes as it has."""
    items: list[Val | None] = []
    for item in key:
        if item is None or item.dtype != BOOL:
            items.append(item and b.cast(item, INT64))
        elif item.rank:
            items += list(b.NonZero(item))
        else:
            raise Refusal("a single boolean as an index is not supported")
    return {axis: item for axis, item in enumerate(items) if item is not None}


def _stacked(b: Builder, indices: Sequence[Val]) -> Val:
    if len({index.dims for index in indices}) > 1:
        sizes = b.shape(reduce(b.Add, indices))
        indices = [b.Expand(index, sizes) for index in indices]
    return b.stack(indices, -1)


def _indexed_first(x: Val, indices: dict[int, Val]) -> list[int]:
    return [*indices, *(axis for axis in range(x.rank) if axis not in indices)]


def _result_order(indices: dict[int, Val], added: int, rank: int) -> list[int]:
    """The indices' axes stand where the indexed ones stood if those are neighbours, else first."""
    before = min(indices) if max(indices) - min(indices) < len(indices) else 0
    return [*range(added, added + before), *range(added), *range(added + before, rank)]

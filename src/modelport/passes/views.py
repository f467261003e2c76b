"""Shortens chains of nodes that only reorder axes, or add and drop axes of size 1."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by, perm_of

rules = Rules()

Places = list[int | None]  # for each axis, that of another tensor, or None if its size is 1
_VIEWS = ("Reshape", "Squeeze", "Transpose", "Unsqueeze")


def _long_axes(x: Val) -> list[int]:
    return [axis for axis, dim in enumerate(x.shape or ()) if dim != 1]


def traced(y: Val) -> tuple[Val, Places, int]:
    """What `y` is a view of, where its axes lie in that, and how many nodes are between."""
    places: Places = [None if dim == 1 else axis for axis, dim in enumerate(y.shape or ())]
    count = 0
    while (node := made_by(y, *_VIEWS)) and None not in (y.shape, node.inputs[0].shape):
        x = node.inputs[0]
        if node.op_type == "Transpose":
            moves = dict(enumerate(perm_of(node) or ()))
        elif [x.dims[i] for i in _long_axes(x)] == [y.dims[i] for i in _long_axes(y)]:
            moves = dict(zip(_long_axes(y), _long_axes(x), strict=True))
        else:
            break
        y, places, count = x, [None if i is None else moves[i] for i in places], count + 1
    return y, places, count


def _steps(x: Val, places: Places) -> tuple[list[int], list[int], list[int]]:
    """The axes to squeeze, the order, and the axes to unsqueeze."""
    spare = [axis for axis in range(x.rank) if axis not in places]
    filled = [spare.pop(0) if axis is None and spare else axis for axis in places]
    kept = [axis for axis in filled if axis is not None]
    added = [index for index, axis in enumerate(filled) if axis is None]
    return spare, [sorted(kept).index(axis) for axis in kept], added


def view(b: Builder, y: Val, axes: Sequence[int | None]) -> Val:
    """These axes of `y`, with None for a new one. Those that are left out have size 1."""
    x, places, _ = traced(y)
    dropped, order, added = _steps(x, [None if axis is None else places[axis] for axis in axes])
    return b.unsqueeze(b.transpose(b.squeeze(x, dropped), order), added)


@rules.on(*_VIEWS)
def _shortened(b: Builder, node: Node) -> Val | None:
    y = node.outputs[0]
    x, places, count = traced(y)
    if count < 2 or y.is_const:
        return None
    dropped, order, added = _steps(x, places)
    needed = bool(dropped) + (order != sorted(order)) + bool(added)
    return view(b, y, range(y.rank)) if needed < count else None

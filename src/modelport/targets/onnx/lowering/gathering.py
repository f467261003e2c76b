"""Gathering and scattering by index, reduced to Gather and Scatter on flattened tensors."""

from __future__ import annotations

from typing import Any

from modelport.ir import INT64, Node, Val
from modelport.targets.onnx.lowering.table import Lowerer, Result, below

_REDUCED_SINCE = {"none": 11, "add": 16, "mul": 16, "max": 18, "min": 18}


@below(11, "Gather")
def _negative_indices(b: Lowerer, node: Node) -> Result:
    x, indices = node.inputs
    if indices.const is None or indices.const.min(initial=0) >= 0:
        return None
    size = b.scalar(b.dim(x, node.attrs.get("axis", 0)))
    return b.again(node, x, b.counted_from_start(indices, size))


def _element_places(b: Lowerer, x: Val, indices: Val, axis: int) -> Val:
    """Where the indices of GatherElements point in the flattened `x`."""
    places: Any = None
    for other in range(x.rank):
        size = b.scalar(b.dim(x, other))
        if other == axis % x.rank:
            own = b.counted_from_start(indices, size)
        else:
            own = b.along(b.arange(b.dim(indices, other)), other, x.rank)
        places = own if places is None else places * size + own
    return b.const(places)


@below(11, "GatherElements")
def _gather_elements(b: Lowerer, node: Node) -> Val:
    x, indices = node.inputs
    return b.Gather(b.Reshape(x, [-1]), _element_places(b, x, indices, node.attrs.get("axis", 0)))


def _rows(b: Lowerer, x: Val, indices: Val, batch: int = 0) -> tuple[Val, Val]:
    """`x` with the axes that the indices of GatherND address as one, and the indices into that."""
    places, depth = b.const(0), batch + indices.size(-1)
    for axis in range(depth):
        size = b.scalar(b.dim(x, axis))
        if axis < batch:
            own = b.along(b.arange(size), axis, indices.rank - 1)
        else:
            own = b.counted_from_start(b.Gather(indices, axis - batch, axis=-1), size)
        places = places * size + own if axis else own
    if depth != 1:
        x = b.reshape(x, b.ReduceProd(b.shape(x, 0, depth)), b.shape(x, depth))
    return x, places


@below(12, "GatherND")
def _gather_nd(b: Lowerer, node: Node) -> Result:
    batch = node.attrs.get("batch_dims", 0)
    if b.target >= 11 and not batch:
        return None
    return b.Gather(*_rows(b, *node.inputs, batch))  # type: ignore[call-arg]


@below(18, "ScatterElements")
def _scatter_elements(b: Lowerer, node: Node) -> Result:
    x, indices, updates = node.inputs
    reduction = node.attrs.get("reduction", "none")
    if reduction == "none" or b.target >= _REDUCED_SINCE[reduction]:
        return None
    places = b.Reshape(_element_places(b, x, indices, node.attrs.get("axis", 0)), [-1, 1])
    flat = b.ScatterND(b.Reshape(x, [-1]), places, b.Reshape(updates, [-1]), reduction=reduction)
    return b.reshape(flat, b.shape(x))


@below(18, "ScatterND")
def _scatter_nd(b: Lowerer, node: Node) -> Result:
    x, indices, updates = node.inputs
    reduction = node.attrs.get("reduction", "none")
    is_from_end = indices.kind == "literal" and indices.const.min(initial=0) < 0
    if is_from_end and b.target < 16:  # old runtimes take no negative index
        return b.again(
            node, x, b.counted_from_start(indices, b.shape(x, 0, indices.size(-1))), updates
        )
    if b.target >= _REDUCED_SINCE[reduction]:
        return None
    rows, places = _rows(b, x, indices)
    places = b.Reshape(places, [-1])
    updates = b.reshape(updates, b.dim(places, 0), b.shape(rows, 1))
    if reduction == "none":
        spread = b.Expand(b.along(places, 0, rows.rank), b.shape(updates))
        return b.reshape(b.ScatterElements(rows, spread, updates), b.shape(x))

    def combine(step: Val, state: Val) -> Any:
        """One update at a time, since an index may occur twice."""
        at = b.vector(step)
        place = b.Gather(places, at)
        [value] = b.node(reduction.title(), b.Gather(state, place), b.Gather(updates, at))
        return None, [b.ScatterND(state, b.Unsqueeze(place, [1]), value)], []

    return b.reshape(b.loop(combine, [rows], trips=b.dim(places, 0))[0], b.shape(x))


@below(11, "OneHot")
def _one_hot(b: Lowerer, node: Node) -> Val:
    """Before opset 11, a negative index chose nothing."""
    indices, depth, values = node.inputs
    axis, count = node.attrs.get("axis", -1), b.scalar(b.cast(depth, INT64))
    chosen = b.unsqueeze(b.counted_from_start(indices, count), [axis])
    classes = b.arange(count) if axis == -1 else b.along(b.arange(count), axis, chosen.rank)
    return b.Gather(values, b.cast(b.Equal(chosen, classes), INT64))


@below(10, "ReverseSequence")
def _reverse_sequence(b: Lowerer, node: Node) -> Val:
    x, lengths = node.inputs
    time, batch = node.attrs.get("time_axis", 0), node.attrs.get("batch_axis", 1)
    steps, lengths = b.along(b.arange(b.dim(x, time)), time, 2), b.along(lengths, batch, 2)
    pairs = [b.Where(steps < lengths, lengths - 1 - steps, steps)] * 2
    pairs[batch] = b.Expand(b.along(b.arange(b.dim(x, batch)), batch, 2), b.shape(x, 0, 2))
    return b.GatherND(x, b.stack(pairs, -1))


@below(24, "TensorScatter")
def _tensor_scatter(b: Lowerer, node: Node) -> Val:
    cache, update = node.inputs[:2]
    axis = node.attrs.get("axis", -2) % cache.rank
    places = b.along(b.arange(b.dim(update, axis)), axis, cache.rank)
    if (offsets := node.input(2)) is not None:
        places += b.along(offsets, 0, cache.rank)
    if node.attrs.get("mode") == "circular":
        places = b.Mod(places, b.dim(cache, axis))
    return b.ScatterElements(cache, b.Expand(places, b.shape(update)), update, axis=axis)

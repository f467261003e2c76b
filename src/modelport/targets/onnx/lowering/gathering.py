"""Gathering and scattering by index, reduced to Gather and Scatter on flattened tensors."""

from __future__ import annotations

from typing import Any

from modelport.ir import Node, Val
from modelport.passes.definitions import indexing
from modelport.targets.onnx.lowering.table import Lowerer, Result, below

_REDUCED_SINCE = {"none": 11, "add": 16, "mul": 16, "max": 18, "min": 18}


@below(11, "Gather")
def _negative_indices(b: Lowerer, node: Node) -> Result:
    x, indices = node.inputs
    if indices.const is None or indices.const.min(initial=0) >= 0:
        return None
    size = b.scalar(b.dim(x, node.attrs.get("axis", 0)))
    return b.again(node, x, b.counted_from_start(indices, size))


below(11, "GatherElements")(indexing.gather_elements)


@below(12, "GatherND")
def _gather_nd(b: Lowerer, node: Node) -> Result:
    batch = node.attrs.get("batch_dims", 0)
    if b.target >= 11 and not batch:
        return None
    return b.Gather(*indexing.as_rows(b, *node.inputs, batch))  # type: ignore[call-arg]


@below(29, "ScatterElements", "ScatterND")
def _scattered_mean(b: Lowerer, node: Node) -> Result:
    return indexing.scattered_mean(b, node) if node.attrs.get("reduction") == "mean" else None


@below(18, "ScatterElements")
def _scatter_elements(b: Lowerer, node: Node) -> Result:
    reduction = node.attrs.get("reduction", "none")
    if reduction == "none" or b.target >= _REDUCED_SINCE[reduction]:
        return None
    return indexing.scatter_elements(b, node)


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
    rows, places = indexing.as_rows(b, x, indices)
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


below(11, "OneHot")(indexing.one_hot)  # before that, a negative index chose nothing


below(10, "ReverseSequence")(indexing.reverse_sequence)


below(24, "TensorScatter")(indexing.tensor_scatter)

"""Reads sizes from the model's inputs, so that each layer need not measure its own tensors.

Gather(Shape(hidden), 1)        becomes        Squeeze(Shape(input, 1, 2))
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from modelport.ir import INT64, Node, Val, symbolic
from modelport.ir.editing import Editor, Rules

rules = Rules()

_ON_SIZES = ("Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze")
_MAX_DEPTH = 8


@rules.on(*_ON_SIZES)
def _measured_inside(b: Editor, node: Node) -> Val | None:
    [y] = node.outputs
    if y.value.dtype != INT64 or symbolic.elements(y) is None or not _measures_inner_tensor(y):
        return None
    return from_input_shapes(b, y)


def _measures_inner_tensor(y: Val, depth: int = _MAX_DEPTH) -> bool:
    node = y.producer
    if node is None or not depth:
        return False
    if node.op_type == "Shape":
        return node.inputs[0].producer is not None
    read = node.inputs[: None if node.op_type == "Concat" else 1]
    return node.op_type in _ON_SIZES and any(_measures_inner_tensor(x, depth - 1) for x in read)


def from_input_shapes(b: Editor, x: Val) -> Val | None:
    """Sizes, read straight from the model's inputs."""
    known = symbolic.elements(x)
    if known is None or known.ndim > 1:
        return None
    sizes = vector_from_inputs(b, known.ravel().tolist())
    return sizes and (sizes if known.ndim else b.scalar(sizes))


def vector_from_inputs(b: Editor, dims: Sequence[Any]) -> Val | None:
    """These dimensions as a vector, if each is fixed or is that of an input."""
    places = b.input_axes
    if not all(isinstance(dim, int) or dim in places for dim in dims):
        return None
    parts: list[list[int] | Val] = []
    for key, run in groupby(
        enumerate(dims), lambda e: e[1] in places and (places[e[1]][0], places[e[1]][1] - e[0])
    ):
        members = [dim for _, dim in run]
        if key:
            source, first = places[members[0]]
            parts.append(b.shape(source, first, first + len(members)))
        else:
            parts.append(members)
    return b.vector(*parts)

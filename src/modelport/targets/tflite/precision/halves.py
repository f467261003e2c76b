"""Weights in float16. LiteRT widens them when it loads the model, and computes in float32."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from modelport.ir import FLOAT, FLOAT16, Array, Node, Val
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.tensors import Tensor
from modelport.ir.traversal import all_nodes
from modelport.precision.chunks import chunks, mapped
from modelport.precision.halves import LARGEST, SMALLEST, largest_finite
from modelport.targets.tflite.selector import Selector

MIN_SIZE = 256  # elements; a smaller weight saves less than its DEQUANTIZE takes


def store(model: Program, kept: Collection[ir.Node] = (), *, may_round: bool = False) -> int:
    """Change the model in place, and count the weights. By default, only exact ones."""
    b, halves = Selector(model), dict[Val, Val | None]()
    widened: dict[tuple[Val, ir.Graph | None], Val] = {}
    for node, index, weight in _weights(b, model, kept):
        tensor = weight.value.const_value
        assert tensor is not None
        if weight not in halves:
            fits = _is_in_range(tensor) if may_round else _is_exact(tensor)
            halves[weight] = b.buffer(weight.name, mapped(tensor, _same, FLOAT16)) if fits else None
        if half := halves[weight]:
            if (weight, node.graph) not in widened:
                with b.at(node):
                    [y] = b.exactly("DEQUANTIZE", [half], [(FLOAT, half.shape)])
                widened[weight, node.graph] = y
            b.set_input(node, index, widened[weight, node.graph])
    b.finish()
    return sum(half is not None for half in halves.values())


def _weights(
    b: Selector, model: Program, kept: Collection[ir.Node]
) -> Iterator[tuple[ir.Node, int, Val]]:
    """Literals may be thresholds or keys, so they stay."""
    for node in list(all_nodes(model.graph)):
        for index, x in enumerate(Node(b, node).inputs if node not in kept else ()):
            is_weight = x is not None and x.kind in ("parameter", "buffer") and x.dtype == FLOAT
            if is_weight and np.prod(x.dims) >= MIN_SIZE:
                yield node, index, x


def _same(place: slice, rows: Array) -> Array:
    return rows


def _is_exact(tensor: Tensor) -> bool:
    with np.errstate(over="ignore"):
        return all(np.array_equal(rows.astype(np.float16), rows) for _, rows in chunks(tensor))


def _is_in_range(tensor: Tensor) -> bool:
    top = largest_finite(tensor)
    return top <= LARGEST and not 0 < top < SMALLEST

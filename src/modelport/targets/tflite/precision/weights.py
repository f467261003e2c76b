"""Weights as int8, with a scale for each output channel."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from modelport.ir import FLOAT, Node, Val
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.ops.axes import fixed_count
from modelport.precision.weights import MIN_SIZE, by_channel
from modelport.targets.tflite.grids import Grid
from modelport.targets.tflite.integers import WEIGHTED
from modelport.targets.tflite.selector import Selector

# The axis of output channels in each input that holds weights.
_AXES = {
    **{name: {place: axis} for name, (_, place, _, axis) in WEIGHTED.items()},
    "CONV_3D": {1: 4},
    "GATHER": {0: 0},
    "UNIDIRECTIONAL_SEQUENCE_LSTM": dict.fromkeys(range(1, 9), 0),
    "UNIDIRECTIONAL_SEQUENCE_RNN": {1: 0, 2: 0},
}
Stored = tuple[Val, Grid]


def quantized(b: Selector, weight: Val, axis: int, least_scales: Any = 0) -> Stored | None:
    """None for a weight that is not finite."""
    found = by_channel(b, weight, axis, least_scales)
    return found and (found[0], Grid.of(found[1].const, 0, axis))


def compress(model: Program, kept: Collection[ir.Node], only: Collection[str] = _AXES) -> int:
    """Change the model in place, and count the weights. All arithmetic stays in float32."""
    b, stored = Selector(model), dict[tuple[Val, int], Stored | None]()
    for source in list(all_nodes(model.graph)):
        node = Node(b, source)
        if source in kept or source.op_type not in only:
            continue
        for index, axis in _AXES[source.op_type].items():
            weight = node.inputs[index]
            if not _is_worth_it(weight) or (source.op_type == "GATHER" and node.attrs["axis"]):
                continue
            if (weight, axis) not in stored:
                stored[weight, axis] = quantized(b, weight, axis)
            if found := stored[weight, axis]:
                with b.at(source):
                    if source.op_type == "GATHER":
                        b.replace(source, [_rows(b, node, *found)])
                    else:
                        b.set_input(source, index, b.dequantize(*found))
    b.finish()
    return sum(found is not None for found in stored.values())


def _is_worth_it(x: Val) -> bool:
    is_weight = x.kind in ("parameter", "buffer") and x.dtype == FLOAT and x.rank > 1
    return is_weight and (fixed_count(x.dims) or 0) >= MIN_SIZE


def _rows(b: Selector, node: Node, codes: Val, grid: Grid) -> Val:
    """Only the rows that are looked up are decoded."""
    ids, y = node.inputs[1], node.outputs[0]
    ones = [1] * (codes.rank - 1)
    table = b.buffer(f"{codes.name}_scale", np.reshape(grid.scales, (-1, *ones)).astype(np.float32))
    [rows] = b.exactly("GATHER", [codes, ids], [(codes.dtype, y.shape)], axis=0)
    [scales] = b.exactly("GATHER", [table, ids], [(FLOAT, [*ids.dims, *ones])], axis=0)
    [reals] = b.exactly("CAST", [rows], [(FLOAT, y.shape)])
    return b.exactly("MUL", [reals, scales], [(FLOAT, y.shape)])[0]

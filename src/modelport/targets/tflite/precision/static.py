"""`--int8 static`: each activation gets a fixed scale, from the user's data.

This puts a QUANTIZE and a DEQUANTIZE behind each such tensor, and `integers` folds them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from modelport.core.errors import ModelportError, listing
from modelport.ir import FLOAT, INT8, Node, Val
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.precision.measuring import MAX_NOISE, MAX_NOISE_OF_PRODUCTS, Range
from modelport.targets.tflite import integers
from modelport.targets.tflite.grids import Grid, stated_by
from modelport.targets.tflite.integers import FIXED_GRIDS, WEIGHTED, data_of
from modelport.targets.tflite.kernels import own
from modelport.targets.tflite.precision import weights
from modelport.targets.tflite.selector import Selector

Calibrate = Callable[[Sequence[str]], dict[str, Range]]

# Between layers, these run in int8 too. Attention and normalisation would lose too much by it.
_CARRYING = own("ADD", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "MEAN", "MUL", "PRELU", "RELU")
_CARRYING += own("RELU6", "TANH")
_SAME_SCALE = (*integers.MOVING, *integers.KEEPING_SCALE)


def quantize(model: Program, kept: Collection[ir.Node], calibrate: Calibrate) -> None:
    b = Selector(model)
    nodes = [Node(b, node) for node in model.graph if node not in kept]
    layers = [node for node in nodes if _is_float_layer(node)]
    if not layers:
        raise ModelportError(
            "the model has no convolution or matrix product with float weights outside its loops "
            "and branches, so --int8 static would change nothing. Try dynamic or weights."
        )
    ranges = calibrate([x.name for x in _activations(_integral(nodes, lambda x, node: True))])

    def is_resolved(x: Val, node: Node) -> bool:
        is_product = node.node.op_type == "FULLY_CONNECTED" and x == node.inputs[0]
        return not ranges[x.name].is_coarse(MAX_NOISE_OF_PRODUCTS if is_product else MAX_NOISE)

    chosen = _integral(nodes, is_resolved)
    if spared := [node.outputs[0].layer for node in layers if node not in chosen]:
        places = listing(spared, 3)
        b.note(
            f"These layers stay in float32, since their values have outliers or are 0: {places}."
        )
    _mark(b, chosen, _grids(chosen, ranges))
    b.finish()


def _is_float_layer(node: Node) -> bool:
    if node.node.op_type not in WEIGHTED:
        return False
    at_input, at_weights, at_bias, _ = WEIGHTED[node.node.op_type]
    bias = node.input(at_bias)
    has_weights = node.inputs[at_weights].is_const and (bias is None or bias.is_const)
    return has_weights and not node.inputs[at_input].is_const


def _operands(node: Node) -> list[Val]:
    return [x for x in data_of(node).values() if not x.is_const]


def _activations(nodes: Collection[Node]) -> list[Val]:
    return list(dict.fromkeys(x for node in nodes for x in (*_operands(node), *node.outputs)))


def _integral(nodes: list[Node], is_resolved: Callable[[Val, Node], bool]) -> dict[Node, None]:
    """The layers, and what lies between them, as far as int8 resolves their tensors."""
    leads_on: set[Node] = set()  # what follows the last layer gains no speed, and loses detail
    for node in reversed(nodes):
        readers = (reader for y in node.outputs for reader in y.consumers)
        if _is_float_layer(node) or any(reader in leads_on for reader in readers):
            leads_on.add(node)
    chosen: dict[Node, None] = {}
    for node in filter(leads_on.__contains__, nodes):
        operands = _operands(node)
        is_fed = bool(operands) and all(x.producer in chosen for x in operands)
        is_candidate = _is_float_layer(node) or (is_fed and _carries(node))
        if is_candidate and all(is_resolved(x, node) for x in (*operands, *node.outputs)):
            chosen[node] = None
    return chosen


def _carries(node: Node) -> bool:
    constants = [x.require_const("") for x in data_of(node).values() if x.is_const]
    if any(x.dtype != FLOAT for x in node.outputs) or not all(
        np.isfinite(c).all() for c in constants
    ):
        return False
    if node.node.op_type == "MEAN":  # over the pixels, and not that of a normalisation
        x, axes = node.inputs
        return x.shape is not None and x.rank == 4 and axes.is_const and axes.ints("") == [1, 2]
    return node.op_type in _CARRYING or (node.op_type in _SAME_SCALE and not constants)


def _grids(chosen: Collection[Node], ranges: dict[str, Range]) -> dict[Val, Grid]:
    """Tensors that are only moved into each other share one grid, which spans them all."""
    groups = {x: frozenset([x]) for x in _activations(chosen)}
    for node in chosen:
        if node.op_type in _SAME_SCALE:
            members = frozenset().union(*(groups[x] for x in (*_operands(node), *node.outputs)))
            groups |= dict.fromkeys(members, members)
    fixed = {
        node.outputs[0]: FIXED_GRIDS[node.node.op_type]
        for node in chosen
        if node.node.op_type in FIXED_GRIDS
    }
    return {
        x: _grid_over([ranges[m.name] for m in members]) for x, members in groups.items()
    } | fixed


def _grid_over(ranges: Sequence[Range]) -> Grid:
    whole = Range(min(r.low for r in ranges), max(r.high for r in ranges), 0)
    return Grid.of(*whole.grid).shifted(-128)


def _mark(b: Selector, chosen: Collection[Node], grids: dict[Val, Grid]) -> None:
    rounded: dict[Val, Val] = {}
    for node in chosen:
        with b.at(node.node):
            for index, x in data_of(node).items():
                if x in grids and x not in rounded:
                    rounded[x] = b.dequantize(b.quantize(x, grids[x], INT8), grids[x])
                if x in rounded:
                    b.set_input(node.node, index, rounded[x])
            _quantize_constants(b, node)
        for y in node.outputs:
            uses = list(y.value.uses())
            with b.after(node.node):
                real = b.dequantize(b.quantize(y, grids[y], INT8), grids[y])
            for reader, index in uses:
                reader.replace_input_with(index, real.value)
            if y.value.is_graph_output():
                outputs, name = b.open_graph.outputs, y.name
                outputs[outputs.index(y.value)] = real.value
                b.rename(real.value, name)
            rounded[real] = real


def _quantize_constants(b: Selector, node: Node) -> None:
    if node.node.op_type in WEIGHTED:
        at_input, at_weights, at_bias, axis = WEIGHTED[node.node.op_type]
        reading, bias = node.inputs[at_input].producer, node.input(at_bias)
        assert reading is not None
        # A channel whose weights are tiny needs coarser steps, or its bias would overflow.
        reach = 0 if bias is None else np.abs(bias.require_const(""))
        least = reach / (stated_by(reading).step * integers.MAX_BIAS)
        if found := weights.quantized(b, node.inputs[at_weights], axis, least):
            b.set_input(node.node, at_weights, b.dequantize(*found))
        return
    for index, x in data_of(node).items():
        if (values := x.const) is not None:
            grid = _grid_over([Range(values.min(initial=0), values.max(initial=0), 0)])
            codes = np.clip(np.rint(values / grid.step) + grid.zero_points[0], -128, 127)
            stored = b.buffer(x.name, np.asarray(codes, np.int8))
            b.set_input(node.node, index, b.dequantize(stored, grid))

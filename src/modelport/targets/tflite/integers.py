"""Makes the operators between a DEQUANTIZE and a QUANTIZE compute in integers.

    DEQUANTIZE -> PAD -> CONV_2D -> QUANTIZE        becomes        PAD -> CONV_2D

One that has no kernel for its scales stays in float32 between the two, which computes the same.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from modelport.ir import INT8, INT32, UINT8, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Rules
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes import duplicates
from modelport.passes.matching import made_by, private
from modelport.precision.chunks import mapped
from modelport.targets.tflite import fusion
from modelport.targets.tflite.grids import GRID, Grid, stated_by
from modelport.targets.tflite.kernels import DOMAIN, KERNELS, own
from modelport.targets.tflite.selector import Selector

QUANTIZE, DEQUANTIZE = own("QUANTIZE", "DEQUANTIZE")
# Each value of their results is a value of their input, or zero.
MOVING = own(
    *("DEPTH_TO_SPACE", "EXPAND_DIMS", "GATHER", "MAX_POOL_2D", "MIRROR_PAD", "PAD", "RESHAPE"),
    *("RESIZE_NEAREST_NEIGHBOR", "SPACE_TO_DEPTH", "SPLIT", "SPLIT_V", "SQUEEZE"),
    *("STRIDED_SLICE", "TILE", "TRANSPOSE"),
)
# The places of their input, weights and bias, and the weights' axis of output channels.
WEIGHTED = {
    "CONV_2D": (0, 1, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 1, 2, 3),
    "FULLY_CONNECTED": (0, 1, 2, 0),
    "TRANSPOSE_CONV": (2, 1, 3, 0),
}
RESCALING = own("ADD", "HARD_SWISH", "LEAKY_RELU", "MEAN", "MUL", "RELU", "RELU6", "SUB")
RESCALING += own("BATCH_MATMUL", "GELU", "PRELU")
KEEPING_SCALE = own("AVERAGE_POOL_2D", "CONCATENATION", "RESIZE_BILINEAR")
FIXED_GRIDS = {
    "LOGISTIC": Grid.of(1 / 256, -128),
    "SOFTMAX": Grid.of(1 / 256, -128),
    "TANH": Grid.of(1 / 128, 0),
}
MAX_BIAS = 2**30  # leaves room for the sum

_to_signed, _from_signed, _moving = Rules(), Rules(), Rules()


def fold(model: Program, hybrid: Collection[str] = ()) -> None:
    """`hybrid` names the results of layers that quantise their input at run time."""
    b = Selector(model)
    found = [Node(b, node) for node in all_nodes(model.graph) if node.op_type == "DEQUANTIZE"]
    if not any("scales" in node.attributes for node in all_nodes(model.graph)):
        return
    if any(x.is_const and x.dtype == INT8 and x.rank > 1 for node in found for x in node.inputs):
        b.apply(_to_signed, again=False)
        b.apply(_from_signed, again=False)
    b.apply(Rules(duplicates.merging(DOMAIN), _moving, fusion.rules))
    fusion.finish(b, model)
    _mark_grids(b, model)
    for source in list(all_nodes(model.graph)):
        if source.graph is not None:
            with b.at(source):
                _in_integers(b, Node(b, source), hybrid)
    b.finish()


def data_of(node: Node) -> dict[int, Val]:
    inputs = list(enumerate(node.inputs))[KERNELS[node.node.op_type].data]
    return {index: x for index, x in inputs if x is not None}


# Kernels with int8 weights take int8 alone, where ONNX has uint8 between them.


@_to_signed.on(DEQUANTIZE)
def _read_as_signed(b: Selector, node: Node) -> Val | None:
    [x], grid = node.inputs, stated_by(node)
    if x.dtype != UINT8 or grid.axis is not None:
        return None
    signed, rounding = grid.shifted(-128), made_by(x, QUANTIZE)
    if (tensor := x.value.const_value) is not None:
        codes = mapped(tensor, lambda _, rows: rows.astype(np.int16) - 128, INT8)
        return b.dequantize(b.buffer(x.name, codes), signed)
    is_paired = rounding is not None and stated_by(rounding) == grid
    real = rounding.inputs[0] if rounding and is_paired else b.dequantize(x, grid)
    return b.dequantize(b.quantize(real, signed, INT8), signed)


@_from_signed.on(QUANTIZE)
def _write_as_signed(b: Selector, node: Node) -> Val | None:
    if node.outputs[0].dtype != UINT8:
        return None
    signed = stated_by(node).shifted(-128)
    real = b.dequantize(b.quantize(node.inputs[0], signed, INT8), signed)
    return b.quantize(real, stated_by(node), UINT8)


def _bytes_behind(x: Val) -> tuple[Val, Grid] | None:
    """The integers of 8 bits that `x` is read from."""
    node = made_by(x, DEQUANTIZE)
    if node is None or node.inputs[0].dtype not in (INT8, UINT8):
        return None
    return node.inputs[0], stated_by(node)


def has_symmetric_weights(node: Node) -> bool:
    """Whether a layer's weights are int8 as its integer kernels take them."""
    _, place, _, axis = WEIGHTED[node.node.op_type]
    weights = _bytes_behind(node.inputs[place])
    if weights is None or not weights[0].is_const or weights[0].dtype != INT8:
        return False
    return not any(weights[1].zero_points) and weights[1].axis in (None, axis)


def _on_integers(b: Selector, node: Node, x: Val, grid: Grid) -> list[Val]:
    inputs = node.inputs
    inputs[next(iter(data_of(node)))] = x
    forms = [(x.dtype, y.shape) for y in node.outputs]
    return b.exactly(node.node.op_type, inputs, forms, **grid.attributes | node.attrs)


@_moving.on(*MOVING)
def _dequantize_later(b: Selector, node: Node) -> list[Val] | None:
    [x] = data_of(node).values()
    stored = _bytes_behind(x)
    if stored is None or stored[1].axis is not None or "activation" in node.attrs:
        return None
    return [b.dequantize(y, stored[1]) for y in _on_integers(b, node, *stored)]


@_moving.on(QUANTIZE)
def _quantize_earlier(b: Selector, node: Node) -> Val | None:
    [x], grid, dtype = node.inputs, stated_by(node), node.outputs[0].dtype
    if (stored := _bytes_behind(x)) and (stored[0].dtype, stored[1]) == (dtype, grid):
        return stored[0]
    if dtype not in (INT8, UINT8):
        return None
    if joining := private(x, *own("CONCATENATION")):
        if not any(map(_bytes_behind, joining.inputs)):
            return None
        parts = [b.quantize(part, grid, dtype) for part in joining.inputs]
        return b.exactly(
            "CONCATENATION", parts, [(dtype, x.shape)], **grid.attributes | joining.attrs
        )[0]
    move = private(x, *MOVING)
    if move is None or len(move.outputs) > 1 or move.node.op_type == "GATHER":
        return None
    [source] = data_of(move).values()
    return _on_integers(b, move, b.quantize(source, grid, dtype), grid)[0]


def _mark_grids(b: Selector, model: Program) -> None:
    """In a file, a grid belongs to a tensor, and to all that are only moved from or to it."""
    nodes = [Node(b, node) for node in all_nodes(model.graph)]
    neighbours: dict[ir.Value, list[ir.Value]] = {}
    for node in nodes:
        is_moving = node.op_type in (*MOVING, *own("BROADCAST_TO", "CONCATENATION", "GATHER_ND"))
        if (
            is_moving
            and node.outputs[0].dtype.bitwidth <= 16
            and "scales" not in node.node.attributes
        ):
            for x in data_of(node).values():
                for y in node.outputs:
                    neighbours.setdefault(x.value, []).append(y.value)
                    neighbours.setdefault(y.value, []).append(x.value)

    def mark(x: Val, grid: Grid) -> None:
        pending = [x.value]
        while pending:
            if not GRID.is_set(value := pending.pop()):
                GRID.set(value, grid)
                pending += neighbours.get(value, ())

    stating = [node for node in nodes if "scales" in node.node.attributes]
    for node in stating:
        if node.op_type == QUANTIZE:
            mark(node.outputs[0], stated_by(node))
    for node in stating:
        if node.op_type == QUANTIZE:
            continue
        grid = stated_by(node)
        for index, x in data_of(node).items():
            is_taken = GRID.of(x.value) not in (None, grid)  # they also stand for other reals
            # What is moved from them may lack the axis that has the scales.
            if is_taken or (grid.axis is not None and x.value in neighbours):
                with b.at(node.node):
                    x = (
                        b.stored(x)
                        if x.is_const
                        else b.exactly("CAST", [x], [(x.dtype, x.shape)])[0]
                    )
                b.set_input(node.node, index, x)
            mark(x, grid)
        if node.op_type != DEQUANTIZE:
            for y in node.outputs:
                mark(y, grid)
            del node.node.attributes["scales"], node.node.attributes["zero_points"]


def _in_integers(b: Selector, node: Node, hybrid: Collection[str]) -> None:
    """Change the node in place, if it has a kernel for the grids around it."""
    name, y = node.node.op_type, node.outputs[0]
    stored = {index: _bytes_behind(x) for index, x in data_of(node).items()}
    if node.op_type == QUANTIZE and stored[0] and not stored[0][0].is_const:
        b.set_input(node.node, 0, stored[0][0])
    if y.name in hybrid and (weights := stored.get(1)):
        b.set_input(node.node, 1, weights[0])
        if name == "FULLY_CONNECTED":
            node.node.attributes.add(ir.Attr("asymmetric_quantize_inputs", ir.AttributeType.INT, 1))
        return
    readers = y.consumers
    if len(readers) != 1 or readers[0].op_type != QUANTIZE or y.value.is_graph_output():
        return
    result, grid = readers[0].outputs[0], stated_by(readers[0])
    inputs = _operands(b, node, stored, grid, result.dtype)
    if inputs is None or readers[0].node.graph is not node.node.graph:
        return
    for index, x in inputs.items():
        b.set_input(node.node, index, x)
    y.value.type = ir.TensorType(result.dtype)
    GRID.set(y.value, grid)
    with b.at(readers[0].node):
        b.replace(readers[0].node, [y])


Stored = dict[int, tuple[Val, Grid] | None]


def _operands(
    b: Selector, node: Node, stored: Stored, result: Grid, dtype: ir.DataType
) -> dict[int, Val] | None:
    name = node.node.op_type
    if name in WEIGHTED:
        return _layer_operands(b, node, stored, result, dtype)
    found = {index: pair for index, pair in stored.items() if pair}
    if len(found) < len(stored) or any(
        x.dtype != dtype or g.axis is not None for x, g in found.values()
    ):
        return None
    if name in FIXED_GRIDS:
        fits = result == FIXED_GRIDS[name].shifted(128 * (dtype == UINT8))
    elif node.op_type in (*KEEPING_SCALE, *own("MAX_POOL_2D")):
        fits = all(grid == result for _, grid in found.values())
    else:
        fits = node.op_type in RESCALING and (dtype == INT8 or name != "BATCH_MATMUL")
    return {index: x for index, (x, _) in found.items()} if fits else None


def _layer_operands(
    b: Selector, node: Node, stored: Stored, result: Grid, dtype: ir.DataType
) -> dict[int, Val] | None:
    at_input, at_weights, at_bias, _ = WEIGHTED[node.node.op_type]
    source, weights = stored[at_input], stored[at_weights]
    if not source or not weights or not weights[0].is_const or source[1].axis is not None:
        return None
    if not source[0].dtype == weights[0].dtype == dtype:
        return None
    if dtype == INT8 and not has_symmetric_weights(node):
        return None
    steps = np.float32(source[1].step) * np.array(weights[1].scales, np.float32)
    if dtype == UINT8 and (weights[1].axis is not None or steps.max() >= result.step):
        return None
    operands, bias = {at_input: source[0], at_weights: weights[0]}, node.input(at_bias)
    if bias is None:
        return operands
    codes = _bias_codes(bias, steps)
    if codes is None:
        return None
    operands[at_bias] = b.buffer(bias.name, codes)
    GRID.set(operands[at_bias].value, Grid.of(steps, 0, 0))
    return operands


def _bias_codes(bias: Val, steps: np.ndarray) -> np.ndarray | None:
    """The bias in steps of the sum that it is added to."""
    real, reading = bias.const, made_by(bias, DEQUANTIZE)
    if reading is not None and (codes := reading.inputs[0].const) is not None:
        grid = stated_by(reading)
        real = (codes.astype(np.float64) - grid.zero_points) * grid.scales
    if real is None:
        return None
    with np.errstate(all="ignore"):
        rounded = np.rint(real.astype(np.float64) / steps)
    return rounded.astype(INT32.numpy()) if (np.abs(rounded) < 2**31).all() else None

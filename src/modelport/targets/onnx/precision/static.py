"""`--int8 static`: each activation has a fixed scale, from the user or from the user's data."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx

from modelport.core.errors import ModelportError, listing, no_such
from modelport.ir import Node
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.types import is_float
from modelport.precision import measuring, weights
from modelport.precision.measuring import MAX_NOISE, MAX_NOISE_OF_PRODUCTS
from modelport.precision.samples import Feed
from modelport.targets.onnx.precision import Scales
from modelport.targets.onnx.precision.quantizer import (
    CONVOLUTIONS,
    PRODUCTS,
    quantized,
    weighted_layers,
)

PER_CHANNEL_SINCE = 13

_LAYERS = [*CONVOLUTIONS, *PRODUCTS]
# Between convolutions, these run in int8 too. Those that only move values keep their scale.
_MOVING = {"Flatten", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
_COMBINING = {"Add", "AveragePool", "Concat", "GlobalAveragePool", "Mul"}
_COMBINING |= {"HardSigmoid", "HardSwish", "LeakyRelu", "Sigmoid"}


def quantize(
    model: Program,
    kept: Collection[ir.Node],
    feeds: Sequence[Feed],
    given: Scales,
    opset: int,
) -> Program:
    """Without data, only the tensors that the user names are quantised."""
    b, graph = Editor(model), model.graph
    values = (*graph.inputs, *(y for node in graph for y in node.outputs))
    known = [value.name or "" for value in values if is_float(value)]
    if unknown := sorted(given.keys() - known):
        raise no_such("float32 tensor", unknown[0], known)
    candidates = weighted_layers(b, graph, _LAYERS)
    layers, scales = [node for node in candidates if node.node not in kept], given
    if not layers and not given:
        raise ModelportError(
            "the model has no convolution or matrix product with weights outside its loops and "
            "branches, so --int8 static would change nothing. Try dynamic or weights."
        )
    if feeds:
        layers, scales = _calibrated(b, model, layers, kept, feeds, given)
    layers = [node for node in layers if node.inputs[0].name in scales]
    if opset < PER_CHANNEL_SINCE:
        b.note(f"Before opset {PER_CHANNEL_SINCE}, a weight has one scale, which costs accuracy.")
    for node in candidates:
        _isolate(b, model, node, node in layers, scales)
    names = [node.outputs[0].name for node in layers]
    weights.compress(model, kept, 8, only=["Gather"])

    def make(quantization: Any, proto: onnx.ModelProto, **types: Any) -> Any:
        calibrate = quantization.calibrate
        ranges = {
            name: (np.float32(-zero * scale), np.float32((255 - zero) * scale))
            for name, (scale, zero) in scales.items()
        }
        exact = {
            name: [{"scale": np.array(scale, np.float32), "zero_point": np.array(zero, np.uint8)}]
            for name, (scale, zero) in scales.items()
        }
        quantizer = quantization.QDQQuantizer(
            proto,
            per_channel=opset >= PER_CHANNEL_SINCE,
            tensors_range=calibrate.TensorsData(calibrate.CalibrationMethod.MinMax, ranges),
            nodes_to_quantize=names,
            op_types_to_quantize=_LAYERS if names else [],
            extra_options={
                "OpTypesToExcludeOutputQuantization": _LAYERS,
                "TensorQuantOverrides": exact,
            },
            **types,
        )
        for name in scales:
            quantizer.quantize_activation_tensor(name)
        return quantizer

    return quantized(model, make)


def _isolate(b: Editor, model: Program, node: Node, is_quantized: bool, scales: Scales) -> None:
    bias = node.input(2)
    with b.at(node.node):
        if not is_quantized and node.inputs[0].name in scales:
            # Or ONNX Runtime would quantise the layer by itself, on loading.
            node.node.replace_input_with(0, b.Sum(node.inputs[0]).value)
        elif is_quantized and bias is not None and bias.is_const and bias.is_shared:
            # The quantizer would copy it, under a name that may be taken.
            own = b.buffer(b.scoped("bias"), bias.value.const_value)
            node.node.replace_input_with(2, own.value)
            model.graph.initializers.add(own.value)


def _calibrated(
    b: Editor,
    model: Program,
    layers: list[Node],
    kept: Collection[ir.Node],
    feeds: Sequence[Feed],
    given: Scales,
) -> tuple[list[Node], Scales]:
    """The layers that int8 resolves well enough, and the scales of the tensors around them."""
    everything = _activations(model.graph, layers, kept, ())
    seen = measuring.ranges(model, everything.keys() - given.keys(), feeds)
    limits = {n.inputs[0].name: MAX_NOISE_OF_PRODUCTS for n in layers if n.op_type in PRODUCTS}
    coarse = {
        name for name, spread in seen.items() if spread.is_coarse(limits.get(name, MAX_NOISE))
    }
    if spared := [node for node in layers if node.inputs[0].name in coarse]:
        places = listing((node.outputs[0].layer for node in spared), 3)
        b.note(
            f"These layers stay in float32, since their inputs have outliers or are 0: {places}."
        )
    layers = [node for node in layers if node not in spared]
    found = {name: spread.grid for name, spread in seen.items()} | given
    leaders = _activations(model.graph, layers, kept, coarse)
    return layers, {name: found[leader] for name, leader in leaders.items()} | given


def _activations(
    graph: ir.Graph, layers: Sequence[Node], kept: Collection[ir.Node], coarse: Collection[str]
) -> dict[str, str]:
    """The tensors to quantise, each with the tensor whose scale it takes."""
    weighted = {node.node for node in layers}
    # What follows the last layer gains no speed from int8, and the outputs would lose detail.
    leads_on: set[ir.Node] = set()
    for node in reversed(graph):
        if any(reader in weighted or reader in leads_on for reader in node.successors()):
            leads_on.add(node)
    chosen: dict[ir.Value, ir.Value] = {}
    integral: set[ir.Value] = set()  # computed in int8
    for node in graph:
        operands = [x for x in node.inputs if x is not None and is_float(x)]
        if node in weighted:
            chosen.setdefault(operands[0], operands[0])
            is_integral = node.op_type in CONVOLUTIONS
        else:
            is_carrier = not node.domain and node.op_type in _MOVING | _COMBINING
            is_fed = bool(operands) and integral.issuperset(operands)
            is_integral = is_carrier and is_fed and node not in kept and len(node.outputs) == 1
        y = node.outputs[0] if node.op_type in _MOVING else _activated(node.outputs[0])
        if is_integral and node in leads_on and not y.is_graph_output() and y.name not in coarse:
            chosen[y] = chosen[operands[0]] if node.op_type in _MOVING else y
            integral.add(y)
    return {value.name or "": leader.name or "" for value, leader in chosen.items()}


def _activated(y: ir.Value) -> ir.Value:
    """A runtime folds a Relu or Clip into the quantisation that follows it."""
    readers = y.consumers()
    is_clamped = len(readers) == 1 and readers[0].op_type in ("Clip", "Relu")
    return readers[0].outputs[0] if is_clamped and not y.is_graph_output() else y

"""Arithmetic in int8, by ONNX Runtime's quantizer. What is quantised, and how finely, is ours.

Activations are uint8 and weights int8 with a scale for each output channel. Products of two
activations, as in attention, stay in float32, and so do the model's outputs.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from modelport.errors import ModelportError, listing, no_such, printable
from modelport.graph import FLOAT, Node, serialization
from modelport.graph.builder import NOTES
from modelport.graph.editing import Editor
from modelport.graph.schemas import versions_for
from modelport.graph.traversal import all_nodes
from modelport.passes import duplicates
from modelport.transforms import Scales, measuring, weights
from modelport.transforms.overflow import is_float
from modelport.transforms.samples import Feed

ReadBack = Callable[[onnx.ModelProto], ir.Model]

PER_CHANNEL_SINCE = 13
MAX_NOISE = 0.1  # that a static scale may add to the input of a product, relative to its values
_CONVOLUTIONS = ("Conv", "ConvTranspose")
_TINY = 1e-20
_PRODUCTS = ("Gemm", "MatMul")
# Between convolutions, these run in int8 too. Those that only move values keep their scale.
_MOVING = {"Flatten", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
_COMBINING = {"Add", "AveragePool", "Concat", "GlobalAveragePool", "Mul"}


def _layers(
    b: Editor, nodes: Any, op_types: Collection[str], kept: Collection[ir.Node]
) -> list[Node]:
    """The nodes of these kinds that have weights and take float32."""
    views = (Node(b, node) for node in nodes if node not in kept)
    return [
        node
        for node in views
        if node.op_type in op_types
        and weights.weight_axes(node)
        and node.inputs[0].value.dtype == FLOAT
        and not node.inputs[0].is_const
    ]


def _name_nodes(model: ir.Model) -> None:
    """The quantizer picks nodes by name, and derives the names of its own from them."""
    for node in all_nodes(model.graph):
        node.name = next(value.name for value in node.outputs if value.name)


@contextmanager
def _quantizer_errors() -> Iterator[None]:
    """It gives advice through the root logger, and fails with any kind of error."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    except (ModelportError, MemoryError):
        raise
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}"[:400])
        raise ModelportError(f"ONNX Runtime's quantizer fails on this model: {cause}") from error
    finally:
        logging.disable(before)


def _proto(model: ir.Model) -> onnx.ModelProto:
    model.ir_version = versions_for(model.opset_imports[""])[0]
    return serialization.to_proto(model)


def _read(model: ir.Model, proto: onnx.ModelProto, read_back: ReadBack) -> ir.Model:
    result = read_back(proto)
    result.meta[NOTES] = model.meta.get(NOTES, ())
    result.metadata_props.clear()
    result.metadata_props.update(model.metadata_props)
    for new, old in zip(result.graph.outputs, model.graph.outputs, strict=True):
        new.shape = old.shape
    for new, old in zip(result.graph.inputs, model.graph.inputs, strict=True):
        new.shape = old.shape
    return result


def dynamic(model: ir.Model, kept: Collection[ir.Node], read_back: ReadBack) -> ir.Model:
    """Activations get their scale at run time. Convolutions would only get slower, and stay."""
    quantization, b = measuring.runtime("onnxruntime.quantization"), Editor(model)
    layers = _layers(b, all_nodes(model.graph), (*_PRODUCTS, "LSTM"), kept)
    if any(node.op_type in _CONVOLUTIONS for node in all_nodes(model.graph)):
        b.note("Convolutions stay in float32 with --int8 dynamic. --int8 static speeds them up.")
    if any(node.op_type == "LSTM" for node in layers):
        b.note("The int8 LSTM is an operator of ONNX Runtime, which other runtimes lack.")
    chosen = [
        node.outputs[0].name if node.op_type == "LSTM" else _as_scaled_matmul(b, node)
        for node in layers
    ]
    b.apply(duplicates.merging())  # layers with one input share its scaling
    if not weights.compress(model, kept, 8, only=["Gather"]) and not layers:
        raise ModelportError(
            "the model has no weights that --int8 dynamic would speed up. Try static or weights."
        )
    if not layers:
        return model
    _name_nodes(model)
    with _quantizer_errors():
        quantizer = quantization.onnx_quantizer.ONNXQuantizer(
            _proto(model),
            per_channel=True,
            reduce_range=False,
            mode=quantization.quant_utils.QuantizationMode.IntegerOps,
            static=False,
            weight_qType=quantization.QuantType.QInt8,
            activation_qType=quantization.QuantType.QUInt8,
            tensors_range=None,
            nodes_to_quantize=chosen,
            nodes_to_exclude=[],
            op_types_to_quantize=["LSTM", "MatMul"],
            extra_options={"MatMulConstBOnly": True, "EnableSubgraph": True},
        )
        proto = quantizer.quantize_model()
    return _read(model, proto, read_back)


def _as_scaled_matmul(b: Editor, node: Node) -> str:
    """Rebuild a product around a plain MatMul, which the quantizer knows, and name that.

    Its one scale for the input would leave few steps for all rows but the one with an outlier.
    So each row is divided by its own largest value first.
    """
    (x, w), bias, attrs = node.inputs[:2], node.input(2), node.attrs
    with b.at(node.node):
        x = b.Transpose(x) if attrs.get("transA") else x
        if attrs.get("transB") or attrs.get("alpha", 1) != 1:
            matrix = (b.Transpose(w) if attrs.get("transB") else w) * attrs.get("alpha", 1.0)
            w = b.derived(w, matrix.value.const_value, "parameter")
        top = b.Max(b.ReduceMax(b.Abs(x), [-1]), _TINY)
        product = (x / top) @ w
        y = product * top
        if bias is not None:
            y += bias if attrs.get("beta", 1) == 1 else bias * attrs["beta"]
        b.replace(node.node, [y])
    return product.name


def _activated(y: ir.Value) -> ir.Value:
    """A runtime folds a Relu or Clip into the quantisation that follows it."""
    readers = y.consumers()
    is_clamped = len(readers) == 1 and readers[0].op_type in ("Clip", "Relu")
    return readers[0].outputs[0] if is_clamped and not y.is_graph_output() else y


def _activations(
    graph: ir.Graph, layers: Sequence[Node], kept: Collection[ir.Node]
) -> dict[str, str]:
    """The tensors to quantise, each with the tensor whose scale it takes."""
    weighted = {node.node for node in layers}
    chosen: dict[ir.Value, ir.Value] = {}
    integral: set[ir.Value] = set()  # computed in int8
    for node in graph:
        if node in weighted:
            assert node.inputs[0] is not None
            chosen.setdefault(node.inputs[0], node.inputs[0])
        operands = [x for x in node.inputs if x is not None and is_float(x)]
        follows = node.op_type in _MOVING | _COMBINING and not node.domain and node not in kept
        follows = (
            follows and len(node.outputs) == 1 and integral.issuperset(operands) and bool(operands)
        )
        y = node.outputs[0] if node.op_type in _MOVING else _activated(node.outputs[0])
        if (
            follows or (node in weighted and node.op_type in _CONVOLUTIONS)
        ) and not y.is_graph_output():
            chosen[y] = chosen[operands[0]] if node.op_type in _MOVING else y
            integral.add(y)
    return {value.name or "": leader.name or "" for value, leader in chosen.items()}


def _scale_for(spread: measuring.Range) -> tuple[float, int]:
    scale = (spread.high - spread.low) / 255 if spread.high - spread.low > _TINY else 1.0
    return scale, round(-spread.low / scale)


def _is_coarse(spread: measuring.Range | None) -> bool:
    """Rounding to a step adds noise of that step over the root of 12."""
    return (
        spread is not None and (spread.high - spread.low) / 255 / 12**0.5 > MAX_NOISE * spread.rms
    )


def static(
    model: ir.Model,
    kept: Collection[ir.Node],
    read_back: ReadBack,
    feeds: Sequence[Feed],
    given: Scales,
    opset: int,
) -> ir.Model:
    """Scales come from the user or from the data. Without data, only the named tensors count."""
    b, graph = Editor(model), model.graph
    known = [
        x.name or "" for x in (*graph.inputs, *(y for n in graph for y in n.outputs)) if is_float(x)
    ]
    for name in given.keys() - known:
        raise no_such("float32 tensor", name, known)
    layers = _layers(b, graph, (*_CONVOLUTIONS, *_PRODUCTS), kept)
    scales, coarse = dict(given), []
    if feeds:
        seen = measuring.ranges(
            model, _activations(graph, layers, kept).keys() - given.keys(), feeds
        )
        coarse = [
            node
            for node in layers
            if node.op_type in _PRODUCTS and _is_coarse(seen.get(node.inputs[0].name))
        ]
        if coarse:
            places = listing((node.outputs[0].layer for node in coarse), 3)
            b.note(f"These layers stay in float32, since their inputs have outliers: {places}.")
        layers = [node for node in layers if node not in coarse]
        found = {name: _scale_for(spread) for name, spread in seen.items()} | given
        leaders = _activations(graph, layers, kept)
        scales = {name: found[leader] for name, leader in leaders.items()} | given
    layers = [node for node in layers if node.inputs[0].name in scales]
    if not layers and not given and not coarse:
        raise ModelportError(
            "the model has no convolution or matrix product with weights outside its loops and "
            "branches, so --int8 static would change nothing. Try dynamic or weights."
        )
    if opset < PER_CHANNEL_SINCE:
        b.note(
            f"Before opset {PER_CHANNEL_SINCE}, each weight has one scale, which costs accuracy."
        )
    names = [node.outputs[0].name for node in layers]
    weights.compress(model, kept, 8, only=["Gather"])
    _name_nodes(model)
    with _quantizer_errors():
        proto = _quantized(_proto(model), names, scales, opset >= PER_CHANNEL_SINCE)
    return _read(model, proto, read_back)


def _quantized(proto: onnx.ModelProto, nodes: list[str], scales: Scales, per_channel: bool) -> Any:
    quantization = measuring.runtime("onnxruntime.quantization")
    calibrate, op_types = quantization.calibrate, [*_CONVOLUTIONS, *_PRODUCTS]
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
        per_channel=per_channel,
        reduce_range=False,
        weight_qType=quantization.QuantType.QInt8,
        activation_qType=quantization.QuantType.QUInt8,
        tensors_range=calibrate.TensorsData(calibrate.CalibrationMethod.MinMax, ranges),
        nodes_to_quantize=nodes,
        nodes_to_exclude=[],
        op_types_to_quantize=op_types if nodes else [],
        extra_options={
            "OpTypesToExcludeOutputQuantization": op_types,
            "TensorQuantOverrides": exact,
        },
    )
    for name in scales:
        quantizer.quantize_activation_tensor(name)
    return quantizer.quantize_model()

"""`--int8 dynamic`: activations get their scale at run time. Convolutions would only get slower."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import onnx

from modelport.core.errors import ModelportError
from modelport.ir import Node
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes import duplicates
from modelport.precision import weights
from modelport.precision.measuring import TINY
from modelport.targets.onnx.precision.quantizer import (
    CONVOLUTIONS,
    PRODUCTS,
    quantized,
    weighted_layers,
)


def quantize(model: Program, kept: Collection[ir.Node]) -> Program:
    b, graph = Editor(model), model.graph
    products = weighted_layers(b, (node for node in all_nodes(graph) if node not in kept), PRODUCTS)
    # Within a subgraph, the quantizer does not find the weights of an LSTM.
    recurrent = weighted_layers(b, (node for node in graph if node not in kept), ["LSTM"])
    recurrent = [node for node in recurrent if len(weights.weight_axes(node)) == 2]
    if any(node.op_type in CONVOLUTIONS for node in all_nodes(graph)):
        b.note("Convolutions stay in float32 with --int8 dynamic. --int8 static speeds them up.")
    if recurrent:
        b.note("The int8 LSTM is an operator of ONNX Runtime, which other runtimes lack.")
    chosen = [node.outputs[0].name for node in recurrent]
    chosen += [_as_scaled_matmul(b, node) for node in products]
    b.apply(duplicates.merging())  # layers with one input share its scaling
    if not weights.compress(model, kept, 8, only=["Gather"]) and not chosen:
        raise ModelportError(
            "the model has no weights that --int8 dynamic would speed up. Try static or weights."
        )

    def make(quantization: Any, proto: onnx.ModelProto, **types: Any) -> Any:
        return quantization.onnx_quantizer.ONNXQuantizer(
            proto,
            per_channel=True,
            mode=quantization.quant_utils.QuantizationMode.IntegerOps,
            static=False,
            tensors_range=None,
            nodes_to_quantize=chosen,
            op_types_to_quantize=["LSTM", "MatMul"],
            extra_options={"MatMulConstBOnly": True, "EnableSubgraph": True},
            **types,
        )

    return quantized(model, make) if chosen else model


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
        top = b.Max(b.ReduceMax(b.Abs(x), [-1]), TINY)
        product = b.MatMul(x / top, w)
        y = product * top
        if bias is not None:
            y += bias if attrs.get("beta", 1) == 1 else bias * attrs["beta"]
        b.replace(node.node, [y])
    return product.name

"""The way to ONNX Runtime's quantizer and back. What it quantises, and how finely, is ours to say.

Activations become uint8, and weights int8 with a scale for each output channel. Products of two
activations, as in attention, stay in float32.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from modelport.core.errors import ModelportError, printable
from modelport.core.options import Options
from modelport.ir import FLOAT, Builder, Node, serialization
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.schemas import versions_for
from modelport.ir.traversal import all_nodes
from modelport.precision import measuring, weights
from modelport.sources.onnx.reader import read

CONVOLUTIONS = ("Conv", "ConvTranspose")
PRODUCTS = ("Gemm", "MatMul")


def weighted_layers(b: Builder, nodes: Iterable[ir.Node], op_types: Collection[str]) -> list[Node]:
    """The nodes of these kinds that have weights and take float32."""
    return [
        node
        for node in (Node(b, node) for node in nodes)
        if node.op_type in op_types
        and weights.weight_axes(node)
        and node.inputs[0].value.dtype == FLOAT
        and not node.inputs[0].is_const
    ]


def quantized(model: Program, make: Callable[..., Any]) -> Program:
    """`make(module, proto, **types)` sets up a quantizer. It knows a node by its first output."""
    quantization = measuring.runtime("onnxruntime.quantization")
    for node in all_nodes(model.graph):
        node.name = next(value.name for value in node.outputs if value.name)
    model.ir_version = versions_for(model.opset_imports[""])[0]
    types = {
        "weight_qType": quantization.QuantType.QInt8,
        "activation_qType": quantization.QuantType.QUInt8,
        # Without VNNI, x86 adds two products in 16 bits, which weights of 8 bits overflow.
        "reduce_range": True,
        "nodes_to_exclude": [],
    }
    try:
        with _without_advice():
            proto = make(quantization, serialization.to_proto(model), **types).quantize_model()
    except (ModelportError, MemoryError):
        raise
    except Exception as error:
        cause = printable(f"{type(error).__name__}: {error}"[:400])
        raise ModelportError(f"ONNX Runtime's quantizer fails on this model: {cause}") from error
    result = read(proto, Options()).without_verbatim()
    result.take_facts(model)
    result.metadata_props.clear()
    result.metadata_props.update(model.metadata_props)
    ports = ([*graph.inputs, *graph.outputs] for graph in (result.graph, model.graph))
    for new, old in zip(*ports, strict=True):
        new.shape = old.shape
    return result


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantizer gives advice through the root logger. All other records pass."""
    thread, handler = threading.get_ident(), logging.NullHandler()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread or "onnxruntime" not in record.pathname

    logging.root.addFilter(is_from_elsewhere)
    logging.root.addHandler(handler)  # or the first record would set up the process's logging
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        logging.root.removeFilter(is_from_elsewhere)

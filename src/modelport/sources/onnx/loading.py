"""An ONNX file as a program at its own opset."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx

from modelport.core.errors import ModelportError, printable, quoted
from modelport.formats.protobuf import parse_binary
from modelport.ir import graph as ir
from modelport.ir.deserialization import Loader, checked_text, domain_of, opsets_of, subgraphs_of
from modelport.ir.program import Program
from modelport.ir.schemas import OLDEST_OPSET, OPSET, find_schema
from modelport.ir.stored import Tensors, damaged
from modelport.ir.traversal import all_nodes
from modelport.sources.onnx import modules

MAX_CALL_DEPTH = 32
MAX_INLINED = 2_000_000  # nodes


def load(source: Any) -> tuple[Program, int]:
    """The file's own nodes, and its size in bytes."""
    if isinstance(source, Path):
        proto, folder = parse_binary(onnx.ModelProto, source, "ONNX model"), source.parent
    elif isinstance(source, onnx.ModelProto):
        proto, folder = copy.deepcopy(source), None  # its owner may change it before it is saved
    else:
        raise ModelportError(f"give a whole ModelProto, not a {type(source).__name__}")
    if not proto.graph.output or not proto.opset_import:
        raise damaged(f"it has no {'opset' if proto.graph.output else 'outputs'}, or is cut short")
    size = source.stat().st_size if isinstance(source, Path) else proto.ByteSize()
    loader = Loader(tensors := Tensors(folder))
    proto = _at_least_oldest(proto)
    graph = loader.graph(proto.graph, ChainMap(), is_main=True)
    graph.opset_imports.update(opsets_of(proto))
    model = Program(
        graph,
        ir_version=proto.ir_version,
        functions=[loader.function(function) for function in proto.functions],
        metadata_props={
            checked_text(entry.key): checked_text(entry.value) for entry in proto.metadata_props
        },
        model_version=proto.model_version,
    )
    for field in ("producer_name", "producer_version", "domain", "doc_string"):
        setattr(model, field, checked_text(getattr(proto, field)))
    _check_calls(model)
    modules.recognize(model, _all_nodes(proto.graph))
    return model, size + tensors.external_size


def _at_least_oldest(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Most files that state an older opset use only operators that had not changed by 7."""
    stated = min((e.version for e in proto.opset_import if not domain_of(e.domain)), default=OPSET)
    if not 0 < stated < OLDEST_OPSET:
        return proto
    used = {checked_text(node.op_type) for node in proto.graph.node if not domain_of(node.domain)}
    schemas = filter(None, (find_schema(name, "", OLDEST_OPSET) for name in used))
    if all(schema.definition.since_version <= stated for schema in schemas):
        return proto
    try:
        return onnx.version_converter.convert_version(proto, OLDEST_OPSET)
    except Exception as error:  # the library's C++ raises many kinds
        raise ModelportError(
            f"the model has opset {stated}, and cannot be brought to opset {OLDEST_OPSET}, "
            f"the oldest that is read: {printable(str(error)[-200:])}"
        ) from error


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for inner in subgraphs_of(node):
            yield from _all_nodes(inner)


def _check_calls(model: Program) -> None:
    """Refuse functions that call themselves, or that would inline to a graph without bounds."""
    bodies: dict[Any, ir.Graph] = {key: function.graph for key, function in model.functions.items()}
    called = {
        key: [node.op_identifier() for node in all_nodes(graph)]
        for key, graph in {**bodies, None: model.graph}.items()
    }
    try:
        order = list(
            TopologicalSorter({k: bodies.keys() & v for k, v in called.items()}).static_order()
        )
    except CycleError as error:
        raise damaged(f"the function {quoted(error.args[1][0][1])} calls itself") from error
    sizes: dict[Any, int] = {}
    depths: dict[Any, int] = {}
    for key in order:
        sizes[key] = sum(sizes.get(callee, 1) for callee in called[key])
        depths[key] = 1 + max((depths.get(callee, 0) for callee in called[key]), default=0)
    if sizes[None] > MAX_INLINED or depths[None] > MAX_CALL_DEPTH:
        raise ModelportError(
            f"the model's functions nest more than {MAX_CALL_DEPTH} deep, "
            f"or hold more than {MAX_INLINED:,} nodes once they are inlined"
        )

"""An ONNX file as a graph at its own opset: checked, in order, and with unique names."""

from __future__ import annotations

import copy
import heapq
from collections import ChainMap
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir

from modelport.core.errors import ModelportError, listing, printable, quoted
from modelport.formats.protobuf import parse_binary
from modelport.ir.program import Program
from modelport.ir.schemas import OLDEST_OPSET, OPSET, find_schema
from modelport.ir.traversal import all_nodes
from modelport.ir.types import read_type, to_ir_shape
from modelport.sources.onnx import modules
from modelport.sources.onnx.tensors import Tensors, damaged

MAX_CALL_DEPTH = 32
MAX_INLINED = 2_000_000  # nodes

_Attribute = onnx.AttributeProto
Values = ChainMap[str, ir.Value]


def load(source: Any) -> Program:
    if isinstance(source, Path):
        proto, folder = parse_binary(onnx.ModelProto, source, "ONNX model"), source.parent
    elif isinstance(source, onnx.ModelProto):
        proto, folder = copy.deepcopy(source), None  # its owner may change it before it is saved
    else:
        raise ModelportError(f"give a whole ModelProto, not a {type(source).__name__}")
    if not proto.graph.output or not proto.opset_import:
        raise damaged(f"it has no {'opset' if proto.graph.output else 'outputs'}, or is cut short")
    loader = _Loader(Tensors(folder))
    proto = _at_least_oldest(proto)
    graph = loader.graph(proto.graph, ChainMap(), is_main=True)
    graph.opset_imports.update(_opsets(proto))
    model = Program(
        graph,
        ir_version=proto.ir_version,
        functions=[loader.function(function) for function in proto.functions],
        metadata_props={_text(entry.key): _text(entry.value) for entry in proto.metadata_props},
        model_version=proto.model_version,
    )
    for field in ("producer_name", "producer_version", "domain", "doc_string"):
        setattr(model, field, _text(getattr(proto, field)))
    _check_calls(model)
    modules.recognize(model, _all_nodes(proto.graph))
    return model


def _text(text: str | bytes) -> str:
    if isinstance(text, bytes):
        raise damaged(f"the text {quoted(text)} is not UTF-8")
    return text


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else _text(name)


def _opsets(proto: Any) -> dict[str, int]:
    found = {_domain(entry.domain): entry.version for entry in proto.opset_import}
    if wrong := [version for version in found.values() if not 0 < version < 2**31]:
        raise damaged(f"{wrong[0]} is no opset")
    if (own := found.get("", OPSET)) > (newest := onnx.defs.onnx_opset_version()):
        raise ModelportError(
            f"the model has opset {own}, and the installed onnx package knows only up to "
            f"{newest}. Run: pip install --upgrade onnx"
        )
    return found | {"": max(own, OLDEST_OPSET)}


def _at_least_oldest(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Most files that state an older opset use only operators that had not changed by 7."""
    stated = min((e.version for e in proto.opset_import if not _domain(e.domain)), default=OPSET)
    if not 0 < stated < OLDEST_OPSET:
        return proto
    used = {_text(node.op_type) for node in proto.graph.node if not _domain(node.domain)}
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


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def _all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for inner in _subgraphs(node):
            yield from _all_nodes(inner)


def _read_names(node: onnx.NodeProto) -> set[str]:
    """The names that a node reads, and that its subgraphs read from outside."""
    names = set(node.input)
    for graph in _subgraphs(node):
        own = {name for inner in graph.node for name in inner.output}
        own.update((v.name for v in graph.input), (t.name for t in graph.initializer))
        names |= {v.name for v in graph.output}.union(*map(_read_names, graph.node)) - own
    return names


def _in_order(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Each node after those that it reads, and otherwise as the file lists them."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {i: {makers[n] for n in _read_names(x) if n in makers} for i, x in enumerate(nodes)}
    sorter = TopologicalSorter(needs)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = [nodes[index].name or nodes[index].op_type for index in error.args[1][1:]]
        raise damaged(f"the nodes {listing(cycle, 5)} form a cycle") from error
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        sorter.done(first := heapq.heappop(ready))
        yield nodes[first]


def _describe(value: ir.Value, info: onnx.ValueInfoProto | None) -> None:
    if info is None:
        return
    value.doc_string = _text(info.doc_string) or None
    for entry in info.metadata_props:
        value.metadata_props[_text(entry.key)] = _text(entry.value)
    if value.const_value is None:
        try:
            type_, shape = read_type(info.type)
        except ValueError as error:
            raise damaged(f"{quoted(info.name)} has no valid type") from error
        if type_ is not None:
            dims = shape and [_text(d) if isinstance(d, bytes) else d for d in shape]
            value.type, value.shape = type_, to_ir_shape(dims)


class _Loader:
    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors
        self._taken: dict[str, int] = {}

    def _define(self, name: str, values: Values) -> ir.Value:
        """Subgraphs may reuse each other's names, which are told apart by a number."""
        if not _text(name):
            return ir.Value(name="")
        if name in values.maps[0]:
            raise damaged(f"two tensors are named {quoted(name)}")
        unique = name
        while unique in self._taken:
            self._taken[name] += 1
            unique = f"{name}_{self._taken[name]}"
        self._taken[unique] = 0
        values[name] = ir.Value(name=unique)
        return values[name]

    def graph(self, proto: onnx.GraphProto, outer: Values, is_main: bool = False) -> ir.Graph:
        values = outer.new_child()
        stored = [(t.name, self.tensors.dense(t)) for t in proto.initializer]
        stored += [(t.values.name, self.tensors.sparse(t)) for t in proto.sparse_initializer]
        initializers = []
        for name, tensor in dict(stored).items():
            if name:
                initializers.append(value := self._define(name, values))
                value.type, value.shape = (
                    ir.TensorType(tensor.dtype),
                    to_ir_shape(tensor.shape.numpy()),
                )
                value.const_value = tensor
        # Old exporters list every weight as an input.
        fed = [info for info in proto.input if info.name not in values.maps[0]]
        inputs = [self._define(info.name, values) for info in fed]
        for value, info in zip(inputs, fed, strict=True):
            _describe(value, info)
            if is_main and (value.type is None or not value.name):
                raise damaged(f"the input {quoted(info.name)} has no type that can be read")
        if is_main:  # a stored input that an output feeds back into is a state, and no weight
            fed_back = {
                info.name.removesuffix("_out")
                for info in proto.output
                if info.name.endswith("_out")
            }
            kept = {info.name for info in fed} | fed_back
            inputs = [values[info.name] for info in proto.input if info.name in kept]
        nodes = self._nodes(proto, values)
        outputs: list[ir.Value] = []
        for info in proto.output:
            value = _find(info.name, values, "an output")
            if info.name not in values.maps[0]:
                copy = self._define(info.name, values.new_child())
                nodes.append(ir.Node("", "Identity", [value], outputs=[copy]))
                value = copy
            if value not in inputs:
                _describe(value, info)
            if not (is_main and value in outputs):
                outputs.append(value)
        return ir.Graph(
            inputs,
            outputs,
            nodes=nodes,
            initializers=initializers,
            name=_text(proto.name),
            doc_string=_text(proto.doc_string),
        )

    def function(self, proto: onnx.FunctionProto) -> ir.Function:
        self._taken = {}
        values: Values = ChainMap()
        inputs = [self._define(name, values) for name in proto.input]
        nodes = self._nodes(proto, values)
        outputs = [
            _find(name, values, f"the function {quoted(proto.name)}") for name in proto.output
        ]
        attributes = [self._attribute(default, values) for default in proto.attribute_proto]
        attributes += [ir.Attr(_text(n), ir.AttributeType.UNDEFINED, None) for n in proto.attribute]
        return ir.Function(
            _domain(proto.domain),
            _text(proto.name),
            _text(proto.overload),
            graph=ir.Graph(inputs, outputs, nodes=nodes, opset_imports=_opsets(proto)),
            attributes=attributes,
        )

    def _nodes(self, proto: Any, values: Values) -> list[ir.Node]:
        infos = {info.name: info for info in proto.value_info}
        ordered = list(_in_order(proto.node))
        # Outputs first, so that a subgraph's inner names make way for the outer ones.
        results = [[self._define(name, values) for name in node.output] for node in ordered]
        nodes = []
        for node, outputs in zip(ordered, results, strict=True):
            name = _text(node.name) or next(filter(None, node.output), "")
            if not any(node.output):
                continue
            for value, output in zip(outputs, node.output, strict=True):
                _describe(value, infos.get(output))
            reader = f"the node {quoted(name)}"
            nodes.append(
                ir.Node(
                    _domain(node.domain),
                    _text(node.op_type),
                    [_find(read, values, reader) if read else None for read in node.input],
                    [self._attribute(attribute, values) for attribute in node.attribute],
                    overload=_text(node.overload),
                    outputs=outputs,
                    name=name,
                    doc_string=_text(node.doc_string) or None,
                )
            )
        return nodes

    def _attribute(self, proto: onnx.AttributeProto, values: Values) -> ir.Attr:
        name, kind = _text(proto.name), ir.AttributeType(proto.type)
        if proto.ref_attr_name:
            return ir.RefAttr(name, _text(proto.ref_attr_name), kind)
        content: Any
        match proto.type:
            case _Attribute.GRAPH:
                content = self.graph(proto.g, values)
            case _Attribute.GRAPHS:
                content = [self.graph(graph, values) for graph in proto.graphs]
            case _Attribute.TENSOR:
                content = self.tensors.dense(proto.t)
            case _Attribute.TENSORS:
                content = [self.tensors.dense(tensor) for tensor in proto.tensors]
            case _Attribute.SPARSE_TENSOR:
                name, kind = name.removeprefix("sparse_"), ir.AttributeType.TENSOR
                content = self.tensors.sparse(proto.sparse_tensor)
            case _Attribute.UNDEFINED | _Attribute.SPARSE_TENSORS:
                raise damaged(f"the attribute {quoted(name)} has no type that can be read")
            case _:
                try:
                    return ir.serde.deserialize_attribute(proto)
                except ir.serde.SerdeError as error:
                    raise damaged(f"the attribute {quoted(name)} cannot be read") from error
        return ir.Attr(name, kind, content)


def _find(name: str, values: Values, reader: str) -> ir.Value:
    if name not in values:
        raise damaged(f"{reader} needs {quoted(name)}, which nothing computes")
    return values[name]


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

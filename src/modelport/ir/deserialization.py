"""ONNX's messages as graphs: checked, in order, and with unique names.

A repeated field is sliced before a loop, since protobuf ends a loop over one with an exception.
"""

from __future__ import annotations

import heapq
from collections import ChainMap
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import onnx

from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir import graph as ir
from modelport.ir.attributes import python_value
from modelport.ir.schemas import OLDEST_OPSET, OPSET
from modelport.ir.stored import Tensors, damaged
from modelport.ir.types import read_type, to_ir_shape

_Attribute = onnx.AttributeProto
Values = ChainMap[str, ir.Value]


def checked_text(text: str | bytes) -> str:
    if isinstance(text, bytes):
        raise damaged(f"the text {quoted(text)} is not UTF-8")
    return text


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else checked_text(name)


def opsets_of(proto: Any) -> dict[str, int]:
    found = {domain_of(entry.domain): entry.version for entry in proto.opset_import}
    if wrong := [version for version in found.values() if not 0 < version < 2**31]:
        raise damaged(f"{wrong[0]} is no opset")
    if (own := found.get("", OPSET)) > (newest := onnx.defs.onnx_opset_version()):
        raise ModelportError(
            f"the model has opset {own}, and the installed onnx package knows only up to "
            f"{newest}. Run: pip install --upgrade onnx"
        )
    return found | {"": max(own, OLDEST_OPSET)}


def subgraphs_of(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute[:]:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def _read_names(node: onnx.NodeProto) -> set[str]:
    """The names that a node reads, and that its subgraphs read from outside."""
    names = set(node.input[:])
    for graph in subgraphs_of(node):
        own = {name for inner in graph.node for name in inner.output}
        own.update((v.name for v in graph.input), (t.name for t in graph.initializer))
        names |= {v.name for v in graph.output}.union(*map(_read_names, graph.node)) - own
    return names


def _in_order(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Each node after those that it reads, and otherwise as the file lists them."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output[:] if name}
    needs = {i: [makers[n] for n in _read_names(x) if n in makers] for i, x in enumerate(nodes)}
    if all(maker < index for index, needed in needs.items() for maker in needed):
        yield from nodes
        return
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
    value.doc_string = checked_text(info.doc_string)
    for entry in info.metadata_props:
        value.metadata_props[checked_text(entry.key)] = checked_text(entry.value)
    if value.const_value is None:
        try:
            type_, shape = read_type(info.type)
        except ValueError as error:
            raise damaged(f"{quoted(info.name)} has no valid type") from error
        if type_ is not None:
            dims = shape and [checked_text(d) if isinstance(d, bytes) else d for d in shape]
            value.type, value.shape = type_, to_ir_shape(dims)


class Loader:
    def __init__(self, tensors: Tensors | None = None) -> None:
        self.tensors = tensors or Tensors(None)
        self._taken: dict[str, int] = {}

    def _define(self, name: str, values: Values) -> ir.Value:
        """Subgraphs may reuse each other's names, which are told apart by a number."""
        if not checked_text(name):
            return ir.Value(name="")
        if name in values.maps[0]:
            raise damaged(f"two tensors are named {quoted(name)}")
        unique = name
        while unique in self._taken:
            self._taken[name] += 1
            unique = f"{name}_{self._taken[name]}"
        self._taken[unique] = 0
        values.maps[0][name] = value = ir.Value(unique)
        return value

    def graph(self, proto: onnx.GraphProto, outer: Values, is_main: bool = False) -> ir.Graph:
        values = outer.new_child()
        stored = [(t.name, self.tensors.dense(t)) for t in proto.initializer]
        stored += [(t.values.name, self.tensors.sparse(t)) for t in proto.sparse_initializer]
        initializers = []
        for name, tensor in dict(stored).items():
            if name:
                initializers.append(value := self._define(name, values))
                value.type, value.shape = ir.TensorType(tensor.dtype), tensor.shape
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
        given, outputs = set(inputs), []
        for info in proto.output:
            value = _find(info.name, values, "an output")
            if info.name not in values.maps[0]:
                copy = self._define(info.name, values.new_child())
                nodes.append(ir.Node("", "Identity", [value], (), [copy], copy.name))
                value = copy
            if value not in given:
                _describe(value, info)
            outputs.append(value)
        return ir.Graph(
            inputs,
            dict.fromkeys(outputs) if is_main else outputs,
            nodes=nodes,
            initializers=initializers,
            name=checked_text(proto.name),
            doc_string=checked_text(proto.doc_string),
        )

    def function(self, proto: onnx.FunctionProto) -> ir.Function:
        self._taken = {}
        values: Values = ChainMap()
        inputs = [self._define(name, values) for name in proto.input]
        nodes = self._nodes(proto, values)
        outputs = [
            _find(name, values, f"the function {quoted(proto.name)}") for name in proto.output
        ]
        attributes = [self.attribute(default, values) for default in proto.attribute_proto]
        attributes += [
            ir.Attr(checked_text(n), ir.AttributeType.UNDEFINED, None) for n in proto.attribute
        ]
        return ir.Function(
            domain_of(proto.domain),
            checked_text(proto.name),
            checked_text(proto.overload),
            graph=ir.Graph(inputs, outputs, nodes=nodes, opset_imports=opsets_of(proto)),
            attributes=attributes,
        )

    def _nodes(self, proto: Any, values: Values) -> list[ir.Node]:
        infos = {info.name: info for info in proto.value_info}
        ordered = list(_in_order(proto.node[:]))
        # Outputs first, so that a subgraph's inner names make way for the outer ones.
        results = [[self._define(name, values) for name in node.output[:]] for node in ordered]
        nodes = []
        for node, outputs in zip(ordered, results, strict=True):
            names = node.output[:]
            name = checked_text(node.name) or next(filter(None, names), "")
            if not any(names):
                continue
            for index, output in enumerate(names):
                _describe(outputs[index], infos.get(output))
            reader = f"the node {quoted(name)}"
            inputs = [_find(read, values, reader) if read else None for read in node.input[:]]
            attrs = [self.attribute(attribute, values) for attribute in node.attribute[:]]
            operator = domain_of(node.domain), checked_text(node.op_type)
            nodes.append(made := ir.Node(*operator, inputs, attrs, outputs, name))
            made.overload, made.doc_string = map(checked_text, (node.overload, node.doc_string))
        return nodes

    def attribute(self, proto: onnx.AttributeProto, values: Values) -> ir.Attr:
        name, kind = checked_text(proto.name), ir.AttributeType(proto.type)
        if proto.ref_attr_name:
            return ir.Attr(name, kind, None, checked_text(proto.ref_attr_name))
        content: Any
        match proto.type:
            case _Attribute.GRAPH:
                content = self.graph(proto.g, values)
            case _Attribute.GRAPHS:
                content = tuple(self.graph(graph, values) for graph in proto.graphs)
            case _Attribute.TENSOR:
                content = self.tensors.dense(proto.t)
            case _Attribute.TENSORS:
                content = tuple(map(self.tensors.dense, proto.tensors))
            case _Attribute.SPARSE_TENSOR:
                name, kind = name.removeprefix("sparse_"), ir.AttributeType.TENSOR
                content = self.tensors.sparse(proto.sparse_tensor)
            case _Attribute.STRING:
                content = _decoded(proto.s)
            case _Attribute.STRINGS:
                content = tuple(map(_decoded, proto.strings))
                if any(isinstance(text, bytes) for text in content):
                    raise damaged(f"the attribute {quoted(name)} cannot be read")
            case _Attribute.UNDEFINED | _Attribute.SPARSE_TENSORS:
                raise damaged(f"the attribute {quoted(name)} has no type that can be read")
            case _:
                content = onnx.helper.get_attribute_value(proto)
                content = tuple(content) if isinstance(content, list) else content
        return ir.Attr(name, kind, content)


def _decoded(text: bytes) -> str | bytes:
    """A custom operator may keep any bytes in a string."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text


def _find(name: str, values: Values, reader: str) -> ir.Value:
    for scope in values.maps:
        if name in scope:
            return scope[name]
    raise damaged(f"{reader} needs {quoted(name)}, which nothing computes")


def attribute_value(proto: onnx.AttributeProto) -> Any:
    """The Python value of an attribute that stands alone, such as a schema's default."""
    return python_value(Loader().attribute(proto, ChainMap()))

"""Writes a model as an ONNX file, holding one weight in memory at a time."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import onnx

from modelport.core import progress
from modelport.core.errors import ModelportError, quoted
from modelport.ir import graph as ir
from modelport.ir.loadable import require_loadable
from modelport.ir.program import INITIAL_STATE, Program
from modelport.ir.tensors import Tensor, raw_pieces, require_proportionate
from modelport.ir.traversal import all_graphs, all_nodes
from modelport.ir.types import STRING, is_anonymous, write_type

MAX_FILE = 2**31 - 1  # protobuf reads no larger message
MIN_STREAMED = 1024  # bytes; runtimes need small tensors, such as shapes, inside the file
ALIGNMENT = 2**16  # lets a runtime map external weights instead of copying them
FREE_INITIALIZERS_SINCE = 4  # before this IR version, every initializer must also be an input

_Attribute = onnx.AttributeProto

# The tags of the three length-delimited fields that hold streamed weights.
_MODEL_GRAPH, _GRAPH_INITIALIZER, _TENSOR_RAW_DATA = b"\x3a", b"\x2a", b"\x4a"


def to_proto(model: Program) -> onnx.ModelProto:
    """The model with all its weights in memory."""
    proto, weights = _skeleton(model)
    for name, tensor in weights:
        _embed(proto.graph.initializer.add(name=name), tensor)
    return proto


def save(model: Program, path: Path, max_file: int = MAX_FILE) -> None:
    """Write the model, with its weights in `NAME.data` if one file cannot hold them."""
    proto, weights = _skeleton(model)
    if model.origin is None:  # runtimes forgive an ONNX file some faults that it came with
        require_loadable(proto, weights)
    prefixes = [_initializer_prefix(name, tensor) for name, tensor in weights]
    streamed = sum(map(len, prefixes)) + sum(tensor.nbytes for _, tensor in weights)
    tracked = progress.track(weights, "Writing", len(weights))
    with path.open("wb") as file:
        if proto.ByteSize() + streamed + 16 > max_file:
            data = path.with_name(f"{path.name}.data")
            _write_external(proto, tracked, data)
            if proto.ByteSize() > MAX_FILE:
                raise ModelportError("the graph is larger than 2 GB even without its weights")
            file.write(proto.SerializeToString(deterministic=True))
            return
        graph = proto.graph.SerializeToString(deterministic=True)
        proto.ClearField("graph")
        file.write(proto.SerializeToString(deterministic=True))
        file.write(_MODEL_GRAPH + varint(len(graph) + streamed) + graph)
        for (name, tensor), prefix in zip(tracked, prefixes, strict=True):
            file.write(prefix)
            _write_tensor(file, name, tensor)


def node_proto(node: ir.Node) -> onnx.NodeProto:
    _GraphWriter().write_node(proto := onnx.NodeProto(name=node.name), node)
    return proto


def write_attribute(proto: onnx.AttributeProto, attr: ir.Attr) -> None:
    _GraphWriter().write_attribute(proto, attr)


def varint(number: int) -> bytes:
    groups = [(number >> shift) & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def _header(name: str, tensor: Tensor) -> onnx.TensorProto:
    return onnx.TensorProto(name=name, data_type=tensor.dtype, dims=tensor.shape)


def _embed(proto: onnx.TensorProto, tensor: Tensor) -> None:
    proto.data_type = tensor.dtype
    proto.dims.extend(tensor.shape)
    if tensor.dtype == STRING:
        proto.string_data.extend(tensor.numpy().flat)
    else:
        proto.raw_data = tensor.tobytes()


def _initializer_prefix(name: str, tensor: Tensor) -> bytes:
    """All of an initializer's encoding that comes before its values."""
    head = _header(name, tensor).SerializeToString() + _TENSOR_RAW_DATA + varint(tensor.nbytes)
    return _GRAPH_INITIALIZER + varint(len(head) + tensor.nbytes) + head


def _write_tensor(file: BinaryIO, name: str, tensor: Tensor) -> None:
    written = sum(map(file.write, raw_pieces(tensor)))
    if written != tensor.nbytes:
        raise ModelportError(
            f"the model is damaged: {quoted(name)} holds {written} bytes, not {tensor.nbytes}"
        )


def _write_external(
    proto: onnx.ModelProto, weights: Iterable[tuple[str, Tensor]], path: Path
) -> None:
    with path.open("wb") as file:
        for name, tensor in weights:
            if tensor.nbytes >= ALIGNMENT:
                file.write(bytes(-file.tell() % ALIGNMENT))
            entry = _header(name, tensor)
            entry.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": path.name, "offset": file.tell(), "length": tensor.nbytes}
            for key, value in place.items():
                entry.external_data.add(key=key, value=str(value))
            proto.graph.initializer.append(entry)
            _write_tensor(file, name, tensor)


def _skeleton(model: Program) -> tuple[onnx.ModelProto, list[tuple[str, Tensor]]]:
    """The model without its large weights, and those weights."""
    graphs = all_graphs(model.graph)
    require_proportionate([t for g in graphs for _, t in g.initializers.tensor_items()])
    proto = onnx.ModelProto(ir_version=model.ir_version)
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        if value := getattr(model, field):
            setattr(proto, field, value)
    for key, text in model.metadata_props.items():
        proto.metadata_props.add(key=key, value=text)
    writer = _GraphWriter()
    writer.write(proto.graph, model.graph, is_main=True)
    _write_states(proto, model)
    if model.ir_version < FREE_INITIALIZERS_SINCE:
        for value in model.graph.initializers.values():
            _write_value(proto.graph.input.add(), value, keep_symbols=False)
    for function in model.functions.values():
        writer.write_function(proto.functions.add(), function)
    for domain, version in sorted(model.opset_imports.items()):
        if domain in writer.domains:
            proto.opset_import.add(domain=domain, version=version)
    return proto, writer.weights


def _write_states(proto: onnx.ModelProto, model: Program) -> None:
    """An optional state gets its first value as an initializer, and another as metadata."""
    inputs = {x.name: x for x in model.graph.inputs}
    for state in model.states:
        if state.is_optional and model.ir_version >= FREE_INITIALIZERS_SINCE:
            first = state.first_value(inputs[state.input])
            if first is not None:
                proto.graph.initializer.append(onnx.numpy_helper.from_array(first, state.input))
        elif state.initial is not None:
            text = json.dumps(state.initial.tolist())
            proto.metadata_props.add(key=INITIAL_STATE + state.input, value=text)


class _GraphWriter:
    def __init__(self) -> None:
        self.domains = {""}
        self.weights: list[tuple[str, Tensor]] = []

    def write(self, proto: onnx.GraphProto, graph: ir.Graph, is_main: bool = False) -> None:
        proto.name = graph.name or "graph"
        if graph.doc_string:
            proto.doc_string = graph.doc_string
        for infos, values in ((proto.input, graph.inputs), (proto.output, graph.outputs)):
            for value in values:
                _write_value(infos.add(), value, is_main)
        for name, tensor in graph.initializers.tensor_items():
            if is_main and tensor.dtype != STRING and tensor.nbytes >= MIN_STREAMED:
                self.weights.append((name, tensor))
            else:
                _embed(proto.initializer.add(name=name), tensor)
        repeats: dict[str, int] = {}
        for node in graph:
            # A pass may leave two nodes with one name, which ONNX Runtime rejects.
            name = node.name
            while name and name in repeats:
                repeats[node.name] += 1
                name = f"{node.name}_{repeats[node.name]}"
            repeats[name] = 0
            self.write_node(proto.node.add(name=name), node)
        for value in _to_be_stated(graph):
            _write_value(proto.value_info.add(), value, keep_symbols=False)

    def write_function(self, proto: onnx.FunctionProto, function: ir.Function) -> None:
        proto.domain, proto.name, proto.overload = function.identifier
        proto.input.extend(value.name for value in function.graph.inputs)
        proto.output.extend(value.name for value in function.graph.outputs)
        for domain, version in function.graph.opset_imports.items():
            proto.opset_import.add(domain=domain, version=version)
            self.domains.add(domain)
        for attr in function.attributes:
            if attr.value is None:
                proto.attribute.append(attr.name)
            else:
                self.write_attribute(proto.attribute_proto.add(), attr)
        for node in function.graph:
            self.write_node(proto.node.add(name=node.name), node)

    def write_node(self, proto: onnx.NodeProto, node: ir.Node) -> None:
        proto.op_type = node.op_type
        proto.input.extend(["" if v is None else v.name or "" for v in node.inputs])
        proto.output.extend([v.name or "" for v in node.outputs])
        for field in ("domain", "overload", "doc_string"):
            if text := getattr(node, field):
                setattr(proto, field, text)
        self.domains.add(node.domain)
        for attr in node.attributes.values():
            self.write_attribute(proto.attribute.add(), attr)

    def write_attribute(self, proto: onnx.AttributeProto, attr: ir.Attr) -> None:
        proto.name, proto.type, value, reference = attr  # type: ignore[assignment]
        if reference:
            proto.ref_attr_name = reference
            return
        match attr.type:
            case _Attribute.INT:
                proto.i = value
            case _Attribute.INTS:
                proto.ints.extend(value)
            case _Attribute.FLOAT:
                proto.f = value
            case _Attribute.FLOATS:
                proto.floats.extend(value)
            case _Attribute.STRING:
                proto.s = _encoded(value)
            case _Attribute.STRINGS:
                proto.strings.extend(map(_encoded, value))
            case _Attribute.TENSOR:
                _embed(proto.t, value)
            case _Attribute.TENSORS:
                for tensor in value:
                    _embed(proto.tensors.add(), tensor)
            case _Attribute.GRAPH:
                self.write(proto.g, value)
            case _Attribute.GRAPHS:
                for graph in value:
                    self.write(proto.graphs.add(), graph)
            case _Attribute.TYPE_PROTO:
                proto.tp.CopyFrom(value)
            case _Attribute.TYPE_PROTOS:
                proto.type_protos.extend(value)
            case _:
                raise TypeError(f"the attribute {attr.name} is of type {attr.type.name}")


def _encoded(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode()


def _to_be_stated(graph: ir.Graph) -> list[ir.Value]:
    """The values whose types and shapes a runtime needs to be told in order to load the model.

    It has no schema for a custom operator, and rejects a Resize whose sizes it cannot count.
    """
    resizes = (node for node in all_nodes(graph) if node.op_type == "Resize")
    sizes = {value for node in resizes for value in node.inputs[3:]}
    found = [y for node in graph for y in node.outputs if node.domain or y in sizes]
    return [y for y in found if y.name and y.type is not None and not y.is_graph_output()]


def _write_value(proto: onnx.ValueInfoProto, value: ir.Value, keep_symbols: bool) -> None:
    if value.is_graph_input():
        for key, text in value.metadata_props.items():
            proto.metadata_props.add(key=key, value=text)
    proto.name = value.name or ""
    if value.doc_string:
        proto.doc_string = value.doc_string
    shape = value.shape
    dims = shape and [
        dim if isinstance(dim, int) or (keep_symbols and not is_anonymous(dim)) else None
        for dim in shape
    ]
    write_type(proto.type, value.type, dims)

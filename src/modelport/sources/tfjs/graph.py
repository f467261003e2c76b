"""A graph model: a GraphDef as JSON, whose constants have moved into the shards."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.core.options import Options
from modelport.formats.protobuf import parse_json
from modelport.ir import STRING
from modelport.ir.program import Program
from modelport.ir.tensors import Tensor, lazy, to_array
from modelport.sources.tensorflow import reader as tensorflow

_INITIALIZER = "initializer/"
# JavaScript has few types, so the shards hold these TensorFlow types as others.
_WIDENED = {
    "DT_DOUBLE": "float64",
    "DT_HALF": "float16",
    **{f"DT_{name.upper()}": name for name in ("int8", "int16", "int64", "uint8", "uint16")},
}


def read_graph(
    description: dict[str, Any], weights: Mapping[str, Tensor], options: Options, path: Path
) -> Program:
    try:
        topology = description["modelTopology"]
        metadata = description.get("userDefinedMetadata") or {}
        signature = description.get("signature") or metadata.get("signature") or {}
        constants = _constants(topology["node"], weights)
        constants |= _join_initializer(description, signature, weights)
        inputs, outputs = (
            {
                key: port["name"]
                for key, port in sorted(signature.get(side, {}).items())
                if "resourceId" not in port
            }
            for side in ("inputs", "outputs")
        )
        graph_def = parse_json(tensorflow.messages.GraphDef, topology)
        functions = topology.get("library", {}).get("function", [])
        for function, entry in zip(graph_def.library.function, functions, strict=True):
            _embed(function, _constants(entry.get("nodeDef", []), weights))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise ModelportError(f"the graph in {quoted(path)} is damaged: {quoted(error)}") from error
    return tensorflow.read_graph_def(
        graph_def, options, constants=constants, inputs=inputs, outputs=outputs
    )


def _constants(nodes: list[Any], weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    constants = {}
    for node in nodes:
        if node["op"] != "Const":
            continue
        if node["name"] not in weights:
            raise ModelportError(f"the weight {quoted(node['name'])} is not in the weightsManifest")
        constants[node["name"]] = _as_type(weights[node["name"]], node["attr"]["dtype"]["type"])
    return constants


def _as_type(tensor: Tensor, name: str) -> Tensor:
    if name not in _WIDENED:
        return tensor
    return lazy(lambda: to_array(tensor), _WIDENED[name], tensor.shape)


def _embed(function: Any, constants: Mapping[str, Tensor]) -> None:
    """Put a function's constants back into its nodes."""
    for node in function.node_def:
        if (constant := constants.get(node.name)) is None:
            continue
        tensor, values = node.attr["value"].tensor, to_array(constant)
        if constant.dtype == STRING:
            tensor.string_val[:] = [text.encode("utf-8", "surrogateescape") for text in values.flat]
        else:
            tensor.tensor_content = values.tobytes()
    # The converter gives constants their function's name in front, but not where it returns one.
    for key, result in list(function.ret.items()):
        if f"{function.signature.name}/{result.partition(':')[0]}" in constants:
            function.ret[key] = f"{function.signature.name}/{result}"


def _join_initializer(
    description: dict[str, Any], signature: Any, weights: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Add the graph that fills the hash tables to the main one. Returns its constants."""
    own = (description.get("modelInitializer") or {}).get("node", [])
    main = {node["name"]: node for node in description["modelTopology"]["node"]}
    # Graphs from TensorFlow 1 hold the same table twice, and later ones take it as an input.
    shared = {
        n["name"]
        for n in own
        if "HashTable" in n["op"] and main.get(n["name"], {}).get("op") == n["op"]
    }

    def renamed(name: str) -> str:
        return name if name.partition(":")[0] in shared else _INITIALIZER + name

    def data_inputs(node: Any) -> list[str]:
        """Without the others, the main graph does not wait for the filling of a table."""
        return [renamed(name) for name in node.get("input", []) if not name.startswith("^")]

    constants = {renamed(name): tensor for name, tensor in _constants(own, weights).items()}
    description["modelTopology"]["node"] += [
        node | {"name": renamed(node["name"]), "input": data_inputs(node)}
        for node in own
        if node["name"] not in shared
    ]
    results = (description.get("initializerSignature") or {}).get("outputs", {}).values()
    tables = {port["resourceId"]: renamed(port["name"]) for port in results if "resourceId" in port}
    for port in signature.get("inputs", {}).values():
        if "resourceId" in port:
            node = main[port["name"].partition(":")[0]]
            node |= {"op": "Identity", "input": [tables[port["resourceId"]]], "attr": {}}
    return constants

"""Prepares a GraphDef for TensorFlow to run."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from modelport.core.errors import CannotRunError, listing
from modelport.sources.tensorflow import ops as ops  # importing it registers the operators
from modelport.sources.tensorflow.interpreter import OPERATORS

v1 = tf.compat.v1
_BOOKKEEPING = {"Enter", "Exit", "Merge", "RefEnter", "RefSwitch", "RestoreV2"}
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def inline_calls(graph_def: Any, roots: list[str]) -> None:
    """Copy called functions into the graph, under the reader's names, to read their tensors."""
    from tensorflow.python.framework import function_def_to_graph

    functions = {function.signature.name: function for function in graph_def.library.function}
    taken = {node.name for node in graph_def.node}
    pending = [node for node in graph_def.node if node.name in roots and node.op in _CALLS]
    with tf.Graph().as_default():
        tf.import_graph_def(v1.GraphDef(library=graph_def.library))
        while pending:
            call = pending.pop()
            function = functions[call.attr["f"].func.name]
            body, flat = function_def_to_graph.function_def_to_graph_def(function)
            arguments = [arg.name for arg in function.signature.input_arg]
            bound = dict(zip(arguments, call.input, strict=False))
            names = {
                n.name: f"{call.name}/{n.name}" if n.name in taken or n.name in bound else n.name
                for n in body.node
            }
            taken.update(names.values())

            def moved(text: str, names: dict[str, str] = names) -> str:
                name, colon, port = text.removeprefix("^").partition(":")
                return "^" * text.startswith("^") + names[name] + colon + port

            for node in body.node:
                copy = graph_def.node.add()
                copy.CopyFrom(node)
                copy.name, copy.input[:] = names[node.name], map(moved, node.input)
                copy.attr.pop("_class", None)
                if node.name in bound:
                    _become(copy, "Identity", [bound[node.name]], T=node.attr["dtype"])
                if copy.op in _CALLS:
                    pending.append(copy)
            results = [moved(flat[function.ret[arg.name]]) for arg in function.signature.output_arg]
            effects = [f"^{names[name]}" for name in function.control_ret.values()]
            if results:
                _become(call, "IdentityN", results + effects, T=call.attr["Tout"])
            else:
                _become(call, "NoOp", effects)


def _become(node: Any, op: str, inputs: list[str], **attrs: Any) -> None:
    kept = {key: v1.AttrValue.FromString(value.SerializeToString()) for key, value in attrs.items()}
    node.op, node.input[:] = op, inputs
    node.attr.clear()
    for key, value in kept.items():
        node.attr[key].CopyFrom(value)


def check_harmless(graph_def: Any, roots: list[str]) -> None:
    """TensorFlow has operators that write files or call Python. Only known ones run untrusted."""
    nodes = {node.name: node for node in graph_def.node}
    functions = {function.signature.name: function for function in graph_def.library.function}
    pending: list[Any] = [nodes.get(root.partition(":")[0]) for root in roots]
    seen, foreign = set(), set()
    while pending:
        node = pending.pop()
        if node is None or id(node) in seen:
            continue
        seen.add(id(node))
        streams = node.attr["output_stream"].s if "output_stream" in node.attr else b""
        is_known = OPERATORS.is_built_in(node.op)
        if not (is_known or node.op in _BOOKKEEPING or node.op in functions) or b"file" in streams:
            foreign.add(node.op)
        if node.name in nodes and nodes[node.name] is node:
            pending += [nodes.get(text.removeprefix("^").partition(":")[0]) for text in node.input]
        attrs = [node.attr[key] for key in node.attr if not key.startswith("_")]
        for name in (node.op, *(f.name for attr in attrs for f in (attr.func, *attr.list.func))):
            if name in functions and name not in seen:
                seen.add(name)
                nodes |= {(name, i): inner for i, inner in enumerate(functions[name].node_def)}
                pending += [nodes[name, i] for i in range(len(functions[name].node_def))]
    if foreign:
        raise CannotRunError(
            f"TensorFlow would run {listing(sorted(foreign))}. Allow that with --trust"
        )

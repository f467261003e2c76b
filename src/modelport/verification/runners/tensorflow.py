"""TensorFlow: a file or a GraphDef in a Session, a live function as it is."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format

from modelport.errors import listing
from modelport.readers.tensorflow import containers, live
from modelport.readers.tensorflow.functions import ref_text
from modelport.readers.tensorflow.interpreter import OPERATORS
from modelport.readers.tensorflow.program import Signature
from modelport.verification.job import Arrays, Job, Run
from modelport.verification.results import CannotRunError

v1 = tf.compat.v1
FRAMEWORK = f"TensorFlow {tf.__version__}"
_BOOKKEEPING = {"Enter", "Exit", "Merge", "RefEnter", "RefSwitch", "RestoreV2"}
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def load(job: Job) -> tuple[str, Run]:
    source = job.source.as_graph_def() if isinstance(job.source, tf.Graph) else job.source
    if not isinstance(source, (Path, v1.GraphDef)):
        return FRAMEWORK, _live(job)
    if isinstance(source, Path):
        program = containers.load(source, job.options)
        graph_def = _graph_def(program.file)
    else:
        program, graph_def = (
            live.load(source, job.options),
            v1.GraphDef.FromString(source.SerializeToString()),
        )
    signature = program.signature or Signature()
    known = {name: ref_text(ref) for name, ref in signature.inputs.items()}
    ends = {name: ref_text(ref) for name, ref in signature.outputs.items()}
    outputs = {name: ends.get(name, name) for name in job.outputs}
    if job.layers or any(":" in name for name in (*job.outputs, *job.feeds[0])):
        _inline(graph_def, [ref[0] for ref in signature.outputs.values()])
    setup = [*filter(None, [program.restorer]), *program.initializers]
    nodes = {node.name for node in graph_def.node}
    outputs = {name: t for name, t in outputs.items() if t.partition(":")[0] in nodes}
    if isinstance(source, Path) and not job.options.trust:
        _check_harmless(graph_def, [*outputs.values(), *setup])
    with tf.Graph().as_default() as graph:
        for node in graph_def.node:
            node.device = ""
        tf.import_graph_def(graph_def, name="")
    inner = {
        name: name if ":" in name else f"{name}:0"
        for name in job.layers
        if name.partition(":")[0] in nodes
    }
    fetches = {
        name: t for name, t in inner.items() if graph.get_tensor_by_name(t).dtype.is_floating
    } | outputs
    files = {
        f"{name}:0": str(program.folder / path.item())
        for name, path in program.constants.items()
        if program.folder
    }

    def run(feed: Arrays) -> Arrays:
        with v1.Session(graph=graph) as session:  # a new one, so that state starts from the saved
            if program.restorer:
                session.run(program.restorer, {program.restorer_file: program.checkpoint})
            session.run(program.initializers, files)
            tensors = {known.get(name, name): x for name, x in feed.items()}
            given = {t: x for t, x in tensors.items() if ":" in t and t.partition(":")[0] in nodes}
            return dict(session.run(fetches, given | files))

    return FRAMEWORK, run


def _graph_def(file: tuple[Path, str, int]) -> Any:
    """The whole graph, with the fields that modelport's own reader leaves out."""
    path, kind, index = file
    from tensorflow.core.protobuf import saved_model_pb2

    message = {
        "GraphDef": v1.GraphDef,
        "MetaGraphDef": v1.MetaGraphDef,
        "SavedModel": saved_model_pb2.SavedModel,
    }[kind]()
    if containers.is_text(path):
        text_format.Merge(path.read_text("utf-8-sig"), message)
    else:
        message.ParseFromString(path.read_bytes())
    meta = message.meta_graphs[index] if kind == "SavedModel" else message
    return getattr(meta, "graph_def", meta)


def _inline(graph_def: Any, roots: list[str]) -> None:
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
            bound = dict(
                zip((arg.name for arg in function.signature.input_arg), call.input, strict=False)
            )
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
                pending += [copy] * (copy.op in _CALLS)
            results = [moved(flat[function.ret[arg.name]]) for arg in function.signature.output_arg]
            effects = [f"^{names[name]}" for name in function.control_ret.values()]
            _become(
                call,
                "IdentityN" if results else "NoOp",
                results + effects,
                **{"T": call.attr["Tout"]} if results else {},
            )


def _become(node: Any, op: str, inputs: list[str], **attrs: Any) -> None:
    kept = {key: v1.AttrValue.FromString(value.SerializeToString()) for key, value in attrs.items()}
    node.op, node.input[:] = op, inputs
    node.attr.clear()
    for key, value in kept.items():
        node.attr[key].CopyFrom(value)


def _check_harmless(graph_def: Any, roots: list[str]) -> None:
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


def _live(job: Job) -> Run:
    function = live.concrete_function(tf, job.source, job.options)
    signature = live.load(function, job.options).signature or Signature()
    variables = [(variable, variable.numpy()) for variable in function.graph.variables]

    def run(feed: Arrays) -> Arrays:
        try:
            results = function._call_flat(
                [tf.constant(feed[name]) for name in signature.inputs], function.captured_inputs
            )
        finally:  # the user's own object must not change
            for variable, value in variables:
                variable.assign(value)
        flat = [y for y in tf.nest.flatten(results, expand_composites=True) if y is not None]
        return {name: y.numpy() for name, y in zip(signature.outputs, flat, strict=True)}

    return run

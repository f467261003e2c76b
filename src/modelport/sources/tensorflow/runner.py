"""TensorFlow: a file or a GraphDef in a Session, a live function as it is."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format

from modelport.catalog.running import Arrays, Job, Run, Runner
from modelport.sources.tensorflow import containers, live
from modelport.sources.tensorflow.conversion import convert_program
from modelport.sources.tensorflow.functions import ref_text
from modelport.sources.tensorflow.program import Bundle, Parsed, Signature
from modelport.sources.tensorflow.records import with_records
from modelport.sources.tensorflow.runnable import check_harmless, inline_calls

v1 = tf.compat.v1
FRAMEWORK = f"TensorFlow {tf.__version__}"
_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSequenceExampleV2", "ParseSingleExample")


def load(job: Job) -> Runner:
    source = job.source.as_graph_def() if isinstance(job.source, tf.Graph) else job.source
    if not isinstance(source, (Path, v1.GraphDef)):
        return Runner(FRAMEWORK, _live(job))
    if isinstance(source, Path):
        program = containers.load(source, job.options)
        graph_def = _graph_def(program.file)
    else:
        program = live.load(source, job.options)
        graph_def = v1.GraphDef.FromString(source.SerializeToString())
    signature = program.signature or Signature()
    known = {name: ref_text(ref) for name, ref in signature.inputs.items()}
    ends = {name: ref_text(ref) for name, ref in signature.outputs.items()}
    outputs = {name: ends.get(name, name) for name in job.outputs}
    if job.layers or any(":" in name for name in (*job.outputs, *job.feeds[0])):
        inline_calls(graph_def, [ref[0] for ref in signature.outputs.values()])
    setup = [*filter(None, [program.restorer]), *program.initializers]
    nodes = {node.name for node in graph_def.node}
    outputs = {name: t for name, t in outputs.items() if t.partition(":")[0] in nodes}
    if isinstance(source, Path) and not job.options.trust:
        check_harmless(graph_def, [*outputs.values(), *setup])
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

    parses = any(node.op in _PARSERS for node in _all_nodes(graph_def))
    parsed = _parsed(job, program) if parses else {}

    def run(feed: Arrays) -> Arrays:
        feed = with_records(feed, parsed)
        with v1.Session(graph=graph) as session:  # a new one, so that state starts from the saved
            if program.restorer:
                session.run(program.restorer, {program.restorer_file: program.checkpoint})
            session.run(program.initializers, files)
            tensors = {known.get(name, name): x for name, x in feed.items()}
            given = {t: x for t, x in tensors.items() if ":" in t and t.partition(":")[0] in nodes}
            return dict(session.run(fetches, given | files))

    return Runner(FRAMEWORK, run)


def _all_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(node for f in graph_def.library.function for node in f.node_def)]


def _parsed(job: Job, program: Bundle) -> dict[str, Parsed]:
    """The inputs that the conversion replaces by features."""
    convert_program(program, job.options)
    return {name: one for name, one in program.parsed.items() if name not in job.feeds[0]}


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


def _live(job: Job) -> Run:
    function = live.concrete_function(tf, job.source, job.options)
    program = live.load(function, job.options)
    signature = program.signature or Signature()
    parsed = _parsed(job, program) if signature.inputs.keys() - job.feeds[0] else {}
    variables = [(variable, variable.numpy()) for variable in function.graph.variables]

    def run(feed: Arrays) -> Arrays:
        feed = with_records(feed, parsed)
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

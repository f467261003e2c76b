"""LiteRT as an app runs it: one interpreter for all runs, with XNNPACK."""

from __future__ import annotations

from importlib import import_module

import numpy as np

from modelport.catalog.running import Arrays, Job, Runner
from modelport.sources.tflite import program
from modelport.sources.tflite import runner as with_all_tensors


def load(job: Job) -> Runner:
    lite = import_module("ai_edge_litert.interpreter")
    if job.layers or not _is_one_function(program.load(job.source)):
        return with_all_tensors.load(job)
    signature = lite.Interpreter(str(job.source)).get_signature_runner()

    def run(feed: Arrays) -> Arrays:
        results = signature(**{name: np.asarray(x) for name, x in feed.items()})
        return {name: _decoded(y) for name, y in results.items()}

    return Runner(f"LiteRT {import_module('ai_edge_litert').__version__}", run)


def _is_one_function(file: program.FlatModel) -> bool:
    """A model that remembers needs a fresh interpreter to start each run from its first state."""
    operators = (o for graph in file.subgraphs for o in graph.operators)
    remembers = any(o.cell_states or o.name == "ASSIGN_VARIABLE" for o in operators)
    return len(file.signatures) == 1 and not remembers


def _decoded(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind not in "OS":
        return y
    return np.array([text.decode() for text in y.flat], object).reshape(y.shape)

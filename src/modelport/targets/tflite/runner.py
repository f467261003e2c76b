"""LiteRT as an app runs it: one interpreter for all runs, with XNNPACK."""

from __future__ import annotations

from importlib import import_module

import numpy as np

from modelport.catalog.running import Arrays, Job, Runner
from modelport.sources.tflite import program
from modelport.sources.tflite import runner as with_all_tensors


def load(job: Job) -> Runner:
    lite, file = import_module("ai_edge_litert.interpreter"), program.load(job.source)
    if job.layers or len(file.signatures) != 1 or _remembers(file):
        return with_all_tensors.load(job)
    signature = lite.Interpreter(str(job.source)).get_signature_runner()

    def run(feed: Arrays) -> Arrays:
        results = signature(**{name: np.asarray(x) for name, x in feed.items()})
        return {name: _decoded(y) for name, y in results.items()}

    return Runner(f"LiteRT {import_module('ai_edge_litert').__version__}", run)


def _remembers(file: program.FlatModel) -> bool:
    """Such a model needs a fresh interpreter, for each run to start from its first state."""
    operators = (o for graph in file.subgraphs for o in graph.operators)
    return any(o.cell_states or o.name == "ASSIGN_VARIABLE" for o in operators)


def _decoded(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind not in "OS":
        return y
    return np.array([text.decode() for text in y.flat], object).reshape(y.shape)

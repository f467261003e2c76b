"""Reads TensorFlow.js models into a program."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.core import files
from modelport.core.errors import ModelportError, UnsupportedError, printable, quoted
from modelport.core.options import Options
from modelport.ir.program import Program
from modelport.ir.tensors import Tensor
from modelport.sources.tfjs.weights import read_weights


def read(source: Path, options: Options) -> Program:
    path = files.inside(source, "model.json") if source.is_dir() else source
    description = _parse(path)
    topology, manifest = description.get("modelTopology"), description.get("weightsManifest")
    if not topology or not isinstance(topology, dict):
        raise ModelportError(f"{quoted(path)} holds only weights: it has no modelTopology")
    weights = read_weights(manifest or [], path)
    if "node" in topology:
        from modelport.sources.tfjs.graph import read_graph

        return read_graph(description, weights, options, path)
    return _read_layers(topology, weights, options)


def _read_layers(topology: dict[str, Any], weights: dict[str, Tensor], options: Options) -> Program:
    from modelport.sources.keras import reader as keras
    from modelport.sources.keras.context import WAYS_OUT
    from modelport.sources.tfjs.execution import ConvertedRun, JavaScriptRun

    # Python's converter keeps Keras's release here, and `model.save` writes its own.
    version = str(topology.get("keras_version"))
    runner = JavaScriptRun if version.startswith("tfjs-layers") else ConvertedRun
    config = topology.get("model_config", topology)
    try:
        return keras.read_layers(config, version, weights, options, runner)
    except UnsupportedError as error:  # the file holds no code that --trust could run
        advice = "Write its conversion with modelport.register"
        error.refusals = tuple(
            replace(refusal, reason=refusal.reason.replace(WAYS_OUT, advice))
            for refusal in error.refusals
        )
        raise


def _parse(path: Path) -> dict[str, Any]:
    try:
        description = json.loads(files.read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ModelportError(
            f"{quoted(path)} is damaged or cut short: {printable(str(error))}"
        ) from error
    if not isinstance(description, dict):
        raise ModelportError(f"{quoted(path)} is no TensorFlow.js model")
    return description

"""TensorFlow.js: graph models through TensorFlow's reader, and layers models through Keras's."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import onnx_ir as ir

from modelport.core import files
from modelport.core.errors import ModelportError, printable, quoted
from modelport.core.options import Options
from modelport.sources.tfjs.weights import read_weights

__all__ = ["read"]


def read(source: Path, options: Options) -> ir.Model:
    path = files.inside(source, "model.json") if source.is_dir() else source
    description = _parse(path)
    topology, manifest = description.get("modelTopology"), description.get("weightsManifest")
    if not topology or not isinstance(topology, dict):
        raise ModelportError(f"{quoted(path)} holds only weights: it has no modelTopology")
    weights = read_weights(manifest or [], path)
    if "node" in topology:
        from modelport.sources.tfjs.graph import read_graph

        return read_graph(description, weights, options, path)
    from modelport.sources import keras

    config = topology.get("model_config", topology)
    return keras.read_layers(
        config, str(topology.get("keras_version")), weights, options, keras.Run
    )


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

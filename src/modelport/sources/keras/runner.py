"""Keras 2 and 3."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.running import BRAIN, FULL, HALF, Arrays, Job, Runner
from modelport.sources.keras import containers
from modelport.sources.keras.interface import distinct
from modelport.sources.keras.live import package_of
from modelport.sources.keras.structure import leaves


def _loaded(job: Job) -> Any:
    if not isinstance(job.source, Path):
        return job.source
    # Only a model that converted comes here, so without --trust it holds no code.
    keras = import_module("keras" if containers.load(job.source).version >= (3, 0) else "tf_keras")
    return keras.models.load_model(str(job.source), compile=False, safe_mode=not job.options.trust)


def _owner(tensor: Any) -> str:
    return str(tensor._keras_history[0].name)


def load(job: Job) -> Runner:
    model = _loaded(job)
    keras, names = package_of(model), job.outputs
    inputs = list(leaves(getattr(model, "inputs", None) or []))
    if inputs:
        outputs = list(leaves(model.outputs))
        tensors = dict(zip(distinct([_owner(y) for y in outputs]), outputs, strict=True))
        layers = {layer.name: layer for layer in model.layers if layer._inbound_nodes}

        def results_of(name: str) -> list[Any]:
            return list(leaves(layers[name]._inbound_nodes[-1].output_tensors))

        for name in (*job.outputs, *job.layers):
            layer, _, index = name.partition(":")
            if name not in tensors and layer in layers:
                tensors[name] = results_of(layer)[int(index or 0)]
        own = {_owner(x): x for x in inputs}
        starts = {
            name: own[name] if name in own else results_of(name)[0]
            for name in job.feeds[0]
            if name in own or name in layers
        }
        names = [name for name in tensors if name in (*job.outputs, *job.layers)]
        model = keras.Model(list(starts.values()), [tensors[name] for name in names])

    def run(feed: Arrays) -> Arrays:
        stateful = [
            layer
            for layer in model._flatten_layers()
            if getattr(layer, "stateful", False) and hasattr(layer, "cell")
        ]
        states = [(state, np.array(state)) for layer in stateful for state in leaves(layer.states)]
        arrays = [feed[name] for name in starts] if inputs else list(feed.values())
        arrays = [
            import_module("tensorflow").constant(x) if x.dtype == object else x for x in arrays
        ]
        try:
            for state, start in states:
                state.assign(np.zeros_like(start))
            results = model(arrays if inputs or len(arrays) > 1 else arrays[0], training=False)
        finally:
            for state, start in states:
                state.assign(start)
        return {name: np.asarray(y) for name, y in zip(names, leaves(results), strict=False)}

    types = {str(layer.compute_dtype) for layer in model._flatten_layers()}
    coarsest = max((kind for kind in (HALF, BRAIN) if kind.name in types), default=FULL)
    return Runner(f"Keras {keras.__version__}", run, coarsest)

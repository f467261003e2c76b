"""Describes a live Keras model the way that a file would."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir.tensors import Tensor, from_array
from modelport.sources.keras import weights
from modelport.sources.keras.config import parse_model
from modelport.sources.keras.parts import weight_names
from modelport.sources.keras.structure import Layer, Saved


def package_of(model: Any) -> Any:
    """The `keras` or `tf_keras` module that a model belongs to."""
    names = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    return sys.modules[next(name for name in names if name in ("keras", "tf_keras"))]


def describe(model: Any) -> Saved | None:
    """The model's layers and weights, or None if only tracing can tell what it computes."""
    keras = package_of(model)
    if not isinstance(model, keras.layers.Layer):
        raise ModelportError(f"a Keras {quoted(type(model).__name__)} is no model")
    if not model.built:
        raise ModelportError("the model has no weights yet. Call it once, or give it an Input.")
    version = str(keras.__version__)
    try:
        if version.startswith("2."):
            config = {"class_name": type(model).__name__, "config": model.get_config()}
            config["build_config"] = getattr(model, "get_build_config", dict)()
        else:
            config = keras.saving.serialize_keras_object(model)
    except (NotImplementedError, TypeError, ValueError):  # a layer without `get_config`
        return None
    saved = parse_model(config, version)
    is_faithful = saved.model.network is not None and _bind(saved.model, model)
    return saved if is_faithful else None


def _bind(layer: Layer, source: Any) -> bool:
    """Take the weights of a live layer. False if it is not what its configuration says."""
    if not type(source).__module__.startswith(("keras.", "tf_keras.")):
        if layer.network is None:
            layer.is_custom, layer.children = True, {}
        elif not type(source).call.__module__.startswith(("keras.", "tf_keras.")):
            return False
    if weight_names(layer) is None:
        layer.weights = {str(i): _tensor(weight) for i, weight in enumerate(source.weights)}
        return True
    if layer.network is None:
        stored: dict[str, Any] = {}
        source.save_own_variables(stored)
        weights.assign(layer, {key: _tensor(value) for key, value in stored.items()})
    if "vocabulary" in layer.config:
        layer.vocabulary, layer.config["vocabulary"] = source.get_vocabulary(), None
        layer.config["idf_weights"] = None
    if layer.network is not None:
        inner = {part.name: part for part in source.layers}
    elif layer.kind == "StackedRNNCells":
        inner = {str(index): cell for index, cell in enumerate(source.cells)}
    else:
        inner = {
            name: getattr(source, name if hasattr(source, name) else f"_{name}")
            for name in layer.children
        }
    return all(_bind(child, inner[name]) for name, child in layer.children.items() if name in inner)


def _tensor(weight: Any) -> Tensor:
    """A copy, since training may go on before the result is saved."""
    return from_array(np.array(weight.numpy() if hasattr(weight, "numpy") else weight))

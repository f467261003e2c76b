"""Converts a model that holds Python code, by running that code under TensorFlow."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, how_to_install, printable, quoted
from modelport.core.options import Options
from modelport.ir.program import Program
from modelport.sources.keras.interface import distinct
from modelport.sources.keras.live import package_of
from modelport.sources.keras.structure import Version, leaves


def _require(package: str) -> Any:
    if importlib.util.find_spec(package) is None:
        raise ModelportError(f"tracing the model needs {package}. {how_to_install(package)}")
    return import_module(package)


def _cause(error: Exception) -> str:
    return printable(f"{type(error).__name__}: {' '.join(str(error).split())[:400]}")


def load(path: Path, version: Version) -> Any:
    """The model as Keras loads it. This runs the code that the file holds."""
    _require("tensorflow")
    keras = _require("keras" if version >= (3, 0) else "tf_keras")
    try:
        return keras.models.load_model(str(path), compile=False, safe_mode=False)
    except Exception as error:  # the model's own code can raise anything
        raise ModelportError(
            f"Keras cannot load {quoted(path)} ({_cause(error)}). A custom class must be defined "
            "and passed to keras.saving.register_keras_serializable, as in a --plugin file."
        ) from error


def trace(model: Any, options: Options) -> Program:
    from modelport.sources.tensorflow import reader as tensorflow

    tf, keras = _require("tensorflow"), package_of(model)
    if keras.backend.backend() != "tensorflow":
        raise ModelportError(
            "tracing needs Keras's TensorFlow backend: set KERAS_BACKEND=tensorflow"
        )
    specs = _specs(tf, model, options)
    names: list[str] = []

    def predict(*tensors: Any) -> list[Any]:
        results = model(tf.nest.pack_sequence_as(specs, tensors), training=False)
        names[:] = _output_names(model, results)
        return list(leaves(results))

    flat = tf.nest.flatten(specs)
    plain = [tf.TensorSpec(spec.shape, spec.dtype, f"input_{i}") for i, spec in enumerate(flat)]
    try:
        function = tf.function(predict, autograph=True).get_concrete_function(*plain)
    except Exception as error:  # the model's own code can raise anything
        raise ModelportError(f"the model cannot be traced ({_cause(error)})") from error
    inputs = {spec.name: own.name for spec, own in zip(flat, plain, strict=True)}
    outputs = {name: f"output_{index}" for index, name in enumerate(names)}
    if unknown := [n for n in options.inputs if n not in inputs] + [
        n for n in options.outputs if n not in outputs
    ]:
        raise ModelportError(
            f"a traced model cannot be cut, and {quoted(unknown[0])} is no input or output of it"
        )
    pins = {inputs[name]: shape for name, shape in options.inputs.items()}
    pins = {name: pins.get(name) for name in inputs.values()} if pins else {}
    graph = tensorflow.read(function, replace(options, inputs=pins, outputs=(), sample=None))
    return _renamed(graph, inputs, {name: outputs[name] for name in options.outputs or outputs})


def _renamed(model: Program, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> Program:
    from modelport.ir.editing import Editor
    from modelport.ir.traversal import remove_dead

    graph, editor = model.graph, Editor(model)
    ports = {value.name: value for value in (*graph.inputs, *graph.outputs)}
    for own, kept in (
        (graph.inputs, [*inputs.values(), *(state.input for state in model.states)]),
        (graph.outputs, [*outputs.values(), *(state.output for state in model.states)]),
    ):
        own.clear()
        own.extend(ports[name] for name in kept)
    chosen = [(ports[traced], name) for name, traced in (*inputs.items(), *outputs.items())]
    for index, (value, _) in enumerate(chosen):  # first out of the way, since names may be swapped
        editor.rename(value, f"\0{index}")
    for value, name in chosen:
        editor.rename(value, name)
    remove_dead(graph)
    model.note("The model holds Python code, so it was traced.")
    return model


def _output_names(model: Any, results: Any) -> list[str]:
    count = len(list(leaves(results)))
    tensors = getattr(model, "outputs", None) if _has_graph(model) else None
    if tensors:
        return distinct([str(tensor._keras_history[0].name) for tensor in tensors])
    if isinstance(results, Mapping) and len(results) == count:
        return [str(key) for key in sorted(results)]
    return ["output"] if count == 1 else [f"output_{index}" for index in range(count)]


def _has_graph(model: Any) -> bool:
    try:
        return bool(model.inputs) and hasattr(model.inputs[0], "_keras_history")
    except (AttributeError, ValueError):
        return False


def _specs(tf: Any, model: Any, options: Options) -> Any:
    """The model's inputs, in the structure that it is called with."""
    if _has_graph(model):
        structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
        structure = model.inputs[0] if structure is None else structure
        return tf.nest.map_structure(
            lambda x: tf.TensorSpec(x.shape, x.dtype, x._keras_history[0].name), structure
        )
    given = options.sample
    if given is None:
        given = getattr(model, "_saved_model_inputs_spec", None)
    if given is None:
        raise ModelportError(
            "a subclassed model does not record its inputs' types. Pass an example as sample=."
        )
    count = len(tf.nest.flatten(given))
    names = ["input"] if count == 1 else [f"input_{index}" for index in range(count)]
    if isinstance(given, Mapping) and len(given) == count:
        names = sorted(given)

    def spec(name: str, value: Any) -> Any:
        value = (
            value if isinstance(value, tf.TensorSpec) else tf.convert_to_tensor(np.asarray(value))
        )
        shape = [None, *value.shape[1:]][: len(value.shape)]
        if (pinned := options.inputs.get(name)) is not None:
            shape = [size if isinstance(size, int) else None for size in pinned]
        return tf.TensorSpec(shape, value.dtype, name)

    return tf.nest.pack_sequence_as(given, list(map(spec, names, tf.nest.flatten(given))))

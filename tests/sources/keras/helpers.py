"""Builds small Keras models, and compares them with their conversions."""

import warnings

import keras
import numpy as np
import tf_keras

import modelport
from modelport.core.options import Options
from modelport.ir.serialization import to_proto
from modelport.sources.keras import containers
from modelport.sources.keras.interface import build
from modelport.targets.onnx import TARGET as ONNX
from tests.support import assert_same, run, session_of

PACKAGES = {"keras3": keras, "keras2": tf_keras}


def shaken(model, seed=0):
    """The model with random weights, since fresh biases and statistics hide mistakes."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        if "float" not in str(getattr(weight, "dtype", "")) or None in tuple(weight.shape):
            continue
        values = rng.normal(size=weight.shape) * 0.5
        is_positive = any(word in weight.name for word in ("variance", "stddev"))
        weight.assign(
            (np.abs(values) + 0.3 if is_positive else values).astype(weight.numpy().dtype)
        )
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()  # it computes with copies of its weights
    return model


def model_of(k, build, arrays, free=(0,)):
    """A functional model for these arrays, with unknown sizes on the `free` axes."""
    inputs = []
    for index, x in enumerate(arrays):
        shape = [None if axis in free else size for axis, size in enumerate(x.shape)]
        dtype = "string" if x.dtype.kind in "OU" else x.dtype.name
        inputs.append(k.Input(shape[1:], shape[0], name=f"x{index}", dtype=dtype))
    return shaken(k.Model(inputs if len(inputs) > 1 else inputs[0], build(*inputs)))


def predict(model, arrays):
    import tensorflow as tf

    tensors = [tf.constant(x) for x in arrays]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = model(tensors if len(tensors) > 1 else tensors[0], training=False)
    return [np.asarray(y) for y in tf.nest.flatten(results)]


def saved(model, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.save(str(path))
    return path


def check(model, arrays, source=None, rtol=1e-4, atol=1e-5, **options):
    """Convert `source`, or the live model, and compare. Returns the converted model."""
    converted = modelport.convert(model if source is None else source, **options)
    assert_same(run(session_of(converted), *arrays), predict(model, arrays), rtol, atol)
    return converted


def check_with_unknown_sizes(model, arrays, path, atol=1e-5):
    """Convert the model again as if its inputs declared no sizes, except for the channels."""
    options = Options()
    for keeps_last in (True, False):
        stored = containers.load(path)
        for ref in stored.model.network.inputs:
            config = stored.model.children[ref.layer].config
            key = "batch_shape" if "batch_shape" in config else "batch_input_shape"
            *leading, last = config[key]  # a last size of 1 changes what one-hot layers do
            config[key] = [*(None for _ in leading), last if keeps_last or last == 1 else None]
        try:
            converted = ONNX.lower(build(stored, options), ONNX.options(), ONNX.is_native)
        except modelport.UnsupportedError:
            continue
        assert_same(run(to_proto(converted), *arrays), predict(model, arrays), atol=atol)


def tokens():
    """Padding at the end, in front, in the middle, nowhere and everywhere."""
    rows = [[3, 1, 4, 0, 0], [0, 0, 2, 5, 1], [2, 0, 3, 0, 4], [1, 2, 3, 4, 5], [0, 0, 0, 0, 0]]
    return np.array(rows, np.int32)

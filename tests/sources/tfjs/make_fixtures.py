"""Writes fixtures/ with TensorFlow.js's own converter, and records what the sources compute.

The converter pins packages that conflict with the project's, so install it on its own:

    pip install --no-deps --target /tmp/tfjs tensorflowjs
    PYTHONPATH=/tmp/tfjs python tests/sources/tfjs/make_fixtures.py
"""

import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import keras
import numpy as np
import tensorflow as tf
import tf_keras

# The converter imports these for formats that are not written here.
for unused in ("tensorflow_decision_forests", "tensorflow_hub", "jax", "jax.experimental", "flax"):
    sys.modules[unused] = MagicMock()

from tensorflowjs.converters import converter, keras_tfjs_loader  # noqa: E402

FIXTURES = Path(__file__).with_name("fixtures")
RNG = np.random.default_rng(0)
IMAGE = RNG.normal(size=(2, 8, 8, 3)).astype(np.float32)
TOKENS = np.array([[3, 1, 0, 0], [0, 2, 0, 4]], np.int32)


def shaken(model):
    for weight in model.weights:
        values = RNG.normal(size=weight.shape) * 0.5
        weight.assign((np.abs(values) + 0.3 if "variance" in weight.name else values).astype("f"))
    return model


def convolutional(k):
    layers, x = k.layers, k.Input((8, 8, 3), name="image")
    y = layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(4, 3, padding="same")(x))
    y = layers.ReLU(6)(layers.BatchNormalization()(layers.DepthwiseConv2D(3, 2)(y)))
    head = k.Sequential([layers.Flatten(), layers.BatchNormalization(), layers.Dense(5, "relu")])
    return shaken(k.Model(x, layers.Dense(3, name="scores")(head(y))))


def recurrent():
    layers = tf_keras.layers
    steps = [
        tf_keras.Input((None,), dtype="int32", name="tokens"),
        layers.Embedding(5, 3, mask_zero=True),
    ]
    steps += [layers.Bidirectional(layers.LSTM(2, return_sequences=True))]
    return shaken(
        tf_keras.Sequential([*steps, layers.TimeDistributed(layers.Dense(2), name="tags")])
    )


class Program(tf.Module):
    def __init__(self):
        words = tf.lookup.KeyValueTensorInitializer(["a", "é"], [3, 1])
        self.table = tf.lookup.StaticHashTable(words, 0)

    @tf.function(
        input_signature=[tf.TensorSpec([None], tf.string, "words"), tf.TensorSpec([2], name="x")]
    )
    def __call__(self, words, x):
        counts = self.table.lookup(words)
        for _ in tf.range(tf.reduce_sum(counts)):
            x = x * [0.5, 2.0] + 1
        return {"x_after": x, "counts": tf.cast(counts, tf.int64) + 7}


def convert(name, source, kind, *flags):
    converter.convert([f"--input_format={kind}", *flags, str(source), str(FIXTURES / name)])


def record(name, inputs, outputs):
    arrays = {f"in_{key}": x for key, x in inputs.items()} | {
        f"out_{k}": y for k, y in outputs.items()
    }
    np.savez(FIXTURES / name / "data.npz", **arrays)


def main(scratch):
    shutil.rmtree(FIXTURES, ignore_errors=True)
    FIXTURES.mkdir()
    sharded = "--weight_shard_size_bytes=700"
    cnn, rnn, cnn3 = convolutional(tf_keras), recurrent(), convolutional(keras)
    for name, model, x in (("cnn", cnn, IMAGE), ("rnn", rnn, TOKENS), ("keras3", cnn3, IMAGE)):
        inputs, key = {model.inputs[0].name: x}, model.layers[-1].name
        model.save(scratch / f"{name}.h5")
        convert(f"layers-{name}", scratch / f"{name}.h5", "keras", sharded)
        record(f"layers-{name}", inputs, {key: model(x)})
    cnn.save(scratch / "cnn")
    convert("graph-cnn", scratch / "cnn", "tf_saved_model", sharded)
    record("graph-cnn", {"image": IMAGE}, {"scores": cnn(IMAGE)})

    flags = "--quantize_uint8=conv2d*", "--quantize_uint16=dense*", "--quantize_float16=batch*"
    convert("layers-quantized", scratch / "cnn.h5", "keras", *flags)
    loaded = keras_tfjs_loader.load_keras_model(
        str(FIXTURES / "layers-quantized/model.json"), use_unique_name_scope=False
    )
    record("layers-quantized", {"image": IMAGE}, {"scores": loaded(IMAGE)})

    program, words, x = Program(), np.array(["é", "b", "a"]), np.array([1, -2], np.float32)
    tf.saved_model.save(program, str(scratch / "program"), program.__call__)
    convert("graph-program", scratch / "program", "tf_saved_model", "--control_flow_v2=True")
    record("graph-program", {"words": words, "x": x}, program(words, x))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

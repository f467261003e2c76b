"""Writes networks with random weights as TFLite files, each in float32 and quantised.

    python benchmarks/tflite_twins.py FOLDER [NAME ...]

A file that is already there is kept.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

NAMES = ("EfficientNetV2B0", "MobileNetV2", "MobileNetV3Small", "ResNet50", "Transformer")
KINDS = ("float32", "int8", "dynamic range")
RNG = np.random.default_rng(0)


def path_of(folder, name, kind):
    return Path(folder, f"{name} {kind}.tflite".replace(" ", "_"))


def inputs_for(name, count):
    if name == "Transformer":
        return RNG.normal(size=(count, 128, 256)).astype("float32")
    return RNG.uniform(0, 255, (count, 224, 224, 3)).astype("float32")


def transformer():
    from keras import Input, Model, layers

    x = steps = Input((128, 256), batch_size=1)
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        hidden = layers.Dense(1024, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(256)(hidden))
    return Model(steps, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))


def network(name):
    """The model and some inputs. Its BatchNorms have seen those, so that no activation dies out."""
    import keras

    keras.utils.set_random_seed(0)
    settings = {"weights": None, "classifier_activation": None, "input_shape": (224, 224, 3)}
    model = (
        transformer() if name == "Transformer" else getattr(keras.applications, name)(**settings)
    )
    samples = inputs_for(name, 4)
    for weight in model.weights:  # the converter drops a bias of 0, which no trained model has
        if weight.name in ("beta", "bias"):
            weight.assign(RNG.uniform(-0.1, 0.1, weight.shape))
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.momentum = 0.0
    if norms:
        model(samples, training=True)
    return model, samples


def write(folder, name):
    import tensorflow as tf

    model, samples = network(name)
    with tempfile.TemporaryDirectory() as saved:
        model.export(saved, verbose=False)
        for kind in KINDS:
            converter = tf.lite.TFLiteConverter.from_saved_model(saved)
            if kind != "float32":
                converter.optimizations = [tf.lite.Optimize.DEFAULT]
            if kind == "int8":
                converter.representative_dataset = lambda: ([x[None]] for x in samples)
            path_of(folder, name, kind).write_bytes(converter.convert())


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[2:] or NAMES:
        if not all(path_of(target, chosen, kind).exists() for kind in KINDS):
            write(target, chosen)

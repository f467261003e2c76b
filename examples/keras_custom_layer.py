"""Teaches modelport a custom Keras layer, so that its files convert without running their code."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import onnxruntime

import modelport


class Gate(keras.layers.Layer):
    def __init__(self, sharpness=1.0, **kwargs):
        super().__init__(**kwargs)
        self.sharpness = sharpness

    def build(self, shape):
        self.gain = self.add_weight(shape=(shape[-1],))

    def call(self, x):
        return x * keras.ops.sigmoid(x * self.gain * self.sharpness)


@modelport.register("keras", "Gate")
def gate(b, x, *, weights, sharpness):
    return x * b.Sigmoid(x * weights[0] * sharpness)


model = keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(3), Gate(sharpness=2.0)])
with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder, "model.keras"))
    converted = modelport.convert(Path(folder, "model.keras")).to_onnx()

x = np.ones((2, 4), np.float32)
[y] = onnxruntime.InferenceSession(converted.SerializeToString()).run(None, {"x": x})
np.testing.assert_allclose(y, model(x), rtol=1e-4, atol=1e-6)
print("The converted model agrees with Keras.")

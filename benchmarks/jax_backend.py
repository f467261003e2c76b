"""Compares Keras models that were exported on JAX with the conversions of their .keras files.

    python benchmarks/jax_backend.py [NAME ...]

Times are CPU time on one thread: the least of several runs, taken in turn.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np
import onnxruntime

import modelport

RUNS = 7
RNG = np.random.default_rng(0)


def transformer():
    tokens = keras.Input((128,), dtype="int32")
    x = keras.layers.Embedding(8000, 256)(tokens)
    for _ in range(4):
        x = keras.layers.LayerNormalization()(x + keras.layers.MultiHeadAttention(4, 64)(x, x))
        hidden = keras.layers.Dense(1024, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(256)(hidden))
    pooled = keras.layers.GlobalAveragePooling1D()(x)
    return keras.Model(tokens, keras.layers.Dense(10)(pooled))


LOGITS = {"weights": None, "classifier_activation": None}
MODELS = {
    "ResNet-50": lambda: keras.applications.ResNet50(**LOGITS),
    "ConvNeXt-Tiny": lambda: keras.applications.ConvNeXtTiny(**LOGITS),
    "Transformer": transformer,
}


def row(name, folder):
    model = MODELS[name]()
    for weight in model.weights:  # fresh biases and scales are all alike, and would hide mistakes
        if len(weight.shape) == 1:
            weight.assign(weight.numpy() + RNG.uniform(0, 0.1, weight.shape).astype("float32"))
    x = RNG.uniform(0, 255, (2, *model.input.shape[1:])).astype(model.input.dtype)
    want = np.asarray(model.predict_on_batch(x))
    model.save(folder / "model.keras")
    model.export(folder / "exported", verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graphs = [modelport.convert(folder / path).to_onnx() for path in ("exported", "model.keras")]
    sessions = [onnxruntime.InferenceSession(g.SerializeToString(), options) for g in graphs]
    times, errors = [[], []], [0, 0]
    for _ in range(RUNS):
        for side, session in enumerate(sessions):
            start = time.thread_time()
            [got] = session.run(None, {session.get_inputs()[0].name: x})
            times[side].append(1000 * (time.thread_time() - start))
            errors[side] = np.abs(got - want).max() / np.abs(want).max()
    nodes = " | ".join(str(len(graph.graph.node)) for graph in graphs)
    return f"| {name} | {nodes} | {min(times[0]):.1f} | {min(times[1]):.1f} | {errors[0]:.0e} |"


if __name__ == "__main__":
    print("| Model | Nodes, JAX | Nodes, .keras | ms, JAX | ms, .keras | Error against Keras |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            print(row(name, Path(folder)), flush=True)

"""Builds and saves a whole model with the Builder alone."""

import numpy as np

import modelport

b = modelport.Builder()
x = b.input("x", "float32", ["batch", 4])
weights = b.parameter("weights", np.ones((4, 3), np.float32))
scores = b.Relu(x @ weights + 0.5)
assert scores.shape == ("batch", 3)

[y] = b.if_(b.ReduceMax(scores, keepdims=0) > 10, lambda: [scores / 10], lambda: [scores])
b.output(y[:, :2], "y")
b.save("built.onnx")

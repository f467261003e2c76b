"""Converts a small TensorFlow SavedModel and runs the result in ONNX Runtime.

The model, written by `make_demo_model.py`, tells whether a 12 x 12 image shows a horizontal
stripe, a vertical stripe or a diagonal. TensorFlow is not needed here.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

SOURCE = Path(__file__).with_name("stripes")
CLASSES = ["horizontal", "vertical", "diagonal"]


def draw(kind, place):
    image = np.eye(12, k=place - 6) if kind == "diagonal" else np.zeros((12, 12))
    if kind != "diagonal":
        (image if kind == "horizontal" else image.T)[place] = 1
    return image[..., None].astype(np.float32)


def main():
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "stripes.onnx")
        subprocess.run(
            [sys.executable, "-m", "modelport", "convert", SOURCE, "-o", target], check=True
        )
        session = onnxruntime.InferenceSession(target)
    [probabilities] = session.run(None, {"image": np.stack([draw(kind, 4) for kind in CLASSES])})
    for kind, row in zip(CLASSES, probabilities, strict=True):
        print(f"A {kind} stripe is seen as {CLASSES[row.argmax()]} ({row.max():.1%})")
    recorded = np.load(SOURCE.with_suffix(".npy"))
    np.testing.assert_allclose(probabilities, recorded, rtol=1e-4, atol=1e-5)
    print(f"TensorFlow's own answer differs by {abs(probabilities - recorded).max():.1e}")


if __name__ == "__main__":
    main()

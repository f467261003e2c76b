"""Uses an installed modelport and its extras. `run.py` starts it beside `examples`."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx

import modelport

RUNTIMES = {"onnx": "onnxruntime", "tflite": "ai_edge_litert", "paddle": "paddle"}
PACKAGES = {"onnx": "onnxruntime", "tflite": "ai-edge-litert", "paddle": "paddlepaddle"}
TARGETS = [to for to, runtime in RUNTIMES.items() if find_spec(runtime)]


def command(line, status=0):
    program = Path(sys.executable).with_name("modelport")
    done = subprocess.run([program, *line.split(), "--json"], capture_output=True, text=True)
    assert done.returncode == status, (line, done.stdout, done.stderr)
    return json.loads(done.stdout)


def network():
    assert command("inspect examples/stripes")["refusals"] == []
    np.save("images.npy", np.random.default_rng(0).random((8, 12, 12, 1), np.float32))
    results = []
    for to, package in PACKAGES.items():
        command(f"convert examples/stripes --to {to} -o stripes.{to}")
        line = f"run stripes.{to} --data images.npy --trust"
        if to in TARGETS:
            results.append(command(line)["probabilities"])
            np.testing.assert_allclose(results[-1], results[0], atol=1e-5)
        else:
            assert f"pip install {package}" in command(line, 1)["error"]
    for to in ("onnx", "tflite"):
        command(f"convert stripes.{to} --to {to} --fp16 -o half.{to}")
    onnx.checker.check_model("half.onnx")


def checks():
    for to in TARGETS:
        command(f"verify stripes.onnx stripes.{to} --report {to}.html")
    for to in ("onnx", "tflite"):
        options = f"--to {to} --int8 static --data images.npy --verify"
        command(f"convert stripes.onnx {options} -o small.{to}")
    if "paddle" in TARGETS:
        command("convert examples/stripes --to paddle --inference-model")


def table():
    import pandas as pd
    import skops.io
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["age", "visits"])
    steps = make_pipeline(StandardScaler(), RandomForestClassifier(5, random_state=0))
    skops.io.dump(steps.fit(frame, frame["age"] > 0), "forest.skops")
    frame[["visits", "age"]].to_parquet("rows.parquet")
    for to in TARGETS:
        command(f"convert forest.skops --to {to} --float32 -o forest.{to}")
        got = command(f"run forest.{to} --data rows.parquet --trust")["probabilities"]
        np.testing.assert_allclose(got, steps.predict_proba(frame), atol=1e-5)
    assert modelport.convert(steps, sample=frame).verify(data=frame)


def jax_file():
    import jax

    x = np.arange(3, dtype=np.float32)
    Path("tanh.jax").write_bytes(jax.export.export(jax.jit(jax.numpy.tanh))(x).serialize())
    np.testing.assert_allclose(modelport.convert("tanh.jax").run(x)["output"], np.tanh(x), 1e-5)


def caffe_fork():
    Path("net.prototxt").write_text(
        'input: "x" input_shape { dim: 1 dim: 2 } '
        'layer { name: "y" type: "ReLU" bottom: "x" top: "y" }'
    )
    command("convert net.prototxt --caffe-proto examples/caffe_fork.proto")


assert Path(modelport.__file__).is_relative_to(sys.prefix)
network()
if TARGETS:
    for step in (checks, table, jax_file, caffe_fork):
        step()

"""Compares the TFLite target with onnx2tf in conversion, and with TensorFlow's converter in LiteRT.

    python -m benchmarks.to_tflite [--models FOLDER] [--work FOLDER] [--python PYTHON] [NAME ...]

It runs in the development environment. `--python` is 3.12 or later, which onnx2tf 2 needs.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import modelport
from benchmarks.run import CONVERT, HERE, measure, python_of, shown, source_of, summarized

NETWORKS, TOKENS = ("resnet50", "mobilenetv2"), "ids[1,128],positions[1,128]"
IMAGE = "image"
ROUNDS, SECONDS = 30, 6
IMAGES = np.random.default_rng(0).normal(size=(8, 224, 224, 3)).astype(np.float32)


def as_onnx(saved, work, ours):
    """Channels-first and of a fixed size, as PyTorch would export it.

    Another process makes it, since a child starts with its parent's peak of memory.
    """
    path, flags = work / f"{saved.name}.nchw.onnx", ["--inputs", TOKENS]
    if saved.name in NETWORKS:
        found = subprocess.check_output([ours, "-m", "modelport", "inspect", saved, "--json"])
        name = json.loads(found)["inputs"][0]["name"]
        flags = ["--inputs", f"{name}[1,224,224,3]", "--inputs-as-nchw", name]
        flags += ["--rename", f"{name}={IMAGE}"]
    command = [ours, *CONVERT, saved, "-o", path, "--opset", "17", *flags]
    subprocess.run(command, check=True, capture_output=True)
    return path


def peer_python(work, python):
    folder = work / "onnx2tf"
    if not (folder / "installed").exists():
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", "onnx2tf>=2"], check=True)
        (folder / "installed").touch()
    return folder / "bin" / "python"


def conversion_row(name, source, work, ours, peer):
    def timed(tool, command, repeats):
        log, target = work / f"{name}.{tool}.log", work / "results" / tool / "model.tflite"
        return summarized([measure(command, log, source, target) for _ in range(repeats)])

    our = timed("modelport", [ours, *CONVERT, "{source}", "-o", "{target}", "--to", "tflite"], 5)
    their = timed("onnx2tf", [peer, "-m", "onnx2tf", "-i", "{source}", "-o", "{target}"], 1)
    return [name, shown(our), shown(their), f"{their[0] / our[0]:.1f}" if our and their else ""]


def by_tensorflow(saved, path, is_int8):
    import tensorflow as tf

    if not path.exists():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(saved), ["serving_default"])
        if is_int8:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([x[None]] for x in IMAGES)
        path.write_bytes(converter.convert())
    return path


def latencies(paths):
    """The median milliseconds of each file on one thread. They take turns, so noise hits all."""
    interpreters = [Interpreter(str(path), num_threads=1) for path in paths]
    for interpreter in interpreters:
        interpreter.allocate_tensors()
    times, end = [[] for _ in paths], time.perf_counter() + SECONDS
    while len(times[0]) < ROUNDS or time.perf_counter() < end:
        for interpreter, taken in zip(interpreters, times, strict=True):
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], IMAGES[:1])
            started = time.perf_counter()
            interpreter.invoke()
            taken.append(time.perf_counter() - started)
    return [np.median(taken) * 1000 for taken in times]


def latency_row(saved, source, work, is_int8):
    kind = "int8" if is_int8 else "float"
    ours = work / f"{saved.name}.{kind}.modelport.tflite"
    options = {"int8": "static", "data": IMAGES} if is_int8 else {}
    modelport.convert(source, to="tflite", inputs_as_nhwc=IMAGE, **options).save(ours)
    paths = [ours, by_tensorflow(saved, work / f"{saved.name}.{kind}.tensorflow.tflite", is_int8)]
    our, their = latencies(paths)
    sizes = " / ".join(f"{path.stat().st_size / 1e6:.1f}" for path in paths)
    return [f"{saved.name}, {kind}", f"{our:.1f} / {their:.1f}", f"{our / their:.2f}", sizes]


def show(columns, rows):
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=[*NETWORKS, "bert"])
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "benchmarks")
    parser.add_argument("--models", type=Path, help="a folder that has the models, or gets them")
    parser.add_argument("--python", default=sys.executable)
    args = parser.parse_args()
    work = args.work.resolve()
    ours, peer = python_of(work, "modelport", fresh=True), peer_python(work, args.python)
    saved = {n: source_of(n, args.models or work / "models", work, ours) for n in args.names}
    sources = {name: as_onnx(path, work, ours) for name, path in saved.items()}
    show(
        ["Model", "modelport", "onnx2tf", "Times faster"],
        (conversion_row(name, source, work, ours, peer) for name, source in sources.items()),
    )
    show(
        ["Model", "Latency, ms: ours / TensorFlow's", "Ratio", "Size, MB"],
        (
            latency_row(saved[name], sources[name], work, is_int8)
            for name in NETWORKS
            if name in saved
            for is_int8 in (False, True)
        ),
    )


if __name__ == "__main__":
    main()

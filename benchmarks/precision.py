"""Prints the size, time and accuracy of each lower precision. It needs what the tests need.

.venv/bin/python -m benchmarks.precision
"""

import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import onnxruntime

import modelport
from tests.support import floats, run
from tests.targets.onnx.precision.real_models import (
    SENTENCES,
    cosines,
    embeddings,
    minilm,
    resnet,
    tokenised,
)

CALIBRATION = [
    "Trains to the coast leave from platform nine every half hour.",
    "She repaired the old clock with parts from a broken radio.",
    "Is this jacket available in a larger size?",
    "The committee will publish its findings early next spring.",
    "Glaciers carve valleys over many thousands of years.",
    "Nobody expected the small bakery to win the prize.",
    "Take one tablet twice a day, after meals.",
    "The server returned an error when we uploaded the file.",
]


def rows(title, source, answer, choices):
    """The first choice is the float32 model, with which the others are compared."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    results = []
    for label, options in choices.items():
        with tempfile.TemporaryDirectory() as scratch:
            modelport.convert(source, **options).save(path := Path(scratch, "model.onnx"))
            size, session = path.stat().st_size, onnxruntime.InferenceSession(path, settings)
        results.append(answer(session))
        seconds = statistics.median(timeit.repeat(partial(answer, session), number=1, repeat=51))
        cosine = cosines(results[-1], results[0]).min()
        figures = f"{size / 1e6:.0f} MB | {seconds * 1000:.0f} ms | {cosine:.6f}"
        print(f"| {title} | {label} | {figures} |", flush=True)


print("| Model | Option | Size | Time | Cosine |\n|---|---|---|---|---|")
rows(
    "MiniLM",
    minilm(),
    partial(embeddings, feed=tokenised(SENTENCES)),
    {
        "none": {},
        "`--fp16`": {"fp16": True},
        "`--int8 dynamic`": {"int8": "dynamic"},
        "`--int8 static`": {"int8": "static", "data": tokenised(CALIBRATION)},
        "`--int8 weights`": {"int8": "weights"},
        "`--int4`": {"int4": True},
    },
)
images = floats(9, 224, 224, 3)
rows(
    "ResNet-50",
    resnet(),
    lambda session: run(session, images[8:])[0],
    {"none": {}, "`--int8 static`": {"int8": "static", "data": images[:8]}},
)

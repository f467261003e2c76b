"""Prints the size, time and accuracy of each lower precision. It needs what the tests need.

    .venv/bin/python -m benchmarks.precision [--models FOLDER] [NAME ...]

Times are CPU time on one thread: the least of several runs, which a model's rows take in turn.
The TFLite files are built once, and kept in the folder.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import onnx
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

import modelport
from benchmarks import tflite_twins
from modelport.precision.deviation import Deviation
from tests.targets.onnx.precision.real_models import SENTENCES, minilm, tokenised

ROUNDS = 15
HEADER = "| Model | Form | MB | ms | Integer convolutions | Error | Cosine | Top-1 |"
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


def loaded(source, options):
    """A session, the size of its file, and the operators that the runtime really runs."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    with tempfile.TemporaryDirectory() as scratch:
        modelport.convert(source, **options).save(path := Path(scratch, "model.onnx"))
        settings.optimized_model_filepath = str(Path(scratch, "as_run.onnx"))
        session = onnxruntime.InferenceSession(path, settings)
        nodes = onnx.load(settings.optimized_model_filepath).graph.node
        return session, path.stat().st_size, Counter(node.op_type for node in nodes)


def rows(title, forms, inputs, compared=...):
    """Each form is a source, options, and the answer that it should give, or None for the first's.

    `compared` picks the places of the output that count.
    """
    models = [loaded(source, options) for source, options, _ in forms.values()]
    times, answers = [[] for _ in models], [None] * len(models)
    for _ in range(ROUNDS):
        for index, (session, _, _) in enumerate(models):
            feed = inputs if isinstance(inputs, dict) else {session.get_inputs()[0].name: inputs}
            start = time.thread_time()
            answers[index] = session.run(None, feed)[0]
            times[index].append(time.thread_time() - start)
    for index, (label, (_, _, want)) in enumerate(forms.items()):
        (_, size, found), moved = models[index], Deviation(label)
        moved.add(answers[index][compared], (answers[0] if want is None else want)[compared])
        total = sum(count for op_type, count in found.items() if op_type.endswith("Conv"))
        cells = [
            f"{size / 1e6:.1f}",
            f"{min(times[index]) * 1000:.1f}",
            f"{found['QLinearConv']} of {total}" if total else "",
            f"{moved.error:.3f}",
            f"{moved.cosine:.4f}",
            f"{moved.top1_agreement:.0%}" if moved.vectors > 1 else "",
        ]
        print(f"| {title} | {label} | {' | '.join(cells)} |", flush=True)


def language_model():
    feed = tokenised(SENTENCES)
    choices = {
        "float32": {},
        "`--fp16`": {"fp16": True},
        "`--int8 dynamic`": {"int8": "dynamic"},
        "`--int8 static`": {"int8": "static", "data": tokenised(CALIBRATION)},
        "`--int8 weights`": {"int8": "weights"},
        "`--int4`": {"int4": True},
    }
    forms = {label: (minilm(), options, None) for label, options in choices.items()}
    rows("MiniLM", forms, feed, feed["attention_mask"] == 1)


def interpreted(path, x):
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def twins(folder, name):
    subprocess.run(
        [sys.executable, tflite_twins.__file__, folder, name], check=True, stdout=sys.stderr
    )
    plain, whole, ranged = (tflite_twins.path_of(folder, name, kind) for kind in tflite_twins.KINDS)
    x, samples = tflite_twins.inputs_for(name, 1), tflite_twins.inputs_for(name, 4)
    calibrated = {"int8": "static", "data": samples, "tolerance": 10}
    forms = {
        "float32": (plain, {}, None),
        "int8 TFLite": (whole, {}, interpreted(whole, x)),
        "with `--signed-weights`": (whole, {"signed_weights": True}, interpreted(whole, x)),
        "dynamic-range TFLite": (ranged, {}, interpreted(ranged, x)),
        "`--int8 static`": (plain, calibrated, None),
    }
    rows(name, forms, x)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--models", type=Path, default=Path("build", "benchmarks", "tflite"))
    parser.add_argument("names", nargs="*", default=["MiniLM", *tflite_twins.NAMES])
    arguments = parser.parse_args()
    print(HEADER, "|---|---|--:|--:|--:|--:|--:|--:|", sep="\n")
    for chosen in arguments.names:
        language_model() if chosen == "MiniLM" else twins(arguments.models, chosen)

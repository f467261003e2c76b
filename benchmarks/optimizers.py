"""Runs modelport's results beside those of ONNX Runtime's transformer optimiser and of onnxslim.

    python -m benchmarks.optimizers [--work FOLDER] [NAME ...]

The exported models and the peers' results are kept in the work folder. modelport's are made anew.
"""

import argparse
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

import modelport
from benchmarks.timing import latencies, print_header, print_row, session_of

TOKENS = 128
# The optimiser's name for the kind of model, the heads, and the hidden size.
TRANSFORMERS = {
    "MiniLM": ("bert", 12, 384),
    "BERT": ("bert", 12, 768),
    "GPT-2": ("gpt2", 12, 768),
    "Llama": ("gpt2", 6, 384),
}
SLIMMED = ("MiniLM", "GPT-2", "Llama", "ViT", "ResNet-50", "MobileNetV2")
EXPORTS = ("script.onnx", "dynamo.onnx")
# An older export, whose attention the optimiser recognises.
PUBLISHED = {"MiniLM": "Xenova/all-MiniLM-L6-v2"}
FORMS = {
    "Default": {},
    "`--opset 23`": {"opset": 23},
    "`com.microsoft`": {"extra_opset": "com.microsoft"},
}


def exported(work, name, kind):
    if kind == "hub.onnx" and not (work / f"{name}.{kind}").exists():
        shutil.copyfile(
            hf_hub_download(PUBLISHED[name], "onnx/model.onnx"), work / f"{name}.{kind}"
        )
    if not (work / f"{name}.script.onnx").exists():
        command = [sys.executable, "-m", "benchmarks.exports", work, name]
        subprocess.run(command, check=True, capture_output=True)
    return work / f"{name}.{kind}"


def optimized(source, name):
    if not (path := source.with_suffix(".optimized.onnx")).exists():
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(str(source), *TRANSFORMERS[name]).save_model_to_file(str(path))
    return path


def slimmed(source):
    if not (path := source.with_suffix(".slim.onnx")).exists():
        import onnxslim

        with redirect_stdout(None):
            onnxslim.slim(str(source), str(path))
    return path


def converted(source, **options):
    path = source.with_name("modelport.onnx")
    modelport.convert(source, **options).save(path)
    return path


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def runner(path):
    """It runs one image, or one text whose last quarter is padding."""
    rng, session = np.random.default_rng(0), session_of(path)
    arrays = {
        "pixels": rng.normal(size=(1, 3, 224, 224)).astype(np.float32),
        "input_ids": rng.integers(1000, size=(1, TOKENS)),
        "token_type_ids": np.zeros((1, TOKENS), np.int64),
        "attention_mask": (np.arange(TOKENS) < 0.75 * TOKENS)[None].astype(np.int64),
    }
    return partial(session.run, None, {x.name: arrays[x.name] for x in session.get_inputs()})


def difference(runs, original):
    """The largest of any run from the original, as a share of its largest output."""
    expected = original()[0]
    return f"{max(np.abs(run()[0] - expected).max() for run in runs) / np.abs(expected).max():.0e}"


def compare_with_optimizer(work, name, kinds):
    """The peer's figure is that of the ONNX file on which it does best."""
    exports = [exported(work, name, kind) for kind in kinds if kind != "pt2"]
    peers = [optimized(source, name) for source in exports]
    fused = max(sum(n for op, n in operators(path).items() if "Attention" in op) for path in peers)
    theirs, original = list(map(runner, peers)), runner(exports[0])
    for kind in kinds:
        source = exported(work, name, kind)
        ours = [runner(converted(source, **options)) for options in FORMS.values()]
        times = [time * 1000 for time in latencies([*ours, *theirs], 2)]
        best = min(times[len(ours) :])
        cells = [f"{time:.1f} ({time / best:.2f})" for time in times[: len(ours)]]
        print_row(f"{name}, `{kind}`", *cells, f"{best:.1f}", fused, difference(ours, original))


def compare_with_onnxslim(work, name):
    for kind in EXPORTS:
        source = exported(work, name, kind)
        paths = [source, converted(source), slimmed(source)]
        original, *runs = map(runner, paths)
        ours, theirs = latencies(runs, 2)
        print_row(
            f"{name}, `{kind}`",
            " / ".join(str(operators(path).total()) for path in paths),
            " / ".join(f"{path.stat().st_size / 1e6:.1f}" for path in paths),
            f"{ours * 1000:.1f} / {theirs * 1000:.1f}",
            f"{ours / theirs:.2f}",
            difference(runs[:1], original),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="of a model")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks/optimizers"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print_header("Source", *FORMS, "Optimiser", "Its attention nodes", "Difference")
    for name in TRANSFORMERS:
        if name in (args.names or TRANSFORMERS):
            compare_with_optimizer(args.work, name, ["pt2", *EXPORTS])
            if name in PUBLISHED:
                compare_with_optimizer(args.work, name, ["hub.onnx"])
    print_header("Source", "Nodes", "Size, MB", "Latency, ms", "Ratio", "Difference")
    for name in SLIMMED:
        if name in (args.names or SLIMMED):
            compare_with_onnxslim(args.work, name)


if __name__ == "__main__":
    main()

"""Times modelport and the usual converter side by side, as whole processes, and prints a table.

    python benchmarks/run.py [--models FOLDER] [--work FOLDER] [NAME ...]

Each tool gets a virtual environment of its own from pip, which compiles the bytecode of all alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = {
    "modelport": [f"{HERE.parent}[runtime,sklearn]"],
    "peers": [
        "tensorflow",
        "tf2onnx",
        "onnxmltools",
        "skl2onnx",
        "xgboost-cpu",
        "lightgbm",
        "pandas",
    ],
    "x2paddle": ["x2paddle", "paddlepaddle", "onnx<1.17", "setuptools", "six", "requests"],
    "openvino": ["openvino"],
}
TF2ONNX = ["-m", "tf2onnx.convert", "--opset", "18", "--output", "{target}"]
SAVED_MODEL = ("tf2onnx", [*TF2ONNX, "--saved-model", "{source}"])


def script(kind):
    return [str(HERE / "peers.py"), kind, "{source}", "{target}"]


PEERS = {
    "resnet50": SAVED_MODEL,
    "resnet50.keras": ("tf2onnx", script("keras")),
    "resnet50.tflite": ("tf2onnx", [*TF2ONNX, "--tflite", "{source}"]),
    "bert": SAVED_MODEL,
    "mobilenetv2": SAVED_MODEL,
    "bilstm": SAVED_MODEL,
    "xgboost.json": ("onnxmltools", script("xgboost")),
    "lightgbm.txt": ("onnxmltools", script("lightgbm")),
    "forest.pkl": ("skl2onnx", script("sklearn")),
    "resnet50.onnx": (
        "x2paddle",
        [
            "-m",
            "x2paddle.convert",
            "-f",
            "onnx",
            "-m",
            "{source}",
            "-s",
            "{target}",
            "--disable_feedback",
        ],
    ),
}
# Saving in OpenVINO's own format is the same job as converting: read a graph, copy the weights.
READ_BY_OPENVINO = ("resnet50", "resnet50.tflite", "bert", "mobilenetv2", "bilstm")


def python_of(work, name, fresh=False):
    python, done = work / name / "bin" / "python", work / name / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", work / name], check=True)
    if fresh or not done.exists():
        subprocess.run([python, "-m", "pip", "install", "-q", *ENVIRONMENTS[name]], check=True)
        done.touch()
    return python


def measure(command, repeats, log, **paths):
    """The median seconds and the peak megabytes of a process, or None if it fails."""
    seconds, peaks = [], []
    for _ in range(repeats):
        with log.open("w") as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                [str(part).format(**paths) for part in command], stdout=output, stderr=output
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            print(f"failed: see {log}", file=sys.stderr)
            return None
        seconds.append(time.perf_counter() - started)
        peaks.append(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
    return statistics.median(seconds), max(peaks)


def shown(result):
    return "fails" if result is None else f"{result[0]:.1f} s, {result[1]:,.0f} MB"


def row(name, models, work, ours):
    peer, arguments = PEERS[name]
    source, to_paddle = models / name, peer == "x2paddle"
    convert = [ours, "-m", "modelport", "convert"]
    original = "resnet50" if to_paddle else name
    if not (models / original).exists():
        subprocess.run([python_of(work, "peers"), HERE / "models.py", models, original], check=True)
    if to_paddle:  # the peer needs fixed sizes and an opset of its time
        source = work / name
        subprocess.run(
            [
                *convert,
                models / original,
                "-o",
                source,
                "--opset",
                "13",
                "--inputs",
                "keras_tensor[1,224,224,3]",
            ],
            check=True,
            capture_output=True,
        )
    targets = [work / f"{who}{'_paddle' if to_paddle else '.onnx'}" for who in ("ours", "theirs")]
    flags = ["--to", "paddle"] * to_paddle + ["--trust"] * name.endswith(".pkl")
    our = measure([*convert, source, "-o", targets[0], *flags], 5, work / f"{name}.modelport.log")
    python = python_of(work, "x2paddle" if to_paddle else "peers")
    their = measure(
        [python, *arguments], 1, work / f"{name}.{peer}.log", source=source, target=targets[1]
    )
    cells = [
        f"`{name}`",
        shown(our),
        f"{peer}: {shown(their)}",
        f"{their[0] / our[0]:.1f}" if our and their else "",
    ]
    if name in READ_BY_OPENVINO:
        command = [python_of(work, "openvino"), *script("openvino")]
        cells.append(
            shown(
                measure(
                    command, 3, work / f"{name}.openvino.log", source=source, target=work / "ov"
                )
            )
        )
    cells += [""] * (5 - len(cells))
    if our and not to_paddle:
        found = json.loads(
            subprocess.check_output([ours, HERE / "latency.py", *targets[: 2 if their else 1]])
        )
        cells += [
            " / ".join(map(str, found["nodes"])),
            " / ".join(f"{ms:.1f}" for ms in found["latency"]),
        ]
        cells.append(f"{found['difference']:.0e}" if their else "")
    return cells + [""] * (8 - len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(PEERS)}")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "benchmarks")
    parser.add_argument("--models", type=Path, help="a folder that has the models, or gets them")
    args = parser.parse_args()
    work = args.work.resolve()
    ours = python_of(work, "modelport", fresh=True)
    print(
        "| Model | modelport | Peer | Times faster | OpenVINO | Nodes | Latency, ms | Difference |"
    )
    print("|---" * 8 + "|")
    for name in args.names or PEERS:
        print(
            f"| {' | '.join(row(name, args.models or work / 'models', work, ours))} |", flush=True
        )


if __name__ == "__main__":
    main()

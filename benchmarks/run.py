"""Times modelport and the usual converter side by side, as whole processes, and prints a table.

    python benchmarks/run.py [--models FOLDER] [--work FOLDER] [NAME ...]

Each tool gets a virtual environment of its own from pip, which compiles the bytecode of all alike.
"""

import argparse
import json
import os
import shutil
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
    "torch": ["torch==2.13.0", "onnxscript", "transformers"],
}
COLUMNS = ["Model", "modelport", "Peer", "Times faster", "OpenVINO"]
COLUMNS += ["Nodes", "Latency, ms", "Difference"]
NO_TELEMETRY = os.environ | {"CI": "true", "DO_NOT_TRACK": "1"}
CONVERT = ["-m", "modelport", "convert"]
TF2ONNX = ["-m", "tf2onnx.convert", "--opset", "18", "--output", "{target}"]
X2PADDLE = ["-m", "x2paddle.convert", "-f", "onnx", "-m", "{source}", "-s", "{target}"]
X2PADDLE += ["--disable_feedback", "True"]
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
    "resnet50.onnx": ("x2paddle", X2PADDLE),
    "bert.pt2": ("torch.onnx", script("torch")),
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


def environment_of(name):
    """The one that makes this model, and holds its peer."""
    return {".pt2": "torch", ".onnx": "x2paddle"}.get(Path(name).suffix, "peers")


def measure(command, repeats, log, source, target):
    """The median seconds and the peak megabytes of a process, or None if it fails."""
    command = [str(part).format(source=source, target=target) for part in command]
    seconds, peaks = [], []
    for _ in range(repeats):
        # Replacing a file costs more than writing one.
        shutil.rmtree(target.parent, ignore_errors=True)
        target.parent.mkdir()
        with log.open("w") as output:
            started = time.perf_counter()
            process = subprocess.Popen(command, stdout=output, stderr=output, env=NO_TELEMETRY)
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            print(f"failed: see {log}", file=sys.stderr)
            return None
        seconds.append(time.perf_counter() - started)
        peaks.append(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
    return statistics.median(seconds), max(peaks)


def shown(result):
    return "fails" if result is None else f"{result[0]:.1f} s, {result[1]:,.0f} MB"


def source_of(name, models, work, ours):
    original = models / name.removesuffix(".onnx")
    if not original.exists():
        maker = [python_of(work, environment_of(original.name)), HERE / "models.py"]
        subprocess.run([*maker, models, original.name], check=True)
    if original.name == name:
        return original
    # X2Paddle needs fixed sizes and an opset of its time.
    flags = ["-o", work / name, "--opset", "13", "--inputs", "keras_tensor[1,224,224,3]"]
    subprocess.run([ours, *CONVERT, original, *flags], check=True, capture_output=True)
    return work / name


def row(name, models, work, ours):
    (peer, arguments), source = PEERS[name], source_of(name, models, work, ours)
    to_paddle = peer == "x2paddle"

    def timed(tool, command, repeats):
        target = work / "results" / tool / ("model" if to_paddle else "model.onnx")
        target.parent.parent.mkdir(exist_ok=True)
        return measure(command, repeats, work / f"{name}.{tool}.log", source, target), target

    flags = ["--to", "paddle"] * to_paddle + ["--trust"] * name.endswith(".pkl")
    our, our_file = timed("modelport", [ours, *CONVERT, "{source}", "-o", "{target}", *flags], 5)
    python = python_of(work, environment_of(name))
    their, their_file = timed(peer, [python, *arguments], 1)
    cells = {"Model": f"`{name}`", "modelport": shown(our), "Peer": f"{peer}: {shown(their)}"}
    if name in READ_BY_OPENVINO:
        command = [python_of(work, "openvino"), *script("openvino")]
        cells["OpenVINO"] = shown(timed("openvino", command, 3)[0])
    if our and their:
        cells["Times faster"] = f"{their[0] / our[0]:.1f}"
    if our and their and not to_paddle:
        command = [ours, HERE / "latency.py", our_file, their_file]
        cells |= json.loads(subprocess.check_output(command))
    return [cells.get(title, "") for title in COLUMNS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(PEERS)}")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "benchmarks")
    parser.add_argument("--models", type=Path, help="a folder that has the models, or gets them")
    args = parser.parse_args()
    work = args.work.resolve()
    ours = python_of(work, "modelport", fresh=True)
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for name in args.names or PEERS:
        cells = row(name, args.models or work / "models", work, ours)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

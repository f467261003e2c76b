"""Times modelport and the usual converter side by side, as whole processes, and prints a table.

    python benchmarks/run.py [--models FOLDER] [--work FOLDER] [--no-peer] [NAME ...]

Each tool gets a virtual environment of its own from pip, which compiles the bytecode of all alike.
The work folder keeps them and the models, and a later run installs only modelport again.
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
COLUMNS = ["Model", "modelport", "Peer", "Times faster", "OpenVINO", "Times OpenVINO's"]
COLUMNS += ["Nodes", "Latency, ms", "Difference"]
WITHOUT_PEER = ["Model", "modelport", "OpenVINO", "Times OpenVINO's"]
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


def measure(command, log, source, target):
    """The seconds and the peak megabytes of a process, or None if it fails."""
    command = [str(part).format(source=source, target=target) for part in command]
    shutil.rmtree(target.parent, ignore_errors=True)  # replacing a file costs more than writing one
    target.parent.mkdir(parents=True)
    with log.open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output, env=NO_TELEMETRY)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        print(f"failed: see {log}", file=sys.stderr)
        return None
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - started, megabytes


def summarized(runs):
    """The median seconds and the highest peak."""
    if None in runs:
        return None
    seconds, peaks = zip(*runs, strict=True)
    return statistics.median(seconds), max(peaks)


def shown(result):
    return (
        "fails"
        if result is None
        else f"{result[0]:.{1 if result[0] >= 10 else 2}f} s, {result[1]:,.0f} MB"
    )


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


def row(name, ours, args):
    work, (peer, arguments) = args.work, PEERS[name]
    source, to_paddle = (
        source_of(name, args.models or work / "models", work, ours),
        peer == "x2paddle",
    )

    def result_of(tool):
        return work / "results" / tool / ("model" if to_paddle else "model.onnx")

    def timed(tool, command):
        return measure(command, work / f"{name}.{tool}.log", source, result_of(tool))

    flags = ["--to", "paddle"] * to_paddle + ["--trust"] * name.endswith(".pkl")
    quick = {"modelport": [ours, *CONVERT, "{source}", "-o", "{target}", *flags]}
    if name in READ_BY_OPENVINO:
        quick["OpenVINO"] = [python_of(work, "openvino"), *script("openvino")]
    # The two take turns, so that a change in the machine's load meets both.
    turns = [{tool: timed(tool, quick[tool]) for tool in quick} for _ in range(args.repeats)]
    found = {tool: summarized([turn[tool] for turn in turns]) for tool in quick}
    cells = {"Model": f"`{name}`"} | {tool: shown(result) for tool, result in found.items()}
    our = found["modelport"]
    if our and found.get("OpenVINO"):
        cells["Times OpenVINO's"] = f"{our[0] / found['OpenVINO'][0]:.2f}"
    if args.no_peer:
        return cells
    their = timed(peer, [python_of(work, environment_of(name)), *arguments])
    cells["Peer"] = f"{peer}: {shown(their)}"
    if our and their:
        cells["Times faster"] = f"{their[0] / our[0]:.1f}"
    if our and their and not to_paddle:
        command = [ours, HERE / "latency.py", result_of("modelport"), result_of(peer)]
        cells |= json.loads(subprocess.check_output(command))
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(PEERS)}")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "benchmarks")
    parser.add_argument("--models", type=Path, help="a folder that has the models, or gets them")
    parser.add_argument("--no-peer", action="store_true", help="time modelport and OpenVINO alone")
    parser.add_argument("--repeats", type=int, default=7, help="runs of those two; default: 7")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in PEERS]:
        parser.error(f"there is no model {unknown[0]}")
    args.work = args.work.resolve()
    ours = python_of(args.work, "modelport", fresh=True)
    columns = WITHOUT_PEER if args.no_peer else COLUMNS
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name in args.names or PEERS:
        cells = row(name, ours, args)
        print(f"| {' | '.join(cells.get(title, '') for title in columns)} |", flush=True)


if __name__ == "__main__":
    main()

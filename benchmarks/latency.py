"""Runs two ONNX files in turn on the same inputs, and prints their cells of the table as JSON.

python benchmarks/latency.py OURS.onnx THEIRS.onnx
"""

import json
import sys
import time

import numpy as np
import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph

ROUNDS, SECONDS = 15, 4


def inputs_for(session):
    """One image or one sequence of 128 tokens, or 1,000 rows of a table."""
    rng, arrays = np.random.default_rng(0), []
    for port in sorted(session.get_inputs(), key=lambda port: port.name):
        is_ids = "int" in port.type
        open_sizes = [1, 128] if is_ids or len(port.shape) > 2 else [1000]
        shape = [n if isinstance(n, int) else open_sizes[i] for i, n in enumerate(port.shape)]
        array = rng.integers(0, 500, shape) if is_ids else rng.normal(size=shape)
        arrays.append(
            (port.name, array.astype({"float": "float32"}.get(port.type[7:-1], port.type[7:-1])))
        )
    return dict(arrays)


def count_nodes(graph):
    inner = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return len(graph.node) + sum(map(count_nodes, inner))


options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 4
ours, theirs = sys.argv[1:]
sessions = [onnxruntime.InferenceSession(ours, options)]
try:
    sessions.append(onnxruntime.InferenceSession(theirs, options))
except InvalidGraph as error:
    print(error, file=sys.stderr)
feeds = list(map(inputs_for, sessions))
answers = [
    session.run(None, feed)[0].ravel() for session, feed in zip(sessions, feeds, strict=True)
]
times, end = [[] for _ in sessions], time.perf_counter() + SECONDS
while len(times[0]) < ROUNDS or time.perf_counter() < end:
    for session, feed, taken in zip(sessions, feeds, times, strict=True):
        started = time.perf_counter()
        session.run(None, feed)
        taken.append(time.perf_counter() - started)
latency = [f"{np.median(taken) * 1000:.1f}" for taken in times]
cells = {"Nodes": " / ".join(str(count_nodes(onnx.load(path).graph)) for path in (ours, theirs))}
if len(sessions) == 1:
    latency.append("does not load")
else:
    cells["Difference"] = f"{np.abs(answers[0] - answers[1]).max() / np.abs(answers[1]).max():.0e}"
print(json.dumps(cells | {"Latency, ms": " / ".join(latency)}))

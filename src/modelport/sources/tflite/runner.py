"""The LiteRT interpreter, or the one inside TensorFlow."""

from __future__ import annotations

import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from modelport.catalog.running import BYTES, FULL, Arithmetic, Arrays, Job, Runner
from modelport.sources.tflite import TFLiteOptions, program


def load(job: Job) -> Runner:
    has_only_tensorflow = not find_spec("ai_edge_litert") and find_spec("tensorflow")
    if not has_only_tensorflow and not _needs_tensorflow(job.source):
        lite, framework = import_module("ai_edge_litert.interpreter"), "LiteRT"
    else:
        lite, framework = import_module("tensorflow").lite, "TensorFlow Lite"

    def run(feed: Arrays) -> Arrays:
        # Keeping every tensor also turns the delegates off, so the format's own kernels run.
        with warnings.catch_warnings(action="ignore"):  # that this takes memory
            interpreter = lite.Interpreter(str(job.source), experimental_preserve_all_tensors=True)
        keys = list(interpreter.get_signature_list())
        key = job.options.signature or (
            "serving_default" if "serving_default" in keys else next(iter(keys), None)
        )
        subgraph = 0
        if key is None:
            inputs = {details["name"]: details for details in interpreter.get_input_details()}
            outputs = {details["name"]: details for details in interpreter.get_output_details()}
            results = _invoke(interpreter, inputs, feed, outputs)
        else:
            runner = interpreter.get_signature_runner(key)
            subgraph = runner._subgraph_index
            inputs, outputs = runner.get_input_details(), runner.get_output_details()
            results = runner(
                **{name: _stored(feed[name], details) for name, details in inputs.items()}
            )
        results = {
            name: _real(y, outputs[name]) if _is_dequantized(job) else y
            for name, y in results.items()
        }
        for details in interpreter.get_tensor_details(subgraph):
            # A layer has the first of its fused names. So have its weights, which come before it.
            whole = details["name"]
            name = whole if whole in job.outputs else whole.partition(";")[0]
            if name not in outputs and (name in job.layers or name in job.outputs):
                y = interpreter.get_tensor(details["index"], subgraph)
                results[name] = (
                    _real(y, details) if _is_dequantized(job) or name in job.layers else y
                )
        return dict(results)

    return Runner(framework, run, *_rounding(lite.Interpreter(str(job.source)), job))


def _needs_tensorflow(path: Path) -> bool:
    graphs = program.load(path).subgraphs
    return any(o.name.startswith("Flex") for graph in graphs for o in graph.operators)


def _rounding(interpreter: Any, job: Job) -> tuple[Arithmetic, dict[str, float]]:
    """With --dequantize, the graph no longer shows that the interpreter computes in integers."""
    tensors = interpreter.get_tensor_details()
    is_quantized = any(len(details["quantization_parameters"]["scales"]) for details in tensors)
    outputs = {details["name"]: details for details in interpreter.get_output_details()}
    for key in interpreter.get_signature_list():
        outputs |= interpreter.get_signature_runner(key).get_output_details()
    scales = {details["index"]: float(details["quantization"][0]) for details in tensors}
    for op in interpreter._get_ops_details():
        if op["op_name"] == "DEQUANTIZE":
            scales[op["outputs"][0]] = scales.get(op["inputs"][0], 0.0)
    steps = {
        name: float(details["quantization"][0]) or scales.get(details["index"], 0.0)
        for name, details in outputs.items()
    }
    return BYTES if is_quantized else FULL, steps if _is_dequantized(job) else {}


def _invoke(interpreter: Any, inputs: Arrays, feed: Arrays, outputs: Arrays) -> Arrays:
    for name, details in inputs.items():
        interpreter.resize_tensor_input(details["index"], feed[name].shape)
    interpreter.allocate_tensors()
    for name, details in inputs.items():
        interpreter.set_tensor(details["index"], _stored(feed[name], details))
    interpreter.invoke()
    return {name: interpreter.get_tensor(details["index"]) for name, details in outputs.items()}


def _stored(x: Any, details: Arrays) -> Any:
    (scale, zero), dtype = details["quantization"], details["dtype"]
    if not scale or x.dtype.kind != "f" or np.dtype(dtype).kind == "f":
        return x
    limits = np.iinfo(dtype)
    return np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(dtype)


def _real(y: Any, details: Arrays) -> Any:
    scale, zero = details["quantization"]
    return (y.astype(np.float32) - zero) * np.float32(scale) if scale and y.dtype.kind != "f" else y


def _is_dequantized(job: Job) -> bool:
    return isinstance(job.options, TFLiteOptions) and job.options.dequantize

"""Runs the transforms that the user asked for, and holds the result to the tolerance.

LiteRT need not be installed for that. Each file is read back, and run in ONNX Runtime.
"""

from __future__ import annotations

import tempfile
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from modelport.catalog.entries import targets
from modelport.core import progress
from modelport.core.errors import ModelportError
from modelport.ir import Builder, Node, Val
from modelport.ir import graph as ir
from modelport.ir.annotations import LAYER
from modelport.ir.editing import Rules, rewrite
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.precision import measuring, samples
from modelport.precision.judging import require_close
from modelport.precision.keeping import filter_banks, has_thresholds, kept_in_float32
from modelport.precision.samples import Feed
from modelport.targets.tflite import TFLitePrecision, integers, writer
from modelport.targets.tflite.kernels import KERNELS
from modelport.targets.tflite.precision import halves, static, weights
from modelport.targets.tflite.reopening import reopen
from modelport.targets.tflite.selector import Selector

_HYBRID = ("CONV_2D", "FULLY_CONNECTED")  # which XNNPACK computes in int8 from a float input
_COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")


def reduce(original: Program, precision: TFLitePrecision, source: Program) -> Program:
    """The built-in operators of `original` in lower precision, in the form that is written."""
    feeds = [] if precision.data is None else samples.feeds(precision.data, original.graph.inputs)
    progress.stage("Reducing precision")
    model = original.copy()
    forks = _COMPARISONS if any(map(has_thresholds, all_nodes(source.graph))) else ()
    kept = kept_in_float32(model, precision.keep_float32, KERNELS.__contains__, forks)
    banks = set(filter(None, map(LAYER.of, filter_banks(source.graph))))
    kept |= {node for node in all_nodes(model.graph) if LAYER.of(node) in banks}
    with tempfile.TemporaryDirectory(prefix="modelport-") as name:
        folder = Path(name)
        hybrid = _reduce(model, precision, kept, partial(_ranges, original, feeds, folder))
        if feeds:
            integers.fold(original)
            plain = _read_back(original, folder / "original.tflite")
            changed = _read_back(model, folder / "changed.tflite", hybrid)
            changed.notes = model.notes
            require_close(plain, changed, feeds, precision.tolerance, in_floats=True)
            model.notes = changed.notes
    return model


def _reduce(
    model: Program, precision: TFLitePrecision, kept: set[ir.Node], calibrate: static.Calibrate
) -> set[str]:
    """Gives the results of the layers that quantise their input at run time."""
    hybrid: set[str] = set()
    if precision.int8 == "static":
        static.quantize(model, kept, calibrate)
        weights.compress(model, kept, ["GATHER"])
    elif precision.int8:
        count = weights.compress(model, kept)
        hybrid = _hybrid_layers(model, kept) if precision.int8 == "dynamic" else set()
        if not count and not hybrid:
            raise ModelportError("the model has no weights that are large enough to be quantised")
    integers.fold(model, hybrid)
    if precision.fp16 and not halves.store(model, kept, may_round=True):
        model.note("This model has no weights that are large enough to be stored in float16.")
    return hybrid


def _hybrid_layers(model: Program, kept: Collection[ir.Node]) -> set[str]:
    b = Selector(model)
    return {
        node.outputs[0].name
        for node in (Node(b, node) for node in all_nodes(model.graph) if node not in kept)
        if node.node.op_type in _HYBRID and integers.has_symmetric_weights(node)
    }


def _ranges(
    model: Program, feeds: Sequence[Feed], folder: Path, names: Sequence[str]
) -> dict[str, measuring.Range]:
    opened = model.copy()
    values = {y.name: y for node in opened.graph for y in node.outputs}
    opened.graph.outputs.clear()
    opened.graph.outputs.extend(values[name] for name in names if name in values)
    integers.fold(opened)
    return measuring.ranges(_read_back(opened, folder / "opened.tflite"), names, feeds)


def _read_back(model: Program, path: Path, hybrid: Collection[str] = ()) -> Program:
    """What the file computes, in the form that ONNX Runtime runs."""
    writer.save(model, path)
    program, onnx = reopen(path), targets()["onnx"]
    if hybrid:
        rules = Rules()
        rules.on("Conv", "Gemm", "MatMul")(partial(_with_rounded_input, hybrid))
        rewrite(program, rules, again=False)
    return onnx.lower(program, onnx.options(optimize=False), onnx.is_native)


def _with_rounded_input(hybrid: Collection[str], b: Builder, node: Node) -> Val | None:
    """LiteRT rounds each row, or each image, to 255 steps over its own range."""
    x, *others = node.inputs
    if not any(name.partition(";")[0] == node.outputs[0].layer for name in hybrid):
        return None
    axes = [1, 2, 3] if node.op_type == "Conv" else [-1]
    width = b.Max(b.ReduceMax(x, axes), 0.0) - b.Min(b.ReduceMin(x, axes), 0.0)
    step = b.Max(width / 255.0, measuring.TINY)
    return b.node(node.op_type, b.Round(x / step) * step, *others, **node.attrs)[0]

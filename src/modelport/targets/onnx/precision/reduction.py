"""Runs the transforms that the user asked for, and holds the result to the tolerance."""

from __future__ import annotations

from collections.abc import Callable

import onnx
import onnx_ir as ir

from modelport.core import progress
from modelport.core.errors import ModelportError, no_such
from modelport.ir.annotations import LAYER
from modelport.ir.editing import rewrite
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes import constants
from modelport.targets.onnx.precision import (
    Precision,
    dynamic,
    float16,
    measuring,
    samples,
    static,
    weights,
)
from modelport.targets.onnx.precision.deviation import Deviation
from modelport.targets.onnx.precision.overflow import before_thresholds

LOST = 0.5  # the relative error that is refused even without a tolerance


def reduce(
    original: Program,
    precision: Precision,
    opset: int,
    finish: Callable[[Program], Program],
) -> Program:
    """The model in lower precision. `finish` takes it to `opset` before its error is measured."""
    feeds = [] if precision.data is None else samples.feeds(precision.data, original.graph.inputs)
    rewrite(original, constants.for_inference)
    model = original.copy()
    progress.stage("Reducing precision")
    kept = _named_nodes(model, precision.keep_float32) | before_thresholds(model.graph)
    if precision.fp16:
        float16.convert(model, kept, feeds, precision.fp16_io)
    if precision.int4 or precision.int8 == "weights":
        weights.compress(model, kept, 4 if precision.int4 else 8)
    elif precision.int8 == "dynamic":
        model = dynamic.quantize(model, kept)
    elif precision.int8 == "static":
        model = static.quantize(model, kept, feeds, precision.scales, opset)
    model = finish(model)
    for deviation in measuring.deviations(original, model, feeds) if feeds else ():
        if fault := _fault(deviation, precision.tolerance):
            raise ModelportError(f"on the data, {deviation}{fault}")
        model.note(f"On the data, {deviation}.")
    return model


def _fault(deviation: Deviation, tolerance: float | None) -> str:
    """The end of a sentence on why the result is refused, or "" if it is not."""
    advice = "--keep-float32 spares operators or layers."
    if deviation.has_other_nan:
        return f". {advice}"
    if tolerance is None:
        is_lost = deviation.is_float and not deviation.has_other_shape and deviation.error > LOST
        return f", so little of it is left. {advice} --tolerance accepts more." if is_lost else ""
    if deviation.error > tolerance:
        return f", which is beyond the tolerance of {tolerance:g}. {advice}"
    return "" if deviation.count else ", so the data cannot show that it is within the tolerance."


def _named_nodes(model: Program, names: tuple[str, ...]) -> set[ir.Node]:
    """A name is that of an operator, a node, a tensor, a layer, or a scope that holds layers."""
    known: dict[str, set[ir.Node]] = {}
    for node in all_nodes(model.graph) if names else ():
        parts = str(LAYER.of(node)).split("/")
        scopes = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        for name in (node.op_type, node.name, *(y.name for y in node.outputs), *scopes, *parts):
            if name:
                known.setdefault(name, set()).add(node)
    for name in names:
        if name not in known and not onnx.defs.has(name):
            raise no_such("operator or layer", name, known)
    return {node for name in names for node in known.get(name, ())}

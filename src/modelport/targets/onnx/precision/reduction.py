"""Runs the transforms that the user asked for, and holds the result to the tolerance."""

from __future__ import annotations

from collections.abc import Callable

from modelport.core import progress
from modelport.ir.editing import rewrite
from modelport.ir.program import Program
from modelport.passes import constants
from modelport.precision import samples, weights
from modelport.precision.judging import require_close
from modelport.precision.keeping import kept_in_float32
from modelport.targets.onnx.precision import OnnxPrecision, dynamic, float16, static
from modelport.targets.onnx.runtime import colours


def reduce(
    original: Program,
    precision: OnnxPrecision,
    opset: int,
    finish: Callable[[Program], Program],
) -> Program:
    """The model in lower precision. `finish` takes it to `opset` before its error is measured."""
    feeds = [] if precision.data is None else samples.feeds(precision.data, original.graph.inputs)
    rewrite(original, constants.for_inference)
    model = original.copy()
    progress.stage("Reducing precision")
    if precision.int8 == "static":
        rewrite(model, colours.rules, again=False)
    kept = kept_in_float32(model, precision.keep_float32)
    if precision.fp16:
        float16.convert(model, kept, feeds, precision.fp16_io)
    if precision.int4 or precision.int8 == "weights":
        weights.compress(model, kept, 4 if precision.int4 else 8)
    elif precision.int8 == "dynamic":
        model = dynamic.quantize(model, kept)
    elif precision.int8 == "static":
        model = static.quantize(model, kept, feeds, precision.scales, opset)
    model = finish(model)
    if feeds:
        require_close(original, model, feeds, precision.tolerance)
    return model

"""Reads ONNX models into a program."""

from __future__ import annotations

from pathlib import Path

import onnx

from modelport.core.errors import UnsupportedError
from modelport.core.options import Options
from modelport.ir.program import Origin, Program
from modelport.ir.traversal import all_nodes
from modelport.ir.types import Shape
from modelport.sources.onnx import cutting, states
from modelport.sources.onnx.loading import load
from modelport.sources.onnx.rebuilding import Rebuilder


def read(source: Path | onnx.ModelProto, options: Options) -> Program:
    verbatim, size = load(source)
    nodes = sum(1 for _ in all_nodes(verbatim.graph))
    cutting.cut(verbatim, options)
    states.recognize(verbatim)
    unpinned = [value.shape for value in verbatim.graph.inputs]
    is_pinned = cutting.pin_shapes(verbatim, options)
    rebuilder, obstacle = Rebuilder(verbatim), None
    try:
        model = rebuilder.build()
        cutting.describe_outputs(verbatim, model)
    except UnsupportedError as error:
        is_untyped = any(value.type is None for value in verbatim.graph.outputs)
        if is_untyped or (is_pinned and _builds_with(verbatim, unpinned)):
            raise
        model, obstacle = verbatim, error
    model.origin = verbatim.origin = Origin(
        dict(verbatim.opset_imports), nodes, size, rebuilder.met_retired, obstacle
    )
    model.verbatim = verbatim
    return model


def _builds_with(verbatim: Program, shapes: list[Shape | None]) -> bool:
    """Whether the model is sound with other input shapes, so that the user's are at fault."""
    other = verbatim.copy()
    for value, shape in zip(other.graph.inputs, shapes, strict=True):
        value.shape = shape
    try:
        Rebuilder(other).build()
    except UnsupportedError:
        return False
    return True

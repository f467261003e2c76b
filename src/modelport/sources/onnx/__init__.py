"""ONNX as a source. The result is at opset 21 or later; its `Origin` holds the file as it is."""

from __future__ import annotations

import logging
from pathlib import Path

import onnx
import onnx_ir as ir

from modelport.core.errors import UnsupportedError
from modelport.core.options import Options
from modelport.ir.origin import ORIGIN, Origin
from modelport.sources.onnx import cutting
from modelport.sources.onnx.loading import load
from modelport.sources.onnx.rebuilding import Rebuilder

# Without a handler, Python would print that library's remarks on a damaged file beside our error.
logging.getLogger("onnx_ir").addHandler(logging.NullHandler())


def read(source: Path | onnx.ModelProto, options: Options) -> ir.Model:
    verbatim = load(source)
    cutting.cut(verbatim, options)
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
    model.meta[ORIGIN] = Origin(
        dict(verbatim.opset_imports), verbatim, rebuilder.met_retired, obstacle
    )
    return model


def _builds_with(verbatim: ir.Model, shapes: list[ir.Shape | None]) -> bool:
    """Whether the model is sound with other input shapes, so that the user's are at fault."""
    other = verbatim.clone()
    for value, shape in zip(other.graph.inputs, shapes, strict=True):
        value.shape = shape
    try:
        Rebuilder(other).build()
    except UnsupportedError:
        return False
    return True

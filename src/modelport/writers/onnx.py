"""The ONNX target: which passes a model goes through before it is written."""

from __future__ import annotations

from dataclasses import dataclass

import onnx_ir as ir

from modelport import progress
from modelport.errors import ModelportError
from modelport.graph.editing import copy
from modelport.graph.kernels import cast_for_runtime
from modelport.graph.schemas import OPSET
from modelport.passes.pipeline import optimize_for_inference


@dataclass(frozen=True)
class Settings:
    opset: int | None = None
    optimize: bool = True


def prepare(source: ir.Model, settings: Settings) -> ir.Model:
    """A copy of the model, in the form that is written."""
    if settings.opset not in (None, OPSET):
        raise ModelportError(f"only opset {OPSET} can be written")
    model = copy(source)
    if settings.optimize:
        progress.stage("Optimising")
        optimize_for_inference(model)
    cast_for_runtime(model)
    return model

"""The orders in which writers run the passes. Each edits a model of opset 21 or later in place."""

from __future__ import annotations

import onnx_ir as ir

from modelport.graph.editing import rewrite
from modelport.passes import constants


def optimize_for_inference(model: ir.Model) -> None:
    """Everything that makes a model smaller or faster."""
    rewrite(model, constants.for_inference)


def optimize_for_training(model: ir.Model) -> None:
    """Only what keeps every parameter, BatchNorm and Dropout of the source."""
    rewrite(model, constants.for_training)

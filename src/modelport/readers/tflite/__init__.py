"""TensorFlow Lite (LiteRT): float, float16, dynamic-range and integer models."""

from __future__ import annotations

from pathlib import Path

import onnx_ir as ir

from modelport.options import Options
from modelport.readers.tflite import ops
from modelport.readers.tflite.interface import build
from modelport.readers.tflite.program import load

__all__ = ["ops", "read"]


def read(source: Path, options: Options) -> ir.Model:
    return build(load(source), options)

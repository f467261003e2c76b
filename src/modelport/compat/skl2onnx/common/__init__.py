"""What old scripts import from `skl2onnx.common`."""

from modelport.compat.skl2onnx.common import data_types

__all__ = ["data_types"]

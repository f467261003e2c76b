"""What old scripts import from `onnxmltools.convert.common`."""

from modelport.compat.onnxmltools.convert.common import data_types

__all__ = ["data_types"]

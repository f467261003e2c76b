"""The conversion functions of skl2onnx."""

from modelport.compat.skl2onnx import common
from modelport.compat.skl2onnx.convert import (
    convert_sklearn,
    get_latest_tested_opset_version,
    to_onnx,
    update_registered_converter,
)

__all__ = [
    "common",
    "convert_sklearn",
    "get_latest_tested_opset_version",
    "to_onnx",
    "update_registered_converter",
]

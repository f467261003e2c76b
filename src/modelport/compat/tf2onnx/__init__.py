"""The conversion functions of tf2onnx, and what its command does."""

from modelport.compat.tf2onnx import convert

__all__ = ["convert"]

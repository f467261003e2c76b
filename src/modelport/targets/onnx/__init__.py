"""The ONNX target: opsets, lower precision and the file."""

"""The Python functions of skl2onnx, onnxmltools, tf2onnx and X2Paddle, run by modelport.

Put `modelport.compat.` before the old tool's name in your imports. See docs/guides/migrating.md.
"""

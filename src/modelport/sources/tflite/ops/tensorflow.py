"""Built-in operators that are defined as TensorFlow's, and so are left to its reader."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.sources.tflite.interpreter import Site, op

_SAME = {
    "LOCAL_RESPONSE_NORMALIZATION": "LRN",
    "RESIZE_BILINEAR": "ResizeBilinear",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor",
    "RFFT2D": "RFFT2D",
}


@op(*_SAME)
def same_in_tensorflow(b: Builder, *inputs: Val, op_type: str, node: Site, **attrs: Any) -> Any:
    return node.tensorflow(_SAME[op_type], *inputs, **attrs)

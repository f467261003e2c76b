"""Built-in operators that are defined as TensorFlow's, and so are left to its reader."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.sources.tflite.interpreter import Site, op

_SAME = {
    "BROADCAST_ARGS": "BroadcastArgs",
    "BUCKETIZE": "Bucketize",
    "COMPLEX_ABS": "ComplexAbs",
    "GATHER_ND": "GatherNd",
    "IMAG": "Imag",
    "LOCAL_RESPONSE_NORMALIZATION": "LRN",
    "MATRIX_DIAG": "MatrixDiag",
    "MATRIX_SET_DIAG": "MatrixSetDiag",
    "REAL": "Real",
    "RESIZE_BILINEAR": "ResizeBilinear",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor",
    "REVERSE_SEQUENCE": "ReverseSequence",
    "RFFT2D": "RFFT2D",
    "SCATTER_ND": "ScatterNd",
    "SEGMENT_SUM": "SegmentSum",
    "SELECT": "Select",
    "WHERE": "Where",
    **{
        f"UNSORTED_SEGMENT_{how.upper()}": f"UnsortedSegment{how}"
        for how in ("Max", "Min", "Prod", "Sum")
    },
}
# These also have an attribute that says their result's type.
_TYPED = {
    "BITCAST": ("Bitcast", "type"),
    "MULTINOMIAL": ("Multinomial", "output_dtype"),
    "RANDOM_STANDARD_NORMAL": ("RandomStandardNormal", "dtype"),
    "RANDOM_UNIFORM": ("RandomUniform", "dtype"),
}


@op(*_SAME)
def same_in_tensorflow(b: Builder, *inputs: Val, op_type: str, node: Site, **attrs: Any) -> Any:
    return node.tensorflow(_SAME[op_type], *inputs, **attrs)


@op(*_TYPED)
def typed(b: Builder, *inputs: Val, op_type: str, node: Site) -> Any:
    name, key = _TYPED[op_type]
    return node.tensorflow(name, *inputs, **{key: node.dtype()})

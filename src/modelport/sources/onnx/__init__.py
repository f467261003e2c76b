"""ONNX as a source. The result is at opset 21 or later, and also holds the file verbatim."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import CUTS, Source
from modelport.catalog.signs import VARINT, Certainty, Live, Start

SOURCE = Source(
    "onnx",
    "ONNX",
    signs=(
        Live("onnx"),
        Live("onnx_ml_pb2"),
        Start(rb"\x08" + VARINT, Certainty.POSSIBLE),
    ),
    read=Lazy("modelport.sources.onnx.reader", "read"),
    honours=CUTS,
    runner=Lazy("modelport.sources.onnx.runner", "load"),
)

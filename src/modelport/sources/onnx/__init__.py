"""ONNX as a source. The result is at opset 21 or later, and also holds the file verbatim."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import (
    CUTS,
    Source,
)
from modelport.catalog.records import EMBEDS_TENSORFLOW as EMBEDS_TENSORFLOW
from modelport.catalog.records import TABULAR as TABULAR
from modelport.catalog.signs import PICKLE as PICKLE
from modelport.catalog.signs import (
    VARINT,
    Certainty,
    Live,
    Start,
)
from modelport.catalog.signs import InFolder as InFolder
from modelport.catalog.signs import InText as InText
from modelport.catalog.signs import InZip as InZip
from modelport.catalog.signs import Prefix as Prefix
from modelport.core.options import Options as Options
from modelport.core.options import option as option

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

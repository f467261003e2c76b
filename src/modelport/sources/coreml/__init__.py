"""Core ML: neural networks, ML Programs and classical models, alone or in pipelines."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import CUTS, Source
from modelport.catalog.signs import VARINT, Certainty, InFolder, Live, Start

# Field 2 is the description of the features, where ONNX has the producer's name.
_DESCRIBED = rb"\x08%b\x12%b([\x0a\x52]%b\x0a|\xa2[\x01\x06])" % (VARINT, VARINT, VARINT)

SOURCE = Source(
    "coreml",
    "Core ML",
    signs=(
        Live("coremltools"),
        Live("CoreML.Specification.Model"),
        InFolder("Manifest.json"),
        Start(_DESCRIBED, Certainty.LIKELY),
        Start(rb"\x08", Certainty.LIKELY, name=r".*\.mlmodel"),
    ),
    read=Lazy("modelport.sources.coreml.reader", "read"),
    honours=CUTS | {"signature", "zipmap", "float32"},
    signatures=Lazy("modelport.sources.coreml.reader", "signatures"),
    operators="modelport.sources.coreml.reader",
)

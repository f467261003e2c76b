"""TensorFlow: SavedModel, GraphDef, checkpoints and live functions."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import EMBEDS_TENSORFLOW, Source
from modelport.catalog.signs import VARINT, Certainty, InFolder, InText, Live, Prefix, Start

_SAVED_MODEL = rb"\x08\x01\x12%b\x0a%b[\x0a\x12\x22]" % (VARINT, VARINT)
_GRAPH_DEF = rb"[\x0a\x12]%b[\x0a\x12\x22]|\x22%b\x08" % (VARINT, VARINT)

SOURCE = Source(
    "tensorflow",
    "TensorFlow",
    signs=(
        Live("tensorflow"),
        InFolder("saved_model.pb"),
        InFolder("saved_model.pbtxt"),
        InFolder("*.meta", Certainty.LIKELY),
        InFolder("checkpoint", Certainty.POSSIBLE),
        Prefix(".meta"),
        Prefix(".index"),
        Start(b"", name=r".*\.(index|data-\d+-of-\d+)"),
        Start(b"", name=r"saved_model\.pb", is_binary=True),
        Start(_SAVED_MODEL, name=r".*\.pb"),
        Start(_GRAPH_DEF, Certainty.LIKELY, is_binary=True),
        InText(
            r"^[ \t]*(meta_graphs|meta_info_def|graph_def|node|library)\s*+:?\s*[{<]",
            Certainty.LIKELY,
        ),
    ),
    read=Lazy("modelport.sources.tensorflow.reader", "read"),
    honours=EMBEDS_TENSORFLOW | {"signature", "tags", "sample"},
    runner=Lazy("modelport.sources.tensorflow.runner", "load"),
    signatures=Lazy("modelport.sources.tensorflow.reader", "signatures"),
    operators="modelport.sources.tensorflow.reader",
)

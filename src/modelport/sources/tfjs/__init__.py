"""TensorFlow.js: graph models through TensorFlow's reader, and layers models through Keras's."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import EMBEDS_TENSORFLOW, Source
from modelport.catalog.signs import Certainty, InFolder, InText

SOURCE = Source(
    "tfjs",
    "TensorFlow.js",
    signs=(
        InFolder("model.json", Certainty.POSSIBLE),
        InText(r'\A\s*\{.*"(modelTopology|weightsManifest)"'),
    ),
    read=Lazy("modelport.sources.tfjs.reader", "read"),
    honours=EMBEDS_TENSORFLOW,
)

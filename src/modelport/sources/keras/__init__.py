"""Keras 2 and 3: `.keras`, `.h5` and live models, read from their configuration and weights."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import EMBEDS_TENSORFLOW, Source
from modelport.catalog.signs import Certainty, InFolder, InText, InZip, Live, Start

SOURCE = Source(
    "keras",
    "Keras",
    signs=(
        Live("keras"),
        Live("tf_keras"),
        InFolder("model.weights.h5"),
        InFolder("config.json", Certainty.POSSIBLE),
        InZip(r"config\.json|model\.weights\.h5"),
        Start(rb"\x89HDF\r\n\x1a\n"),
        InText(r'\A\s*\{.*"class_name"', Certainty.POSSIBLE),
    ),
    read=Lazy("modelport.sources.keras.reader", "read"),
    honours=EMBEDS_TENSORFLOW | {"sample"},
    runner=Lazy("modelport.sources.keras.runner", "load"),
    operators="modelport.sources.keras.reader",
)

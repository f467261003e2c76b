"""Keras 2 and 3: `.keras`, `.h5` and live models, read from their configuration and weights."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import CUTS as CUTS
from modelport.catalog.records import EMBEDS_TENSORFLOW, Source
from modelport.catalog.records import TABULAR as TABULAR
from modelport.catalog.signs import PICKLE as PICKLE
from modelport.catalog.signs import VARINT as VARINT
from modelport.catalog.signs import (
    Certainty,
    InFolder,
    InText,
    InZip,
    Live,
    Start,
)
from modelport.catalog.signs import Prefix as Prefix
from modelport.core.options import Options as Options
from modelport.core.options import option as option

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

"""TensorFlow.js: graph models through TensorFlow's reader, and layers models through Keras's."""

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
)
from modelport.catalog.signs import InZip as InZip
from modelport.catalog.signs import Live as Live
from modelport.catalog.signs import Prefix as Prefix
from modelport.catalog.signs import Start as Start
from modelport.core.options import Options as Options
from modelport.core.options import option as option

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

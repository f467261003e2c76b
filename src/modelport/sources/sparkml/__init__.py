"""Spark ML: the folder of a saved pipeline or single model, or a live one."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import CUTS as CUTS
from modelport.catalog.records import EMBEDS_TENSORFLOW as EMBEDS_TENSORFLOW
from modelport.catalog.records import (
    TABULAR,
    Source,
)
from modelport.catalog.signs import PICKLE as PICKLE
from modelport.catalog.signs import VARINT as VARINT
from modelport.catalog.signs import (
    Certainty,
    InFolder,
    Live,
)
from modelport.catalog.signs import InText as InText
from modelport.catalog.signs import InZip as InZip
from modelport.catalog.signs import Prefix as Prefix
from modelport.catalog.signs import Start as Start
from modelport.core.options import Options as Options
from modelport.core.options import option as option

SOURCE = Source(
    "sparkml",
    "Spark ML",
    signs=(
        Live("pyspark"),
        InFolder("metadata/part-*"),
        InFolder("stages", Certainty.POSSIBLE),
        InFolder("metadata", Certainty.POSSIBLE),
    ),
    read=Lazy("modelport.sources.sparkml.reader", "read"),
    honours=TABULAR,
    operators="modelport.sources.sparkml.reader",
    is_tabular=True,
)

"""Spark ML: the folder of a saved pipeline or single model, or a live one."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import Certainty, InFolder, Live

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

"""CatBoost: a `.cbm` or JSON file, or a live model."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import Certainty, InText, Live, Start

SOURCE = Source(
    "catboost",
    "CatBoost",
    signs=(
        Live("catboost"),
        Start(b"CBM1"),
        InText(r'\A\s*\{.*"(features_info|oblivious_trees|ctr_data|model_info)"', Certainty.LIKELY),
    ),
    read=Lazy("modelport.sources.catboost.reader", "read"),
    honours=TABULAR,
    runner=Lazy("modelport.sources.catboost.runner", "load"),
    is_tabular=True,
)

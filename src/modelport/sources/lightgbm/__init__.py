"""LightGBM: a text file or JSON dump, a Booster, or an estimator of its scikit-learn interface."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import Certainty, InText, Live

SOURCE = Source(
    "lightgbm",
    "LightGBM",
    signs=(
        Live("lightgbm"),
        InText(r'\A\s*(tree\s*$|\{\s*"name"\s*:\s*"tree")'),
        InText(r'\A\s*\{.*"(tree_info|max_feature_idx)"', Certainty.POSSIBLE),
    ),
    read=Lazy("modelport.sources.lightgbm.reader", "read"),
    honours=TABULAR,
    runner=Lazy("modelport.sources.lightgbm.runner", "load"),
    is_tabular=True,
)

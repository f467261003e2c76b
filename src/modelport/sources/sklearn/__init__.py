"""scikit-learn: a live estimator, a `.skops` file, or a pickle or joblib file."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import PICKLE, Certainty, InZip, Live, Start

# By joblib, with zlib, gzip, bz2, xz, lzma or lz4.
_COMPRESSED = rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18"

SOURCE = Source(
    "sklearn",
    "scikit-learn",
    signs=(
        Live("sklearn"),
        InZip(r"schema\.json"),
        Start(PICKLE),
        Start(_COMPRESSED, Certainty.LIKELY),
    ),
    read=Lazy("modelport.sources.sklearn.reader", "read"),
    honours=TABULAR,
    runner=Lazy("modelport.sources.sklearn.runner", "load"),
    operators="modelport.sources.sklearn.reader",
    is_tabular=True,
)

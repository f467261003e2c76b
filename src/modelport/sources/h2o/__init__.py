"""H2O: a MOJO, as a zip archive or unpacked."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import InFolder, InZip

SOURCE = Source(
    "h2o",
    "H2O",
    signs=(
        InFolder("model.ini"),
        InZip(r"model\.ini"),
    ),
    read=Lazy("modelport.sources.h2o.reader", "read"),
    honours=TABULAR,
    is_tabular=True,
)

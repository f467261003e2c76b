"""LIBSVM: a model file, or a live `svm_model`."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import InText, Live

SOURCE = Source(
    "libsvm",
    "LIBSVM",
    signs=(
        Live("libsvm"),
        InText(r"\A\s*svm_type\s"),
    ),
    read=Lazy("modelport.sources.libsvm.reader", "read"),
    honours=TABULAR,
    runner=Lazy("modelport.sources.libsvm.runner", "load"),
    is_tabular=True,
)

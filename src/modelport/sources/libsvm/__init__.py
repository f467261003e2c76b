"""LIBSVM: a model file, or a live `svm_model`."""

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
from modelport.catalog.signs import Certainty as Certainty
from modelport.catalog.signs import InFolder as InFolder
from modelport.catalog.signs import (
    InText,
    Live,
)
from modelport.catalog.signs import InZip as InZip
from modelport.catalog.signs import Prefix as Prefix
from modelport.catalog.signs import Start as Start
from modelport.core.options import Options as Options
from modelport.core.options import option as option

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

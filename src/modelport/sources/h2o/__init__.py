"""H2O: a MOJO, as a zip archive or unpacked."""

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
from modelport.catalog.signs import (
    InFolder,
    InZip,
)
from modelport.catalog.signs import InText as InText
from modelport.catalog.signs import Live as Live
from modelport.catalog.signs import Prefix as Prefix
from modelport.catalog.signs import Start as Start
from modelport.core.options import Options as Options
from modelport.core.options import option as option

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

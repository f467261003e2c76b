"""XGBoost: a JSON, UBJSON or binary file, a Booster, or a scikit-learn estimator."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import TABULAR, Source
from modelport.catalog.signs import Certainty, InText, Live, Start

# Without a mark, the binary format shows in the names of its objective and booster.
_UNMARKED = rb".{137}\0{7}[ -~]{1,64}.\0{7}(gbtree|gblinear|dart)"

SOURCE = Source(
    "xgboost",
    "XGBoost",
    signs=(
        Live("xgboost"),
        Start(rb"\{L\0\0\0\0|binf"),
        Start(_UNMARKED),
        InText(r'\A\s*\{.*"(learner|gradient_booster)"', Certainty.LIKELY),
    ),
    read=Lazy("modelport.sources.xgboost.reader", "read"),
    honours=TABULAR,
    runner=Lazy("modelport.sources.xgboost.runner", "load"),
    is_tabular=True,
)

"""H2O's XGBoost: a booster in XGBoost's old binary format, over one-hot levels and numbers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT64, Array, Builder, Val
from modelport.ops.arithmetic import trunc
from modelport.ops.special import expit
from modelport.sources.h2o.columns import Rows
from modelport.sources.h2o.decisions import Result, classify
from modelport.sources.h2o.glm import level_starts, weighted
from modelport.sources.h2o.mojo import Mojo
from modelport.sources.xgboost import binary
from modelport.sources.xgboost.trees import forest_of
from modelport.tabular import heads
from modelport.tabular.forest import Forest, Split
from modelport.tabular.predictor import output_count

_LINKS = {
    **dict.fromkeys(["reg:squarederror", "reg:linear", "rank:pairwise"], "identity"),
    **dict.fromkeys(["reg:gamma", "reg:tweedie", "count:poisson"], "log"),
    "binary:logistic": "logit",
    "multi:softprob": "softmax",
}


def predict(b: Builder, mojo: Mojo, rows: Rows) -> Result:
    content = mojo.blob("boosterBytes")
    if content.startswith((b'{"', b"{L")):
        raise Refusal("its booster is not in the binary format that H2O's MOJOs have")
    document = binary.parse(content)
    learner, [major_version, _] = document["learner"], document["version"]
    settings, booster = learner["learner_model_param"], learner["gradient_booster"]
    base, classes = float(settings["base_score"]), settings["num_class"]
    objective, model = learner["objective"]["name"], booster["model"]
    if objective not in _LINKS:
        raise Refusal(f"the objective {quoted(objective)} is not supported")
    link, width = _LINKS[objective], output_count(max(classes, 1))
    if rows.offset is not None:
        base = 0.0
    elif major_version and link in ("log", "logit"):  # older versions store the margin itself
        base = np.log(base if link == "log" else base / (1 - base))
    starts, is_sparse = level_starts(mojo), mojo.flag("sparse")
    places, numbers = _places(b, mojo, rows.x, starts), b.cast(rows.x[:, len(starts) - 1 :], FLOAT)
    if booster["name"] == "gblinear":
        beta = model["weights"].reshape(starts[-1] + numbers.size(1) + 1, width).T.copy()
        beta[:, -1] += base
        margins = weighted(b, beta, places, b.Where(b.IsNaN(numbers), 0, numbers))
    else:
        forest = forest_of(model["trees"], model["tree_info"], width, model.get("weight_drop"))
        forest = _on_places(replace(forest, rows=None), starts, is_sparse)
        x = b.Where(b.Equal(numbers, 0), np.nan, numbers) if is_sparse else numbers
        x = x if places is None else b.concat([b.cast(places, FLOAT), x], 1)
        margins = forest.scores(b, x, base)
    margins = rows.shifted(b, margins)
    if link == "softmax":
        return classify(b, mojo, b.Softmax(margins, axis=1), margins)
    if link == "logit":
        return classify(b, mojo, heads.both_classes(b, expit(b, margins)), margins)
    return heads.regress(b, b.Exp(margins) if link == "log" else margins, margins), {}


def _places(b: Builder, mojo: Mojo, x: Val, starts: Array) -> Val | None:
    """The one-hot column that each categorical value sets, or -1. The last is for the missing."""
    if len(starts) == 1:
        return None
    levels, last = trunc(b, x[:, : len(starts) - 1]), np.diff(starts) - 1.0
    levels = levels if mojo.flag("use_all_factor_levels") else levels - 1
    levels = b.Where(levels < last, levels, last)
    return b.cast(b.Where(levels < 0, -1, levels + starts[:-1]), INT64)


def _on_places(forest: Forest, starts: Array, is_sparse: bool) -> Forest:
    """A test of a one-hot column becomes a test for its place, so no wide matrix is built."""
    is_level = (forest.left >= 0) & (forest.feature < starts[-1])
    hot_left = forest.threshold > 1
    cold_left = forest.missing_left.astype(bool) if is_sparse else forest.threshold > 0
    is_swapped = is_level & cold_left
    tested = np.where(hot_left == cold_left, -2, forest.feature)  # -2 is no place
    owner = np.searchsorted(starts, forest.feature, "right") - 1
    return replace(
        forest,
        left=np.where(is_swapped, forest.right, forest.left),
        right=np.where(is_swapped, forest.left, forest.right),
        feature=np.where(is_level, owner, forest.feature - starts[-1] + len(starts) - 1),
        threshold=np.where(is_level, tested, forest.threshold).astype(np.float32),
        split=np.where(is_level, Split.EQ, Split.LT).astype(np.uint8),
    )

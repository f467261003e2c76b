"""What an XGBoost model computes: its margins, and the link of its objective."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.formats.releases import Release
from modelport.ir import FLOAT, INT64, Array, Builder, Val
from modelport.ops.special import expit, softplus
from modelport.sources.xgboost import categories
from modelport.sources.xgboost.trees import forest_of
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import Features
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import argmax
from modelport.tabular.predictor import output_count
from modelport.tabular.table import Table

_OBJECTIVES = {
    "identity": "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror "
    "reg:absoluteerror reg:quantileerror rank:pairwise rank:ndcg rank:map binary:logitraw",
    "logit": "reg:logistic binary:logistic",
    "log": "count:poisson reg:gamma reg:tweedie survival:cox survival:aft",
    "gaps": "reg:expectileerror",
    "hinge": "binary:hinge",
    "softmax": "multi:softmax multi:softprob",
}
LINKS = {name: link for link, names in _OBJECTIVES.items() for name in names.split()}
_LEAST_GAP = 1e-6  # between two expectiles


@dataclass(frozen=True)
class Booster:
    learner: Any
    release: Release
    role: str | None = None  # of a live estimator; a file may state its own
    missing: float | None = None
    stops_early: bool = True  # the estimators do, and a live Booster does not

    @property
    def features(self) -> Features:
        count = int(self.learner["learner_model_param"]["num_feature"])
        names = [str(name) for name in self.learner.get("feature_names", ())]
        if len(names) not in (0, count):
            raise ValueError(f"it names {len(names)} of its {count} features")
        if names == [str(i) for i in range(len(names))]:
            names = []
        stored = categories.stored(self._model)
        text = [i for i, levels in stored.items() if "offsets" in levels]
        return Features(count, names or None, FLOAT, text, by_column=bool(stored))

    def predict(self, b: Builder, table: Table) -> Prediction:
        kinds = self.learner.get("feature_types", ())
        x = categories.as_codes(b, table, self._model, kinds).matrix(b, FLOAT)
        missing = self._estimator.get("missing") if self.missing is None else self.missing
        if missing is not None and not np.isnan(missing):
            x = b.Where(b.Equal(x, float(missing)), np.nan, x)
        if table.is_sparse and table.stores_zeros and missing != 0:
            raise Refusal(
                "an earlier step can store zeros in its sparse matrix. XGBoost tells those from "
                "the omitted ones, which are missing, and a dense graph cannot. Train with "
                "missing=0, or on a dense matrix"
            )
        if table.is_sparse:
            b.note("XGBoost was given a sparse matrix, so a zero counts as a missing value.")
            x = b.Where(b.Equal(x, 0), np.nan, x)
        margins, further = self._margins(b, x)
        return self._head(b, margins).offering(**further)

    def _margins(self, b: Builder, x: Val) -> tuple[Val, heads.Further]:
        base, booster = self._base(), self.learner["gradient_booster"]
        if booster["name"] == "gblinear":
            weights = np.array(self._model["weights"], np.float32).reshape(-1, len(base))
            bias = weights[-1] + base[0]  # XGBoost starts every output of this booster alike
            return Linear(weights[:-1].T, bias).scores(b, b.Where(b.IsNaN(x), 0, x)), {}
        if booster["name"] not in ("gbtree", "dart"):
            raise Refusal(f"the booster {quoted(booster['name'])} is not supported")
        count = self._tree_count(b, len(base))
        drops = booster.get("weight_drop", self._model.get("weight_drop"))
        forest = forest_of(self._model["trees"][:count], self._model["tree_info"], len(base), drops)
        is_set = np.isin(np.arange(len(forest.left)), list(forest.categories))
        forest, x = forest.derive(b, x, is_set, b.Floor)
        return forest.scores(b, x, base), {"leaves": lambda: forest.node_numbers(b, x)}

    @property
    def _model(self) -> Any:
        booster = self.learner["gradient_booster"]
        return booster.get("gbtree", booster)["model"]

    @property
    def _estimator(self) -> Any:
        """What the scikit-learn interface wrote into the file."""
        return json.loads(self.learner.get("attributes", {}).get("scikit_learn", "{}"))

    @property
    def _link(self) -> str:
        objective = self.learner["objective"]["name"]
        if objective not in LINKS:
            raise Refusal(f"the objective {quoted(objective)} is not supported")
        return LINKS[objective]

    def _base(self) -> Array:
        """The starting margin of each output. The file holds it as a prediction."""
        settings = self.learner["learner_model_param"]
        count = output_count(max(int(settings["num_class"]), int(settings.get("num_target", 1))))
        stated = np.array(settings["base_score"].strip("[]").split(","), np.float32)
        if self.release < (1, 0):  # those releases stored the margin itself
            return np.broadcast_to(stated, count)
        is_raw = self.learner["objective"]["name"] == "binary:logitraw"
        with np.errstate(divide="ignore"):
            if self._link == "logit" or (is_raw and self._has_logit_base):
                stated = -np.log(1 / stated.clip(1e-6, 1 - 1e-6) - 1)
            elif self._link == "log":
                stated = np.log(stated)
            elif self._link == "gaps":
                gaps = (np.diff(stated) - _LEAST_GAP).clip(_LEAST_GAP)
                stated = np.r_[stated[:1], gaps + np.log(-np.expm1(-gaps))]
        return np.broadcast_to(stated, count)

    @property
    def _has_logit_base(self) -> bool:
        """Of `binary:logitraw`. A binary file omits the patch number, and counts as the later."""
        return self.release < (1, 3) or self.release == (1, 3, 0)

    def _tree_count(self, b: Builder, outputs: int) -> int:
        count, best = len(self._model["trees"]), self.learner["attributes"].get("best_iteration")
        if best is None or self.release < (1, 0):  # a file of that time predicts with all trees
            return count
        if "iteration_indptr" in self._model:
            ends = self._model["iteration_indptr"]
            used = int(ends[min(int(best) + 1, len(ends) - 1)])
        else:
            parallel = int(self._model["gbtree_model_param"].get("num_parallel_tree", 1))
            limit = self.learner["attributes"].get("best_ntree_limit", (int(best) + 1) * parallel)
            used = int(limit) * outputs
        if used < count and self.stops_early:
            b.note(f"Training stopped early, so {used} of the {count} trees are used.")
            return used
        if used < count:
            b.note("As in Booster.predict, the trees after best_iteration are used too.")
        return count

    def _head(self, b: Builder, margins: Val) -> Prediction:
        objective, link, width = self.learner["objective"]["name"], self._link, margins.size(1)
        value = margins
        if link in ("logit", "log"):
            value = expit(b, margins) if link == "logit" else b.Exp(margins)
        elif link == "gaps" and width > 1:
            gaps = softplus(b, margins[:, 1:]) + _LEAST_GAP
            value = b.CumSum(b.concat([margins[:, :1], gaps], 1), 1)
        elif objective == "reg:quantileerror" and width > 1 and self.release >= (3, 4):
            value, _ = b.node("TopK", margins, [width], outputs=2, axis=1, largest=0)
        elif link == "hinge":
            value = b.cast(margins > 0, FLOAT)
        elif link == "softmax":
            value = b.Softmax(margins, axis=1)
        classifies = link in ("hinge", "softmax") or objective == "binary:logistic"
        role = self.role or self._estimator.get("_estimator_type")
        if role != "classifier" and (role is not None or not classifies):
            if objective == "multi:softmax":
                value = b.cast(b.ArgMax(margins, axis=1), FLOAT)
            return heads.regress(b, value, margins)
        # XGBoost before 1.7 encoded the labels itself.
        classes = self._estimator.get("_le", {}).get("classes_", range(max(width, 2)))
        if link == "softmax":
            return heads.classify(b, classes, probabilities=value, scores=margins)
        if width > 1:
            return Prediction(b.cast(value > 0.5, INT64), value, margins, classes=(0, 1))
        probabilities = None if link == "hinge" and not role else heads.both_classes(b, value)
        index = value > 0.5 if probabilities is None else argmax(b, probabilities)
        return heads.classify(b, classes, probabilities=probabilities, scores=margins, index=index)

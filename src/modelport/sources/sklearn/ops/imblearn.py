"""The ensembles of imbalanced-learn. They resample while fitting, and predict as scikit-learn's."""

from __future__ import annotations

from copy import copy
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder
from modelport.sources.sklearn.features import is_fitted, is_skipped
from modelport.sources.sklearn.ops import boosting, ensembles, trees
from modelport.sources.sklearn.steps import op
from modelport.tabular.heads import Prediction
from modelport.tabular.table import Table


def _fitted(model: Any) -> Any:
    if not is_fitted(model):
        raise Refusal("it is not fitted")
    return model


@op("imblearn.BalancedRandomForestClassifier")
def forest(b: Builder, model: Any, *, table: Table) -> Prediction:
    return trees.classifier(b, _fitted(model), table=table)


@op("imblearn.RUSBoostClassifier")
def boosted(b: Builder, model: Any, *, table: Table) -> Prediction:
    return boosting.adaboost_classifier(b, _fitted(model), table=table)


@op("imblearn.BalancedBaggingClassifier", "imblearn.EasyEnsembleClassifier")
def bagging(b: Builder, model: Any, *, table: Table) -> Prediction:
    """Without their samplers, members that are trees can join in one forest."""
    bare = copy(_fitted(model))
    bare.estimators_ = [
        member[-1] if is_skipped(member[0]) else member for member in model.estimators_
    ]
    return ensembles.bagging_classifier(b, bare, table=table)

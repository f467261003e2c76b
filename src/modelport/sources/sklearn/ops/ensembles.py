"""Bagging, voting and stacking."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64, Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.ops.trees import forest_of, is_tree, mean_of, rounded
from modelport.sources.sklearn.steps import op, response
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.table import Table


def average(b: Builder, parts: Sequence[Val], weights: Any = None) -> Val:
    """The mean, added up in order, so that ties stay ties."""
    terms = [b.cast(part, DOUBLE) for part in parts]
    if weights is not None:
        terms = [term * float(weight) for term, weight in zip(terms, weights, strict=True)]
    total = float(len(terms) if weights is None else np.sum(weights))
    return sum(terms[1:], terms[0]) / total


def _bagged(b: Builder, model: Any, table: Table) -> list[Prediction]:
    pairs = enumerate(zip(model.estimators_, model.estimators_features_, strict=True))
    return steps.predict_all(
        b, [(each, table.select(b, used), str(i)) for i, (each, used) in pairs]
    )


@op("BaggingRegressor")
def bagging_regressor(b: Builder, model: Any, *, table: Table) -> Val:
    members = model.estimators_
    if not all(map(is_tree, members)):
        return average(b, [result.value for result in _bagged(b, model, table)])
    values = [tree.tree_.value[:, :, 0] for tree in members]
    return mean_of(b, forest_of(members, values, model.estimators_features_), rounded(b, table))


@op("BaggingClassifier")
def bagging_classifier(b: Builder, model: Any, *, table: Table) -> Prediction:
    members, columns, scores = model.estimators_, np.eye(model.n_classes_), None
    # A member may have seen only some of the classes.
    places = [columns[np.asarray(member.classes_, np.int64)] for member in members]
    if all(map(is_tree, members)):
        values = [tree.tree_.value[:, 0] @ own for tree, own in zip(members, places, strict=True)]
        forest = forest_of(members, values, model.estimators_features_)
        return heads.classify(
            b, model.classes_, probabilities=mean_of(b, forest, rounded(b, table))
        )
    results, shares = _bagged(b, model, table), []
    for result, own in zip(results, places, strict=True):
        if result.probabilities is None:
            shares.append(b.Gather(columns, b.cast(result.value, INT64)))
        else:
            is_complete = len(own) == len(columns)
            shares.append(result.probabilities if is_complete else result.probabilities @ own)
    if hasattr(model, "decision_function") and all(len(own) == len(columns) for own in places):
        scores = average(b, [response(b, result, "decision_function") for result in results])
    mean = average(b, shares)
    index = b.ArgMax(mean, axis=1)
    return heads.classify(b, model.classes_, probabilities=mean, scores=scores, index=index)


def _named(b: Builder, model: Any, table: Table) -> list[Prediction]:
    names = [name for name, member in model.estimators if not isinstance(member, str)]
    members = zip(model.estimators_, names, strict=True)
    return steps.predict_all(b, [(member, table, name) for member, name in members])


@op("VotingRegressor")
def voting_regressor(b: Builder, model: Any, *, table: Table, transforming: bool) -> Table | Val:
    each = [response(b, result, "predict") for result in _named(b, model, table)]
    return Table(each) if transforming else average(b, each, model._weights_not_none)


@op("VotingClassifier")
def voting_classifier(
    b: Builder, model: Any, *, table: Table, transforming: bool
) -> Table | Prediction:
    results, is_soft = _named(b, model, table), model.voting == "soft"
    each = [response(b, result, "predict_proba" if is_soft else "predict") for result in results]
    if transforming:
        if is_soft and not model.flatten_transform:
            raise Refusal("with flatten_transform=False, its output is no matrix")
        return Table(each)
    if is_soft:
        shares = average(b, each, model._weights_not_none)
        return heads.classify(b, model.classes_, probabilities=shares)
    ballots = [b.Gather(np.eye(len(model.classes_)), b.cast(r.value, INT64)) for r in results]
    index = b.ArgMax(average(b, ballots, model._weights_not_none), axis=1)
    return heads.classify(b, model.classes_, index=index)


@op("StackingRegressor", "StackingClassifier")
def stacking(b: Builder, model: Any, *, table: Table, transforming: bool) -> Table | Prediction:
    results = zip(_named(b, model, table), model.stack_method_, strict=True)
    blocks = [steps.positive_response(b, result, method) for result, method in results]
    stacked = Table(blocks).beside(table) if model.passthrough else Table(blocks)
    if transforming:
        return stacked
    final = steps.predict(b, model.final_estimator_, stacked, "final_estimator")
    if not hasattr(model, "classes_"):
        return final
    if not isinstance(model._label_encoder, list):
        return final.relabelled(b, model.classes_)
    codes = b.cast(final.value, INT64)
    each = [heads.labels(b, classes, codes[:, i]) for i, classes in enumerate(model.classes_)]
    # For several labels, scikit-learn gives the probability of each one's first class.
    firsts = [shares[:, :1] for shares in final.by_target if shares is not None]
    probabilities = b.concat(firsts, 1) if firsts else None
    return Prediction(b.stack(each, 1), probabilities, final.scores, classes=())

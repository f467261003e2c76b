"""Gradient boosting, with and without histograms, and AdaBoost."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, INT32, Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.ops.linear import linked, logistic
from modelport.sources.sklearn.ops.trees import each_tree, forest_of, is_tree, rounded
from modelport.sources.sklearn.steps import op
from modelport.tabular import heads
from modelport.tabular.encoders import lookup
from modelport.tabular.forest import Forest, set_bits
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import row_sum
from modelport.tabular.table import Table


@op("GradientBoostingRegressor", "GradientBoostingClassifier")
def gradient_boosting(b: Builder, model: Any, *, table: Table) -> Prediction:
    trees, width = model.estimators_.ravel(), model.estimators_.shape[1]
    forest = forest_of(trees, [model.learning_rate * tree.tree_.value[:, 0, 0] for tree in trees])
    forest = replace(forest, targets=np.arange(len(trees)) % width, n_targets=width)
    x, slope = rounded(b, table), 2 if model.loss == "exponential" else 1
    if model.init is None or isinstance(model.init, str):
        raw = forest.scores(b, x, model._raw_predict_init(np.zeros((1, table.width))))
    else:
        raw = _initial(b, model, x, slope) + forest.scores(b, x)
    if not hasattr(model, "classes_"):
        return heads.regress(b, raw).offering(leaves=lambda: forest.node_numbers(b, x))
    return heads.classify(
        b,
        model.classes_,
        probabilities=logistic(b, raw if slope == 1 else raw * slope),
        scores=raw,
        index=raw >= 0 if width == 1 else None,
    ).offering(leaves=lambda: b.Reshape(forest.node_numbers(b, x), [0, *model.estimators_.shape]))


def _initial(b: Builder, model: Any, x: Val, slope: int) -> Val:
    """The margin that the estimator `init` starts with."""
    start = steps.predict(b, model.init_, x, "init")
    if not hasattr(model, "classes_"):
        return b.cast(steps.response(b, start, "predict"), DOUBLE)
    tiny = float(np.finfo(x.dtype.numpy()).eps)
    shares = b.cast(steps.positive_response(b, start, "predict_proba"), DOUBLE)
    shares = b.Clip(shares, tiny, 1 - tiny)
    if shares.size(1) == 1:
        return b.Log(shares / (1 - shares)) / slope
    logs = b.Log(shares)
    return logs - row_sum(b, logs) / shares.size(1)


@op("HistGradientBoostingRegressor", "HistGradientBoostingClassifier")
def histogram_boosting(b: Builder, model: Any, *, table: Table) -> Prediction:
    if model._preprocessor is not None:
        # The trees see the categorical columns first, as codes, with NaN for an unknown one.
        is_categorical = np.asarray(model.is_categorical_)
        encoder = model._preprocessor.named_transformers_["encoder"]
        codes = steps.transform(b, encoder, table.select(b, np.flatnonzero(is_categorical)))
        table = Table([*codes.blocks, *table.select(b, np.flatnonzero(~is_categorical)).blocks])
    trees = [tree for iteration in model._predictors for tree in iteration]
    nodes, width = np.concatenate([tree.nodes for tree in trees]), model.n_trees_per_iteration_
    sizes = np.array([len(tree.nodes) for tree in trees])
    owners = np.repeat(np.arange(len(trees)), sizes)
    forest = Forest(
        sizes,
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        nodes["right"].astype(np.int64),
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"],
        categories={
            node: set_bits(trees[owners[node]].raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"] > nodes["is_leaf"]).tolist()
        },
        targets=np.arange(len(trees)) % width,
        n_targets=width,
        rows=nodes["count"],
    )
    raw = forest.scores(b, table.matrix(b), model._baseline_prediction)
    if hasattr(model, "classes_"):
        return heads.classify(b, model.classes_, probabilities=logistic(b, raw), scores=raw)
    return linked(b, model._loss, raw)


@op("AdaBoostClassifier")
def adaboost_classifier(b: Builder, model: Any, *, table: Table) -> Prediction:
    count = model.n_classes_
    is_real = getattr(model, "algorithm", None) == "SAMME.R"  # the default before release 1.6
    total = (_summed_confidences if is_real else _summed_votes)(b, model, table)
    scores = total / float(model.estimator_weights_.sum())
    probabilities = b.Softmax(scores / max(count - 1, 1), axis=1)
    if count == 2:
        scores = scores[:, 1:] - scores[:, :1]
    index = None if count > 1 else b.ArgMax(scores, axis=1)
    return heads.classify(
        b, model.classes_, probabilities=probabilities, scores=scores, index=index
    )


def _summed_votes(b: Builder, model: Any, table: Table) -> Val:
    members, count = model.estimators_, model.n_classes_
    ballots = np.where(np.eye(count), 1, -1 / max(count - 1, 1))
    weighted = [ballots * weight for weight in model.estimator_weights_[: len(members)]]
    if all(map(is_tree, members)):
        winners = [
            np.searchsorted(model.classes_, tree.classes_)[tree.tree_.value[:, 0].argmax(1)]
            for tree in members
        ]
        values = [votes[winner] for votes, winner in zip(weighted, winners, strict=True)]
        return forest_of(members, values).scores(b, rounded(b, table))
    results = steps.predict_each(b, members, table)
    chosen = (lookup(b, result.value, model.classes_) for result in results)
    each: list[Val] = list(map(b.Gather, weighted, chosen))
    return sum(each[1:], each[0])


def _summed_confidences(b: Builder, model: Any, table: Table) -> Val:
    """Each member adds the logarithms of its probabilities, less their mean."""
    members, count, least = model.estimators_, int(model.n_classes_), float(np.finfo(float).eps)
    if all(map(is_tree, members)):
        logs = [np.log(tree.tree_.value[:, 0].clip(least)) for tree in members]
        total = forest_of(members, logs).scores(b, rounded(b, table))
    else:
        results = steps.predict_each(b, members, table)
        shares = (steps.response(b, result, "predict_proba") for result in results)
        first, *rest = (b.Log(b.Max(share, least)) for share in shares)
        total = sum(rest, first)
    return (total - row_sum(b, total) / count) * float(count - 1)


@op("AdaBoostRegressor")
def adaboost_regressor(b: Builder, model: Any, *, table: Table) -> Prediction:
    """The weighted median of the members' predictions."""
    members = model.estimators_
    if all(map(is_tree, members)):
        each = each_tree(b, members, table)
    else:
        results = steps.predict_each(b, members, table)
        each = b.stack([b.cast(result.value, DOUBLE) for result in results], 1)
    ordered, order = b.node("TopK", each, [len(members)], outputs=2, axis=1, largest=0)
    weights = b.CumSum(b.Gather(model.estimator_weights_, order), 1)
    is_past = b.cast(weights >= weights[:, -1:] * 0.5, INT32)
    return heads.regress(b, b.GatherElements(ordered, b.ArgMax(is_past, axis=1), axis=1))

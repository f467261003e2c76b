"""The trees, linear models and support vector regressor of `ai.onnx.ml`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, FLOAT, Array, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.schemas import ML
from modelport.ops.special import expit
from modelport.passes.ml_operators import forks, walking
from modelport.passes.ml_operators.features import as_matrix
from modelport.tabular import heads
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import argmax, row_max, row_sum
from modelport.tabular.pairwise import Kernel

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")


def rules(max_unrolled: int) -> Rules:
    table = Rules()
    table.on(f"{ML}::TreeEnsemble")(partial(tree_ensemble, max_unrolled))
    table.on(f"{ML}::TreeEnsembleRegressor")(partial(tree_regressor, max_unrolled))
    table.on(f"{ML}::TreeEnsembleClassifier")(partial(tree_classifier, max_unrolled))
    table.on(f"{ML}::LinearRegressor")(linear_regressor)
    table.on(f"{ML}::LinearClassifier")(linear_classifier)
    table.on(f"{ML}::SVMRegressor")(svm_regressor)
    return table


def _rows(b: Builder, node: Node) -> Val:
    x = as_matrix(b, node.inputs[0])
    return x if x.dtype == DOUBLE else b.cast(x, FLOAT)


def _transformed(b: Builder, scores: Val, transform: str) -> Val:
    match transform:
        case "NONE":
            return scores
        case "LOGISTIC":
            return expit(b, scores)
        case "SOFTMAX":
            return b.Softmax(scores, axis=1)
        case "SOFTMAX_ZERO":
            powers = b.Where(b.Abs(scores) > 1e-7, b.Exp(scores - row_max(b, scores)), 0)
            return powers / row_sum(b, powers)
    raise Refusal(f"runtimes only approximate the transform {quoted(transform)}")


def _regressed(b: Builder, scores: Val, transform: str) -> Val:
    if scores.size(1) == 1 and transform not in ("NONE", "PROBIT"):
        raise Refusal(f"runtimes differ on the transform {quoted(transform)} of a single output")
    return _transformed(b, scores, transform)


def _classes(attrs: dict[str, Any], integers: str) -> Array:
    return heads.class_array(attrs.get("classlabels_strings") or attrs[integers])


def tree_ensemble(max_unrolled: int, b: Builder, node: Node) -> Val:
    attrs = node.attrs
    if attrs.get("post_transform", 0):
        raise Refusal("ONNX Runtime and the standard number the transforms differently")
    trees = forks.of_ensemble(attrs)
    width = attrs.get("n_targets", int(trees.targets.max()) + 1)
    aggregate = _AGGREGATES[attrs.get("aggregate_function", 1)]
    total = walking.totals(b, _rows(b, node), trees, width, aggregate, max_unrolled)
    return b.cast(total, node.inputs[0].dtype)


def _with_base(b: Builder, total: Val, attrs: dict[str, Any]) -> Val:
    base = forks.old_numbers(attrs, "base_values")
    if base.size not in (0, total.size(1)):
        raise Refusal("runtimes differ on base values that are not one for each score")
    return total + b.const(base, total.dtype) if base.any() else total


def tree_regressor(max_unrolled: int, b: Builder, node: Node) -> Val:
    attrs = node.attrs
    trees, aggregate = (
        forks.of_old_ensemble(attrs, "target"),
        attrs.get("aggregate_function", "SUM"),
    )
    total = walking.totals(b, _rows(b, node), trees, attrs["n_targets"], aggregate, max_unrolled)
    y = _regressed(b, _with_base(b, total, attrs), attrs.get("post_transform", "NONE"))
    return b.cast(y, FLOAT)


def tree_classifier(max_unrolled: int, b: Builder, node: Node) -> list[Val]:
    attrs = node.attrs
    trees, classes = forks.of_old_ensemble(attrs, "class"), _classes(attrs, "classlabels_int64s")
    transform, is_binary = attrs.get("post_transform", "NONE"), len(classes) <= 2
    if is_binary and (trees.targets.max() > 0 or len(classes) < 2):
        raise Refusal("runtimes differ on two classes that do not share one score")
    width = 1 if is_binary else len(classes)
    total = walking.totals(b, _rows(b, node), trees, width, "SUM", max_unrolled)
    total = _with_base(b, total, attrs)
    if not is_binary:
        index, scores = argmax(b, total), _transformed(b, total, transform)
    elif trees.weights.min() >= 0 and transform == "NONE":
        index, scores = total > 0.5, heads.both_classes(b, total)
    elif trees.weights.min() < 0 and transform in ("NONE", "LOGISTIC"):
        index, scores = total > 0, _transformed(b, b.concat([-total, total], 1), transform)
    else:
        raise Refusal(f"runtimes differ on the transform {quoted(transform)} of such leaves")
    return [heads.classify(b, classes, index=index).value, b.cast(scores, FLOAT)]


def _linear_scores(b: Builder, x: Val, attrs: dict[str, Any], width: int) -> Val:
    weights = np.array(attrs["coefficients"], np.float32).reshape(width, -1)
    x = b.declare(b.cast(x, FLOAT), shape=(None, weights.shape[1]))
    return Linear(weights, attrs.get("intercepts") or 0.0).scores(b, x)


def linear_regressor(b: Builder, node: Node) -> Val:
    attrs = node.attrs
    scores = _linear_scores(b, _rows(b, node), attrs, attrs.get("targets", 1))
    return _regressed(b, scores, attrs.get("post_transform", "NONE"))


def linear_classifier(b: Builder, node: Node) -> list[Val]:
    attrs = node.attrs
    classes = _classes(attrs, "classlabels_ints")
    if len(classes) < 2 or len(attrs.get("intercepts", ())) != len(classes):
        raise Refusal("runtimes differ on classes that do not each have an intercept")
    scores = _linear_scores(b, _rows(b, node), attrs, len(classes))
    label = heads.labels(b, classes, argmax(b, scores))
    return [label, _transformed(b, scores, attrs.get("post_transform", "NONE"))]


def svm_regressor(b: Builder, node: Node) -> Val:
    x, attrs = b.cast(_rows(b, node), DOUBLE), node.attrs
    if count := attrs.get("n_supports", 0):
        gamma, offset, degree = attrs.get("kernel_params") or (0.0, 0.0, 0.0)
        name = attrs.get("kernel_type", "LINEAR").lower()
        vectors = np.reshape(attrs["support_vectors"], (count, -1))
        x = Kernel(name, gamma=gamma, coef0=offset, degree=degree).apply(b, x, vectors)
    y = b.cast(Linear(attrs["coefficients"], attrs["rho"][0]).scores(b, x), FLOAT)
    y = b.cast(b.Where(y > 0, 1, -1), FLOAT) if attrs.get("one_class") else y
    return _regressed(b, y, attrs.get("post_transform", "NONE"))

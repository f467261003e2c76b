"""Linear models."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops.special import expit
from modelport.sources.sklearn import distances
from modelport.sources.sklearn.steps import dense, detected, indicators, op
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import before_widening, row_sum


def _scores(b: Builder, model: Any, x: Val) -> Val:
    """scikit-learn multiplies in float32 if both the rows and the weights are of that type."""
    weights = dense(model.coef_)
    rows = before_widening(x) if weights.dtype == np.float32 else x
    return b.cast(Linear(weights, model.intercept_).scores(b, rows), x.dtype)


def logistic(b: Builder, scores: Val) -> Val:
    """Probabilities from one score for two classes, or from a score for each class."""
    if scores.size(1) == 1:
        return heads.both_classes(b, expit(b, scores))
    return b.Softmax(scores, axis=1)


def one_against_rest(b: Builder, each: Val) -> Val:
    """Probabilities from one for each class alone. If all are 0, the classes share equally."""
    if each.size(1) == 1:
        return heads.both_classes(b, each)
    total = row_sum(b, each)
    return b.Where(b.Equal(total, 0), 1 / each.size(1), each / total)


@op("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV")
@op("Lars", "LarsCV", "LassoLars", "LassoLarsCV", "LassoLarsIC")
@op("MultiTaskLasso", "MultiTaskLassoCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV")
@op("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV", "HuberRegressor", "LinearSVR")
@op("QuantileRegressor", "TheilSenRegressor", "SGDRegressor", "PassiveAggressiveRegressor")
def regressor(b: Builder, model: Any, x: Val) -> Prediction:
    return heads.regress(b, _scores(b, model, x))


@op("ARDRegression", "BayesianRidge")
def bayesian(b: Builder, model: Any, x: Val) -> Prediction:
    return regressor(b, model, x).offering(std=lambda: _deviation(b, model, x))


def _deviation(b: Builder, model: Any, x: Val) -> Val:
    kept = model.lambda_ < getattr(model, "threshold_lambda", np.inf)
    kept, noise = np.broadcast_to(kept, x.size(1)), 1 / float(model.alpha_)
    covariance = np.zeros((len(kept), len(kept)))
    covariance[np.ix_(kept, kept)] = model.sigma_
    # Only some releases take the mean of training off first.
    mean, unnamed = np.asarray(model.X_offset_, float), copy(model)
    vars(unnamed).pop("feature_names_in_", None)
    at_mean, at_zero = unnamed.predict(np.stack([mean, 0 * mean]), return_std=True)[1]
    offsets = x - mean if at_mean < at_zero else x
    return heads.flat(b, b.Sqrt(row_sum(b, (offsets @ covariance) * offsets) + noise))


@op("PoissonRegressor", "GammaRegressor", "TweedieRegressor")
def generalized(b: Builder, model: Any, x: Val) -> Prediction:
    return linked(b, model._base_loss, _scores(b, model, x))


def linked(b: Builder, loss: Any, raw: Val) -> Prediction:
    """A regressor whose loss has a link."""
    inverse = {"IdentityLink": None, "LogLink": b.Exp}[type(loss.link).__name__]
    return heads.regress(b, inverse(raw) if inverse else raw, raw)


@op("LogisticRegression", "LogisticRegressionCV")
def logistic_regression(b: Builder, model: Any, x: Val) -> Prediction:
    scores = _scores(b, model, x)
    # Before version 1.8, the solver or `multi_class` could choose between two models.
    mode = getattr(model, "multi_class", "auto")
    if mode == "ovr" or (mode != "multinomial" and model.solver == "liblinear"):
        probabilities = one_against_rest(b, expit(b, scores))
    else:
        is_opposed = mode == "multinomial" and scores.size(1) == 1
        probabilities = logistic(b, b.concat([-scores, scores], 1) if is_opposed else scores)
    return heads.classify(b, model.classes_, probabilities=probabilities, scores=scores)


@op("LinearSVC", "Perceptron", "PassiveAggressiveClassifier", "SGDClassifier")
def margin_classifier(b: Builder, model: Any, x: Val) -> Prediction:
    scores, probabilities = _scores(b, model, x), None
    if hasattr(model, "predict_proba"):
        is_huber = model.loss == "modified_huber"
        each = (b.Clip(scores, -1.0, 1.0) + 1) / 2 if is_huber else expit(b, scores)
        probabilities = one_against_rest(b, each)
    return heads.classify(b, model.classes_, probabilities=probabilities, scores=scores)


@op("RidgeClassifier", "RidgeClassifierCV")
def ridge_classifier(b: Builder, model: Any, x: Val) -> Prediction:
    scores = _scores(b, model, x)
    if model._label_binarizer.y_type_.startswith("multilabel"):
        return indicators(b, scores > 0, None, scores)
    return heads.classify(b, model.classes_, scores=scores)


@op("SGDOneClassSVM")
def linear_one_class(b: Builder, model: Any, x: Val) -> Prediction:
    return detected(b, Linear(dense(model.coef_), -model.offset_).scores(b, x))


@op("KernelRidge")
def kernel_ridge(b: Builder, model: Any, x: Val) -> Prediction:
    similarities = distances.kernel(b, x, model.X_fit_, model.kernel, vars(model))
    return heads.regress(b, Linear(model.dual_coef_.T).scores(b, similarities))


@op("LinearDiscriminantAnalysis")
def discriminant(b: Builder, model: Any, x: Val, *, transforming: bool) -> Prediction | Val:
    if transforming:
        directions = model.scalings_[:, : model._max_components]
        return Linear(directions.T).scores(b, x - model.xbar_ if model.solver == "svd" else x)
    scores = _scores(b, model, x)
    return heads.classify(b, model.classes_, probabilities=logistic(b, scores), scores=scores)


@op("PLSRegression", "PLSCanonical", "CCA", "PLSSVD")
def partial_least_squares(b: Builder, model: Any, x: Val, *, transforming: bool) -> Val:
    if not transforming:
        return _scores(b, model, x - model._x_mean)
    rotations = getattr(model, "x_rotations_", model.x_weights_)
    return Linear(rotations.T / np.asarray(model._x_std)).scores(b, x - model._x_mean)

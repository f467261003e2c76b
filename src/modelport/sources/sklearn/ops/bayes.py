"""Models that compare a density for each class or component."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import DOUBLE, INT64, Builder, Val
from modelport.sources.sklearn.distances import distances, mahalanobis
from modelport.sources.sklearn.ops.densities import log_of_sum
from modelport.sources.sklearn.steps import detected, op
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import argmax, fail_where, row_max, row_sum


def _most_likely(b: Builder, model: Any, logs: Val, index: Val | None = None) -> Prediction:
    """The decision function of two classes is the difference of their logarithms."""
    if hasattr(model, "predict_joint_log_proba"):
        # Naive Bayes rounds a near certainty to 1 in these steps, which decides ties in a vote.
        top = row_max(b, logs)
        probabilities = b.Exp(logs - (top + b.Log(row_sum(b, b.Exp(logs - top)))))
    else:
        probabilities = b.Softmax(logs, axis=1)
    return heads.classify(
        b,
        model.classes_,
        probabilities=probabilities,
        scores=logs[:, 1] - logs[:, 0] if logs.size(1) == 2 else logs,
        index=index or argmax(b, logs),
    )


@op("GaussianNB")
def gaussian(b: Builder, model: Any, x: Val) -> Prediction:
    variances = model.var_.astype(float)
    with np.errstate(divide="ignore"):
        constants = np.log(model.class_prior_) - 0.5 * np.log(2 * np.pi * variances).sum(1)
    return _most_likely(
        b, model, mahalanobis(b, x, model.theta_, variances**-0.5) * -0.5 + constants
    )


@op("MultinomialNB", "ComplementNB")
def multinomial(b: Builder, model: Any, x: Val, *, op_type: str) -> Prediction:
    has_prior = op_type == "MultinomialNB" or len(model.classes_) == 1
    linear = Linear(model.feature_log_prob_, model.class_log_prior_ if has_prior else 0.0)
    return _most_likely(b, model, linear.scores(b, x))


@op("BernoulliNB")
def bernoulli(b: Builder, model: Any, x: Val) -> Prediction:
    if model.binarize is not None:
        x = b.cast(x > float(model.binarize), DOUBLE)
    absent = np.log(1 - np.exp(model.feature_log_prob_))
    linear = Linear(model.feature_log_prob_ - absent, model.class_log_prior_ + absent.sum(1))
    return _most_likely(b, model, linear.scores(b, x))


@op("CategoricalNB")
def categorical(b: Builder, model: Any, x: Val) -> Prediction:
    sizes = np.array([logs.shape[1] for logs in model.feature_log_prob_])
    codes = b.cast(x, INT64)
    codes = fail_where(b, codes, (codes < 0) | (codes >= sizes), "unknown_category")
    logs = b.Gather(np.hstack(model.feature_log_prob_).T, codes + (np.cumsum(sizes) - sizes))
    return _most_likely(b, model, b.ReduceSum(logs, [1], keepdims=0) + model.class_log_prior_)


@op("QuadraticDiscriminantAnalysis")
def quadratic_discriminant(b: Builder, model: Any, x: Val) -> Prediction:
    whiteners = np.zeros((len(model.classes_), x.size(1), x.size(1)))
    for whitener, axes, spread in zip(whiteners, model.rotations_, model.scalings_, strict=True):
        whitener[:, : len(spread)] = axes * spread**-0.5
    constants = np.log(model.priors_) - [0.5 * np.log(spread).sum() for spread in model.scalings_]
    return _most_likely(b, model, mahalanobis(b, x, model.means_, whiteners) * -0.5 + constants)


@op("NearestCentroid")
def nearest_centroid(b: Builder, model: Any, x: Val) -> Prediction:
    index = None
    if np.isclose(model.class_prior_, 1 / len(model.classes_)).all():
        index = b.ArgMin(distances(b, x, model.centroids_, model.metric), axis=1)
    spread = np.where(model.within_class_std_dev_ == 0, 1, model.within_class_std_dev_)
    gaps = distances(b, x / spread, model.centroids_ / spread, model.metric)
    logs = 2 * np.log(model.class_prior_) - gaps * gaps
    if hasattr(model, "predict_proba"):
        return _most_likely(b, model, logs, index)
    return heads.classify(b, model.classes_, index=index or argmax(b, logs))


@op("GaussianMixture", "BayesianGaussianMixture")
def mixture(b: Builder, model: Any, x: Val) -> Prediction:
    means, whiteners = model.means_, model.precisions_cholesky_
    if model.covariance_type == "tied":
        whiteners = np.broadcast_to(whiteners, (len(means), *whiteners.shape))
    elif model.covariance_type == "spherical":
        whiteners = whiteners[:, None]
    peaks = np.diagonal(model._estimate_weighted_log_prob(means))  # each at its own mean
    logs = mahalanobis(b, x, means, whiteners) * -0.5 + peaks
    result = Prediction(argmax(b, logs), b.Softmax(logs, axis=1))
    return result.offering(score_samples=lambda: log_of_sum(b, logs))


@op("EllipticEnvelope")
def elliptic_envelope(b: Builder, model: Any, x: Val) -> Prediction:
    offsets = x - model.location_
    squared = row_sum(b, (offsets @ model.get_precision()) * offsets)
    return detected(b, -float(model.offset_) - squared)

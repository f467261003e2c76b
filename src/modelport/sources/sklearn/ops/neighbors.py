"""Estimators that look up the nearest rows of training."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Array, Builder, Val
from modelport.ops.linalg import solve
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.distances import EUCLIDEAN, distances, kernel
from modelport.sources.sklearn.steps import dense, detected, not_callable, op
from modelport.tabular import heads, pairwise
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import argmax, fail_where, nonzero, row_any, row_sum
from modelport.tabular.table import Table

Total = Callable[[Array], Val]  # the weighted sum of one row of values for each neighbour


def _to_all(b: Builder, model: Any, x: Val) -> Val:
    return distances(b, x, model._fit_X, model.effective_metric_, model.effective_metric_params_)


def _nearest(b: Builder, model: Any, x: Val, count: int) -> tuple[Val, Val]:
    """Distances and indices `[N, count]`. Of equally near points, the earlier ones are taken."""
    gaps = _to_all(b, model, x)
    gaps, indices = b.node("TopK", gaps, [count], outputs=2, axis=1, largest=0)
    if model.effective_metric_ in EUCLIDEAN:
        offsets = _offsets(b, model, x, indices)  # exact where the matrix product leaves noise
        gaps = b.Sqrt(b.ReduceSum(offsets * offsets, [2], keepdims=0))
    return gaps, indices


def _offsets(b: Builder, model: Any, x: Val, indices: Val) -> Val:
    return b.Gather(dense(model._fit_X).astype(float), indices) - b.unsqueeze(x, [1])


def weights_of(b: Builder, rule: Any, gaps: Val, counted: Val | None = None) -> Val:
    """1, or the inverse distance. Neighbours at distance 0 leave no weight to the others."""
    if not_callable("weights", rule) == "distance":
        is_same = b.Equal(gaps, 0)
        weights = b.Where(row_any(b, is_same), b.cast(is_same, DOUBLE), b.Reciprocal(gaps))
        return weights if counted is None else b.Where(counted, weights, 0)
    return b.full(b.shape(gaps), 1, gaps.dtype) if counted is None else b.cast(counted, DOUBLE)


def _summed(b: Builder, weights: Val, indices: Val, values: Array) -> Val:
    rows = b.Gather(values.astype(float).reshape(len(values), -1), indices)
    return b.ReduceSum(rows * b.unsqueeze(weights, [2]), [1], keepdims=0)


def _neighbourhood(b: Builder, model: Any, x: Val) -> tuple[Total, Val]:
    """How to sum over each row's neighbours, and the sum of their weights."""
    if type(model).__name__.startswith("Radius") or model.n_neighbors is None:
        gaps = _to_all(b, model, x)
        weights = weights_of(b, model.weights, gaps, gaps <= float(model.radius))
        return lambda values: weights @ values.reshape(len(values), -1), row_sum(b, weights)
    gaps, indices = _nearest(b, model, x, model.n_neighbors)
    weights = weights_of(b, model.weights, gaps)
    return lambda values: _summed(b, weights, indices, values), row_sum(b, weights)


@op("KNeighborsRegressor", "RadiusNeighborsRegressor")
def regressor(b: Builder, model: Any, x: Val) -> Prediction:
    total, weight = _neighbourhood(b, model, x)
    return _with_neighbors(b, model, x, heads.regress(b, total(np.asarray(model._y)) / weight))


def _with_neighbors(b: Builder, model: Any, x: Val, result: Prediction) -> Prediction:
    if not hasattr(model, "kneighbors"):
        return result
    nearest = cache(lambda: _nearest(b, model, x, model.n_neighbors))
    return result.offering(indices=lambda: nearest()[1], distances=lambda: nearest()[0])


@op("NearestNeighbors")
def search(b: Builder, model: Any, x: Val) -> Prediction:
    return _with_neighbors(b, model, x, Prediction(x, usual=("indices", "distances")))


@op("KNeighborsClassifier", "RadiusNeighborsClassifier")
def classifier(b: Builder, model: Any, x: Val) -> Prediction:
    total, weight = _neighbourhood(b, model, x)
    targets = model.classes_ if model.outputs_2d_ else [model.classes_]
    results = []
    for target, classes in enumerate(targets):
        votes = total(np.eye(len(classes))[model._y.reshape(len(model._y), -1)[:, target]])
        if hasattr(model, "outlier_label_"):
            label = model.outlier_label_ and model.outlier_label_[target]
            results.append(_with_outliers(b, classes, votes, weight, label))
        else:
            index = argmax(b, votes)
            results.append(heads.classify(b, classes, probabilities=votes / weight, index=index))
    result = steps.several_labels(b, results) if model.outputs_2d_ else results[0]
    return _with_neighbors(b, model, x, result)


def _with_outliers(b: Builder, classes: Array, votes: Val, weight: Val, label: Any) -> Prediction:
    is_alone, shares = b.Equal(weight, 0), votes / nonzero(b, weight)
    if label is None:
        return heads.classify(
            b, classes, probabilities=fail_where(b, shares, is_alone, "no_neighbors")
        )
    if label in classes.tolist():
        shares = b.Where(is_alone, (classes == label).astype(float), shares)
        return heads.classify(b, classes, probabilities=shares)
    index = b.Where(heads.flat(b, is_alone), len(classes), argmax(b, shares))
    value = heads.labels(b, [*classes.tolist(), label], index)
    return Prediction(value, shares, classes=classes, index=index)


@op("KNeighborsTransformer")
def nearest_graph(b: Builder, model: Any, x: Val) -> Table:
    has_gaps = model.mode == "distance"
    gaps, indices = _nearest(b, model, x, model.n_neighbors + has_gaps)
    zeros = b.full([b.dim(x, 0), model.n_samples_fit_], 0, x.dtype)
    values = gaps if has_gaps else weights_of(b, "uniform", gaps)
    graph = b.ScatterElements(zeros, indices, values, axis=1)
    further = _with_neighbors(b, model, x, Prediction(x)).further
    return Table([graph], is_sparse=True, stores_zeros=has_gaps, further=further)


@op("RadiusNeighborsTransformer")
def radius_graph(b: Builder, model: Any, x: Val) -> Table:
    gaps = _to_all(b, model, x)
    is_near = gaps <= float(model.radius)
    graph = b.Where(is_near, gaps, 0) if model.mode == "distance" else b.cast(is_near, DOUBLE)
    return Table([graph], is_sparse=True, stores_zeros=model.mode == "distance")


@op("LocalOutlierFactor")
def local_outlier_factor(b: Builder, model: Any, x: Val) -> Prediction:
    if not model.novelty:
        raise Refusal("it scores new rows only if it is fitted with novelty=True")
    gaps, indices = _nearest(b, model, x, model.n_neighbors_)
    reaches = b.Max(gaps, b.Gather(model._distances_fit_X_[:, -1].astype(float), indices))
    sparseness = b.ReduceMean(reaches, [1]) + 1e-10
    factors = b.ReduceMean(b.Gather(model._lrd.astype(float), indices), [1]) * sparseness
    return _with_neighbors(b, model, x, detected(b, -float(model.offset_) - factors))


@op("LabelPropagation", "LabelSpreading")
def label_propagation(b: Builder, model: Any, x: Val) -> Prediction:
    if model.kernel == "knn":
        gaps, indices = _nearest(b, model.nn_fit, x, model.n_neighbors)
        votes = _summed(b, weights_of(b, "uniform", gaps), indices, model.label_distributions_)
    else:
        votes = kernel(b, x, model.X_, model.kernel, vars(model)) @ model.label_distributions_
    return heads.classify(b, model.classes_, probabilities=votes / row_sum(b, votes))


@op("Isomap")
def isomap(b: Builder, model: Any, x: Val) -> Table:
    paths = model.dist_matrix_.astype(float)
    if model.n_neighbors is None:
        gaps = _to_all(b, model.nbrs_, x)
        gaps = b.Where(gaps <= float(model.radius), gaps, np.inf)
        closeness = pairwise.accumulate(
            b, gaps, paths.T, lambda best, u, v: b.Max(best, 1 / (u + v))
        )
        shortest = 1 / closeness
    else:
        gaps, indices = _nearest(b, model.nbrs_, x, model.n_neighbors)
        shortest = b.ReduceMin(b.Gather(paths, indices) + b.unsqueeze(gaps, [2]), [1], keepdims=0)
    return steps.transform(b, model.kernel_pca_, shortest * shortest * -0.5)


@op("LocallyLinearEmbedding")
def locally_linear_embedding(b: Builder, model: Any, x: Val) -> Val:
    gaps, indices = _nearest(b, model.nbrs_, x, model.n_neighbors)
    offsets = _offsets(b, model.nbrs_, x, indices)
    ridge = nonzero(b, b.ReduceSum(offsets * offsets, [1, 2])) * float(model.reg)
    gram = offsets @ b.transpose(offsets, [0, 2, 1]) + ridge * np.eye(model.n_neighbors)
    weights = solve(b, gram, weights_of(b, "uniform", gaps))
    return _summed(b, weights / row_sum(b, weights), indices, model.embedding_)

"""scikit-learn's named metrics and kernels, between rows and stored points."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, Array, Builder, Val
from modelport.sources.sklearn.steps import dense, not_callable
from modelport.tabular import pairwise
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import nonzero, row_sum

EUCLIDEAN = ("euclidean", "l2")
_POWERS = {
    "euclidean": 2,
    "l2": 2,
    "manhattan": 1,
    "cityblock": 1,
    "l1": 1,
    "chebyshev": np.inf,
    "infinity": np.inf,
}


def distances(
    b: Builder, x: Val, points: Any, metric: Any, settings: Mapping[str, Any] = {}
) -> Val:
    if not_callable("metric", metric) == "precomputed":
        return x
    points = dense(points).astype(float)
    if metric in ("minkowski", "p", *_POWERS):
        p = _POWERS.get(metric) or settings.get("p", 2)
        if (weights := settings.get("w")) is not None:
            factors = np.asarray(weights, float) ** (1 / p) * (np.asarray(weights) > 0)
            x, points = x * factors, points * factors
        return pairwise.minkowski(b, x, points, float(p))
    match metric:
        case "sqeuclidean":
            return pairwise.squared_distances(b, x, points)
        case "seuclidean":
            return distances(b, x, points, "l2", {"w": 1 / np.asarray(settings["V"])})
        case "mahalanobis":
            inverse = settings["VI"] if "VI" in settings else np.linalg.inv(settings["V"])
            values, vectors = np.linalg.eigh(inverse)
            root = vectors * np.sqrt(values.clip(0))
            return pairwise.minkowski(b, Linear(root.T).scores(b, x), points @ root, 2)
        case "cosine":
            return b.Clip(1 - pairwise.cosines(b, x, points), 0.0, 2.0)
        case "correlation":
            centred = points - points.mean(1, keepdims=True)
            return distances(b, x - row_sum(b, x) / x.size(1), centred, "cosine")
        case "nan_euclidean":
            return nan_euclidean(b, x, points)
        case "hamming" | "canberra" | "braycurtis" | "jaccard" | "dice":
            return _by_feature(b, x, points, metric)
    raise Refusal(f"the metric {quoted(metric)} is not supported")


def _by_feature(b: Builder, x: Val, points: Array, metric: str) -> Val:
    def total(term: Any) -> Val:
        return pairwise.accumulate(b, x, points, lambda so_far, u, v: so_far + term(u, v))

    if metric == "hamming":
        return total(lambda u, v: b.cast(~b.Equal(u, v), DOUBLE)) / x.size(1)
    if metric == "canberra":
        return total(lambda u, v: b.Abs(u - v) / nonzero(b, b.Abs(u) + b.Abs(v)))
    if metric == "braycurtis":
        if points.min(initial=0) < 0:
            raise Refusal(
                "the Bray-Curtis distance of negative values depends on the search method"
            )
        return total(lambda u, v: b.Abs(u - v)) / nonzero(b, row_sum(b, b.Abs(x)) + points.sum(1))
    x, points = b.cast(~b.Equal(x, 0), DOUBLE), (points != 0).astype(float)
    both, either = pairwise.dot(b, x, points), b.Add(row_sum(b, x), points.sum(1))
    return (either - both * 2) / nonzero(b, either - both if metric == "jaccard" else either)


def nan_euclidean(b: Builder, x: Val, points: Array) -> Val:
    """The distance over the features that both have, scaled up to all. With none it is infinite."""
    has, known = b.cast(~b.IsNaN(x), DOUBLE), ~np.isnan(points)
    x, points = b.Where(b.IsNaN(x), 0, x), np.where(known, points, 0)
    terms = b.concat([x * x, x, has], 1)
    squares = b.Relu(pairwise.dot(b, terms, np.hstack([known, -2 * points, points**2])))
    shared = pairwise.dot(b, has, known)
    return b.Where(shared > 0, b.Sqrt(squares / nonzero(b, shared) * x.size(1)), np.inf)


def kernel(b: Builder, x: Val, points: Any, name: Any, settings: Mapping[str, Any]) -> Val:
    """`pairwise_kernels`, with its defaults for settings that are None."""
    if not_callable("kernel", name) == "precomputed":
        return x
    given = {"gamma": 1.0 if name == "chi2" else 1 / x.size(1), "coef0": 1.0, "degree": 3.0}
    given |= {key: settings[key] for key in given if settings.get(key) is not None}
    return pairwise.Kernel(name, **given).apply(b, x, dense(points).astype(float))


def mahalanobis(b: Builder, x: Val, means: Array, whiteners: Array) -> Val:
    """Squared distances `[N, K]` after each mean's own matrix `[K, F, R]` or factors `[K, F]`."""
    if whiteners.ndim == 2:
        offsets = (b.unsqueeze(x, [1]) - means) * whiteners
    else:
        weights = whiteners.transpose(0, 2, 1)
        shifts = -np.einsum("krf,kf->kr", weights, means)
        flat = Linear(weights.reshape(-1, x.size(1)), shifts).scores(b, x)
        offsets = b.reshape(flat, b.dim(x, 0), *shifts.shape)
    return b.ReduceSum(offsets * offsets, [2], keepdims=0)

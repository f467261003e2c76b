"""Estimators whose result is the logarithm of a density."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.sources.sklearn.distances import distances
from modelport.sources.sklearn.steps import FURTHER, op
from modelport.tabular.heads import Prediction, flat
from modelport.tabular.numerics import row_max, row_sum


def log_of_sum(b: Builder, logs: Val) -> Val:
    """The logarithm of each row's sum, from the logarithms of its terms."""
    top = row_max(b, logs)
    return flat(b, top + b.Log(row_sum(b, b.Exp(logs - top))))


def gaussian(b: Builder, model: Any, x: Val) -> Val:
    """The density of a probabilistic PCA or a factor analysis."""
    precision, offsets = model.get_precision().astype(float), x - np.ravel(model.mean_)
    peak = 0.5 * (np.linalg.slogdet(precision)[1] - len(precision) * np.log(2 * np.pi))
    return flat(b, row_sum(b, (offsets @ precision) * offsets) * -0.5 + float(peak))


FURTHER["PCA"] = FURTHER["FactorAnalysis"] = {"score_samples": gaussian}


@op("KernelDensity")
def kernel_density(b: Builder, model: Any, x: Val) -> Prediction:
    from sklearn.neighbors._kd_tree import kernel_norm

    if model.atol or model.rtol:
        raise Refusal("with atol or rtol, its result depends on how its tree is searched")
    points, weights = np.asarray(model.tree_.data), model.tree_.sample_weight
    weights = np.ones(len(points)) if weights is None else np.asarray(weights)
    metric = "euclidean" if model.metric == "l2" else model.metric
    gaps = distances(b, x, points, metric, model.metric_params or {}) / float(model.bandwidth_)
    if model.kernel in ("gaussian", "exponential"):
        logs = gaps * gaps * -0.5 if model.kernel == "gaussian" else -gaps
        with np.errstate(divide="ignore"):
            total = log_of_sum(b, logs + np.log(weights))
    else:
        heights = {
            "tophat": lambda: b.const(1, x.dtype),
            "epanechnikov": lambda: 1 - gaps * gaps,
            "linear": lambda: 1 - gaps,
            "cosine": lambda: b.Cos(gaps * (np.pi / 2)),
        }[model.kernel]()
        total = b.Log(flat(b, row_sum(b, b.Where(gaps < 1, heights, 0) * weights)))
    scale = kernel_norm(model.bandwidth_, points.shape[1], model.kernel, return_log=True)
    density = total + float(scale - np.log(weights.sum()))
    return Prediction(density, further={"score_samples": lambda: density}, usual=("score_samples",))

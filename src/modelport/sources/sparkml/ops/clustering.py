"""K-means, bisecting k-means and Gaussian mixtures."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, Array, Builder, Val
from modelport.sources.sparkml.columns import Column, Outcome, nominal, vector
from modelport.sources.sparkml.saved import Stage, decoded
from modelport.sources.sparkml.stages import op
from modelport.tabular.forest import Forest
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import argmax, normalize
from modelport.tabular.pairwise import cosines, dot, squared_distances

_EPSILON = float(np.finfo(float).eps)


def _clustered(b: Builder, index: Val, count: int, probabilities: Val | None = None) -> Outcome:
    columns = {"predictionCol": nominal(b, b.unsqueeze(index, [1]), count)}
    if probabilities is not None:
        columns["probabilityCol"] = vector(probabilities)
    return Outcome(Prediction(index, probabilities), columns)


def _nearness(b: Builder, x: Column, centers: Array, measure: str) -> Val:
    if measure not in ("euclidean", "cosine"):
        raise Refusal(f"the distanceMeasure {quoted(measure)} is not supported")
    y = x.vector(b, centers.shape[1])
    return cosines(b, y, centers) if measure == "cosine" else -squared_distances(b, y, centers)


@op("KMeansModel")
def k_means(b: Builder, x: Column, *, stage: Stage, distanceMeasure: str) -> Outcome:
    rows = stage.table().sort_by("clusterIdx").to_pylist()
    if [row["clusterIdx"] for row in rows] != list(range(len(rows))):
        raise Refusal("some of its clusters are missing from its data")
    centers = np.array([decoded(row["clusterCenter"]) for row in rows])
    return _clustered(b, argmax(b, _nearness(b, x, centers, distanceMeasure)), len(centers))


@op("BisectingKMeansModel")
def bisecting_k_means(b: Builder, x: Column, *, stage: Stage, distanceMeasure: str) -> Outcome:
    """A row goes down a tree, to the nearer child each time. Leaves have the indices from 0."""
    inner = stage.child("data")
    nodes = sorted(inner.table().to_pylist(), key=lambda n: n["index"] != inner.metadata["rootId"])
    places = {node["index"]: place for place, node in enumerate(nodes)}

    def branching(index: int) -> int:
        for _ in nodes:  # past clusters that have only one child
            if len(children := nodes[places[index]]["children"]) != 1:
                return places[index]
            [index] = children
        raise Refusal("its clusters form a cycle")

    pairs = [node["children"] if len(node["children"]) == 2 else None for node in nodes]
    compared = np.array([[places[i] for i in pair] if pair else [0, 0] for pair in pairs]).T
    left, right = np.array([list(map(branching, pair)) if pair else [-1, -1] for pair in pairs]).T
    centers = np.array([decoded(node["center"]) for node in nodes])
    nearness = _nearness(b, x, centers, distanceMeasure)
    lead = b.Gather(nearness, compared[1], axis=1) - b.Gather(nearness, compared[0], axis=1)
    count = len(nodes)
    value = np.array([nodes[branching(node["index"])]["index"] for node in nodes])
    zeros = np.zeros(count)
    tree = Forest(np.array([count]), left, right, np.arange(count), zeros, zeros, value)
    return _clustered(b, b.cast(tree.scores(b, lead)[:, 0], INT64), int(value.max()) + 1)


@op("GaussianMixtureModel")
def gaussian_mixture(b: Builder, x: Column, *, stage: Stage) -> Outcome:
    means, weights = np.array(stage.data["mus"]), np.array(stage.data["weights"])
    count, width = means.shape
    variances, axes = np.linalg.eigh(np.array(stage.data["sigmas"]))
    # Like Spark, ignore the directions in which a component has no spread.
    is_spread = variances > _EPSILON * variances.max(1, keepdims=True) * width
    variances = np.where(is_spread, variances, 1)
    whitening = axes.transpose(0, 2, 1) * (is_spread / np.sqrt(variances))[:, :, None]
    shifts = (whitening @ means[:, :, None]).ravel()
    gaps = b.Reshape(
        dot(b, x.vector(b, width), whitening.reshape(-1, width)) - shifts, [0, count, width]
    )
    norms = width * np.log(2 * np.pi) + np.log(variances).sum(1)
    densities = b.Exp((b.ReduceSum(gaps * gaps, [2], keepdims=0) + norms) * -0.5)
    probabilities = normalize(b, densities * weights + _EPSILON)
    return _clustered(b, argmax(b, probabilities), count, probabilities)

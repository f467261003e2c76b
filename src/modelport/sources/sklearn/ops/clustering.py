"""Clustering."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val
from modelport.sources.sklearn.steps import dense, not_callable, op
from modelport.tabular.forest import Forest
from modelport.tabular.heads import Prediction, flat
from modelport.tabular.linear import Linear
from modelport.tabular.pairwise import squared_distances


@op("KMeans", "MiniBatchKMeans", "BisectingKMeans", "Birch", "MeanShift", "AffinityPropagation")
def centres(
    b: Builder, model: Any, x: Val, *, transforming: bool, op_type: str
) -> Prediction | Val:
    if getattr(model, "affinity", None) == "precomputed":
        raise Refusal("with precomputed affinities, it cannot predict")
    points = dense(model.subcluster_centers_ if op_type == "Birch" else model.cluster_centers_)
    if not len(points):
        return Prediction(b.full(b.dim(x, 0), -1, INT64))
    squares = squared_distances(b, x, points.astype(float))
    if transforming:
        return b.Sqrt(squares)
    cluster = b.ArgMin(squares, axis=1, keepdims=0)
    if op_type == "Birch":
        cluster = b.Gather(model.subcluster_labels_.astype(np.int64), cluster)
    elif op_type == "BisectingKMeans":
        cluster = _bisected(b, model, x)
    return Prediction(cluster, distances=b.Sqrt(squares) if hasattr(model, "transform") else None)


def _bisected(b: Builder, model: Any, x: Val) -> Val:
    """Each split sends a row to the nearer of two centres, which is the sign of a linear form."""
    nodes, left, pairs = [model._bisecting_tree], [], []
    for node in nodes:
        left.append(-1 if node.left is None else len(nodes))
        if node.left is not None:
            nodes += [node.left, node.right]
            pairs.append([node.left.center, node.right.center])
    if not pairs:
        return b.full(b.dim(x, 0), 0, INT64)
    one, other = np.array(pairs, float).transpose(1, 0, 2) + getattr(model, "_X_mean", 0)
    sides = Linear(other - one, (one**2 - other**2).sum(1) / 2).scores(b, x)
    children, zeros = np.array(left), np.zeros(len(nodes))
    labels = np.array([node.label if node.left is None else 0 for node in nodes], float)
    tested = np.cumsum(children >= 0) - 1
    tree = Forest(np.array([len(nodes)]), children, children + 1, tested, zeros, zeros, labels)
    return b.cast(flat(b, tree.scores(b, sides)), INT64)


@op("FeatureAgglomeration")
def feature_agglomeration(b: Builder, model: Any, x: Val) -> Val:
    groups = np.unique(model.labels_)[:, None] == model.labels_
    pooling = model.pooling_func
    if pooling in (np.mean, np.sum):
        weights = groups / (groups.sum(1, keepdims=True) if pooling is np.mean else 1)
        return Linear(weights).scores(b, x)
    reduce = {np.max: b.ReduceMax, np.min: b.ReduceMin}.get(pooling)
    if reduce is None and pooling is not np.median:
        not_callable("pooling_func", pooling)
    members = [b.Gather(x, np.flatnonzero(group), axis=1) for group in groups]
    return b.concat([reduce(part, [1]) if reduce else _median(b, part) for part in members], 1)


def _median(b: Builder, x: Val) -> Val:
    count = x.size(1)
    upper, _ = b.node("TopK", x, [count // 2 + 1], outputs=2, axis=1)
    return b.ReduceMean(upper[:, (count - 1) // 2 :], [1])

"""Rows on which trees are hardest to get right: on a threshold, beside it, and with gaps."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from modelport.catalog.running import Arrays
from modelport.ir import Array
from modelport.ir import graph as ir
from modelport.ir.attributes import python_value
from modelport.ir.program import Program

_SPLITS = {
    "TreeEnsemble": "nodes_splits",
    "TreeEnsembleClassifier": "nodes_values",
    "TreeEnsembleRegressor": "nodes_values",
}


def forests_of(model: Program) -> list[ir.Node]:
    return [
        node
        for node in model.graph
        if node.op_type in _SPLITS and _SPLITS[node.op_type] in node.attributes
    ]


def hard_rows(
    model: Program, base: Arrays, run: Callable[[list[Arrays], list[str]], list[Arrays]]
) -> list[Arrays]:
    """Two feeds like `base`. `run(feeds, names)` gives inner tensors of the model."""
    rng = np.random.default_rng(1)
    columns = [
        (name, i)
        for name, x in base.items()
        if np.ndim(x) == 2 and x.dtype.kind == "f"
        for i in range(x.shape[1])
    ]
    forests = forests_of(model)
    names = [value.name or "" for node in forests if (value := node.inputs[0])]
    seen = run([base], names) if columns and forests else []
    if not seen:
        return []
    given = np.stack([base[name][:, i] for name, i in columns], 1).astype(np.float64)
    edges = {name: x.copy() for name, x in base.items()}
    found: dict[int, list[Array]] = {}
    for node, name in zip(forests, names, strict=True):
        features = np.asarray(python_value(node.attributes["nodes_featureids"]))
        splits = np.asarray(python_value(node.attributes[_SPLITS[node.op_type]]), np.float64)
        tested = (base | seen[0])[name].astype(np.float64)
        for feature, (column, slope, offset) in _lines(given, tested).items():
            found.setdefault(column, []).append((splits[features == feature] - offset) / slope)
    for column, parts in found.items():
        (name, i), pool = columns[column], np.concatenate(parts)
        pool = pool[np.abs(pool) < 1e30]
        if len(pool):
            picked = rng.choice(pool, len(given)).astype(base[name].dtype)
            towards = picked + rng.choice([-np.inf, 0, np.inf], len(given)).astype(picked.dtype)
            edges[name][:, i] = np.nextafter(picked, towards)
    gaps = {name: x.copy() for name, x in edges.items()}
    for name, i in columns:
        gaps[name][rng.random(len(given)) < 0.2, i] = np.nan
    return [edges, gaps]


def _lines(given: Array, features: Array) -> dict[int, tuple[int, float, float]]:
    """For each feature that is a straight function of one column: that column, slope and offset."""
    with np.errstate(all="ignore"):
        x, y = ((v - v.mean(0)) / v.std(0) for v in (given, features))
        fit = np.nan_to_num(x.T @ y / len(given))
    lines = {}
    for feature, column in enumerate(np.abs(fit).argmax(0).tolist()):
        if abs(fit[column, feature]) > 1 - 1e-9:
            slope, offset = np.polyfit(given[:, column], features[:, feature], 1)
            is_plain = abs(abs(slope) - 1) < 1e-6 and abs(offset) < 1e-6
            lines[feature] = (
                (column, float(np.sign(slope)), 0.0) if is_plain else (column, slope, offset)
            )
    return lines

"""Decision trees and forests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, Array, Builder, Val
from modelport.sources.sklearn.steps import ESTIMATORS, detected, op, several_labels, transform
from modelport.tabular import heads
from modelport.tabular.forest import Forest, set_bits
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import scattered
from modelport.tabular.table import Table

_NUMERIC, _LISTED, _HASHED = 0, 1, 2  # the kinds of split


def rounded(b: Builder, table: Table) -> Val:
    """scikit-learn rounds a tree's input to float32, and compares that with a double."""
    return b.cast(table.matrix(b, FLOAT), DOUBLE)


def is_tree(model: Any) -> bool:
    """Whether it is a plain tree, which can join others in one forest."""
    kind = type(model)
    is_own = kind.__module__.startswith("sklearn.tree.") and not ESTIMATORS.is_added(kind.__name__)
    return is_own and getattr(model, "_preprocessor", None) is None


def _encoded(b: Builder, model: Any, table: Table) -> Table:
    """Categorical columns become codes in their places, with NaN for an unknown category."""
    if getattr(model, "_preprocessor", None) is None:
        return table
    places = np.flatnonzero(model.is_categorical_).tolist()
    codes = transform(b, model._categorical_encoder, table.select(b, places))
    return table.replaced(b, {place: codes.column(b, i) for i, place in enumerate(places)})


def _left_categories(tree: Any) -> dict[int, Array]:
    """For each categorical split, the codes that go left."""
    kinds = getattr(tree, "split_kind", np.zeros(0))
    found = {}
    for node in np.flatnonzero(kinds > _NUMERIC).tolist():
        words = tree._left_cat_bitset[node]
        if kinds[node] == _LISTED:
            found[node] = set_bits(words)
        elif kinds[node] == _HASHED:
            codes = np.arange(tree._n_categories[tree.feature[node]], dtype=np.uint32)
            found[node] = np.flatnonzero(_mixed(codes ^ words[0]) & 1)
        else:
            raise Refusal(f"a tree has a split of the unknown kind {kinds[node]}")
    return found


def _mixed(x: Array) -> Array:
    """The hash "lowbias32", by which an extra tree draws the side of each category."""
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return np.asarray(x ^ x >> 16)


def forest_of(trees: Sequence[Any], values: Sequence[Array], columns: Any = None) -> Forest:
    """The trees with these values at their nodes. `columns` maps each tree's features."""
    parts = [tree.tree_ for tree in trees]
    starts = np.cumsum([0, *(part.node_count for part in parts)]).tolist()
    features = [part.feature.clip(0) for part in parts]
    if columns is not None:
        features = [np.asarray(own)[used] for own, used in zip(columns, features, strict=True)]
    return Forest(
        np.array([len(feature) for feature in features]),
        np.concatenate([part.children_left for part in parts], dtype=np.int32),
        np.concatenate([part.children_right for part in parts], dtype=np.int32),
        np.concatenate(features, dtype=np.int32),
        np.concatenate([part.threshold for part in parts]),
        np.concatenate([part.missing_go_to_left for part in parts]),
        np.concatenate(values),
        categories={
            start + node: codes
            for start, part in zip(starts, parts, strict=False)
            for node, codes in _left_categories(part).items()
        },
        rows=np.concatenate([part.n_node_samples for part in parts], dtype=np.float32),
    )


def mean_of(b: Builder, forest: Forest, x: Val) -> Val:
    total = forest.scores(b, x)
    return total / len(forest.sizes) if len(forest.sizes) > 1 else total


@op("DecisionTreeRegressor", "ExtraTreeRegressor", "RandomForestRegressor", "ExtraTreesRegressor")
def regressor(b: Builder, model: Any, *, table: Table) -> Prediction:
    trees = getattr(model, "estimators_", [model])
    forest = forest_of(trees, [tree.tree_.value[:, :, 0] for tree in trees])
    x = rounded(b, _encoded(b, model, table))
    return heads.regress(b, mean_of(b, forest, x)).offering(**_routes(b, model, forest, x))


def _routes(b: Builder, model: Any, forest: Forest, x: Val) -> heads.Further:
    """What `apply` and `decision_path` give."""

    def leaves() -> Val:
        nodes = forest.node_numbers(b, x)
        return nodes if hasattr(model, "estimators_") else heads.flat(b, nodes)

    return {"leaves": leaves, "decision_path": lambda: forest.paths(b, x)}


@op("DecisionTreeClassifier", "ExtraTreeClassifier")
@op("RandomForestClassifier", "ExtraTreesClassifier")
def classifier(b: Builder, model: Any, *, table: Table) -> Prediction:
    trees = getattr(model, "estimators_", [model])
    values = [tree.tree_.value.reshape(tree.tree_.node_count, -1) for tree in trees]
    forest, x = forest_of(trees, values), rounded(b, _encoded(b, model, table))
    shares, routes = mean_of(b, forest, x), _routes(b, model, forest, x)
    if model.n_outputs_ == 1:
        return heads.classify(b, model.classes_, probabilities=shares).offering(**routes)
    stride = shares.size(1) // model.n_outputs_
    targets = [
        heads.classify(b, classes, probabilities=shares[:, i * stride : i * stride + len(classes)])
        for i, classes in enumerate(model.classes_)
    ]
    return several_labels(b, targets).offering(**routes)


@op("IsolationForest")
def isolation_forest(b: Builder, model: Any, *, table: Table) -> Prediction:
    from sklearn.ensemble._iforest import _average_path_length

    lengths = zip(model._decision_path_lengths, model._average_path_length_per_tree, strict=True)
    columns = None if model._max_features == table.width else model.estimators_features_
    forest = forest_of(model.estimators_, [depth + rest - 1 for depth, rest in lengths], columns)
    usual = len(model.estimators_) * float(_average_path_length([model._max_samples])[0])
    depths = forest.scores(b, rounded(b, table))
    relative = depths / usual if usual else depths * 0 + 1
    return detected(b, -float(model.offset_) - b.Exp(relative * -np.log(2)))


@op("RandomTreesEmbedding")
def embedding(b: Builder, model: Any, *, table: Table) -> Table:
    """Each leaf that training reached has a column, and adds 1 to it."""
    trees, reached = model.estimators_, model.one_hot_encoder_.categories_
    forest = forest_of(trees, [np.zeros(tree.tree_.node_count) for tree in trees])
    nodes = np.concatenate(
        [root + leaves for root, leaves in zip(forest.roots, reached, strict=True)]
    )
    columns = np.zeros(len(forest.left), np.int64)
    columns[nodes] = np.arange(len(nodes))
    x = rounded(b, table)
    places = b.Gather(columns[forest.left < 0], forest.leaves(b, x))
    y = scattered(b, places, b.full(b.shape(places), 1, x.dtype), len(nodes), add=False)
    return Table([y], is_sparse=model.sparse_output, further=_routes(b, model, forest, x))


def each_tree(b: Builder, trees: Sequence[Any], table: Table) -> Val:
    """The prediction of each regression tree, `[N, trees]`."""
    forest = forest_of(trees, [tree.tree_.value[:, 0, 0] for tree in trees])
    apart = replace(forest, targets=np.arange(len(trees)), n_targets=len(trees))
    return apart.scores(b, rounded(b, table))

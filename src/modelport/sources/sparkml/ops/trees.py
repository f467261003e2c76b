"""Decision trees, random forests and boosted trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, Array, Builder, Val
from modelport.sources.sparkml.columns import Column, Outcome
from modelport.sources.sparkml.outcomes import classified, first_and_rest, opposed, regressed
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.stages import op
from modelport.tabular.forest import Forest
from modelport.tabular.numerics import normalize
from modelport.tabular.predictor import output_count


@dataclass(frozen=True)
class _Trees:
    b: Builder
    forest: Forest
    x: Val
    nodes: Any  # an array of structs, in the forest's order

    def counts(self) -> Array:
        """The weight of each class at each node."""
        return np.asarray(self.nodes.field("impurityStats").flatten()).reshape(len(self.nodes), -1)

    def total(self, values: Array) -> Val:
        return replace(self.forest, value=values).scores(self.b, self.x)


def _load(b: Builder, x: Column, stage: Stage) -> _Trees:
    table = stage.table()
    if "nodeData" in table.column_names:
        nodes, owners = table["nodeData"].combine_chunks(), table["treeID"].to_numpy()
    else:
        nodes, owners = table.to_struct_array().combine_chunks(), np.zeros(len(table), np.int64)
    numbers = np.asarray(nodes.field("id"))
    order = np.lexsort((numbers, owners))
    nodes, sizes = nodes.take(order), np.unique(owners, return_counts=True)[1]
    is_whole = np.array_equal(numbers[order], np.concatenate([np.arange(size) for size in sizes]))
    if not is_whole or len(sizes) != stage.metadata.get("numTrees", 1):
        raise Refusal("some of its nodes or trees are missing from its data")
    left, right = (np.array(nodes.field(side)) for side in ("leftChild", "rightChild"))
    split = nodes.field("split")
    tested = split.field("leftCategoriesOrThreshold")
    values, ends = np.append(tested.values, 0.0), np.asarray(tested.offsets)
    arities = np.asarray(split.field("numCategories"))
    is_set, missing_left = (left >= 0) & (arities >= 0), np.zeros(len(left), bool)
    categories = {}
    for node in np.flatnonzero(is_set).tolist():
        members = values[ends[node] : ends[node + 1]].astype(np.int64)
        # Spark tests for the smaller side, so a value that is no category goes to the larger.
        if len(members) > arities[node] // 2:
            members = np.setdiff1d(np.arange(output_count(int(arities[node]))), members)
            left[node], right[node] = right[node], left[node]
        categories[node] = members
    feature, value = np.asarray(split.field("featureIndex")), np.asarray(nodes.field("prediction"))
    forest = Forest(sizes, left, right, feature, values[ends[:-1]], missing_left, value)
    forest, y = replace(forest, categories=categories).derive(
        b,
        x.vector(b, stage.metadata["numFeatures"]),
        is_set,
        lambda column: b.Where(b.Equal(b.Floor(column), column), column, np.nan),
    )
    return _Trees(b, forest, y, nodes)


def _leaves(stage: Stage, trees: _Trees) -> dict[str, Any]:
    """The column of leaves costs a second pass over the nodes, so it is built only if named."""
    if not stage.params.get("leafCol"):
        return {}
    is_leaf = trees.forest.left < 0
    firsts = np.append(0, np.cumsum(is_leaf))[trees.forest.roots]
    y = trees.b.cast(trees.forest.leaves(trees.b, trees.x) - firsts, DOUBLE)
    return {"leafCol": Column(y, is_vector="numTrees" in stage.metadata)}


def _boosted(stage: Stage, trees: _Trees) -> Val:
    # Spark 3 names these columns by their place.
    numbers, _, weights = (np.asarray(column) for column in stage.table("treesMetadata").columns)
    return trees.total(trees.forest.value * trees.forest.for_nodes(weights[np.argsort(numbers)]))


@op("DecisionTreeClassificationModel", "RandomForestClassificationModel")
def voting_classifier(
    b: Builder, x: Column, *, stage: Stage, op_type: str, thresholds: Sequence[float] = ()
) -> Outcome:
    trees = _load(b, x, stage)
    counts = trees.counts()
    if op_type.startswith("RandomForest"):
        sums = counts.sum(1, keepdims=True)
        counts = counts / np.where(sums == 0, 1, sums)
    raw = trees.total(counts)
    return classified(b, raw, normalize(b, raw), thresholds, **_leaves(stage, trees))


@op("GBTClassificationModel")
def boosted_classifier(
    b: Builder, x: Column, *, stage: Stage, thresholds: Sequence[float] = ()
) -> Outcome:
    trees = _load(b, x, stage)
    margin = _boosted(stage, trees)
    probabilities = first_and_rest(b, margin * 2)
    return classified(b, opposed(b, margin), probabilities, thresholds, **_leaves(stage, trees))


@op("DecisionTreeRegressionModel", "RandomForestRegressionModel")
def averaging_regressor(b: Builder, x: Column, *, stage: Stage) -> Outcome:
    trees = _load(b, x, stage)
    more, count = _leaves(stage, trees), len(trees.forest.sizes)
    if stage.params.get("varianceCol"):
        more["varianceCol"] = Column(trees.total(np.asarray(trees.nodes.field("impurity"))))
    total = trees.total(trees.forest.value)
    return regressed(b, total / count if count > 1 else total, **more)


@op("GBTRegressionModel")
def boosted_regressor(b: Builder, x: Column, *, stage: Stage) -> Outcome:
    trees = _load(b, x, stage)
    return regressed(b, _boosted(stage, trees), **_leaves(stage, trees))

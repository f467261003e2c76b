"""XGBoost's trees as a Forest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import Array
from modelport.tabular.forest import Forest, Split


def forest_of(
    trees: Sequence[Any], targets: Sequence[int], outputs: int, drops: Sequence[float] | None
) -> Forest:
    """`drops` has DART's factor for each tree."""

    def joined(key: str) -> Array:
        return np.concatenate([tree[key] for tree in trees] or [np.zeros(0, np.int32)])

    sizes = np.array([len(tree["left_children"]) for tree in trees], np.int64)
    left, right = joined("left_children"), joined("right_children")
    missing_left, conditions = joined("default_left") > 0, joined("split_conditions")
    categories = {}
    for start, tree in zip((np.cumsum(sizes) - sizes).tolist(), trees, strict=True):
        parts = (tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes"))
        for node, first, count in zip(*parts, strict=True):
            if tree["left_children"][node] >= 0:
                categories[start + node] = tree["categories"][first : first + count]
    # XGBoost sends the members of a set to the right.
    sets = np.array(list(categories), np.int64)
    left[sets], right[sets], missing_left[sets] = right[sets], left[sets], ~missing_left[sets]
    has_vectors = any("base_weights" in tree for tree in trees)
    value = (
        np.concatenate([_vectors(tree, outputs) for tree in trees]) if has_vectors else conditions
    )
    if drops:
        value = (value.T * np.repeat(np.array(drops[: len(trees)], np.float32), sizes)).T
    return Forest(
        sizes,
        left,
        right,
        joined("split_indices"),
        conditions,
        missing_left,
        value,
        Split.LT,
        categories,
        np.array(targets[: len(trees)], np.int64),
        outputs,
        rows if len(rows := joined("sum_hessian")) == len(left) else None,
    )


def _vectors(tree: Any, outputs: int) -> Array:
    """Since version 3.2, a vector leaf keeps its row of `leaf_weights` as its right child."""
    if "leaf_weights" not in tree:
        return np.array(tree["base_weights"], np.float32).reshape(-1, outputs)
    rows = np.where(tree["left_children"] < 0, tree["right_children"], 0)
    return np.array(tree["leaf_weights"], np.float32).reshape(-1, outputs)[rows]

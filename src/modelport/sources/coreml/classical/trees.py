"""A `Forest` from Core ML's list of nodes, which may be in any order."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.tabular.forest import Forest

MAX_CELLS = 2**28
_LEAF = 6  # the other behaviours have the numbers of `Split`


def forest_of(ensemble: Any) -> Forest:
    nodes, width = list(ensemble.nodes), ensemble.numPredictionDimensions
    if not nodes or not 0 < len(nodes) * width <= MAX_CELLS:
        raise Refusal(f"it cannot have {len(nodes)} nodes and {width} outputs")
    children = {
        (node.treeId, child)
        for node in nodes
        if node.nodeBehavior != _LEAF
        for child in (node.trueChildNodeId, node.falseChildNodeId)
    }
    nodes.sort(key=lambda node: (node.treeId, (node.treeId, node.nodeId) in children))
    places = {(node.treeId, node.nodeId): place for place, node in enumerate(nodes)}
    _, roots, sizes = np.unique(
        np.array([node.treeId for node in nodes], np.uint64), return_index=True, return_counts=True
    )
    if (
        len(places) != len(nodes)
        or children - places.keys()
        or len(places) - len(children) != len(roots)
    ):
        raise Refusal("its nodes do not form trees with one root each")
    split = np.array([node.nodeBehavior for node in nodes], np.uint8)
    is_leaf, starts = split == _LEAF, np.repeat(roots, sizes)
    left = np.array([places.get((n.treeId, n.trueChildNodeId), 0) for n in nodes]) - starts
    right = np.array([places.get((n.treeId, n.falseChildNodeId), 0) for n in nodes]) - starts
    value = np.zeros((len(nodes), width))
    for place in np.flatnonzero(is_leaf).tolist():
        for entry in nodes[place].evaluationInfo:
            if entry.evaluationIndex >= width:
                raise Refusal(f"a leaf adds to an output that is not among its {width}")
            value[place, entry.evaluationIndex] += entry.evaluationValue
    features = np.array([min(node.branchFeatureIndex, 2**31) for node in nodes])
    forest = Forest(
        sizes,
        np.where(is_leaf, -1, left),
        np.where(is_leaf, -1, right),
        np.where(is_leaf, 0, features),
        np.array([node.branchFeatureValue for node in nodes]),
        np.array([node.missingValueTracksTrueChild for node in nodes]),
        value,
        np.where(is_leaf, 0, split).astype(np.uint8),
        n_targets=width,
    )
    if sum(map(len, forest.levels())) != len(nodes):
        raise Refusal("some of its nodes are in none of its trees")
    return forest

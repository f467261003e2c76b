"""The sum of LightGBM's trees, with its rules for zeros, NaN, categories and linear leaves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from modelport.ir import Array, Builder, Val
from modelport.ops.arithmetic import trunc
from modelport.sources.lightgbm.document import Document
from modelport.tabular.forest import Forest, set_bits

ZERO = float(np.float32(1e-35))  # LightGBM reads all that is this small as 0
CATEGORICAL, DEFAULT_LEFT = 1, 2  # bits of `decision_type`; the next two say what is missing
_NOTHING_MISSING, _ZERO_MISSING = 0, 1


def raw_scores(
    b: Builder, document: Document, x: Val, outputs: int
) -> tuple[Val, Callable[[], Val]]:
    """The sums, and how to get the leaf of each tree."""
    if len(document.trees) % outputs:
        raise ValueError(f"its {len(document.trees)} trees are no whole rounds of {outputs}")
    leaves = np.array([int(tree["num_leaves"]) for tree in document.trees], np.int64)
    values = document.numbers("leaf_value", leaves, np.float64)
    forest, decisions = _forest(document, leaves, values, outputs)
    is_set = decisions & CATEGORICAL > 0
    forest, tested = forest.derive(b, x, is_set, partial(trunc, b))
    forest, tested = forest.derive(
        b,
        tested,
        (decisions >> 2 & 3 == _ZERO_MISSING) & ~is_set,
        lambda column: b.Where(b.Abs(column) <= ZERO, np.nan, column),
    )
    numbers = partial(forest.leaf_numbers, b, tested)
    if not any(tree.get("is_linear") == "1" for tree in document.trees):
        return forest.scores(b, tested), numbers
    each = _linear_leaves(b, document, leaves, values, forest.leaves(b, tested), x)
    rounds = b.reshape(each, b.dim(x, 0), len(leaves) // outputs, outputs)
    return b.ReduceSum(rounds, [1], keepdims=0), numbers


def _forest(document: Document, leaves: Array, values: Array, outputs: int) -> tuple[Forest, Array]:
    """Each tree has its splits first and then its leaves. Also gives each node's decision type."""
    forks, sizes = leaves - 1, 2 * leaves - 1
    read = partial(document.numbers, counts=forks, dtype=np.int64)
    is_fork = np.repeat(np.tile([True, False], len(leaves)), np.c_[forks, leaves].ravel())

    def spread(numbers: Array, filler: int = 0, mask: Array = is_fork) -> Array:
        nodes = np.full(len(mask), filler, numbers.dtype)
        nodes[mask] = numbers
        return nodes

    def children(key: str) -> Array:
        stated = read(key)
        return spread(np.where(stated < 0, np.repeat(forks, forks) + ~stated, stated), -1)

    decisions = spread(read("decision_type"))
    thresholds = spread(document.numbers("threshold", forks, np.float64))
    is_set = decisions & CATEGORICAL > 0
    categories = _categories(document, sizes, np.flatnonzero(is_set), thresholds)
    thresholds[(thresholds >= 0) & (thresholds < ZERO)] = ZERO
    thresholds[(thresholds < 0) & (thresholds >= -ZERO)] = np.nextafter(-ZERO, -1)
    nan_as_zero = decisions >> 2 & 3 == _NOTHING_MISSING
    rows = None
    if all(tree.get("leaf_count") for tree in document.trees):
        rows = spread(read("internal_count"))
        rows[~is_fork] = document.numbers("leaf_count", leaves, np.int64)
    forest = Forest(
        sizes,
        children("left_child"),
        children("right_child"),
        spread(read("split_feature")),
        thresholds,
        np.where(nan_as_zero, thresholds >= 0, decisions & DEFAULT_LEFT > 0) & ~is_set,
        spread(values, mask=~is_fork),
        categories=categories,
        targets=np.arange(len(leaves)) % outputs,
        n_targets=outputs,
        rows=rows,
    )
    return forest, decisions


def _categories(
    document: Document, sizes: Array, nodes: Array, thresholds: Array
) -> dict[int, Array]:
    """The threshold of a categorical split is the number of one of its tree's sets."""
    owners = np.searchsorted(np.cumsum(sizes), nodes, "right").tolist()
    sets = {owner: _sets(document.trees[owner], owner) for owner in set(owners)}
    return {
        node: sets[owner][int(thresholds[node])]
        for node, owner in zip(nodes.tolist(), owners, strict=True)
    }


def _sets(tree: dict[str, str], number: int) -> list[Array]:
    if "cat_members" in tree:  # a dump lists them
        return [np.array(members.split("||"), np.int64) for members in tree["cat_members"].split()]
    bounds = np.fromstring(tree["cat_boundaries"], np.int64, sep=" ")
    words = np.fromstring(tree["cat_threshold"], np.uint32, sep=" ")
    if bounds[-1] != len(words):
        raise ValueError(f"tree {number} needs {bounds[-1]} numbers in its cat_threshold")
    return list(map(set_bits, np.split(words, bounds[1:-1])))


def _linear_leaves(
    b: Builder, document: Document, leaves: Array, values: Array, reached: Val, x: Val
) -> Val:
    """What each tree gives, `[N, trees]`. A leaf that reads a NaN gives its constant value."""
    is_linear = np.array([tree.get("is_linear") == "1" for tree in document.trees])
    fitted = np.repeat(is_linear, leaves)
    constants, counts = values.copy(), np.zeros(len(values), np.int64)
    constants[fitted] = document.numbers("leaf_const", leaves * is_linear, np.float64)
    counts[fitted] = document.numbers("num_features", leaves * is_linear, np.int64)
    terms = np.add.reduceat(counts, np.cumsum(leaves) - leaves)
    used = document.numbers("leaf_features", terms, np.int64)
    if np.any((used < 0) | (used >= x.size(1))) or counts.min() < 0 or counts.max() > x.size(1):
        raise ValueError("a linear leaf reads a feature that does not exist")
    # Short leaves are filled up with an added column of zeros.
    width = max(int(counts.max()), 1)
    is_term = np.arange(width) < counts[:, None]
    features, weights = np.full(is_term.shape, x.size(1)), np.zeros(is_term.shape)
    features[is_term], weights[is_term] = used, document.numbers("leaf_coeff", terms, np.float64)
    rows = b.dim(x, 0)
    wanted = b.reshape(b.Gather(features, reached), rows, len(leaves) * width)
    inputs = b.GatherElements(b.pad(x, [0, 0], [0, 1]), wanted, axis=1)
    products = b.reshape(inputs, rows, len(leaves), width) * b.Gather(weights, reached)
    linear = b.ReduceSum(products, [2], keepdims=0) + b.Gather(constants, reached)
    return b.Where(b.IsNaN(linear), b.Gather(values, reached), linear)

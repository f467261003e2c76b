"""The trees of the old and the new operators in one form: forks that compare in three ways."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Array
from modelport.tabular.ensemble import Split

BELOW, EQUAL, ABOVE, MISSING = range(4)

_OLD_MODES = [f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
# For each kind of split, whether a value below, on and above the threshold passes it.
_PASSES = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0]])


@dataclass(frozen=True)
class Forks:
    """Among roots and children, leaf `i` is written `~i`."""

    roots: Array
    feature: Array
    threshold: Array
    children: Array  # [forks, 4]: where a value goes that is below, equal, above or missing
    weights: Array  # [leaves, K]
    targets: Array  # [leaves, K]: the output that each weight goes to, or -1

    def for_float32(self) -> Forks:
        """With thresholds in float32, which divide all values of that type just as before."""
        with np.errstate(over="ignore"):
            rounded = self.threshold.astype(np.float32)
        too_high, children = rounded > self.threshold, self.children.copy()
        is_lower = too_high | (rounded < self.threshold)
        rounded[too_high] = np.nextafter(rounded[too_high], np.float32(-np.inf))
        children[is_lower, EQUAL] = children[is_lower, BELOW]
        return replace(self, threshold=rounded, children=children)

    def survey(self) -> tuple[int, Array]:
        """The most forks on a way to a leaf, and pairs of a tree and a leaf that it reaches."""
        tree, place = np.arange(len(self.roots)), self.roots
        reached, count = [], len(self.feature) + len(self.weights)
        for depth in range(len(self.feature) + 1):
            is_fork = place >= 0
            reached.append(np.c_[tree[~is_fork], ~place[~is_fork]])
            if not is_fork.any():
                return depth, np.concatenate(reached)
            following = self.children[place[is_fork]] + len(self.weights)
            pairs = np.sort(tree[is_fork, None] * count + following, axis=None)
            tree, place = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], count)
            place -= len(self.weights)
        raise Refusal("its trees hold a cycle")


def _children(split: Array, true: Array, false: Array, missing_true: Array) -> Array:
    passes = np.c_[_PASSES[split], (missing_true != 0) | (split == Split.NE)]
    return np.where(passes, true[:, None], false[:, None])


def _listed(attrs: dict[str, Any], name: str, count: int) -> Array:
    values = np.asarray(attrs.get(name, ()), np.int64)
    return values if values.size else np.zeros(count, np.int64)


def of_ensemble(attrs: dict[str, Any]) -> Forks:
    """From the attributes of TreeEnsemble."""
    split = np.asarray(attrs["nodes_modes"], np.int64)
    true, false = (
        np.where(attrs[f"nodes_{side}leafs"], ~ids, ids)
        for side in ("true", "false")
        for ids in [np.asarray(attrs[f"nodes_{side}nodeids"], np.int64)]
    )
    missing_true = _listed(attrs, "nodes_missing_value_tracks_true", len(split))
    forks = Forks(
        np.asarray(attrs["tree_roots"], np.int64),
        np.asarray(attrs["nodes_featureids"], np.int64),
        attrs["nodes_splits"],
        _children(split, true, false, missing_true),
        attrs["leaf_weights"][:, None],
        np.asarray(attrs["leaf_targetids"], np.int64)[:, None],
    )
    tests = np.flatnonzero(split == Split.MEMBER)
    return _with_searches(forks, tests, true, attrs["membership_values"]) if tests.size else forks


def _with_searches(forks: Forks, tests: Array, true: Array, members: Array) -> Forks:
    """Each test of membership becomes a binary search, with a new fork for each member."""
    is_end = np.isnan(members)
    owner, members = (np.cumsum(is_end) - is_end)[~is_end], members[~is_end]
    members = members[np.lexsort((members, owner))]
    first, sizes = len(forks.feature), np.bincount(owner, minlength=len(tests))
    children = np.concatenate([forks.children, forks.children[tests[owner]]])
    children[first:, EQUAL] = true[tests[owner]]
    high = np.cumsum(sizes)[sizes > 0]
    low = high - sizes[sizes > 0]
    entry = np.arange(len(children))
    entry[tests[sizes > 0]] = first + (low + high) // 2
    while low.size:
        middle = (low + high) // 2
        halves = {BELOW: (low, middle), ABOVE: (middle + 1, high)}
        for way, (start, end) in halves.items():
            children[first + middle[start < end], way] = first + (start + end)[start < end] // 2
        low, high = np.r_[low, middle + 1], np.r_[middle, high]
        low, high = low[low < high], high[low < high]
    return Forks(
        entry[forks.roots],
        np.r_[forks.feature, forks.feature[tests[owner]]],
        np.r_[forks.threshold, members],
        np.where(children < 0, children, entry[np.maximum(children, 0)]),
        forks.weights,
        forks.targets,
    )


def old_numbers(attrs: dict[str, Any], name: str) -> Array:
    """An attribute that is a list of float32, or a tensor under another name."""
    return np.ravel(attrs.get(f"{name}_as_tensor", np.array(attrs.get(name, ()), np.float32)))


def of_old_ensemble(attrs: dict[str, Any], prefix: str) -> Forks:
    """From TreeEnsembleRegressor, whose prefix is "target", or the classifier, with "class"."""
    trees, ids = (np.asarray(attrs[f"nodes_{name}"], np.int64) for name in ("treeids", "nodeids"))
    modes = np.array(attrs["nodes_modes"])
    is_fork = modes != "LEAF"
    numbers = np.where(is_fork, np.cumsum(is_fork) - 1, -np.cumsum(~is_fork))
    keys = trees << 32 | ids
    order = np.argsort(keys)

    def numbered(own_trees: Any, own_ids: Any) -> Array:
        wanted = np.asarray(own_trees, np.int64) << 32 | np.asarray(own_ids, np.int64)
        found = order[np.searchsorted(keys, wanted, sorter=order) % len(keys)]
        if np.any(keys[found] != wanted):
            raise Refusal("it names a node that its tree lacks")
        return np.asarray(numbers[found])

    if unknown := set(modes[is_fork].tolist()) - set(_OLD_MODES):
        raise Refusal(f"its nodes have the unknown modes {sorted(unknown)}")
    split = (modes[is_fork, None] == np.array(_OLD_MODES)).argmax(1)
    true, false = (
        numbered(trees[is_fork], np.asarray(attrs[f"nodes_{side}nodeids"])[is_fork])
        for side in ("true", "false")
    )
    missing_true = _listed(attrs, "nodes_missing_value_tracks_true", len(ids))[is_fork]
    leaf = ~numbered(attrs[f"{prefix}_treeids"], attrs[f"{prefix}_nodeids"])
    entries = np.argsort(leaf, kind="stable")[np.sum(leaf < 0) :]  # a fork's weights do not count
    leaf = leaf[entries]
    slot = np.arange(len(leaf)) - np.searchsorted(leaf, leaf)
    listed = old_numbers(attrs, f"{prefix}_weights")
    weights = np.zeros((np.sum(~is_fork), slot.max(initial=0) + 1), listed.dtype)
    targets = np.full(weights.shape, -1)
    weights[leaf, slot] = listed[entries]
    targets[leaf, slot] = np.asarray(attrs[f"{prefix}_ids"])[entries]
    return Forks(
        numbers[np.sort(np.unique(trees, return_index=True)[1])],
        np.asarray(attrs["nodes_featureids"], np.int64)[is_fork],
        old_numbers(attrs, "nodes_values")[is_fork],
        _children(split, true, false, missing_true),
        weights,
        targets,
    )

"""`Forest`: decision trees as whole arrays, and what they compute."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal
from modelport.ir import INT64, Array, Builder, Val
from modelport.tabular.ensemble import Ensemble, Split
from modelport.tabular.numerics import before_widening

__all__ = ["Forest", "Split", "set_bits"]

MAX_DEPTH = 10_000  # ONNX Runtime loads a tree by recursion
_WHOLE_FLOATS = 2**24  # float32 holds every whole number up to here


@dataclass(frozen=True)
class Forest:
    """Trees laid end to end, each with its root first. The arrays hold one entry for each node.

    `left` and `right` count from the tree's own root, and `left` is negative at a leaf.
    `value` is `[nodes]`, or `[nodes, n_targets]` if every leaf adds to all targets.
    `categories` makes a node, by its place in the arrays, send the listed integers left. Its column
    must hold integers or NaN, since runtimes differ on fractions: see `derive`.
    """

    sizes: Array  # the number of nodes of each tree
    left: Array
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array  # where NaN goes
    value: Array
    split: Split | Array = Split.LE
    categories: Mapping[int, Any] = field(default_factory=dict)
    targets: Array | None = None  # with scalar leaves, the target of each tree; None means 0
    n_targets: int = 1
    rows: Array | None = None  # how much of the training data reached each node; a hint for speed

    @staticmethod
    def join(parts: Sequence[Forest]) -> Forest:
        """The trees of several forests, in order."""
        starts = np.cumsum([0, *(len(part.left) for part in parts)]).tolist()
        names = ("sizes", "left", "right", "feature", "threshold", "missing_left", "value")
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in names
        }
        return Forest(
            **arrays,
            split=np.concatenate([part._splits() for part in parts]),
            categories={
                start + node: members
                for start, part in zip(starts, parts, strict=False)
                for node, members in part.categories.items()
            },
            targets=np.concatenate([part._tree_targets() for part in parts]),
            n_targets=max(part.n_targets for part in parts),
        )

    @property
    def roots(self) -> Array:
        return np.asarray(np.cumsum(self.sizes) - self.sizes, np.int64)

    def for_nodes(self, per_tree: Any) -> Array:
        """One entry for each node, from one for each tree."""
        return np.repeat(per_tree, self.sizes, axis=0)

    def levels(self) -> list[Array]:
        """The nodes at each depth. This proves that the arrays describe trees."""
        count = len(self.left)
        arrays = (self.right, self.feature, self.threshold, self.missing_left, self.value)
        if np.any(self.sizes < 1) or {int(np.sum(self.sizes)), *map(len, arrays)} != {count}:
            raise _damaged("its trees have arrays of different lengths")
        starts, sizes = self.for_nodes(self.roots), self.for_nodes(self.sizes)
        levels: list[Array] = []
        level, reached = self.roots, 0
        seen = np.zeros(count, bool)
        while level.size and reached <= count:
            if len(levels) > MAX_DEPTH:
                raise ModelportError(f"a tree is more than {MAX_DEPTH} levels deep")
            levels.append(level)
            seen[level], reached = True, reached + level.size
            forks = level[self.left[level] >= 0]
            children = np.stack([self.left[forks], self.right[forks]], 1)
            if np.any((children < 1) | (children >= sizes[forks, None])):
                raise _damaged("a node's child lies outside its tree")
            level = (children + starts[forks, None]).ravel()
        if reached != seen.sum():
            raise _damaged("a tree reaches one of its nodes twice")
        return levels

    def derive(
        self, b: Builder, x: Val, nodes: Array, change: Callable[[Val], Val]
    ) -> tuple[Forest, Val]:
        """Make the nodes of a mask test `change` of their columns, which are appended to `x`."""
        forks = self.left >= 0
        nodes = nodes & forks
        if not nodes.any():
            return self, x
        if np.array_equal(nodes, forks):
            return self, change(x)
        self._check_features(x, forks)
        used, places = np.unique(self.feature[nodes], return_inverse=True)
        feature = self.feature.astype(np.int64)
        feature[nodes] = x.size(1) + places
        changed = change(b.Gather(x, used.astype(np.int64), axis=1))
        return replace(self, feature=feature), b.concat([x, changed], 1)

    def scores(self, b: Builder, x: Val, base: Any = 0.0) -> Val:
        """`base` plus the sum of the leaves that each row reaches, as `[N, n_targets]`."""
        dtype = x.dtype.numpy()
        width = self.n_targets if self.value.ndim == 1 else self.value.shape[1]
        offsets = np.broadcast_to(np.asarray(base, dtype).ravel(), width)
        if not len(self.sizes):
            return b.Expand(offsets, b.vector(b.dim(x, 0), width))
        nodes, value = self._reachable(), self.value.astype(dtype)
        if value.ndim == 1 or width == 1:
            value, targets = value.ravel(), self._tree_targets()
            if len(targets) != len(self.sizes) or np.any((targets < 0) | (targets >= width)):
                raise _damaged("a tree adds to an output that does not exist")
            # In the first tree's leaves, the base is added in the order that the libraries use.
            covered, first = np.unique(targets, return_index=True)
            added = np.zeros(len(self.sizes), dtype)
            added[first] = offsets[covered]
            offsets = np.where(np.isin(np.arange(width), covered), 0, offsets).astype(dtype)
            value += self.for_nodes(added)
            total = self._ensemble(b, x, nodes, value, self.for_nodes(targets), width)
        elif np.count_nonzero(value[self.left < 0], axis=1).max() <= 1:
            total = self._ensemble(b, x, nodes, value.sum(1), np.abs(value).argmax(1), width)
        else:
            # An ONNX leaf holds one number. CumSum adds tree by tree, so ties stay ties.
            rows = b.Gather(b.buffer(b.scoped("leaves"), value[self.left < 0]), self.leaves(b, x))
            total = (b.CumSum(rows, 1) if len(self.sizes) > 1 else rows)[:, -1]
        return total + offsets if offsets.any() else total

    def leaves(self, b: Builder, x: Val) -> Val:
        """The leaf that each row reaches in each tree, `[N, trees]`. Leaves count through all."""
        before: Array = np.cumsum(self.left < 0) - (self.left < 0)
        if before[-1] < _WHOLE_FLOATS:
            return self.numbered(b, x, before)
        return self.leaf_numbers(b, x) + before[self.roots]

    def numbered(self, b: Builder, x: Val, numbers: Array) -> Val:
        """The number of the node at which each row ends in each tree, `[N, trees]`."""
        trees = self.for_nodes(np.arange(len(self.sizes)))
        x = before_widening(x)  # half the size, and the thresholds are rounded to match
        weights = numbers.astype(x.dtype.numpy())
        return b.cast(
            self._ensemble(b, x, self._reachable(), weights, trees, len(self.sizes)), INT64
        )

    def node_numbers(self, b: Builder, x: Val) -> Val:
        """`numbered`, by the node's place in its tree."""
        return self.numbered(b, x, np.arange(len(self.left)) - self.for_nodes(self.roots))

    def leaf_numbers(self, b: Builder, x: Val) -> Val:
        """`numbered`, by the leaf's place among those of its tree."""
        before: Array = np.cumsum(self.left < 0) - (self.left < 0)
        return self.numbered(b, x, before - self.for_nodes(before[self.roots]))

    def paths(self, b: Builder, x: Val) -> Val:
        """1 for each node that a row passes, `[N, nodes]`.

        From left to right, the leaves below a node have consecutive numbers.
        """
        starts, levels = self.for_nodes(self.roots), self.levels()
        forks = [level[self.left[level] >= 0] for level in levels]
        left, right = self.left + starts, self.right + starts
        count, first = (self.left < 0).astype(np.int64), np.zeros(len(self.left), np.int64)
        for level in reversed(forks):
            count[level] = count[left[level]] + count[right[level]]
        for level in forks:
            first[left[level]], first[right[level]] = (
                first[level],
                first[level] + count[left[level]],
            )
        trees = self.for_nodes(np.arange(len(self.sizes)))
        reached = b.Gather(self.numbered(b, x, first), trees, axis=1)
        return b.cast((reached >= first) & (reached < first + count), INT64)

    def _reachable(self) -> Array:
        reached = np.zeros(len(self.left), bool)
        reached[np.concatenate(self.levels())] = True
        return reached

    def _splits(self) -> Array:
        return np.broadcast_to(np.asarray(self.split, np.uint8), len(self.left))

    def _tree_targets(self) -> Array:
        return np.zeros(len(self.sizes), np.int64) if self.targets is None else self.targets

    def _check_features(self, x: Val, forks: Array) -> None:
        used = self.feature[forks]
        if used.size and not 0 <= used.min() <= used.max() < x.size(1):
            raise Refusal(f"a tree tests a feature that is not among the {x.size(1)} it is given")

    def _ensemble(
        self, b: Builder, x: Val, nodes: Array, weights: Array, targets: Array, width: int
    ) -> Val:
        is_leaf = self.left < 0
        forks, leaves = np.flatnonzero(nodes & ~is_leaf), np.flatnonzero(nodes & is_leaf)
        self._check_features(x, forks)
        numbers = np.zeros(len(is_leaf), np.int32)
        numbers[forks], numbers[leaves] = np.arange(len(forks)), ~np.arange(len(leaves))
        starts = self.for_nodes(self.roots)[forks]
        left, right = self.left[forks] + starts, self.right[forks] + starts
        sets = np.flatnonzero(np.isin(forks, list(self.categories))).tolist()
        ensemble = Ensemble(
            roots=numbers[self.roots],
            feature=self.feature[forks].astype(np.int32),
            split=self._splits()[forks],
            threshold=self.threshold[forks],
            missing_true=self.missing_left[forks].astype(bool),
            true=numbers[left],
            false=numbers[right],
            members={index: self.categories[int(forks[index])] for index in sets},
            weights=weights[leaves],
            targets=targets[leaves],
        )
        usually_true = None if self.rows is None else self.rows[left] > self.rows[right]
        return ensemble.emit(b, x, width, usually_true)


def set_bits(words: Array) -> Array:
    """The members of a bitset whose unsigned words each start at their lowest bit."""
    little = np.ascontiguousarray(words, words.dtype.newbyteorder("<"))
    return np.flatnonzero(np.unpackbits(little.view(np.uint8), bitorder="little"))


def _damaged(cause: str) -> ModelportError:
    return ModelportError(f"the model is damaged: {cause}")

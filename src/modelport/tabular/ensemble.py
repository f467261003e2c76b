"""The TreeEnsemble node, in the form that ONNX Runtime runs exactly and fast."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from modelport.ir import Array, Builder, Val
from modelport.ir import graph as ir
from modelport.ir.schemas import ML
from modelport.ir.tensors import from_array

MIN_MIRRORED = 2000  # forks; a smaller forest lies in the processor's cache anyway


class Split(IntEnum):
    """The test that sends a row to the left child. The numbers are ONNX's."""

    LE = 0
    LT = 1
    GE = 2
    GT = 3
    EQ = 4
    NE = 5
    MEMBER = 6


@dataclass
class Ensemble:
    """Forks and leaves, numbered apart. Among roots and children, leaf `i` is written `~i`."""

    roots: Array
    feature: Array
    split: Array
    threshold: Array
    missing_true: Array
    true: Array
    false: Array
    members: dict[int, Any]
    weights: Array
    targets: Array

    def emit(self, b: Builder, x: Val, width: int, usually_true: Array | None) -> Val:
        """Add the node. This changes the arrays."""
        self._round_thresholds(x.dtype.numpy())
        sets = self._sets()
        # NaN passes a test for inequality whatever its route, so equality is tested instead.
        self._swap(self.split == Split.NE)
        self.split[self.split == Split.NE] = Split.EQ
        is_worthwhile = len(self.split) >= MIN_MIRRORED and x.size(1) <= 4 * len(self.roots)
        if usually_true is not None and is_worthwhile:
            x = self._mirror(b, x, usually_true)
        self._split_bare_leaves()
        self._tell_branches_apart()
        lists = {"tree_roots": self.roots, "nodes_featureids": self.feature}
        for side, children in (("true", self.true), ("false", self.false)):
            lists[f"nodes_{side}nodeids"] = np.maximum(children, ~children)
            lists[f"nodes_{side}leafs"] = children < 0
        lists["leaf_targetids"] = self.targets
        if self.missing_true.any():
            lists["nodes_missing_value_tracks_true"] = self.missing_true
        tensors = {
            "nodes_modes": self.split,
            "nodes_splits": self.threshold,
            "leaf_weights": self.weights,
        }
        # Inference copies every attribute twice only to learn the shape, so it is shown one fork.
        first = {name: array[:1] for name, array in (lists | tensors).items()}
        [y] = b.emit("TreeEnsemble", [x], {"n_targets": width, **first}, domain=ML)
        if (node := y.value.producer()) is not None:
            for name, array in lists.items():
                node.attributes.add(
                    ir.Attr(name, ir.AttributeType.INTS, tuple(array.astype(np.int64).data))
                )
            if sets.size:
                tensors["membership_values"] = sets
            for name, array in tensors.items():
                node.attributes.add(ir.Attr(name, ir.AttributeType.TENSOR, from_array(array)))
        return b.declare(y, x.dtype, (x.dims[0], width))

    def _round_thresholds(self, dtype: np.dtype[Any]) -> None:
        """Rounded the right way, a threshold divides the narrower floats just as before."""
        exact = self.threshold
        with np.errstate(over="ignore"):
            rounded = self.threshold = exact.astype(dtype)
        if dtype != exact.dtype:
            down = np.isin(self.split, (Split.LE, Split.GT)) & (rounded > exact)
            up = np.isin(self.split, (Split.LT, Split.GE)) & (rounded < exact)
            rounded[down] = np.nextafter(rounded[down], dtype.type(-np.inf))
            rounded[up] = np.nextafter(rounded[up], dtype.type(np.inf))
            rounded[np.isin(self.split, (Split.EQ, Split.NE)) & (rounded != exact)] = np.nan

    def _swap(self, forks: Array) -> None:
        self.true[forks], self.false[forks] = self.false[forks], self.true[forks]
        self.missing_true ^= forks

    def _sets(self) -> Array:
        """The members of the sets, each set ended by NaN. An empty set is a test that all fail."""
        parts: list[Any] = [[]]
        for fork, listed in self.members.items():
            values = np.unique(listed)
            self.split[fork] = Split.MEMBER if values.size else Split.LT
            self.threshold[fork] = 0 if values.size else -np.inf
            parts += [values, [np.nan]] if values.size else []
        return np.concatenate(parts).astype(self.threshold.dtype)

    def _mirror(self, b: Builder, x: Val, forks: Array) -> Val:
        """Make these forks test the negated column, so that most rows take the false branch.

        ONNX Runtime stores that branch next to its fork, and is fastest with one kind of test.
        """
        limits, sizes = np.finfo(self.threshold.dtype), np.abs(self.threshold)
        forks = forks & (self.split <= Split.LT) & (sizes > limits.tiny) & (sizes < limits.max)
        beyond = np.where(self.split[forks] == Split.LE, -np.inf, np.inf).astype(sizes.dtype)
        self.threshold[forks] = np.nextafter(-self.threshold[forks], beyond)
        self.feature[forks] += x.size(1)
        self._swap(forks)
        return b.concat([x, -x], 1)

    def _tell_branches_apart(self) -> None:
        """ONNX Runtime before 1.24 takes a root for a leaf if its two branches have one number.

        That happens where a leaf has the number of the fork beside it, so the leaf gets a copy.
        """
        roots = self.roots[self.true[self.roots] == ~self.false[self.roots]]
        leaves = ~np.minimum(self.true[roots], self.false[roots])
        copies = ~np.arange(len(self.weights), len(self.weights) + len(roots))
        for side in (self.true, self.false):
            side[roots] = np.where(side[roots] < 0, copies, side[roots])
        self.weights = np.concatenate([self.weights, self.weights[leaves]])
        self.targets = np.concatenate([self.targets, self.targets[leaves]])

    def _split_bare_leaves(self) -> None:
        """A tree without a fork needs one. ONNX Runtime wants two distinct leaves under it."""
        is_bare = self.roots < 0
        if not is_bare.any():
            return
        leaves, added = ~self.roots[is_bare], np.arange(is_bare.sum())
        self.roots[is_bare] = len(self.split) + added
        more = {
            "feature": 0,
            "split": Split.LT if Split.LT in self.split else Split.LE,
            "threshold": 0,
            "missing_true": False,
            "true": ~leaves,
            "false": ~(len(self.weights) + added),
            "weights": self.weights[leaves],
            "targets": self.targets[leaves],
        }
        for name, values in more.items():
            old = getattr(self, name)
            new = np.broadcast_to(values, len(added)).astype(old.dtype)
            setattr(self, name, np.append(old, new))

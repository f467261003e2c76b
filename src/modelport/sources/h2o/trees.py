"""H2O's compressed trees as a Forest.

A fork is its flags, its column, the way of missing values, its threshold or set, the length of
its left subtree, and then both subtrees. A leaf is a float, which its parent's flags announce.
"""

from __future__ import annotations

import struct

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Array
from modelport.sources.h2o.mojo import Mojo
from modelport.tabular.forest import Forest, Split
from modelport.tabular.predictor import output_count

_SKIP_BYTES, _TEST, _LEFT_IS_LEAF, _RIGHT_IS_LEAF = 0x03, 0x0C, 0x30, 0xC0
_SMALL_SET, _LARGE_SET = 0x08, 0x0C
_MISSING_AGAINST_REST, _MISSING_LEFT = 1, (2, 4)
_NO_COLUMN = 0xFFFF


def forest_of(mojo: Mojo) -> Forest:
    has_one = mojo.n_classes == 2 and not mojo.flag("binomial_double_trees")
    width = output_count(int(mojo.info.get("n_trees_per_class", 1 if has_one else mojo.n_classes)))
    # A class that training never saw has no trees at all.
    prefixes = {name.partition("_")[0] for name in mojo.files}
    classes = [k for k in range(width) if f"trees/t{k:02}" in prefixes] or [0]
    nodes, sizes, targets = _Nodes(mojo), [], []
    for target in classes:
        for index in range(int(mojo.info["n_trees"])):
            name = f"trees/t{target:02}_{index:03}.bin"
            try:
                sizes.append(nodes.add_tree(mojo.blob(name)))
            except (struct.error, ValueError) as error:
                raise ModelportError(f"the MOJO's tree {quoted(name)} is damaged") from error
            targets.append(target)
    table = np.array(nodes.rows, float).reshape(-1, 6).T
    left, right, feature, missing_left, split = table[:5].astype(np.int64)
    return Forest(
        np.array(sizes, np.int64),
        left,
        right,
        feature,
        table[5],
        missing_left,
        table[5],
        split.astype(np.uint8),
        nodes.categories,
        np.array(targets, np.int64),
        width,
    )


class _Nodes:
    """Each row is: left, right, column, whether NaN goes left, test, threshold or leaf value."""

    def __init__(self, mojo: Mojo) -> None:
        order = ">" if mojo.info.get("endianness") == "BIG_ENDIAN" else "<"
        self.rows: list[list[float]] = []
        self.categories: dict[int, Array] = {}
        self._mojo = mojo
        self._head, self._float = struct.Struct(f"{order}BHB"), struct.Struct(f"{order}f")
        self._range = struct.Struct(f"{order}HI" if mojo.version >= 1.2 else f"{order}HH")

    def add_tree(self, content: bytes) -> int:
        rows, root = self.rows, len(self.rows)
        is_bare = self._head.unpack_from(content)[1] == _NO_COLUMN
        at = 3 if is_bare else 0
        pending = [([0.0], 0, is_bare)]  # a parent, its slot for this child, and if that is a leaf
        while pending:
            parent, slot, is_leaf = pending.pop()
            parent[slot] = len(rows) - root
            if is_leaf:
                rows.append([-1, -1, 0, 0, Split.LT, *self._float.unpack_from(content, at)])
                at += 4
                continue
            flags, column, way = self._head.unpack_from(content, at)
            row: list[float] = [0, 0, column, way in _MISSING_LEFT, Split.LT, 0]
            at, is_swapped = at + 4, False
            if way == _MISSING_AGAINST_REST:
                row[4:] = Split.LE, np.inf
            elif flags & _TEST:
                goes_left, at = self._set(content, at, flags & _TEST, column, bool(row[3]))
                is_swapped = bool(goes_left.mean() > 0.5)  # the shorter list is the faster test
                row[3] = row[3] != is_swapped
                self.categories[len(rows)] = np.flatnonzero(goes_left != is_swapped)
            else:
                [row[5]] = self._float.unpack_from(content, at)
                at += 4
            at += 0 if flags & _LEFT_IS_LEAF else (flags & _SKIP_BYTES) + 1
            rows.append(row)
            pending.append((row, int(not is_swapped), bool(flags & _RIGHT_IS_LEAF)))
            pending.append((row, int(is_swapped), bool(flags & _LEFT_IS_LEAF)))
        if at != len(content):
            raise ValueError("the tree ends before its file does")
        return len(rows) - root

    def _set(
        self, content: bytes, at: int, kind: int, column: int, missing_left: bool
    ) -> tuple[Array, int]:
        """Whether each level goes left, and where the set ends."""
        first, count = 0, 32
        if kind == _LARGE_SET:
            first, count = self._range.unpack_from(content, at)
            at, count = at + self._range.size, count if self._mojo.version >= 1.2 else count * 8
        if kind not in (_SMALL_SET, _LARGE_SET) or not self._mojo.domains.get(column):
            raise ValueError("the test is no set of levels")
        packed = np.frombuffer(content, np.uint8, (count + 7) // 8, at)
        # A level outside the set's range goes the way of missing values, but left in version 1.0.
        goes_left = np.full(
            len(self._mojo.domains[column]), missing_left or self._mojo.version == 1
        )
        covered = goes_left[first : first + count]
        covered[:] = np.unpackbits(packed, count=len(covered), bitorder="little") == 0
        return goes_left, at + len(packed)

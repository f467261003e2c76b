"""Parses LightGBM's text format."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.ir import Array

_STATISTICS = ("split_gain", "leaf_weight", "internal_value", "internal_weight")


@dataclass(frozen=True)
class Document:
    header: dict[str, str]
    trees: list[dict[str, str]]
    categorical: list[int]  # the parameter `categorical_feature`
    levels: list[list[Any]]  # the categories of each categorical column of the training DataFrame

    def numbers(self, key: str, counts: Array, dtype: Any) -> Array:
        """One line of all the trees as one array. Each tree must have its count of numbers."""
        parts = [
            np.fromstring(tree[key], dtype, sep=" ") if count else np.zeros(0, dtype)
            for tree, count in zip(self.trees, counts.tolist(), strict=True)
        ]
        if wrong := np.flatnonzero(counts != [len(part) for part in parts]).tolist():
            raise ValueError(f"tree {wrong[0]} needs {counts[wrong[0]]} numbers in its {key}")
        return np.concatenate(parts or [np.zeros(0, dtype)])


def parse(text: str) -> Document:
    starts = [match.start() for match in re.finditer(r"\nTree=", text)]
    end = text.find("\nend of trees")
    if end < 0:
        # Files from before 2018 lack that line, but also the version that came with it.
        end = text.find("\nfeature importances:")
    if end < 0 or (starts and starts[-1] > end):
        raise ValueError("it lacks the line 'end of trees'")
    header, *trees = (
        _fields(text[start:stop]) for start, stop in zip([0, *starts], [*starts, end], strict=True)
    )
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(trees):
        raise ValueError(f"it lists {len(header['tree_sizes'].split())} trees, not {len(trees)}")
    categorical = re.search(r"^\[categorical_feature: ([0-9,]+)\]", text[end:], re.M)
    levels = re.search(r"^pandas_categorical:(.*)", text[end:], re.M)
    return Document(
        header,
        trees,
        sorted(map(int, categorical[1].split(","))) if categorical else [],
        (json.loads(levels[1]) if levels else None) or [],
    )


def _fields(block: str) -> dict[str, str]:
    lines = (line.partition("=") for line in block.split("\n") if not line.startswith(_STATISTICS))
    return {key.strip(): value.strip() for key, _, value in lines}

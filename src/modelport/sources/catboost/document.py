"""What both of CatBoost's file formats hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelport.ir import Array
from modelport.sources.catboost.calcers import Calcer

MAX_DEPTH = 16
EMPTY_BUCKET = 2**64 - 1
STATISTICS = (
    *("Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue"),
    *("Counter", "FeatureFreq"),
)


@dataclass(frozen=True)
class Feature:
    column: int
    name: str
    borders: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    nan_is_largest: bool = False


@dataclass(frozen=True)
class Projection:
    """What a statistic is keyed by. Features are numbered within their kind."""

    categories: tuple[int, ...]
    borders: tuple[tuple[int, float], ...]
    values: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Counts:
    """The training rows for each key: by class, as a sum and a count, or as a count."""

    keys: Array
    rows: Array
    denominator: int


@dataclass(frozen=True)
class Statistic:
    """A target statistic, or CTR: a float feature that is looked up by category."""

    projection: Projection
    kind: str
    counts: Counts
    target_border: int
    prior: tuple[float, float]
    shift: float
    scale: float
    borders: Array


@dataclass(frozen=True)
class Estimate:
    """One of the numbers that a calcer makes of a text."""

    calcer: Calcer
    place: int
    borders: Array


@dataclass(frozen=True)
class Tree:
    """`splits` numbers all borders and one-hot values. `left` is negative at a leaf."""

    splits: Array
    left: Array
    right: Array
    values: Array
    is_symmetric: bool = False


@dataclass(frozen=True)
class Document:
    floats: list[Feature]
    categoricals: list[Feature]
    one_hots: list[tuple[int, list[int]]]  # a categorical feature and the hashes that are tested
    statistics: list[Statistic]
    trees: list[Tree]
    scale: float
    bias: Array
    info: dict[str, Any]
    spellings: list[str]  # categories that the file spells out
    texts: Sequence[Feature] = ()
    estimates: Sequence[Estimate] = ()


def oblivious(splits: Array, values: Array) -> Tree:
    """The full tree in which each level has one split. The first is the lowest bit of the leaf."""
    if len(splits) > MAX_DEPTH or len(values) != 2 ** len(splits):
        raise ValueError(f"a tree of depth {len(splits)} has {len(values)} leaves")
    forks = np.arange(len(values) - 1)
    left = np.concatenate([2 * forks + 1, np.full(len(values), -1)])
    tests = np.repeat(splits[::-1], 2 ** np.arange(len(splits)))
    padded = np.concatenate([np.zeros((len(forks), values.shape[1])), values])
    return Tree(np.concatenate([tests, np.zeros(len(values), int)]), left, left + 1, padded, True)

"""Random numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import DOUBLE, INT64, Builder, DataType, Val
from modelport.ops import random, sorting
from modelport.ops.arithmetic import affine
from modelport.sources.pytorch.ops.common import Number, aten, cast

Sizes = Sequence[int | Val]


@aten("rand")
def rand(b: Builder, sizes: Sizes, *, dtype: DataType) -> Val:
    return random.uniform(b, sizes, dtype)


@aten("randn")
def randn(b: Builder, sizes: Sizes, *, dtype: DataType) -> Val:
    return random.normal(b, sizes, dtype)


@aten("rand_like", "uniform")
def uniform(b: Builder, x: Val, low: float = 0, high: float = 1, *, dtype: DataType) -> Val:
    return affine(random.uniform(b, b.shape(x), dtype), high - low, low)


@aten("randn_like", "normal_", "normal_functional")
def normal_like(
    b: Builder, x: Val, mean: float = 0, deviation: float = 1, *, dtype: DataType
) -> Val:
    return affine(random.normal(b, b.shape(x), dtype), deviation, mean)


@aten("normal")
def normal(b: Builder, mean: Any, deviation: Any = 1, sizes: Any = None, *, dtype: DataType) -> Val:
    centre, spread = cast(b, mean, dtype), cast(b, deviation, dtype)
    drawn = random.normal(b, b.shape(centre + spread) if sizes is None else sizes, dtype)
    return drawn * spread + centre


@aten("randint")
def randint(b: Builder, *settings: Any, dtype: DataType) -> Val:
    *first, high, sizes = settings
    low = first[0] if first else 0
    return b.cast(random.integers(b, sizes, cast(b, low, INT64), cast(b, high, INT64)), dtype)


@aten("randint_like")
def randint_like(b: Builder, x: Val, *bounds: Number, dtype: DataType) -> Val:
    return randint(b, *bounds, b.shape(x), dtype=dtype)


@aten("randperm")
def randperm(b: Builder, count: Number, *, dtype: DataType) -> Val:
    return b.cast(random.permutation(b, b.arange(count)), dtype)


@aten("bernoulli")
def bernoulli(b: Builder, x: Val, chance: Any = None) -> Val:
    return random.uniform(b, b.shape(x), DOUBLE) < cast(b, x if chance is None else chance, DOUBLE)


@aten("bernoulli_")
def bernoulli_in_place(b: Builder, x: Val, chance: Any = 0.5) -> Val:
    return bernoulli(b, x, chance)


@aten("exponential")
def exponential(b: Builder, x: Val, rate: float = 1) -> Val:
    return -b.Log(1 - random.uniform(b, b.shape(x), DOUBLE)) / rate


@aten("multinomial")
def multinomial(b: Builder, x: Val, count: int | Val, replacement: bool = False) -> Val:
    """Without replacement, the classes race with exponential times, and the first ones win."""
    if not replacement:
        speeds = b.cast(x, DOUBLE) / exponential(b, x)
        return sorting.top_k(b, speeds, count, nan_is_unordered=True)[1]
    drawn = random.categorical(b, b.Log(x if x.rank == 2 else x[None]), b.const(count))
    return drawn if x.rank == 2 else drawn[0]

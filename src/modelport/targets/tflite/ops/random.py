"""Random numbers. They have the source's distribution, and LiteRT's own stream."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import (
    FLOAT,
    Val,
)
from modelport.ops.arithmetic import affine
from modelport.targets.tflite.selector import Selector, op


def _seeds(seed: float | None) -> dict[str, Any]:
    """LiteRT takes two zeros for no seed."""
    return {} if seed is None else {"seed": int(np.float32(seed).view(np.int32)), "seed2": 1}


def _drawn(b: Selector, name: str, sizes: Val, seed: float | None) -> Val:
    return b.builtin(name, b.int32(sizes), form=(FLOAT, b.result.shape), **_seeds(seed))


@op("RandomNormal", "RandomNormalLike", harmless=["dtype"])
def normal(
    b: Selector,
    like: Val | None = None,
    *,
    shape: Sequence[int] = (),
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Val:
    y = _drawn(b, "RANDOM_STANDARD_NORMAL", b.shape(like) if like else b.vector(shape), seed)
    return b.cast(affine(y, scale, mean), b.result.dtype)


@op("RandomUniform", "RandomUniformLike", harmless=["dtype"])
def uniform(
    b: Selector,
    like: Val | None = None,
    *,
    shape: Sequence[int] = (),
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Val:
    y = _drawn(b, "RANDOM_UNIFORM", b.shape(like) if like else b.vector(shape), seed)
    return b.cast(affine(y, high - low, low), b.result.dtype)


@op("Bernoulli", harmless=["dtype"])
def bernoulli(b: Selector, chance: Val, *, seed: float | None = None) -> Val:
    return b.cast(b.RandomUniformLike(chance, seed=seed) < chance, b.result.dtype)


@op("Multinomial", harmless=["dtype"])
def multinomial(
    b: Selector, logits: Val, *, sample_size: int = 1, seed: float | None = None
) -> Val:
    return b.builtin("MULTINOMIAL", logits, b.int32(sample_size), **_seeds(seed))

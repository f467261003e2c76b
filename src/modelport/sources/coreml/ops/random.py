"""Random numbers."""

from __future__ import annotations

from modelport.ir import FLOAT, Builder, Val
from modelport.ops import random
from modelport.sources.coreml.common import mil, pick


def _seed(seed: int) -> float | None:
    return None if seed < 0 else float(seed)


@mil("random_normal")
def normal(
    b: Builder, shape: Val, *, mean: float = 0.0, stddev: float = 1.0, seed: int = -1
) -> Val:
    return random.normal(b, shape, mean=mean, deviation=stddev, seed=_seed(seed))


@mil("random_uniform")
def uniform(b: Builder, shape: Val, *, low: float = 0.0, high: float = 1.0, seed: int = -1) -> Val:
    return random.uniform(b, shape, low=low, high=high, seed=_seed(seed))


@mil("random_bernoulli")
def bernoulli(b: Builder, shape: Val, *, prob: float = 0.5, seed: int = -1) -> Val:
    return b.cast(uniform(b, shape, seed=seed) < prob, FLOAT)


@mil("random_categorical")
def categorical(b: Builder, x: Val, *, mode: str = "logits", size: int = 1, seed: int = -1) -> Val:
    logits = b.Log(x) if pick({"logits": False, "probs": True}, mode, "mode") else x
    drawn = random.categorical(b, b.Flatten(logits, axis=-1), b.const(size), seed=_seed(seed))
    return b.reshape(drawn, b.shape(x, 0, -1), size)

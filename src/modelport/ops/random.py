"""Random numbers, from any parameters.

ONNX Runtime ends its whole process on a deviation that is not positive, and on limits in the wrong
order. Such a distribution is made by scaling the standard one.
"""

from __future__ import annotations

from modelport.ir import Builder, Val


def normal(b: Builder, like: Val, mean: float, deviation: float, seed: float | None) -> Val:
    """Numbers in the shape and type of `like`."""
    if deviation > 0:
        return b.RandomNormalLike(like, mean=mean, scale=deviation, seed=seed)
    return b.RandomNormalLike(like, seed=seed) * deviation + mean


def uniform(b: Builder, like: Val, low: float, high: float, seed: float | None) -> Val:
    """Numbers in the shape and type of `like`."""
    if low <= high:
        return b.RandomUniformLike(like, low=low, high=high, seed=seed)
    return b.RandomUniformLike(like, seed=seed) * (high - low) + low

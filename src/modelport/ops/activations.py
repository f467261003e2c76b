"""Activations in simpler operators, for types and opsets that lack their own node."""

from __future__ import annotations

import math

from modelport.ir import Builder, Val
from modelport.ops.special import expm1


def elu(b: Builder, x: Val, alpha: float = 1.0) -> Val:
    return b.Where(x > 0, x, expm1(b, x) * alpha)


def gelu(b: Builder, x: Val, approximate: str = "none") -> Val:
    """In the order of operations that runtimes know how to fuse again."""
    if approximate == "none":
        return x * (b.Erf(x / math.sqrt(2)) + 1.0) * 0.5
    inner = (x + b.Pow(x, b.const(3.0, x.dtype)) * 0.044715) * math.sqrt(2 / math.pi)
    return x * 0.5 * (b.Tanh(inner) + 1.0)

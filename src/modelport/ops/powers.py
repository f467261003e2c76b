"""Powers of integers without floating point, by squaring once for each bit of the exponent."""

from __future__ import annotations

from functools import reduce

import numpy as np

from modelport.ir import INT64, Builder, Val


def integer_power(b: Builder, x: Val, exponent: Val) -> Val:
    """It wraps around on overflow. A negative power is rounded towards zero."""
    known = exponent.const
    if known is None or known.min(initial=0) < 0:
        return _in_a_loop(b, x, b.cast(exponent, INT64))
    factors, base = [], x
    for bit in range(int(known.max(initial=0)).bit_length()):
        base = base * base if bit else base
        is_set = (known >> bit) % 2 == 1
        if is_set.any():
            factors.append(base if is_set.all() else b.Where(is_set, base, 1))
    y = reduce(b.Mul, factors) if factors else x * 0 + 1
    return y if known.ndim == 0 else y + np.zeros(known.shape, x.dtype.numpy())


def _in_a_loop(b: Builder, x: Val, exponent: Val) -> Val:
    def step(index: Val, result: Val, base: Val, left: Val) -> tuple[Val, list[Val], list[Val]]:
        result = b.Where(b.Equal(b.Mod(left, 2), 1), result * base, result)
        left = left / 2
        return b.ReduceSum(b.cast(left > 0, INT64), keepdims=0) > 0, [result, base * base, left], []

    base = x + b.cast(exponent, x.dtype) * 0
    y = b.loop(step, [base * 0 + 1, base, b.Abs(exponent) + b.cast(base, INT64) * 0], trips=64)[0]
    return y * b.cast((exponent >= 0) | b.Equal(b.Abs(x), 1), x.dtype)

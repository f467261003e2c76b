"""H2O draws among tied classes, with Java's `Random` seeded by the bits of the row.

Forests vote, so their classes often tie. All is int64 arithmetic, which every opset has.
"""

from __future__ import annotations

import numpy as np

from modelport.ir import DOUBLE, INT64, Array, Builder, Val
from modelport.tabular.numerics import argmax, count_below, row_max, row_sum

_MULTIPLIER, _INCREMENT, _HALF = 0x5DEECE66D, 11, 2**24  # of a generator with 48 bits
_PLACES = 2 ** np.arange(48)
_INFINITY = 2**53 + 2**52


def drawn_among_ties(b: Builder, shares: Val, x: Val, priors: Array) -> Val:
    """The class with the largest share, or H2O's draw. Only tied rows pay for that."""
    best = argmax(b, shares)
    is_tied = row_sum(b, b.cast(b.Equal(shares, row_max(b, shares)), INT64))[:, 0] > 1
    places = b.NonZero(is_tied)[0]

    def draw() -> list[Val]:
        chance = _first_random(b, b.Gather(x, places))
        return [
            b.ScatterElements(best, places, _chosen(b, b.Gather(shares, places), priors, chance))
        ]

    with b.layer("ties"):
        [index] = b.if_(b.scalar(b.dim(places, 0)) > 0, draw, lambda: [best])
    return b.declare(index, INT64, best.dims)


def _chosen(b: Builder, shares: Val, priors: Array, chance: Val) -> Val:
    """The candidates are class 0, and each class that equals the best of those before it."""
    earlier = np.tri(len(priors), k=-1, dtype=bool)
    earlier[0, 0] = True
    before = b.ReduceMax(b.Where(earlier, b.unsqueeze(shares, [1]), -1), [2], keepdims=0)
    is_candidate = b.Equal(shares, before)
    weights = b.cast(is_candidate, DOUBLE) * priors
    is_reached = chance <= b.CumSum(weights / row_sum(b, weights), 1)
    return argmax(b, b.cast(is_reached & is_candidate, DOUBLE))


def _first_random(b: Builder, x: Val) -> Val:
    """`new Random(hash).nextDouble()`, where the hash is the XOR of each value's bits >> 6."""
    bits = b.unsqueeze(_low_bits(b, x) / 64, [2]) / _PLACES
    counts = b.ReduceSum(b.Mod(bits, 2), [1], keepdims=0) + _MULTIPLIER // _PLACES % 2
    state = _next_state(b, row_sum(b, b.Mod(counts, 2) * _PLACES))
    return b.cast(state / 2**22 * 2**27 + _next_state(b, state) / 2**21, DOUBLE) / 2.0**53


def _next_state(b: Builder, state: Val) -> Val:
    """In halves, so that no product overflows."""
    low, high = b.Mod(state, _HALF), state / _HALF
    carried = b.Mod(high * _MULTIPLIER, _HALF) * _HALF
    return b.Mod(low * _MULTIPLIER + carried + _INCREMENT, _HALF**2)


def _low_bits(b: Builder, x: Val) -> Val:
    """An integer that has the low 54 bits of each double."""
    size, powers = b.Abs(x), np.ldexp(1.0, np.arange(-1022, 1024))
    is_finite = size < np.inf
    exponent = count_below(b, size, powers[None])
    unit = b.Gather(b.const(np.append(powers[0], powers)), exponent)
    # The leading 1 of the fraction stands for one step of the exponent.
    fraction = b.cast(b.Where(is_finite, size / unit, 0) * 2.0**52, INT64)
    finite = b.Mod(b.Max(exponent - 1, 0), 4) * 2**52 + fraction
    return b.Where(is_finite, finite, b.cast(b.IsNaN(x), INT64) * 2**51 + _INFINITY)

"""Compares outputs that hold random numbers, by repeated draws on one feed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.ir import Array
from modelport.precision.deviation import finite_part

DRAWS = 32
STANDARD_ERRORS = 5  # chance alone goes beyond this in fewer than 1 of 100,000 verifications
SPREAD_RATIO = 4


def vary(draws: Sequence[Array]) -> bool:
    first = draws[0]
    return any(not np.array_equal(x, first, equal_nan=x.dtype.kind == "f") for x in draws)


def differ(got: Sequence[Array], want: Sequence[Array], tolerance: float) -> bool:
    """Whether the two sets of draws cannot come from one model."""
    shapes = [{x.shape for x in draws} for draws in (got, want)]
    if max(map(len, shapes)) > 1:  # even the size is random
        return False
    if shapes[0] != shapes[1]:
        return True
    one, other = _as_numbers(np.stack(got), np.stack(want))
    gap = np.abs(one.mean(0) - other.mean(0))
    variances = one.var(0, ddof=1), other.var(0, ddof=1)
    slack = tolerance * np.abs(other).max(initial=0)
    is_fixed = (np.ptp(one, 0) == 0) & (np.ptp(other, 0) == 0)
    if np.any(gap[is_fixed] > slack):
        return True
    standard_error = (np.sum(variances) / len(one)) ** 0.5
    if np.linalg.norm(gap) > STANDARD_ERRORS * standard_error + slack * gap.size**0.5:
        return True
    # A rare event may be missing from one side by chance, so spreads count only without repeats.
    is_continuous = any(len({x.tobytes() for x in side}) == len(side) for side in (one, other))
    narrow, wide = sorted(float(np.sum(v)) ** 0.5 for v in variances)
    return is_continuous and wide > SPREAD_RATIO * narrow + slack


def _as_numbers(one: Array, other: Array) -> tuple[Array, Array]:
    both = np.stack([one, other]).reshape(2, len(one), -1)
    if both.dtype == object:
        both = np.unique(both, return_inverse=True)[1].reshape(both.shape)
    both = finite_part(both.astype(np.float64))
    return both[0], both[1]

"""Functions of whole rows, and those that ONNX lacks or that runtimes only approximate."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, INT64, Array, Builder, Val

_MAX_COMPARED = 256  # above this many edges, a search is cheaper than comparing with all


def row_sum(b: Builder, x: Val) -> Val:
    """The sum over the last axis, which is kept."""
    return b.ReduceSum(x, [x.rank - 1])


def row_max(b: Builder, x: Val) -> Val:
    return b.ReduceMax(x, [x.rank - 1])


def row_any(b: Builder, mask: Val) -> Val:
    return row_sum(b, b.cast(mask, INT64)) > 0


def argmax(b: Builder, x: Val) -> Val:
    """The first largest entry along the last axis, which is removed."""
    return b.ArgMax(x, axis=x.rank - 1, keepdims=0)


def nonzero(b: Builder, x: Val) -> Val:
    """`x` with 1 in place of 0, to divide by."""
    return b.Where(b.Equal(x, 0), 1, x)


def normalize(b: Builder, x: Val, norm: str = "l1", tiny: float = 0.0) -> Val:
    """Rows of length 1 by the "l1", "l2" or "max" norm. A row no longer than `tiny` stays."""
    if norm == "l2":
        length = b.Sqrt(row_sum(b, x * x))
    else:
        length = {"l1": row_sum, "max": row_max}[norm](b, b.Abs(x))
    return x / b.Where(length <= tiny, 1, length)


def sigmoid(b: Builder, x: Val) -> Val:
    """In the libraries' own steps, which keep the digits of a small probability, and their ties."""
    return b.Reciprocal(b.Exp(-x) + 1)


def softplus(b: Builder, x: Val) -> Val:
    return b.Relu(x) + log1p(b, b.Exp(-b.Abs(x)))


def log1p(b: Builder, x: Val) -> Val:
    """log(1 + x), accurate near 0."""
    return b.Where(b.Abs(x) < _small(x), x - x * x * 0.5, b.Log(x + 1))


def expm1(b: Builder, x: Val) -> Val:
    """exp(x) - 1, accurate near 0."""
    return b.Where(b.Abs(x) < _small(x), x + x * x * 0.5, b.Exp(x) - 1)


def _small(x: Val) -> float:
    return float(np.finfo(x.dtype.numpy()).eps ** (1 / 3))


def erf(b: Builder, x: Val) -> Val:
    """The error function. For doubles, which runtimes have no kernel for, it is a series."""
    if x.dtype != DOUBLE:
        return b.Erf(x)
    x = b.Clip(x, -6.0, 6.0)
    orders = np.arange(112.0)
    weights = np.cumprod(np.r_[2 / math.sqrt(math.pi), 2 / (2 * orders[1:] + 1)])
    series = b.Pow(b.unsqueeze(x * x, [-1]), orders) * weights
    return x * b.Exp(-(x * x)) * b.ReduceSum(series, [x.rank], keepdims=0)


def count_below(b: Builder, x: Val, edges: Array, *, inclusive: bool = True) -> Val:
    """How many of the sorted `edges` lie below each value, or on it: NumPy's searchsorted.

    `x` is `[N, F]`, and `edges` is `[F, E]` or, for all columns, `[1, E]`. NaN gives 0.
    """
    passed = b.GreaterOrEqual if inclusive else b.Greater
    rows, count = edges.shape
    if count <= _MAX_COMPARED // rows:
        above = passed(b.unsqueeze(x, [2]), b.const(edges, x.dtype))
        return b.ReduceSum(b.cast(above, INT64), [2], keepdims=0)
    size = 1 << count.bit_length()
    padded = np.pad(edges.astype(float), [(0, 0), (1, size - count - 1)], constant_values=np.nan)
    table, starts = b.const(padded.ravel(), x.dtype), np.arange(rows) * size
    place = b.const(starts)
    for bit in reversed(range(count.bit_length())):
        further = place + (1 << bit)
        place = b.Where(passed(x, b.Gather(table, further)), further, place)
    return b.Sub(place, starts)


def take_per_column(b: Builder, table: Array, index: Val, dtype: Any) -> Val:
    """`table[f, index[n, f]]`. A table of one row serves all columns."""
    starts = np.arange(len(table)) * table.shape[1]
    return b.Gather(b.const(table.ravel(), dtype), index + starts if starts.any() else index)


def interpolate(b: Builder, x: Val, xs: Array, ys: Array) -> Val:
    """NumPy's interp on each column of `x`. The knots are `[F, K]` or `[1, K]`."""
    xs, ys = np.broadcast_arrays(xs.astype(float), ys.astype(float))
    widths = np.diff(xs, append=xs[:, -1:])
    slopes = np.diff(ys, append=ys[:, -1:]) / np.where(widths > 0, widths, np.inf)
    index = count_below(b, x, xs)
    left, height, slope = (
        take_per_column(b, np.c_[first, table], index, x.dtype)
        for first, table in ((xs[:, 0], xs), (ys[:, 0], ys), (np.zeros(len(xs)), slopes))
    )
    inside = b.Min(b.Max(x, b.const(xs[:, 0], x.dtype)), b.const(xs[:, -1], x.dtype))
    return b.Where(b.IsNaN(x), x, slope * (inside - left) + height)


def solve(b: Builder, matrices: Val, vectors: Val) -> Val:
    """Solve positive definite systems `[N, K, K]` for `[N, K]`, by Gauss-Jordan elimination."""
    size = vectors.size(1)
    identity = b.const(np.eye(size)[:, :, None], vectors.dtype)

    def eliminate(step: Val, system: Val) -> tuple[None, list[Val], list[Val]]:
        at = b.vector(step)
        row, column = b.Gather(system, at, axis=1), b.Gather(system, at, axis=2)
        pivot = row / b.Gather(row, at, axis=2)
        return None, [system - (column - identity[step]) * pivot], []

    [system] = b.loop(eliminate, [b.concat([matrices, b.unsqueeze(vectors, [2])], 2)], trips=size)
    return system[:, :, size]


def fail_where(b: Builder, y: Val, bad: Val, why: str) -> Val:
    """`y`, in a graph whose run fails at a node named `why` if `bad`, which broadcasts, holds.

    This is for input on which the source raises an error: ONNX has no assertion.
    """
    with b.layer(b.scoped(why)):
        zero = b.Gather(b.const([0], y.dtype), b.cast(bad, INT64))
    return y + zero

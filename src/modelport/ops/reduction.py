"""Reductions, with NumPy's names. Axes of None are all axes, and an empty list is none."""

from __future__ import annotations

import math
from collections.abc import Sequence

from modelport.ir import BOOL, INT64, Builder, Val
from modelport.ops.arithmetic import is_float

Axes = int | Sequence[int] | Val | None

# These change each element, even where they reduce nothing.
_MAPPING = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceSumSquare")


def reduce(b: Builder, op_type: str, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    """Apply ONNX's `op_type`, such as ReduceSum, over constant or run-time axes."""
    if axes is None and x.shape is None:
        return b.emit(op_type, [x], {"keepdims": int(keep_dims)})[0]
    chosen = b.vector(range(x.rank) if axes is None else axes)
    if chosen.shape == (0,):
        return reduce(b, op_type, b.unsqueeze(x, [0]), [0]) if op_type in _MAPPING else x
    if chosen.is_const and x.shape:
        chosen = b.vector(sorted({a + x.rank if a < 0 else a for a in chosen.ints("")}))
    may_be_none = None if isinstance(chosen.dims[0], int) else 1
    attrs = {"keepdims": int(keep_dims), "noop_with_empty_axes": may_be_none}
    [y] = b.emit(op_type, [x, chosen], attrs)
    if y.shape is None and x.shape is not None and (keep_dims or may_be_none is None):
        y = b.declare(y, shape=[None] * (x.rank if keep_dims else x.rank - chosen.size(0)))
    return y


def sum_(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return reduce(b, "ReduceSum", x, axes, keep_dims)


def prod(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return reduce(b, "ReduceProd", x, axes, keep_dims)


def max_(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return reduce(b, "ReduceMax", x, axes, keep_dims)


def min_(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return reduce(b, "ReduceMin", x, axes, keep_dims)


def mean(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    """The mean. That of integers is rounded towards zero."""
    if is_float(x):
        return reduce(b, "ReduceMean", x, axes, keep_dims)
    sizes = b.shape(x) if axes is None else b.Gather(b.shape(x), b.vector(axes))
    count = b.Max(b.ReduceProd(sizes, keepdims=0), 1)
    return b.cast(sum_(b, b.cast(x, INT64), axes, keep_dims) / count, x.dtype)


def average(b: Builder, x: Val, axes: Sequence[int], weights: Val) -> Val:
    """The weights have all the axes of `x`, or only the reduced ones."""
    if weights.rank != x.rank:
        reduced = {axis % x.rank for axis in axes}
        weights = b.unsqueeze(weights, [axis for axis in range(x.rank) if axis not in reduced])
    return sum_(b, x * weights, axes) / sum_(b, weights, axes)


def any_(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return max_(b, b.cast(x, BOOL), axes, keep_dims)


def all_(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return min_(b, b.cast(x, BOOL), axes, keep_dims)


def count_nonzero(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return sum_(b, b.cast(b.cast(x, BOOL), INT64), axes, keep_dims)


def logsumexp(b: Builder, x: Val, axes: Axes, keep_dims: bool = False) -> Val:
    return reduce(b, "ReduceLogSumExp", x, axes, keep_dims)


def vector_norm(b: Builder, x: Val, axes: Axes, keep_dims: bool = False, order: float = 2) -> Val:
    if order in (1, 2):
        return reduce(b, "ReduceL1" if order == 1 else "ReduceL2", x, axes, keep_dims)
    if math.isinf(order):
        return (max_ if order > 0 else min_)(b, b.Abs(x), axes, keep_dims)
    if order == 0:
        return b.cast(count_nonzero(b, x, axes, keep_dims), x.dtype)
    return b.Pow(sum_(b, b.Pow(b.Abs(x), float(order)), axes, keep_dims), 1 / order)

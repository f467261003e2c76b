"""Functions of the rows and the columns of a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import DOUBLE, FLOAT, INT64, Array, Builder, Val
from modelport.ops.searching import Side, searchsorted
from modelport.tabular.marks import IS_CHECK, MOSTLY_ZERO, marked


def mostly_zero(y: Val) -> Val:
    return marked(MOSTLY_ZERO, y) if len(y.shape or ()) == 2 else y


def before_widening(x: Val) -> Val:
    """The float32 values that `x` was cast from, or else `x`."""
    cast = x.producer
    is_widened = cast is not None and cast.op_type == "Cast" and cast.inputs[0].dtype == FLOAT
    return cast.inputs[0] if cast and is_widened and x.dtype == DOUBLE else x


def scattered(b: Builder, places: Val, values: Val, width: int, *, add: bool = True) -> Val:
    """Rows `[N, width]` of zeros, with the values in the columns that `places` names.

    Without `add`, no row may name a column twice.
    """
    zeros = b.full([b.dim(places, 0), width], 0, values.dtype)
    reduction = "add" if add else None
    return mostly_zero(b.ScatterElements(zeros, places, values, axis=1, reduction=reduction))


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


def count_below(b: Builder, x: Val, edges: Array, *, inclusive: bool = True) -> Val:
    """How many of the sorted `edges` lie below each value, or on it.

    `x` is `[N, F]`, and `edges` is `[F, E]` or, for all columns, `[1, E]`. NaN gives 0.
    """
    side: Side = "right" if inclusive else "left"
    return searchsorted(b, b.const(edges, x.dtype), x, side, nan_first=True)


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


def fail_where(b: Builder, y: Val, bad: Val, why: str) -> Val:
    """`y`, in a graph whose run fails at a node named `why` if `bad`, which broadcasts, holds.

    This is for input on which the source raises an error: ONNX has no assertion.
    """
    with b.layer(b.scoped(why)):
        zero = b.Gather(b.const([0], y.dtype), b.cast(bad, INT64))
    return marked(IS_CHECK, y + zero)


def unchecked(y: Val) -> Val:
    """What `fail_where` was given, if it made `y`."""
    node = y.producer
    return unchecked(node.inputs[0]) if node and IS_CHECK.of(node.node) else y

"""Reductions along axes."""

from __future__ import annotations

import math
from typing import Any

from modelport.ir import (
    BOOL,
    FLOAT,
    INT32,
    INT64,
    Val,
)
from modelport.passes.definitions import indexing
from modelport.passes.matching import may_lose_nan
from modelport.targets.tflite.kernels import XNNPACK_RANK
from modelport.targets.tflite.ops.shapes import folded, unfolded
from modelport.targets.tflite.selector import Selector, op

_KERNELS = {
    "ReduceMax": "REDUCE_MAX",
    "ReduceMean": "MEAN",
    "ReduceMin": "REDUCE_MIN",
    "ReduceProd": "REDUCE_PROD",
    "ReduceSum": "SUM",
}
MANY_ROWS = 256
_LOGICAL = {"ReduceMax": "REDUCE_ANY", "ReduceMin": "REDUCE_ALL"}


@op(*_KERNELS)
def reduction(
    b: Selector,
    x: Val,
    axes: Val | None = None,
    *,
    op_type: str,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Val:
    if axes is None or axes.shape == (0,):
        if noop_with_empty_axes or x.rank == 0:
            return x
        axes = b.vector(range(x.rank))
    if len(x.shape or ()) > XNNPACK_RANK:
        return _axis_by_axis(b, op_type, x, axes.ints("above six axes, its axes"), keepdims)
    shape: Any = b.result.shape
    if shape is None and x.shape is not None:
        shape = [None] * (x.rank if keepdims else x.rank - axes.size(0))
    if op_type in _LOGICAL and 0 in (x.shape or ()) and x.dtype.is_floating_point():
        sums = b.ReduceSum(x, axes, keepdims=keepdims)  # the extreme of nothing is infinite
        return sums + (-math.inf if op_type == "ReduceMax" else math.inf)
    if op_type == "ReduceSum" and (fours := _in_fours(b, x, axes)):
        return b.builtin("SUM", fours, b.int32(axes), keep_dims=keepdims)
    name = _LOGICAL[op_type] if x.dtype == BOOL else _KERNELS[op_type]
    y = b.builtin(name, x, b.int32(axes), form=(x.dtype, shape), keep_dims=keepdims)
    if op_type in _LOGICAL and may_lose_nan(b.current):
        # The kernel skips most NaNs. This term is NaN where one of them is, and otherwise 0.
        y += b.Tanh(b.ReduceL1(x, axes, keepdims=keepdims)) * 0.0
    return y


def _axis_by_axis(b: Selector, op_type: str, x: Val, axes: list[int], keepdims: int) -> Val:
    for axis in axes:
        x = unfolded(b, b.node(op_type, folded(b, x, axis), [1])[0], x, axis)
    return x if keepdims else b.squeeze(x, axes)


def _in_fours(b: Selector, x: Val, axes: Val) -> Val | None:
    """LiteRT adds rows one by one. Over many, a variance that is a difference of sums suffers."""
    if x.dtype != FLOAT or x.shape is None or not axes.is_const or axes.shape != (1,):
        return None
    axis = axes.ints("")[0] % x.rank
    rows = x.dims[axis]
    if axis == x.rank - 1 or not isinstance(rows, int) or rows < MANY_ROWS or rows % 4:
        return None
    groups = b.reshape(x, b.shape(x, 0, axis), rows // 4, 4, b.shape(x, axis + 1))
    return b.ReduceSum(groups, [axis + 1], keepdims=0)


@op("ReduceLogSumExp")
def log_sum_exp(b: Selector, x: Val, axes: Val | None = None, **attrs: int) -> Val:
    """The largest value is taken out first, unless it is infinite."""

    def largest(keepdims: int) -> Val:
        top = b.ReduceMax(x, axes, **attrs | {"keepdims": keepdims})
        return b.Where(b.IsInf(top), 0.0, top)

    total = b.ReduceSum(b.Exp(x - largest(1)), axes, **attrs)
    return b.Log(total) + largest(attrs.get("keepdims", 1))


@op("ArgMax", "ArgMin")
def place_of_extreme(
    b: Selector,
    x: Val,
    *,
    op_type: str,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Val:
    if select_last_index:
        return indexing.last_extreme(b, b.current)
    if x.dtype == INT64:  # for which there is no kernel
        best = (b.ReduceMax if op_type == "ArgMax" else b.ReduceMin)(x, [axis])
        return b.ArgMax(b.cast(b.Equal(x, best), INT32), axis=axis, keepdims=keepdims)
    if keepdims:
        return b.unsqueeze(b.again(b.current, keepdims=0)[0], [axis])
    name = "ARG_MAX" if op_type == "ArgMax" else "ARG_MIN"
    return b.builtin(name, x, b.int32(axis), output_type="int64")


@op("CumSum")
def running_sum(b: Selector, x: Val, axis: Val, *, exclusive: int = 0, reverse: int = 0) -> Val:
    return b.builtin("CUMSUM", x, b.int32(b.scalar(axis)), exclusive=exclusive, reverse=reverse)

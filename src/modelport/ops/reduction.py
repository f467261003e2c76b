"""Reductions and running reductions. No axes means no reduction, as in TensorFlow."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from modelport.ir import BOOL, INT32, INT64, Builder, Val
from modelport.ops.arithmetic import is_float


def reduce(b: Builder, op_type: str, x: Val, axes: Any, keep_dims: bool = False) -> Val:
    """Apply ONNX's `op_type`, such as ReduceSum, over constant or run-time axes."""
    chosen = b.vector(axes)
    if chosen.shape == (0,):
        return x
    if chosen.is_const and x.shape:
        chosen = b.vector(sorted({a + x.rank if a < 0 else a for a in chosen.ints("")}))
    may_be_none = None if isinstance(chosen.dims[0], int) else 1
    attrs = {"keepdims": int(keep_dims), "noop_with_empty_axes": may_be_none}
    [y] = b.emit(op_type, [x, chosen], attrs)
    if y.shape is None and x.shape is not None and (keep_dims or may_be_none is None):
        y = b.declare(y, shape=[None] * (x.rank if keep_dims else x.rank - chosen.size(0)))
    return y


def mean(b: Builder, x: Val, axes: Any, keep_dims: bool = False) -> Val:
    """The mean. That of integers is rounded towards zero."""
    if is_float(x):
        return reduce(b, "ReduceMean", x, axes, keep_dims)
    count = b.ReduceProd(b.Gather(b.shape(x), b.vector(axes)), keepdims=0)
    return b.cast(reduce(b, "ReduceSum", b.cast(x, INT64), axes, keep_dims) / count, x.dtype)


def any_(b: Builder, x: Val, axes: Any, keep_dims: bool = False) -> Val:
    # A sum, unlike a maximum, has a value for an empty axis in every runtime.
    return b.cast(reduce(b, "ReduceSum", b.cast(x, INT32), axes, keep_dims), BOOL)


def all_(b: Builder, x: Val, axes: Any, keep_dims: bool = False) -> Val:
    return ~any_(b, ~x, axes, keep_dims)


def flip(b: Builder, x: Val, axes: Any) -> Val:
    chosen = b.vector(axes)
    if chosen.shape == (0,):
        return x
    back = chosen * 0 - 1
    return b.declare(b.Slice(x, back, back * (2**63 - 1), chosen, back), shape=x.shape)


def accumulate(
    b: Builder,
    x: Val,
    axis: int,
    combine: Callable[[Val, Val], Val],
    neutral: Any,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Val:
    """A running reduction by any associative function, in log(n) steps of doubling reach."""
    size = b.dim(x, axis)

    def shifted(values: Val, by: Any) -> Val:
        before, after = (0, by) if reverse else (by, 0)
        padded = b.pad(values, [before], [after], axes=[axis], value=neutral)
        return b.declare(b.slice(padded, after, size + after, axis), shape=x.shape)

    y = shifted(x, 1) if exclusive else x
    if size.is_const:
        for step in range(max(size.ints("")[0] - 1, 0).bit_length()):
            y = combine(y, shifted(y, 2**step))
        return y

    def double(step: Val, values: Val, reach: Val) -> tuple[Val, list[Val], list[Val]]:
        return reach * 2 < size, [combine(values, shifted(values, reach)), reach * 2], []

    return b.loop(double, [y, b.vector(1)], condition=size > 1)[0]

"""Running reductions. An `exclusive` one stops before each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Builder, Val
from modelport.ir.composites import composite
from modelport.ir.types import INT64_MAX
from modelport.ops.arithmetic import is_float, not_equal
from modelport.ops.axes import axis_of, fixed_count
from modelport.ops.rearranging import flip
from modelport.ops.special import logaddexp

_MAX_ORDER = 1024


def cumsum(
    b: Builder, x: Val, axis: int | Val, *, exclusive: bool = False, reverse: bool = False
) -> Val:
    along = b.scalar(axis) if isinstance(axis, Val) else axis
    return b.CumSum(x, along, exclusive=int(exclusive) or None, reverse=int(reverse) or None)


def cumprod(
    b: Builder, x: Val, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Val:
    return CUMPROD(b, x, axis=axis, exclusive=int(exclusive), reverse=int(reverse))


def _cumprod(b: Builder, x: Val, *, axis: int, exclusive: int, reverse: int) -> Val:
    # In another order, floats that overflow beside a zero would give NaN.
    run = one_by_one if is_float(x) and x.shape is not None else accumulate
    return run(b, x, axis, b.Mul, 1, exclusive=bool(exclusive), reverse=bool(reverse))


def logcumsumexp(
    b: Builder, x: Val, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Val:
    add = partial(logaddexp, b)
    return accumulate(b, x, axis, add, -math.inf, exclusive=exclusive, reverse=reverse)


def accumulate(
    b: Builder,
    x: Val,
    axis: int,
    combine: Callable[[Val, Val], Val],
    neutral: float,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Val:
    """A running reduction by any associative function, in log(n) steps of doubling reach."""
    size = b.dim(x, axis)

    def shifted(values: Val, by: int | Val) -> Val:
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


def one_by_one(
    b: Builder,
    x: Val,
    axis: int,
    combine: Callable[[Val, Val], Val],
    neutral: float,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Val:
    """As `accumulate`, in a loop with one step for each place on the axis."""
    axis = axis_of(x, axis)
    items = flip(b, x, [axis]) if reverse else x
    rest = b.vector(b.shape(x, 0, axis), b.shape(x, axis + 1))
    # A loop of no steps cannot tell the sizes of its results, so it may need a spare step.
    has_steps = bool(fixed_count([x.dims[axis]]))
    items = items if has_steps else b.pad(items, [0], [1], axes=[axis])

    def advance(step: Val, total: Val) -> tuple[None, list[Val], list[Val]]:
        following = combine(total, b.Gather(items, step, axis=axis))
        return None, [following], [total if exclusive else following]

    _, stacked = b.loop(advance, [b.full(rest, neutral, x.dtype)], trips=b.dim(items, axis))
    y = b.move_axis(stacked if has_steps else stacked[:-1], 0, axis)
    return b.declare(flip(b, y, [axis]) if reverse else y, shape=x.shape)


def diff(b: Builder, x: Val, order: int = 1, axis: int = -1) -> Val:
    if order > _MAX_ORDER:
        raise Refusal(f"a difference of order {order} is too long to write out")
    for _ in range(order):
        later, earlier = b.slice(x, 1, INT64_MAX, axis), b.slice(x, 0, -1, axis)
        x = not_equal(b, later, earlier) if x.dtype == BOOL else later - earlier
    return x


CUMPROD = composite("CumProd")(_cumprod)

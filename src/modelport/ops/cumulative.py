"""Running reductions. An `exclusive` one stops before each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Builder, Val
from modelport.ir.composites import composite
from modelport.ir.types import INT64_MAX
from modelport.ops.arithmetic import not_equal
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
    return accumulate(b, x, axis, b.Mul, 1, exclusive=bool(exclusive), reverse=bool(reverse))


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


def diff(b: Builder, x: Val, order: int = 1, axis: int = -1) -> Val:
    if order > _MAX_ORDER:
        raise Refusal(f"a difference of order {order} is too long to write out")
    for _ in range(order):
        later, earlier = b.slice(x, 1, INT64_MAX, axis), b.slice(x, 0, -1, axis)
        x = not_equal(b, later, earlier) if x.dtype == BOOL else later - earlier
    return x


CUMPROD = composite("CumProd")(_cumprod)

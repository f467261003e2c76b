"""Checking, indexing, merging and reordering axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ir.types import Dim, shape_text


def axis_of(x: Val, axis: int) -> int:
    """The axis, counted from the front."""
    if not -x.rank <= axis < x.rank:
        raise Refusal(f"its input {shape_text(x.dims)} has no axis {axis}")
    return axis % x.rank


def along(x: Val, axis: int, item: Any) -> Val:
    """`x` indexed on one axis."""
    return x[(slice(None),) * axis_of(x, axis) + (item,)]


def fixed_count(dims: Iterable[Dim | None]) -> int | None:
    """The number of elements in these axes, if it is fixed."""
    known = list(dims)
    sizes = [dim for dim in known if isinstance(dim, int)]
    return math.prod(sizes) if len(sizes) == len(known) else None


def merge_axes(b: Builder, x: Val, start: int, end: int | None = None) -> Val:
    """Axes `start` to `end` as one."""
    end = x.rank if end is None else end
    if end - start == 1:
        return x
    if (start, end) == (1, x.rank):
        return b.Flatten(x, axis=1)
    return b.reshape(x, b.shape(x, 0, start), fixed_count(x.dims[start:end]) or -1, b.shape(x, end))


def in_order(b: Builder, x: Val, order: Sequence[int], compute: Callable[[Val], Val]) -> Val:
    """Apply a function to `x` with its axes in this order, and put them back."""
    y = compute(b.transpose(x, order))
    return b.transpose(y, [order.index(axis) for axis in range(len(order))])

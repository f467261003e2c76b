"""Moving, masking and overwriting the elements of a tensor, whose shape stays."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import BOOL, INT64, Builder, Val
from modelport.ops.axes import axis_of, in_order


def flip(b: Builder, x: Val, axes: Sequence[int] | Val) -> Val:
    chosen = b.vector(axes)
    if chosen.shape == (0,):
        return x
    back = chosen * 0 - 1
    return b.declare(b.Slice(x, back, back * (2**63 - 1), chosen, back), shape=x.shape)


def roll(b: Builder, x: Val, shift: int | Val, axis: int) -> Val:
    """Move the elements along an axis. Those that leave at the end come back at the start."""
    length = b.dim(x, axis)
    cut = length - b.Mod(shift, b.Max(length, 1))
    rolled = b.concat([b.slice(x, cut, length, axis), b.slice(x, 0, cut, axis)], axis)
    return b.declare(rolled, shape=x.shape)


def reverse_prefixes(b: Builder, x: Val, lengths: Val, time_axis: int, batch_axis: int) -> Val:
    """Reverse the first `lengths[i]` steps of each row `i`."""
    if {time_axis, batch_axis} == {0, 1}:
        return b.ReverseSequence(x, lengths, batch_axis=batch_axis, time_axis=time_axis)
    front = [axis_of(x, time_axis), axis_of(x, batch_axis)]
    order = front + [axis for axis in range(x.rank) if axis not in front]
    return in_order(b, x, order, lambda y: b.ReverseSequence(y, lengths, batch_axis=1, time_axis=0))


def keep_band(b: Builder, x: Val, lower: Val, upper: Val) -> Val:
    """Zero all but so many diagonals below and above. A negative count keeps the whole triangle."""
    for count, is_upper in ((lower, True), (upper, False)):
        if not count.is_const or count.ints("")[0] >= 0:
            width = b.cast(count, INT64)
            reach = b.Where(width < 0, 2**31, width)
            x = b.Trilu(x, -reach if is_upper else reach, upper=is_upper)
    return x


def overwrite(b: Builder, x: Val, block: Val, start: Val) -> Val:
    """`x` with `block` written into it, from the index `start` on each axis."""
    after = b.shape(x) - start - b.shape(block)
    inside = b.pad(b.full(b.shape(block), True, BOOL), start, after)
    return b.declare(b.Where(inside, b.pad(block, start, after), x), shape=x.shape)


def dynamic_update_slice(b: Builder, x: Val, update: Val, start: Val) -> Val:
    """As `overwrite`, but a start that would let the update stick out is moved back."""
    sizes = b.shape(update)
    first = b.Max(b.Min(b.vector(start), b.shape(x) - sizes), 0)
    partial = [i for i in range(x.rank) if x.dims[i] != update.dims[i]]
    if not partial:
        return update
    if len(partial) == 1:  # as in a cache of keys and values
        [axis] = partial
        before = b.slice(x, 0, first[axis], axis)
        after = b.slice(x, (first + sizes)[axis], 2**62, axis)
        return b.declare(b.concat([before, update, after], axis), shape=x.shape)
    return overwrite(b, x, update, first)

"""Cutting a tensor, and padding it."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from modelport.ir import (
    INT32,
    INT64,
    Val,
    symbolic,
)
from modelport.passes.definitions.shapes import padded_axis
from modelport.passes.matching import is_all
from modelport.targets.tflite.kernels import MAX_RANK, USUAL_RANK
from modelport.targets.tflite.ops.shapes import chosen_axes, folded, unfolded
from modelport.targets.tflite.selector import Selector, op

_FAR = 2**31 - 1  # a bound that stands for the end of an axis


def _for_each_axis(b: Selector, values: Val, axes: Val | None, rank: int, usual: int) -> Val:
    """The values that are given for some axes, with the usual one for all others."""
    values = b.vector(values)
    chosen = b.const(np.arange(values.size(0))) if axes is None else axes
    if (known := chosen.const) is not None:
        places = (known % rank).tolist()
        values = b.declare(values, shape=[len(places)])
        if places == list(range(rank)):
            return values
        return b.vector([values[places.index(a)] if a in places else usual for a in range(rank)])
    marks = b.cast(chosen_axes(b, chosen, rank), INT64)
    spread = b.ReduceSum(marks * b.unsqueeze(values, [1]), [0], keepdims=0)
    return spread + (1 - b.ReduceSum(marks, [0], keepdims=0)) * usual


@op("Slice")
def slice_(
    b: Selector, x: Val, starts: Val, ends: Val, axes: Val | None = None, steps: Val | None = None
) -> Val:
    rank = x.rank
    if rank > MAX_RANK["STRIDED_SLICE"]:
        chosen = range(starts.size(0)) if axes is None else axes.ints("above five axes, its axes")
        for i, axis in enumerate(chosen):
            cut = partial(b.slice, starts=starts[i], ends=ends[i], axes=1, steps=steps and steps[i])
            x = unfolded(b, cut(folded(b, x, axis)), x, axis)
        return x
    first = _for_each_axis(b, _bounded(b, starts), axes, rank, 0)
    last = _for_each_axis(b, _bounded(b, ends), axes, rank, _FAR)
    strides = b.vector([1] * rank)
    if steps is not None:
        strides = _for_each_axis(b, _bounded(b, steps), axes, rank, 1)
    if not b.sizes.is_natural(strides) and not b.sizes.is_natural(first + 1):
        # Walking back from before the first element gives that one, and in LiteRT nothing.
        first = b.Max(first, -b.shape(x))
    begin, end, stride = (symbolic.elements(part) for part in (first, last, strides))
    assert begin is not None and end is not None and stride is not None
    is_whole = [
        z == _FAR and isinstance(s, int) and s > 0 for z, s in zip(end, stride, strict=True)
    ]
    if first.is_const and last.is_const and strides.is_const:
        first, last, strides = _for_delegates(b, x, begin, end, stride)
    return b.builtin(
        "STRIDED_SLICE",
        *(x, b.int32(first), b.int32(last), b.int32(strides)),
        form=(x.dtype, b.result.shape or [None] * rank),
        end_mask=sum(1 << axis for axis in range(rank) if is_whole[axis]),
    )


def _bounded(b: Selector, bounds: Val) -> Val:
    fits = bounds.dtype == INT32 or b.sizes.holds(bounds)
    return bounds if fits else b.Min(b.Max(bounds, -_FAR), _FAR)


def _for_delegates(b: Selector, x: Val, *bounds: Any) -> list[Val]:
    """Bounds that lie within each fixed axis."""
    rows = []
    for size, start, stop, step in zip(x.dims, *bounds, strict=True):
        if isinstance(size, int) and step > 0:
            start, stop, _ = slice(start, stop).indices(size)
        if stop == 0 and step == 1:
            step = 2  # XNNPACK takes an end of 0 for the whole axis, but leaves this alone
        rows.append((start, 0 if stop == _FAR and step > 0 else stop, step))  # the mask says that
    return [b.vector(column) for column in zip(*rows, strict=True)]


@op("Pad")
def pad(
    b: Selector,
    x: Val,
    amounts: Val,
    fill: Val | None = None,
    axes: Val | None = None,
    *,
    mode: str = "constant",
) -> Val:
    rank = x.rank
    before, after = (_for_each_axis(b, side, axes, rank, 0) for side in b.split(amounts, 2))
    if not b.sizes.is_natural(amounts):
        ends = b.cast(after >= 0, INT64) * _FAR + b.Min(after, 0)
        crop = partial(b.slice, starts=b.Max(-before, 0), ends=ends, axes=range(rank))
        grow = partial(b.pad, before=b.Max(before, 0), after=b.Max(after, 0), mode=mode, value=fill)
        # A crop may reach into constant padding. The other modes repeat what it leaves.
        return crop(grow(x)) if mode == "constant" else grow(crop(x))
    known = symbolic.elements(b.vector(before, after))
    assert known is not None
    padded = [axis for axis in range(rank) if known[axis] != 0 or known[axis + rank] != 0]
    if not padded:
        return x
    pairs = b.int32(b.stack([before, after], 1))
    if mode == "constant" and rank <= MAX_RANK["PAD"]:
        if fill is None or is_all(fill, 0):
            return b.builtin("PAD", x, pairs)
        return b.builtin("PADV2", x, pairs, b.scalar(fill))
    if rank <= USUAL_RANK and _is_mirrored(x, known, padded, mode):
        return b.builtin("MIRROR_PAD", x, pairs, mode=int(mode == "edge"))
    for axis in padded:
        x = padded_axis(b, x, axis, before[axis], after[axis], mode, fill)
    return x


def _is_mirrored(x: Val, amounts: Any, padded: list[int], mode: str) -> bool:
    """LiteRT mirrors only once. One repeated edge is a mirror image too."""

    def fits(axis: int, amount: Any) -> bool:
        size = x.dims[axis]
        if mode == "edge":
            return amount in (0, 1)
        return isinstance(amount, int) and (isinstance(size, str) or amount < size)

    sides = [(axis, amounts[axis + side]) for axis in padded for side in (0, x.rank)]
    return mode in ("edge", "reflect") and all(fits(*side) for side in sides)

"""Sorting, and the places of the largest and smallest values. Of equal values the first leads.

NaN counts as the largest value, as in NumPy. TensorFlow's sorts give it no place, and
`nan_is_unordered` then saves the nodes that would.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Literal

import ml_dtypes

from modelport.ir import DOUBLE, INT32, INT64, Builder, Val
from modelport.ir.composites import composite
from modelport.ir.traits import Trait
from modelport.ops.arithmetic import is_float, isfinite
from modelport.ops.rearranging import flip
from modelport.ops.reduction import all_, any_, count_nonzero

# A NaN "wins" in NumPy and "loses" in TFLite. TensorFlow starts from the worst finite value, so a
# NaN or the wrong infinity "ties_with_limit". In a plain loop, a NaN "wins_if_first".
NanRule = Literal["wins", "loses", "ties_with_limit", "wins_if_first"]


def argmax(
    b: Builder, x: Val, axis: int | None, keep_dims: bool = False, *, nan: NanRule = "wins"
) -> Val:
    return _arg_extreme(b, "ArgMax", x, axis, keep_dims, nan)


def argmin(
    b: Builder, x: Val, axis: int | None, keep_dims: bool = False, *, nan: NanRule = "wins"
) -> Val:
    return _arg_extreme(b, "ArgMin", x, axis, keep_dims, nan)


def _arg_extreme(
    b: Builder, op_type: str, x: Val, axis: int | None, keep_dims: bool, nan: NanRule
) -> Val:
    if axis is None:
        y = _arg_extreme(b, op_type, b.reshape(x, -1), 0, False, nan)
        return b.reshape(y, [1] * x.rank) if keep_dims else y
    attrs = {"axis": axis, "keepdims": int(keep_dims)}
    if nan == "wins_if_first" or not is_float(x):
        return b.emit(op_type, [x], attrs)[0]
    if nan != "wins":
        limit = math.inf if nan == "loses" else float(ml_dtypes.finfo(x.dtype.numpy()).max)
        if op_type == "ArgMax":
            place = b.ArgMax(b.Where(x > -limit, x, -limit), **attrs)
        else:
            place = b.ArgMin(b.Where(x < limit, x, limit), **attrs)
        # A NaN also loses to the wrong infinity, so no place before the first number wins.
        return b.Max(place, b.ArgMin(b.IsNaN(x), **attrs)) if nan == "loses" else place
    is_nan = b.IsNaN(x)
    has_nan = any_(b, is_nan, [axis], keep_dims)
    return b.Where(has_nan, b.ArgMax(is_nan, **attrs), b.emit(op_type, [x], attrs)[0])


@composite("SortingKey", Trait.UNARY, dtype=DOUBLE)
def sorting_key(b: Builder, x: Val, *, signed_zeros: bool = False) -> Val:
    """Keys in the order of `x`, with NaN last. Doubles have room below infinity and beside 0."""
    wide = b.cast(x, DOUBLE)
    if signed_zeros:
        wide += b.Clip(1 / wide, -1e-300, 1e-300)
    return b.Where(b.IsNaN(x), math.inf, b.Min(wide, 1e300))


def top_k(
    b: Builder,
    x: Val,
    k: int | Val,
    axis: int = -1,
    *,
    largest: bool = True,
    last_leads: bool = False,
    nan_is_unordered: bool = False,
) -> list[Val]:
    """The `k` most extreme values in order, and their places. In Caffe, the `last_leads` a tie."""
    if b.vector(k).const == 0:  # which ONNX's TopK does not take
        none = b.slice(x, 0, 0, axis)
        return [none, b.full(b.shape(none), 0, INT64)]
    if last_leads:
        values, places = top_k(
            b, flip(b, x, [axis]), k, axis, largest=largest, nan_is_unordered=nan_is_unordered
        )
        return [values, b.scalar(b.dim(x, axis)) - 1 - places]

    def best(keys: Val, count: int | Val) -> list[Val]:
        attrs = {"axis": None if axis == -1 else axis, "largest": None if largest else 0}
        return b.emit("TopK", [keys, b.vector(count)], attrs, outputs=2)

    if nan_is_unordered or not is_float(x):
        return best(x, k)
    if x.dtype != DOUBLE:
        places = best(sorting_key(b, x), k)[1]
    else:
        is_nan = b.IsNaN(x)
        order = best(b.Where(is_nan, 0, x), b.dim(x, axis))[1]
        flags = b.GatherElements(b.cast(is_nan, INT32), order, axis=axis)
        places = b.GatherElements(order, best(flags, k)[1], axis=axis)
    return [b.GatherElements(x, places, axis=axis), places]


def sort(
    b: Builder, x: Val, axis: int = -1, *, descending: bool = False, nan_is_unordered: bool = False
) -> Val:
    return SORT(b, x, axis=axis, descending=int(descending), orders_nan=int(not nan_is_unordered))


def argsort(
    b: Builder, x: Val, axis: int = -1, *, descending: bool = False, nan_is_unordered: bool = False
) -> Val:
    return ARGSORT(
        b, x, axis=axis, descending=int(descending), orders_nan=int(not nan_is_unordered)
    )


def lexsort(b: Builder, keys: Sequence[tuple[Val, bool]], axis: int) -> Val:
    """The stable order by several keys, the weightiest first. Each says whether it descends."""
    order = argsort(b, keys[-1][0], axis, descending=keys[-1][1])
    for key, descending in reversed(keys[:-1]):
        finer = argsort(b, b.GatherElements(key, order, axis=axis), axis, descending=descending)
        order = b.GatherElements(order, finer, axis=axis)
    return order


def argsort_with(
    b: Builder, tensors: Sequence[Val], axis: int, precedes: Callable[..., list[Val]]
) -> Val:
    """The stable order by any test, which gets two elements of each tensor. It tries all pairs."""
    rows = [b.move_axis(x, axis, -1) for x in tensors]
    [is_before] = precedes(*(b.unsqueeze(x, [side]) for x in rows for side in (-1, -2)))
    is_before = b.Expand(is_before, b.vector(b.shape(rows[0]), b.dim(rows[0], -1)))
    steps = b.arange(b.dim(rows[0], -1))
    wins_tie = ~b.move_axis(is_before, -1, -2) & (b.unsqueeze(steps, [1]) < steps)
    return b.move_axis(argsort(b, count_nonzero(b, is_before | wins_tie, [-2])), -1, axis)


def _in_order(b: Builder, x: Val, axis: int, descending: int, orders_nan: int) -> list[Val]:
    results = top_k(
        b, x, b.dim(x, axis), axis, largest=bool(descending), nan_is_unordered=not orders_nan
    )
    return [b.declare(y, shape=x.shape) for y in results]


def _sort(b: Builder, x: Val, *, axis: int, descending: int, orders_nan: int) -> Val:
    return _in_order(b, x, axis, descending, orders_nan)[0]


def _argsort(b: Builder, x: Val, *, axis: int, descending: int, orders_nan: int) -> Val:
    return _in_order(b, x, axis, descending, orders_nan)[1]


def median(b: Builder, x: Val, axes: Sequence[int], keep_dims: bool = False) -> Val:
    """The middle of floats, or the mean of the middle two. It is NaN if one of them is."""
    chosen = sorted({axis % x.rank for axis in axes})
    kept = [axis for axis in range(x.rank) if axis not in chosen]
    moved = b.transpose(x, kept + chosen)
    rows = b.reshape(moved, b.shape(moved, 0, len(kept)), b.ReduceProd(b.shape(moved, len(kept))))
    ordered, count = sort(b, rows, nan_is_unordered=True), b.scalar(b.dim(rows, -1))
    y = ordered[..., (count - 1) / 2] * 0.5 + ordered[..., count / 2] * 0.5
    y = b.Where(any_(b, b.IsNaN(rows), [-1]), math.nan, y)
    return b.unsqueeze(y, chosen) if keep_dims else y


def in_top_k(b: Builder, scores: Val, targets: Val, k: Val) -> Val:
    """Whether fewer than `k` classes beat each row's target. A row that is not finite fails."""
    classes, wanted = b.dim(scores, 1), b.cast(targets, INT64)
    is_valid = (wanted >= 0) & (wanted < classes)
    own = b.GatherElements(scores, b.unsqueeze(b.Where(is_valid, wanted, 0), [1]), axis=1)
    better = count_nonzero(b, scores > own, [1])
    return (better < b.cast(k, INT64)) & is_valid & all_(b, isfinite(b, scores), [1])


def unique(b: Builder, x: Val, axis: int | None = None) -> list[Val]:
    """The distinct values in order of first appearance, each element's index, and the counts."""
    values, _, inverse, counts = b.node("Unique", x, outputs=4, sorted=0, axis=axis)
    return [values, inverse, counts]


SORT = composite("Sort")(_sort)
ARGSORT = composite("ArgSort", dtype=INT64)(_argsort)

"""Picks that need no Gather, and guards that an arg-extreme does not need.

Gather(Concat(Unsqueeze(a), Unsqueeze(b)), 1)    becomes        b
Gather(x, Range(0, len(x), 1))                   becomes        x
Slice(Slice(x)), along other axes                becomes        Slice
ArgMax(Where(p > -inf, p, -inf)), p a Softmax    becomes        ArgMax(p)
"""

from __future__ import annotations

import math

from modelport.ir import Builder, Node, Val, symbolic
from modelport.ir.editing import Rules
from modelport.passes.matching import const_axes, made_by, number, private, same_shape

rules = Rules()


@rules.on("Gather")
def _packed_scalar(b: Builder, node: Node) -> Val | None:
    vector, index = node.inputs
    pack, place = made_by(vector, "Concat"), number(index)
    if pack is None or place is None or index.shape != ():
        return None
    if any(part.shape != (1,) for part in pack.inputs) or not 0 <= place < len(pack.inputs):
        return None
    lift = made_by(pack.inputs[int(place)], "Unsqueeze")
    return lift.inputs[0] if lift else None


@rules.on("Gather")
def _every_row(b: Builder, node: Node) -> Val | None:
    x, indices = node.inputs
    return x if symbolic.counts_through(indices, x, node.attrs.get("axis", 0)) else None


@rules.on("Slice")
def _slices_of_other_axes(b: Builder, node: Node) -> Val | None:
    inner = private(node.inputs[0], "Slice")
    if inner is None or inner.outputs[0].is_const or not inner.inputs[0].shape:
        return None
    bounds: list[list[int]] = [[], [], [], []]
    starts, ends, axes, steps = bounds
    for part in (inner, node):
        own = const_axes(part, 3, inner.inputs[0].rank)
        if not own or set(own) & set(axes) or not all(x and x.is_const for x in part.inputs[1:]):
            return None
        starts += part.inputs[1].ints("a start")
        ends += part.inputs[2].ints("an end")
        axes += own
        steps += stride.ints("a step") if (stride := part.input(4)) else [1] * len(own)
    return b.slice(inner.inputs[0], *bounds)


@rules.on("ArgMax")
def _most_probable(b: Builder, node: Node) -> Val | None:
    """A row of a Softmax is NaN everywhere or nowhere, so the guard changes no place."""
    guard = made_by(node.inputs[0], "Where")
    if guard is None:
        return None
    condition, x, floor = guard.inputs
    test, softmax = made_by(condition, "Greater"), made_by(x, "Softmax")
    is_below_all = floor.shape == () and (number(floor) or 0) < 0
    if not test or test.inputs != [x, floor] or not is_below_all or not softmax or not x.shape:
        return None
    is_same_axis = softmax.attrs.get("axis", -1) % x.rank == node.attrs.get("axis", 0) % x.rank
    is_plain = is_same_axis and not node.attrs.get("select_last_index")
    return b.ArgMax(x, **node.attrs) if is_plain else None


@rules.on("Max")
def _no_number_behind_nan(b: Builder, node: Node) -> Val | None:
    """For the same reason, no number stands behind a NaN in a Softmax's row."""
    best, first = made_by(node.inputs[0], "ArgMax"), made_by(node.inputs[-1], "ArgMin")
    flags = made_by(first.inputs[0], "Cast") if first else None
    test = made_by(flags.inputs[0], "IsNaN") if flags else None
    if len(node.inputs) != 2 or not best or not first or not test or test.inputs != best.inputs:
        return None
    softmax = made_by(best.inputs[0], "Softmax")
    if not softmax or first.attrs != best.attrs or best.attrs.get("select_last_index"):
        return None
    rank = len(best.inputs[0].shape or ())
    is_same_axis = rank and softmax.attrs.get("axis", -1) % rank == best.attrs.get("axis", 0) % rank
    return node.input(0) if is_same_axis else None


@rules.on("Where")
def _never_negative_zero(b: Builder, node: Node) -> Val | None:
    """`1 / x == -inf` finds a negative zero, which a probability never is."""
    condition, _, x = node.inputs
    test = made_by(condition, "Equal")
    inverse = made_by(test.inputs[0], "Reciprocal") if test else None
    if not test or not inverse or inverse.inputs[0] != x or number(test.inputs[1]) != -math.inf:
        return None
    return x if made_by(x, "Softmax", "Sigmoid") and same_shape(x, node.outputs[0]) else None

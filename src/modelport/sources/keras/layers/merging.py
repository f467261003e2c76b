"""Layers that join several tensors, and what each does to their masks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Builder, Val
from modelport.sources.keras.context import Context, Masked, mask_of, op
from modelport.sources.keras.layers.normalization import l2_normalize
from modelport.sources.keras.masks import survives_merging
from modelport.sources.keras.operands import promoted


def _aligned(b: Builder, inputs: Sequence[Any]) -> list[Val]:
    """Keras widens an input of lower rank behind its batch axis."""
    xs = promoted(b, *inputs)
    rank = max(x.rank for x in xs)
    return [b.unsqueeze(x, list(range(1, 1 + rank - x.rank))) if x.rank else x for x in xs]


def _joint_mask(b: Builder, masks: Sequence[Val | None], layer: Context) -> Val | None:
    present = list(dict.fromkeys(mask for mask in masks if mask is not None))
    if layer.version < (3, 4):
        return reduce(b.And, present) if present and survives_merging(layer.version) else None
    return None if None in masks else reduce(b.Or, present)


def _masks(inputs: Sequence[Any], given: Any) -> list[Val | None]:
    return given if isinstance(given, list) else [mask_of(x) for x in inputs]


@op("Add", "Average", "Subtract")
def add(b: Builder, *inputs: Val, layer: Context, op_type: str, mask: Any) -> Val:
    y = reduce(b.Sub if op_type == "Subtract" else b.Add, _aligned(b, inputs))
    if op_type == "Average":
        y = (y if y.dtype.is_floating_point() else layer.floats(y)) / len(inputs)
    return Masked(b, y, _joint_mask(b, _masks(inputs, mask), layer))


@op("Multiply", "Maximum", "Minimum")
def combine(b: Builder, *inputs: Val, layer: Context, op_type: str, mask: Any) -> Val:
    """From Keras 3.4, a masked step of one input leaves the result to the others."""
    xs, joint = _aligned(b, inputs), _joint_mask(b, _masks(inputs, mask), layer)
    masks = [mask_of(x) if layer.version >= (3, 4) else None for x in inputs]
    wide = [mask and b.unsqueeze(mask, [-1]) for mask in masks]
    if op_type != "Multiply":
        return Masked(b, _extreme(b, xs, wide, b.Max if op_type == "Maximum" else b.Min), joint)
    y = reduce(b.Mul, [x if m is None else b.Where(m, x, 1) for x, m in zip(xs, wide, strict=True)])
    if joint is not None and None not in masks:
        y = b.Where(b.unsqueeze(joint, [-1]), y, 0)
    return Masked(b, y, joint)


def _extreme(
    b: Builder, xs: Sequence[Val], masks: Sequence[Val | None], choose: Callable[..., Val]
) -> Val:
    y, valid = xs[0], masks[0]
    for x, mask in zip(xs[1:], masks[1:], strict=True):
        x = x if mask is None else b.Where(mask, x, y)
        y = choose(y if valid is None else b.Where(valid, y, x), x)
        valid = valid and mask and valid | mask
    return y


@op("Concatenate")
def concatenate(b: Builder, *inputs: Val, layer: Context, mask: Any, axis: int = -1) -> Val:
    y, masks = b.concat(promoted(b, *inputs), axis), _masks(inputs, mask)
    if not any(masks) or not survives_merging(layer.version):
        return y
    steps = []  # a mask for each input, without the last axis
    needs_all = layer.version < (3, 0)
    for x, own in zip(inputs, masks, strict=True):
        own = own or b.full(b.shape(x, 0, -1), True, BOOL)
        if own.rank == x.rank:
            own = (b.ReduceMin if needs_all else b.ReduceMax)(own, [-1], keepdims=0)
        steps.append(own)
    if axis % y.rank < y.rank - 1:
        return Masked(b, y, b.concat(steps, axis % y.rank))
    return Masked(b, y, reduce(b.And if needs_all else b.Or, dict.fromkeys(steps)))


@op("Dot")
def dot(b: Builder, x: Val, y: Val, *, layer: Context, axes: Any, normalize: bool = False) -> Val:
    x, y = promoted(b, x, y)
    first, second = axes if isinstance(axes, list) else (axes, axes)
    first, second = first % x.rank, second % y.rank
    if 0 in (first, second):
        raise Refusal("Keras has no product along the batch axis")
    if normalize:
        least = 1e-12 if layer.version < (3, 0) else 1e-14
        x, y = l2_normalize(b, x, first, least), l2_normalize(b, y, second, least)
    if x.rank == y.rank == 2:
        return b.ReduceSum(x * y, [1])
    x, y = b.move_axis(x, first, -1), b.move_axis(y, second, 1)
    if x.rank == y.rank == 3:
        return x @ y
    rows = b.reshape(x, b.dim(x, 0), -1, b.dim(x, -1))
    return b.reshape(rows @ b.reshape(y, b.shape(y, 0, 2), -1), b.shape(x, 0, -1), b.shape(y, 2))

"""Slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Builder, Val
from modelport.ops import gathering
from modelport.ops.axes import along, axis_of
from modelport.ops.slicing import element, slice_sized
from modelport.sources.coreml.common import Ints, integers, mil, pick

Mask = Sequence[bool]
_UNCHECKED = ["validate_indices"]  # a runtime of ONNX always checks them


def _key(b: Builder, bounds: Sequence[Val | None], masks: Sequence[Mask]) -> list[Any]:
    """A slice or an index for each axis."""
    begin, end, stride = bounds
    assert begin is not None and end is not None
    key: list[Any] = []
    for axis in range(begin.size(0)):
        from_start, to_end, is_index = (any(mask[axis : axis + 1]) for mask in masks)
        start = None if from_start else element(b, begin, axis)
        stop = None if to_end or is_index else element(b, end, axis)
        key.append(start or 0 if is_index else slice(start, stop, stride and stride[axis]))
    return key


@mil("slice_by_index")
def slice_by_index(
    b: Builder,
    x: Val,
    begin: Val,
    end: Val,
    stride: Val | None = None,
    *,
    begin_mask: Mask = (),
    end_mask: Mask = (),
    squeeze_mask: Mask = (),
) -> Val:
    bounds = [v and integers(b, v) for v in (begin, end, stride)]
    return x[tuple(_key(b, bounds, [begin_mask, end_mask, squeeze_mask]))]


@mil("slice_update")
def slice_update(
    b: Builder,
    x: Val,
    update: Val,
    begin: Val,
    end: Val,
    stride: Val | None = None,
    *,
    begin_mask: Mask = (),
    end_mask: Mask = (),
    squeeze_mask: Mask = (),
) -> Val:
    bounds = [v and integers(b, v) for v in (begin, end, stride)]
    key = _key(b, bounds, [begin_mask, end_mask, squeeze_mask])
    places = [b.arange(b.dim(x, axis)) for axis in range(len(key))]
    picked = [place[item] for place, item in zip(places, key, strict=True)]
    while len(picked) > 1 and picked[-1] == places[len(picked) - 1]:  # whole rows need no index
        picked.pop()
    vectors = [b.vector(place) for place in picked]
    sizes = b.vector([b.shape(vector) for vector in vectors])
    grids = [
        b.Expand(b.unsqueeze(vector, range(1, len(vectors) - axis)), sizes)
        for axis, vector in enumerate(vectors)
    ]
    return b.ScatterND(x, b.stack(grids, -1), b.reshape(update, sizes, b.shape(x, len(vectors))))


@mil("slice_by_size")
def slice_by_size(b: Builder, x: Val, begin: Val, size: Val) -> Val:
    start = b.vector(begin)
    if not start.is_const or min(start.ints(""), default=0) < 0:
        start = b.Where(start < 0, start + b.shape(x), start)
    y = slice_sized(b, x, start, size)
    return b.declare(
        y, shape=[n if n >= 0 else None for n in size.ints("")] if size.is_const else None
    )


@mil("crop")
def crop(b: Builder, x: Val, *, crop_height: Ints, crop_width: Ints) -> Val:
    return x[..., *(slice(start, -end or None) for start, end in (crop_height, crop_width))]


@mil("sliding_windows")
def sliding_windows(b: Builder, x: Val, *, axis: int, size: int, stride: int = 1) -> Val:
    if min(size, stride) < 1:
        raise Refusal("its size and its stride must be positive")
    starts = b.Range(0, b.scalar(b.dim(x, axis)) - (size - 1), stride)
    return along(x, axis, starts[:, None] + b.arange(size))


@mil("non_zero")
def non_zero(b: Builder, x: Val) -> Val:
    return b.transpose(b.NonZero(b.cast(x, BOOL)), [1, 0])


@mil("gather", harmless=_UNCHECKED)
def gather(b: Builder, x: Val, indices: Val, *, axis: int = 0, batch_dims: int = 0) -> Val:
    return gathering.gather(b, x, integers(b, indices), axis, batch_dims)


@mil("gather_along_axis", harmless=_UNCHECKED)
def gather_along_axis(b: Builder, x: Val, indices: Val, *, axis: int = 0) -> Val:
    return b.GatherElements(x, integers(b, indices), axis=axis)


@mil("gather_nd", harmless=_UNCHECKED)
def gather_nd(b: Builder, x: Val, indices: Val, *, batch_dims: int = 0) -> Val:
    return b.GatherND(x, integers(b, indices), batch_dims=batch_dims or None)


def _combination(b: Builder, updates: Val, mode: str) -> tuple[Val, Any]:
    """The updates and the reduction with which ONNX does what `mode` says."""
    if mode == "sub":
        return -updates, "add"
    if mode == "div" and updates.dtype.is_floating_point():
        return b.Reciprocal(updates), "mul"
    modes = {"update": None, "add": "add", "mul": "mul", "max": "max", "min": "min"}
    return updates, pick(modes, mode, "mode")


@mil("scatter_along_axis", harmless=_UNCHECKED)
def scatter_along_axis(
    b: Builder, data: Val, indices: Val, updates: Val, *, axis: int = 0, mode: str = "add"
) -> Val:
    updates, reduction = _combination(b, updates, mode)
    return b.ScatterElements(data, integers(b, indices), updates, axis=axis, reduction=reduction)


@mil("scatter", harmless=_UNCHECKED)
def scatter(
    b: Builder, data: Val, indices: Val, updates: Val, *, axis: int = 0, mode: str = "add"
) -> Val:
    axis, places = axis_of(data, axis), b.vector(integers(b, indices))
    sizes = b.vector(b.shape(data, 0, axis), b.shape(places), b.shape(data, axis + 1))
    places = b.Expand(b.unsqueeze(places, range(1, data.rank - axis)), sizes)
    return scatter_along_axis(b, data, places, b.reshape(updates, sizes), axis=axis, mode=mode)


@mil("scatter_nd", harmless=_UNCHECKED)
def scatter_nd(b: Builder, data: Val, indices: Val, updates: Val, *, mode: str = "add") -> Val:
    depth = indices.size(-1)
    places = b.Mod(b.reshape(integers(b, indices), -1, depth), b.shape(data, 0, depth))
    updates = b.reshape(updates, b.dim(places, 0), b.shape(data, depth))
    return gathering.scatter_nd(b, data, places, *_combination(b, updates, mode))

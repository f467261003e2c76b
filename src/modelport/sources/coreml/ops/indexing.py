"""Slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import BOOL, Builder, Val
from modelport.ops import gathering, scattering
from modelport.ops.slicing import slice_sized
from modelport.sources.coreml.common import Ints, integers, mil, pick

Mask = Sequence[bool]
_UNCHECKED = ["validate_indices"]  # in ONNX an index out of range is always an error


def _key(b: Builder, bounds: Sequence[Val | None], masks: Sequence[Mask]) -> list[Any]:
    """A slice or an index for each axis."""
    begin, end, stride = bounds
    assert begin is not None and end is not None
    key: list[Any] = []
    for axis in range(begin.size(0)):
        from_start, to_end, is_index = (any(mask[axis : axis + 1]) for mask in masks)
        start = None if from_start else begin[axis]
        stop = None if to_end or is_index else end[axis]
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
    return scattering.set_item(b, x, key, update)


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
    return gathering.sliding_windows(b, x, axis, size, stride)


@mil("non_zero")
def non_zero(b: Builder, x: Val) -> Val:
    return gathering.argwhere(b, b.cast(x, BOOL))


@mil("gather", harmless=_UNCHECKED)
def gather(b: Builder, x: Val, indices: Val, *, axis: int = 0, batch_dims: int = 0) -> Val:
    return gathering.gather(b, x, integers(b, indices), axis, batch_dims)


@mil("gather_along_axis", harmless=_UNCHECKED)
def gather_along_axis(b: Builder, x: Val, indices: Val, *, axis: int = 0) -> Val:
    return b.GatherElements(x, integers(b, indices), axis=axis)


@mil("gather_nd", harmless=_UNCHECKED)
def gather_nd(b: Builder, x: Val, indices: Val, *, batch_dims: int = 0) -> Val:
    return b.GatherND(x, integers(b, indices), batch_dims=batch_dims or None)


_MODES: dict[str, scattering.Reduction | None] = {
    "update": None,
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "div": "div",
    "max": "max",
    "min": "min",
}


@mil("scatter_along_axis", harmless=_UNCHECKED)
def scatter_along_axis(
    b: Builder, data: Val, indices: Val, updates: Val, *, axis: int = 0, mode: str = "add"
) -> Val:
    reduction = pick(_MODES, mode, "mode")
    return scattering.put_along_axis(b, data, integers(b, indices), updates, axis, reduction)


@mil("scatter", harmless=_UNCHECKED)
def scatter(
    b: Builder, data: Val, indices: Val, updates: Val, *, axis: int = 0, mode: str = "add"
) -> Val:
    reduction = pick(_MODES, mode, "mode")
    return scattering.put_slices(b, data, integers(b, indices), updates, axis, reduction)


@mil("scatter_nd", harmless=_UNCHECKED)
def scatter_nd(b: Builder, data: Val, indices: Val, updates: Val, *, mode: str = "add") -> Val:
    depth = indices.size(-1)
    places = b.reshape(integers(b, indices), -1, depth)
    updates = b.reshape(updates, b.dim(places, 0), b.shape(data, depth))
    return scattering.scatter_nd(b, data, places, updates, pick(_MODES, mode, "mode"))

"""Resize: LiteRT's own two where they read the same pixels, and otherwise Gathers."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import (
    INT8,
    UINT8,
    Val,
)
from modelport.ops.layout import to_channels_last
from modelport.passes.definitions import resizing
from modelport.passes.definitions.resizing import COORDINATES, Axis
from modelport.passes.matching import number
from modelport.targets.tflite.ops.images import on_channels_last
from modelport.targets.tflite.selector import Selector, layer

_POLICY = "keep_aspect_ratio_policy"
_CORNERS, _CENTRES = {"align_corners": 1}, {"half_pixel_centers": 1}
_LINEAR = {"asymmetric": {}, "align_corners": _CORNERS, "half_pixel": _CENTRES}


@layer("Resize")
def resize(b: Selector, x: Val, *settings: Val, **attrs: Any) -> Val:
    axes = {axis.index: axis for axis in resizing.changed_axes(b, b.current)}
    is_linear = attrs.get("mode") == "linear"
    options = (_linear if is_linear else _nearest)(b, x, list(axes.values()), attrs)
    is_first = x.rank in (3, 4) and min(axes, default=0) > 1
    is_last = x.rank == 4 and bool(axes) and axes.keys() <= {1, 2}
    if options is None or not (is_first or is_last):
        return resizing.resize_by_gathering(b, b.current)
    name = "RESIZE_BILINEAR" if is_linear else "RESIZE_NEAREST_NEIGHBOR"
    places = range(2, x.rank) if is_first else (1, 2)
    targets = [_target(b, x, axes[i]) if i in axes else b.dim(x, i) for i in places]
    size = b.int32(b.vector([1] * (x.rank == 3), targets))
    if is_first:
        return on_channels_last(b, name, to_channels_last(b, x), lambda x: [x, size], **options)
    return b.builtin(name, x, size, **options)


def _target(b: Selector, x: Val, axis: Axis) -> Val:
    """The size of the result, without the way through floats where there is none."""
    sizes, factor = resizing.resize_inputs(b.current)[3], number(axis.scale)
    if factor is not None and factor % 1 == 0:
        return b.dim(x, axis.index) * int(factor)
    is_stated = sizes is not None and b.current.attrs.keys().isdisjoint({"axes", _POLICY})
    return sizes[axis.index] if is_stated else axis.target


def _is_ratio(b: Selector, axis: Axis, attrs: dict[str, Any]) -> bool:
    """LiteRT works the scale out from the two sizes."""
    if resizing.resize_inputs(b.current)[3] is not None:
        return bool(attrs.get(_POLICY, "stretch") == "stretch")
    scale, size = axis.scale.const, axis.size.const
    return scale is not None and bool((scale if size is None else scale * size) % 1 == 0)


def _linear(b: Selector, x: Val, axes: list[Axis], attrs: dict[str, Any]) -> dict[str, Any] | None:
    coordinates = attrs.get(COORDINATES, "half_pixel")
    grows = all((number(axis.scale) or 0) >= 1 for axis in axes)
    if coordinates == "pytorch_half_pixel" and (
        grows or all((number(axis.target) or 0) > 1 for axis in axes)
    ):
        coordinates = "half_pixel"
    if not x.dtype.is_floating_point() or (attrs.get("antialias") and not grows):
        return None
    return _LINEAR.get(coordinates) if all(_is_ratio(b, axis, attrs) for axis in axes) else None


def _nearest(b: Selector, x: Val, axes: list[Axis], attrs: dict[str, Any]) -> dict[str, Any] | None:
    if attrs.get("mode", "nearest") != "nearest" or any(axis.roi for axis in axes):
        return None
    if x.dtype not in (INT8, UINT8) and not x.dtype.is_floating_point():
        return None
    for options in ({}, _CENTRES, _CORNERS):
        if all(_picks_alike(b, axis, attrs, options) for axis in axes):
            return options
    return None


def _picks_alike(b: Selector, axis: Axis, attrs: dict[str, Any], options: dict[str, Any]) -> bool:
    """The two round differently, so the pixels that they pick are compared."""
    coordinates = attrs.get(COORDINATES, "half_pixel")
    if not (axis.size.is_const and axis.target.is_const):
        # Any size is repeated alike by a whole factor, if the rounding cannot tip over.
        factor = axis.scale.const
        if factor is None or factor % 1 or options == _CORNERS or coordinates == "align_corners":
            return False
        if not options and int(factor).bit_count() != 1:
            return False
        axis = Axis(axis.index, b.const(4.0), b.const(4.0) * axis.scale, axis.scale, None)
    size, target = (np.float32(x.require_const("")) for x in (axis.size, axis.target))
    wanted = resizing.rounded_places(b, resizing.source_places(b, axis, coordinates), attrs).const
    if wanted is None or not target:
        return False
    places = np.arange(target, dtype=np.float32) + np.float32(0.5 * (options == _CENTRES))
    if options == _CORNERS and target > 1:
        picked = np.floor((places * ((size - 1) / (target - 1))).astype(np.float64) + 0.5)
    else:
        picked = np.floor(places * (size / target))
    return np.array_equal(np.minimum(picked, size - 1), wanted.clip(0, size - 1))

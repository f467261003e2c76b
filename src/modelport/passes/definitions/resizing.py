"""Resize as Gathers and weights, for the targets and types that lack the node."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, Builder, Node, Val, symbolic

COORDINATES = "coordinate_transformation_mode"


@dataclass
class Axis:
    """One axis of a Resize. Sizes are float32 scalars, since runtimes compute with those."""

    index: int
    size: Val
    target: Val
    scale: Val
    roi: tuple[Val, Val] | None


def resize_inputs(node: Node) -> list[Any]:
    inputs = (node.input(index) for index in range(4))
    return [None if x is None or x.shape == (0,) else x for x in inputs]


def changed_axes(b: Builder, node: Node) -> list[Axis]:
    (x, roi, scales, sizes), attrs = resize_inputs(node), node.attrs
    indices = [axis % x.rank for axis in attrs.get("axes", range(x.rank))]
    crops = attrs.get(COORDINATES) == "tf_crop_and_resize"
    known = None if sizes is None else symbolic.elements(sizes)
    axes = []
    for place, index in enumerate(indices):
        size = b.cast(b.scalar(b.dim(x, index)), FLOAT)
        if sizes is None:
            scale = scales[place]
            target = b.Floor(size * scale)
        else:
            fixed = None if known is None else known[place]
            target = b.cast(b.const(fixed) if isinstance(fixed, int) else sizes[place], FLOAT)
            scale = b.const(1.0) if fixed == x.dims[index] else target / size
        window = (
            (b.cast(roi[place], FLOAT), b.cast(roi[place + len(indices)], FLOAT)) if crops else None
        )
        axes.append(Axis(index, size, target, scale, window))
    policy = attrs.get("keep_aspect_ratio_policy", "stretch")
    if sizes is not None and policy != "stretch":
        common = (b.Min if policy == "not_larger" else b.Max)(*(axis.scale for axis in axes))
        for axis in axes:
            axis.scale, axis.target = common, b.Floor(axis.size * common + 0.5)
    return [
        axis
        for axis in axes
        if axis.scale.const != 1 or (axis.roi and [end.const for end in axis.roi] != [0, 1])
    ]


def source_places(b: Builder, axis: Axis, coordinates: str) -> Val:
    """Where in the input each element of the result lies."""
    places = b.cast(b.arange(axis.target), FLOAT)
    last, gaps = axis.size - 1.0, b.Max(axis.target - 1.0, 1.0)
    centred = (places + 0.5) / axis.scale - 0.5
    match coordinates:
        case "asymmetric":
            return places / axis.scale
        case "half_pixel":
            return centred
        case "pytorch_half_pixel":
            return centred * b.cast(axis.target > 1.0, FLOAT)
        case "half_pixel_symmetric":
            return axis.size / 2.0 * (1.0 - axis.target / (axis.scale * axis.size)) + centred
        case "align_corners":
            return places * last / gaps
        case "tf_crop_and_resize" if axis.roi:
            start, end = axis.roi
            spread = start * last + places * (end - start) * last / gaps
            return b.Where(axis.target > 1.0, spread, (start + end) * 0.5 * last)
    raise Refusal(f"there are no coordinates '{coordinates}'")


def resize_by_gathering(b: Builder, node: Node) -> Val:
    x: Val = node.inputs[0]
    attrs = node.attrs
    mode, rank = attrs.get("mode", "nearest"), x.rank
    if mode != "nearest" and not x.dtype.is_floating_point():
        raise Refusal("integers cannot be interpolated in this way here")
    outside = []
    for axis in changed_axes(b, node):
        places = source_places(b, axis, attrs.get(COORDINATES, "half_pixel"))
        if mode == "nearest":
            x = _pick(b, x, rounded_places(b, places, attrs), axis)
        else:
            x = _interpolated(b, x, places, axis, attrs)
        if axis.roi:
            outside.append(
                b.unsqueeze(
                    (places < 0.0) | (places > axis.size - 1.0), range(1, rank - axis.index)
                )
            )
    if outside:
        x = b.Where(reduce(b.Or, outside), attrs.get("extrapolation_value", 0.0), x)
    return x


def rounded_places(b: Builder, places: Val, attrs: dict[str, Any]) -> Val:
    return {
        "floor": b.Floor(places),
        "ceil": b.Ceil(places),
        "round_prefer_floor": b.Ceil(places - 0.5),
        "round_prefer_ceil": b.Floor(places + 0.5),
    }[attrs.get("nearest_mode", "round_prefer_floor")]


def _pick(b: Builder, x: Val, places: Val, axis: Axis) -> Val:
    return b.Gather(x, b.cast(b.Min(b.Max(places, 0.0), axis.size - 1.0), INT64), axis=axis.index)


def tap_weight(b: Builder, distance: Val, mode: str, a: float) -> Val:
    d = b.Abs(distance)
    if mode == "linear":
        return b.Relu(1.0 - d)
    near, far = (d * (a + 2) - (a + 3)) * d * d + 1.0, ((d - 5.0) * d + 8.0) * d * a - 4 * a
    return near * b.cast(d < 1.0, FLOAT) + far * b.cast(~(d < 1.0) & (d < 2.0), FLOAT)


def _interpolated(b: Builder, x: Val, places: Val, axis: Axis, attrs: dict[str, Any]) -> Val:
    """A weighted sum over the neighbours of each place, which lie along a new axis."""
    mode, rank = attrs["mode"], x.rank
    sharpness = b.Min(axis.scale, 1.0) if attrs.get("antialias") else b.const(1.0)
    reach = b.Ceil((1.0 if mode == "linear" else 2.0) / sharpness)
    offsets = b.cast(b.arange(reach * 2.0), FLOAT) - (reach - 1.0)
    centres = b.Unsqueeze(places, [1])
    neighbours = b.Floor(centres) + offsets
    weights = tap_weight(
        b, (neighbours - centres) * sharpness, mode, attrs.get("cubic_coeff_a", -0.75)
    )
    if attrs.get("exclude_outside"):
        weights *= b.cast((neighbours > -1.0) & (neighbours < axis.size), FLOAT)
    weights /= b.ReduceSum(weights, [1])
    weights = b.unsqueeze(b.cast(weights, x.dtype), range(2, rank - axis.index + 1))
    return b.ReduceSum(_pick(b, x, neighbours, axis) * weights, [axis.index + 1], keepdims=0)

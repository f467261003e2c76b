"""Resize and GridSample: the old operator where it gives the same, and otherwise Gathers."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, Node, Val, symbolic
from modelport.ir.tensors import Array
from modelport.targets.onnx.lowering.table import Lowerer, Result, below, operands

_COORDINATES = "coordinate_transformation_mode"


@dataclass
class _Axis:
    """One axis of a Resize. Sizes are float32 scalars, since runtimes compute with those."""

    index: int
    size: Val
    target: Val
    scale: Val
    roi: tuple[Val, Val] | None


def _given(node: Node) -> list[Any]:
    inputs = (node.input(index) for index in range(4))
    return [None if x is None or x.shape == (0,) else x for x in inputs]


@below(19, "Resize")
def _resize(b: Lowerer, node: Node) -> Result:
    (x, roi, scales, sizes), attrs = _given(node), node.attrs
    coordinates = attrs.get(_COORDINATES, "half_pixel")
    if coordinates == "half_pixel_symmetric":
        return _by_gathering(b, node)
    if b.target >= 18:
        return None
    keeps_ratio = sizes and attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    if keeps_ratio or attrs.get("antialias"):
        return _by_gathering(b, node)
    if "axes" in attrs or "keep_aspect_ratio_policy" in attrs:
        order = np.arange(x.rank)
        order[attrs.get("axes", order)] = x.rank + np.arange(len(attrs.get("axes", order)))

        def spread(part: Val, others: Any) -> Val:
            return b.Gather(b.concat([b.const(others, part.dtype), part]), order)

        if roi is not None:
            starts, ends = b.split(roi, 2)
            roi = b.concat([spread(starts, [0] * x.rank), spread(ends, [1] * x.rank)])
        scales, sizes = scales and spread(scales, [1] * x.rank), sizes and spread(sizes, b.shape(x))
        return b.again(node, x, roi, scales, sizes, axes=None, keep_aspect_ratio_policy=None)
    if b.target >= 11:
        return None
    factors = _exact_scales(x, sizes) if scales is None else scales.const
    if factors is None or not _is_old_resize(b, attrs, factors):
        return _by_gathering(b, node)
    if scales is not None and coordinates == "asymmetric":
        return None
    plain = {_COORDINATES: "asymmetric", "nearest_mode": "floor"}
    return b.again(node, x, None, factors, **plain)


def _exact_scales(x: Val, sizes: Val) -> Array | None:
    targets = symbolic.elements(sizes)
    if targets is None or x.shape is None:
        return None
    scales = []
    for size, target in zip(x.shape, targets.tolist(), strict=True):
        if size == target:
            scales.append(1.0)
        elif isinstance(size, int) and isinstance(target, int) and size:
            scales.append(float(np.float32(target / size)))
            if scales[-1] * size != target:
                return None
        else:
            return None
    return np.array(scales, np.float32)


def _is_old_resize(b: Lowerer, attrs: dict[str, Any], scales: Array) -> bool:
    mode, coordinates = attrs.get("mode", "nearest"), attrs.get(_COORDINATES, "half_pixel")
    rounding = attrs.get("nearest_mode", "round_prefer_floor")
    if mode == "linear":
        return coordinates == "asymmetric" and (b.target == 10 or bool(scales.min() >= 1))
    if mode != "nearest" or scales.min() < 1:
        return False
    if coordinates == "half_pixel" and rounding.startswith("round"):
        return bool((scales % 1 == 0).all())
    return (coordinates, rounding) == ("asymmetric", "floor")


def _changed_axes(b: Lowerer, node: Node) -> list[_Axis]:
    (x, roi, scales, sizes), attrs = _given(node), node.attrs
    indices = [axis % x.rank for axis in attrs.get("axes", range(x.rank))]
    crops = attrs.get(_COORDINATES) == "tf_crop_and_resize"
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
        axes.append(_Axis(index, size, target, scale, window))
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


def _source_places(b: Lowerer, axis: _Axis, coordinates: str) -> Val:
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


def _by_gathering(b: Lowerer, node: Node) -> Val:
    x, attrs = operands(node)[0], node.attrs
    mode, rank = attrs.get("mode", "nearest"), x.rank
    if mode != "nearest" and not x.dtype.is_floating_point():
        raise Refusal("this opset cannot interpolate integers in this way")
    outside = []
    for axis in _changed_axes(b, node):
        places = _source_places(b, axis, attrs.get(_COORDINATES, "half_pixel"))
        if mode == "nearest":
            picks = {
                "floor": b.Floor(places),
                "ceil": b.Ceil(places),
                "round_prefer_floor": b.Ceil(places - 0.5),
                "round_prefer_ceil": b.Floor(places + 0.5),
            }[attrs.get("nearest_mode", "round_prefer_floor")]
            x = _pick(b, x, picks, axis)
        else:
            x = _interpolated(b, x, places, axis, attrs)
        if axis.roi:
            outside.append(b.along((places < 0.0) | (places > axis.size - 1.0), axis.index, rank))
    if outside:
        x = b.Where(reduce(b.Or, outside), attrs.get("extrapolation_value", 0.0), x)
    return x


def _pick(b: Lowerer, x: Val, places: Val, axis: _Axis) -> Val:
    return b.Gather(x, b.cast(b.Min(b.Max(places, 0.0), axis.size - 1.0), INT64), axis=axis.index)


def _weight(b: Lowerer, distance: Val, mode: str, a: float) -> Val:
    d = b.Abs(distance)
    if mode == "linear":
        return b.Relu(1.0 - d)
    near, far = (d * (a + 2) - (a + 3)) * d * d + 1.0, ((d - 5.0) * d + 8.0) * d * a - 4 * a
    return near * b.cast(d < 1.0, FLOAT) + far * b.cast(~(d < 1.0) & (d < 2.0), FLOAT)


def _interpolated(b: Lowerer, x: Val, places: Val, axis: _Axis, attrs: dict[str, Any]) -> Val:
    """A weighted sum over the neighbours of each place, which lie along a new axis."""
    mode, rank = attrs["mode"], x.rank
    sharpness = b.Min(axis.scale, 1.0) if attrs.get("antialias") else b.const(1.0)
    reach = b.Ceil((1.0 if mode == "linear" else 2.0) / sharpness)
    offsets = b.cast(b.arange(reach * 2.0), FLOAT) - (reach - 1.0)
    centres = b.Unsqueeze(places, [1])
    neighbours = b.Floor(centres) + offsets
    weights = _weight(
        b, (neighbours - centres) * sharpness, mode, attrs.get("cubic_coeff_a", -0.75)
    )
    if attrs.get("exclude_outside"):
        weights *= b.cast((neighbours > -1.0) & (neighbours < axis.size), FLOAT)
    weights /= b.ReduceSum(weights, [1])
    weights = b.unsqueeze(b.cast(weights, x.dtype), range(2, rank - axis.index + 1))
    return b.ReduceSum(_pick(b, x, neighbours, axis) * weights, [axis.index + 1], keepdims=0)


@below(20, "GridSample")
def _grid_sample(b: Lowerer, node: Node) -> Result:
    (x, grid), attrs = node.inputs, node.attrs
    if b.target >= 16 and x.rank == 4:
        return None
    mode, padding = attrs.get("mode", "linear"), attrs.get("padding_mode", "zeros")
    if mode == "cubic":
        raise Refusal("this opset has no cubic sampling of this rank")
    grid, taps = b.cast(grid, FLOAT), []
    for axis in range(2, x.rank):
        size, at = b.cast(b.scalar(b.dim(x, axis)), FLOAT), grid[..., x.rank - 1 - axis]
        margin = 0.0 if attrs.get("align_corners") else 0.5
        span = size - (1.0 - 2 * margin)
        place = (at + 1.0) * 0.5 * span
        if padding == "reflection":
            period = b.Max(span, 1.0) * 2.0
            place = span - b.Abs(place - b.Floor(place / period) * period - span)
        place -= margin
        if padding != "zeros":
            place = b.Min(b.Max(place, 0.0), size - 1.0)
        low = b.Round(place) if mode == "nearest" else b.Floor(place)
        pairs = [(low, b.const(1.0))]
        if mode != "nearest":
            pairs = [(low, low + 1.0 - place), (low + 1.0, place - low)]
        taps.append(
            [
                (
                    b.cast(b.Min(b.Max(index, 0.0), size - 1.0), INT64),
                    weight * b.cast((index > -1.0) & (index < size), FLOAT),
                )
                for index, weight in pairs
            ]
        )
    pixels, terms = b.move_axis(x, 1, -1), []
    for corner in itertools.product(*taps):
        indices, weights = zip(*corner, strict=True)
        weight = b.cast(b.Unsqueeze(reduce(b.Mul, weights), [-1]), x.dtype)
        terms.append(b.GatherND(pixels, b.stack(indices, -1), batch_dims=1) * weight)
    return b.move_axis(reduce(b.Add, terms), -1, 1)

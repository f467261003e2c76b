"""Resize and sampling: the old operator where it gives the same, and otherwise Gathers."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import Node, Val, symbolic
from modelport.ir.tensors import Array
from modelport.passes.definitions.resizing import COORDINATES, resize_by_gathering, resize_inputs
from modelport.passes.definitions.sampling import deformable_convolution, grid_sample
from modelport.targets.onnx.lowering.table import Lowerer, Result, below


@below(19, "Resize")
def _resize(b: Lowerer, node: Node) -> Result:
    (x, roi, scales, sizes), attrs = resize_inputs(node), node.attrs
    coordinates = attrs.get(COORDINATES, "half_pixel")
    if coordinates == "half_pixel_symmetric":
        return resize_by_gathering(b, node)
    if b.target >= 18:
        return None
    keeps_ratio = sizes and attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    if keeps_ratio or attrs.get("antialias"):
        return resize_by_gathering(b, node)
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
        return resize_by_gathering(b, node)
    if scales is not None and coordinates == "asymmetric":
        return None
    plain = {COORDINATES: "asymmetric", "nearest_mode": "floor"}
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
    mode, coordinates = attrs.get("mode", "nearest"), attrs.get(COORDINATES, "half_pixel")
    rounding = attrs.get("nearest_mode", "round_prefer_floor")
    if mode == "linear":
        return coordinates == "asymmetric" and (b.target == 10 or bool(scales.min() >= 1))
    if mode != "nearest" or scales.min() < 1:
        return False
    if coordinates == "half_pixel" and rounding.startswith("round"):
        return bool((scales % 1 == 0).all())
    return (coordinates, rounding) == ("asymmetric", "floor")


@below(20, "GridSample")
def _grid_sample(b: Lowerer, node: Node) -> Result:
    return None if b.target >= 16 and node.inputs[0].rank == 4 else grid_sample(b, node)


@below(19, "DeformConv")
def _deformable_convolution(b: Lowerer, node: Node) -> Val:
    return deformable_convolution(b, *node.inputs, **node.attrs)

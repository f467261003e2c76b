"""Resizing of images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from modelport.ir import FLOAT, INT64, Builder, Val, symbolic
from modelport.ops.padding import Sizes

Mode = Literal["nearest", "linear", "cubic"]
Coordinates = Literal["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]


def resize(
    b: Builder,
    x: Val,
    *,
    sizes: Sizes | None = None,
    scales: Sequence[float] | None = None,
    mode: Mode,
    coordinates: Coordinates,
    **attrs: Any,
) -> Val:
    """Resize the axes after `[N, C]` to `sizes`, constant or not, or by `scales`.

    `attrs` are further attributes of ONNX's Resize, such as `nearest_mode` or `antialias`.
    """
    attrs |= {"mode": mode, "coordinate_transformation_mode": coordinates}
    if scales is None:
        sizes = b.declare(b.vector(sizes), shape=None if x.shape is None else [x.rank - 2])
        scales = _exact_scales(x, sizes)
    if scales is not None:
        return b.Resize(x, None, np.array([1, 1, *scales], np.float32), **attrs)
    return b.Resize(x, None, None, b.vector(b.shape(x, 0, 2), sizes), **attrs)


def coordinates_of(align_corners: bool, half_pixel: bool) -> Coordinates:
    return "align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric"


def _exact_scales(x: Val, sizes: Val) -> list[float] | None:
    """Scales need no Shape node for the batch, but serve only if they lose nothing in float32."""
    if x.shape is None:
        return None
    if (targets := sizes.const) is None:
        factors = symbolic.multiples(sizes, x.dims[2:])
        return None if factors is None else list(map(float, factors))
    scales = []
    for size, target in zip(x.dims[2:], targets.tolist(), strict=True):
        if (
            not isinstance(size, int)
            or not size
            or float(np.float32(target / size)) * size != target
        ):
            return None
        scales.append(target / size)
    return scales


def resize_nearest(
    b: Builder, x: Val, sizes: Sizes, *, align_corners: bool, half_pixel: bool
) -> Val:
    """TensorFlow's nearest-neighbour resize of `[N, C, *space]`.

    TensorFlow multiplies by in / out in float32, where a runtime divides by out / in. The two pick
    different pixels on ties, so all but whole multiples gather TensorFlow's own indices.
    """
    targets = b.vector(sizes)
    axes = range(2, x.rank)
    if factors := symbolic.multiples(targets, x.dims[2:]):
        if targets.is_const:
            picks = (_nearest(b, x, a, targets, align_corners, half_pixel).ints("") for a in axes)
            pairs = zip(picks, factors, strict=True)
            repeats = all(p == [i // n for i in range(len(p))] for p, n in pairs)
        else:  # a pixel's centre is never a tie, and a power of two has an exact reciprocal
            repeats = not align_corners and (half_pixel or all(n.bit_count() == 1 for n in factors))
        if repeats:
            return repeat(b, x, factors)
    for axis in axes:
        x = b.Gather(x, _nearest(b, x, axis, targets, align_corners, half_pixel), axis=axis)
    return x


def repeat(b: Builder, x: Val, factors: Sequence[float]) -> Val:
    """Repeat each pixel a whole number of times along each spatial axis."""
    return resize(
        b, x, scales=factors, mode="nearest", coordinates="asymmetric", nearest_mode="floor"
    )


def _nearest(
    b: Builder, x: Val, axis: int, targets: Val, align_corners: bool, half_pixel: bool
) -> Val:
    size, target = b.dim(x, axis), targets[axis - 2 : axis - 1]
    places = b.cast(b.arange(target), FLOAT)
    if align_corners:
        scale = b.cast(size - 1, FLOAT) / b.cast(b.Max(target - 1, 1), FLOAT)
    else:
        scale = b.cast(size, FLOAT) / b.cast(target, FLOAT)
    places = (places + 0.5 if half_pixel else places) * scale
    return b.Min(b.cast(b.Floor(places + 0.5 if align_corners else places), INT64), size - 1)

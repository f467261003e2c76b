"""Interpolation, grid sampling, and operators that move pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, INT64, Builder, Val
from modelport.ops import patches, resize
from modelport.ops.axes import merge_axes
from modelport.sources.pytorch.ops.common import Number, aten, fixed
from modelport.sources.pytorch.ops.convolution import Ints, batched
from modelport.sources.pytorch.ops.pooling import window_of

Sizes = Sequence[Number] | None


def _target(b: Builder, x: Val, sizes: Sizes, given: Sequence[Any]) -> tuple[Val, list[float]]:
    """The result's sizes, and the factors if they place its pixels otherwise than the sizes do.

    The factors come as one list, or one by one.
    """
    factors = [
        fixed(f, "its scale") for f in (given[0] if given and isinstance(given[0], list) else given)
    ]
    if sizes is not None:
        target = b.vector(sizes)
    elif all(float(factor).is_integer() for factor in factors):
        target = b.shape(x, 2) * [int(factor) for factor in factors]
    elif all(float(factor * 64).is_integer() for factor in factors):
        above, below = zip(*(float(factor).as_integer_ratio() for factor in factors), strict=True)
        target = b.shape(x, 2) * list(above) / list(below)
    else:
        target = b.cast(b.cast(b.shape(x, 2), DOUBLE) * b.const(factors, DOUBLE), INT64)
    if len(factors) < x.rank - 2 or None in factors:
        return target, []
    is_whole = all(
        float(factor * (dim if isinstance(dim, int) else 1)).is_integer()
        for factor, dim in zip(factors, x.dims[2:], strict=True)
    )
    return target, [] if is_whole else factors


@aten("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d")
@aten("_upsample_nearest_exact1d", "_upsample_nearest_exact2d", "_upsample_nearest_exact3d")
def nearest(b: Builder, x: Val, sizes: Sizes, *scales: Any, op_type: str) -> Val:
    (target, factors), is_exact = _target(b, x, sizes, scales), "exact" in op_type
    if not factors:
        return resize.resize_nearest(b, x, target, align_corners=False, half_pixel=is_exact)
    for axis, factor in enumerate(factors, 2):
        size, count = b.dim(x, axis), target[axis - 2]
        steps = b.arange(count)
        places = b.cast((b.cast(steps, FLOAT) + is_exact / 2) * (1 / factor), INT64)
        if not is_exact:  # PyTorch's shortcuts for these two sizes disregard the factor
            doubled = b.Where(b.Equal(count, size * 2), steps / 2, places)
            places = b.Where(b.Equal(count, size), steps, doubled)
        x = b.Gather(x, b.Min(places, size - 1), axis=axis)
    return x


@aten("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d")
@aten("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")
def interpolate(
    b: Builder, x: Val, sizes: Sizes, align_corners: bool, *scales: Any, op_type: str
) -> Val:
    if not x.dtype.is_floating_point():
        raise Refusal("PyTorch interpolates bytes in fixed point. Cast them to float32 first.")
    target, factors = _target(b, x, sizes, scales)
    is_cubic, attrs = "cubic" in op_type, dict[str, Any]()
    if op_type.endswith("_aa"):
        attrs = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5 if is_cubic else None}
        if align_corners:
            raise Refusal("antialiasing together with align_corners is not supported")
    mode: resize.Mode = "cubic" if is_cubic else "linear"
    if align_corners or not factors:
        coordinates: resize.Coordinates = "align_corners" if align_corners else "half_pixel"
        return resize.resize(b, x, sizes=target, mode=mode, coordinates=coordinates, **attrs)
    # PyTorch counts the pixels in doubles. A float32 just above the factor never gives fewer.
    is_exact = all((factor * 256).is_integer() for factor in factors)
    nearest = np.array(factors, np.float32)
    steps = b.const(nearest if is_exact else np.nextafter(nearest, np.float32(np.inf)))
    if not is_cubic and not attrs and any(1 < factor < 1.5 for factor in factors):
        steps = b.Where(b.Equal(target, b.shape(x, 2)), 1, steps)  # such an axis is copied
    y = b.Resize(x, None, b.concat([np.ones(2, np.float32), steps]), mode=mode, **attrs)
    return y if is_exact else b.slice(y, [0] * len(factors), target, range(2, x.rank))


@aten("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sampler(
    b: Builder, x: Val, grid: Val, mode: int, padding: int, align_corners: bool
) -> Val:
    return b.GridSample(
        x,
        grid,
        mode=("linear", "nearest", "cubic")[mode],
        padding_mode=("zeros", "border", "reflection")[padding],
        align_corners=int(align_corners),
    )


@aten("affine_grid_generator")
def affine_grid(b: Builder, theta: Val, sizes: Sequence[Number], align_corners: bool) -> Val:
    """PyTorch puts a lone pixel in the middle. With `align_corners`, ONNX leaves that open."""
    space = sizes[:1:-1]
    if align_corners and not all(isinstance(size, int) and size > 1 for size in space):
        counts = b.cast(b.vector(space, 1), theta.dtype)
        theta, align_corners = theta * (counts / b.Max(counts - 1, 1)), False
    return b.AffineGrid(theta, b.vector(sizes), align_corners=int(align_corners))


def _as_images(b: Builder, x: Val) -> Val:
    return x[None] if x.rank == 3 else merge_axes(b, x, 0, x.rank - 3)


def _with_batch_of(b: Builder, y: Val, x: Val) -> Val:
    return y if x.rank == 4 else b.reshape(y, b.shape(x, 0, -3), b.shape(y, 1))


@aten("pixel_shuffle")
def pixel_shuffle(b: Builder, x: Val, factor: int) -> Val:
    return _with_batch_of(b, b.DepthToSpace(_as_images(b, x), blocksize=factor, mode="CRD"), x)


@aten("pixel_unshuffle")
def pixel_unshuffle(b: Builder, x: Val, factor: int) -> Val:
    """ONNX puts the place within a block before the channel, and PyTorch after it."""
    y = b.SpaceToDepth(_as_images(b, x), blocksize=factor)
    return _with_batch_of(b, channel_shuffle(b, y, factor**2), x)


@aten("channel_shuffle")
def channel_shuffle(b: Builder, x: Val, groups: int) -> Val:
    order = b.transpose(b.reshape(b.arange(b.dim(x, 1)), groups, -1), [1, 0])
    return b.Gather(x, b.reshape(order, -1), axis=1)


@aten("im2col")
def im2col(b: Builder, x: Val, kernel: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Val:
    window, pads = window_of(2, kernel, stride, padding, dilation)

    def unfold(images: Val) -> Val:
        rows = b.dim(images, 1) * math.prod(window.kernel)
        cells = b.stack(patches.taps(b, images, window, pads), 2)
        return b.reshape(cells, b.dim(images, 0), rows, -1)

    return batched(b, x, 2, unfold)


@aten("col2im")
def col2im(
    b: Builder,
    x: Val,
    sizes: Sequence[Number],
    kernel: Ints,
    dilation: Ints,
    padding: Ints,
    stride: Ints,
) -> Val:
    window, pads = window_of(2, kernel, stride, padding, dilation)
    attrs = {k: v for k, v in window.attributes(pads).items() if k != "kernel_shape"}
    return batched(b, x, 1, lambda v: b.Col2Im(v, b.vector(sizes), list(window.kernel), **attrs))

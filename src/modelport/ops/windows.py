"""Convolutions and reductions at their most general: any axes, any padding, any function."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from modelport.ir import INT64, Builder, Val
from modelport.ops.arithmetic import is_float
from modelport.ops.axes import in_order, merge_axes
from modelport.ops.convolution import conv, conv_transpose
from modelport.ops.gathering import positions
from modelport.ops.padding import Window
from modelport.ops.patches import taps
from modelport.ops.pooling import average_pool, lowest, max_pool
from modelport.ops.rearranging import flip
from modelport.ops.scattering import scatter_rows
from modelport.ops.shapes import dilate

Amounts = Sequence[int | Val]
Combine = Callable[..., list[Val]]  # from all of the first operands and then all of the second


def pad_and_dilate(
    b: Builder, x: Val, before: Amounts, after: Amounts, steps: Sequence[int], fill: Val | None
) -> Val:
    """Spread the elements, then pad. An amount below 0 crops, also what the other side added."""
    x, low, high = dilate(b, x, steps, fill), b.vector(before), b.vector(after)
    if _pairs(before, after) is not None:
        return b.pad(x, low, high, value=fill)
    axes = [i for i, pair in enumerate(zip(before, after, strict=True)) if pair != (0, 0)]
    low, high = (b.vector([side[i] for i in axes]) for side in (before, after))
    padded = b.pad(x, b.Max(low, 0), b.Max(high, 0), axes=axes, value=fill)
    ends = b.Gather(b.shape(padded), axes) + b.Min(high, 0)
    y = b.slice(padded, b.Max(-low, 0), ends, axes)
    return b.declare(y, shape=[None if i in axes else dim for i, dim in enumerate(x.dims)])


def _pairs(before: Amounts, after: Amounts) -> list[tuple[int, int]] | None:
    """The amounts of each axis, if all are fixed and none crops."""
    pairs = zip(before, after, strict=True)
    fixed = [(a, z) for a, z in pairs if isinstance(a, int) and isinstance(z, int) and a >= 0 <= z]
    return fixed if len(fixed) == len(before) else None


def general_conv(
    b: Builder,
    x: Val,
    kernel: Val,
    before: Amounts,
    after: Amounts,
    *,
    strides: Sequence[int] = (),
    input_dilations: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
    batch_groups: int = 1,
) -> Val:
    """`conv`, which may also spread its input, crop it, or take its groups from the batch."""
    if batch_groups > 1:
        parts = b.reshape(x, batch_groups, -1, b.shape(x, 1))
        x, groups = merge_axes(b, b.move_axis(parts, 0, 1), 1, 3), batch_groups
    if x.rank == 2:
        lifted = conv(b, b.unsqueeze(x, [2]), b.unsqueeze(kernel, [2]), groups=groups)
        return b.squeeze(lifted, [2])
    window = Window.of([kernel.size(i) for i in range(2, x.rank)], strides, dilations)
    pads, is_spread = _pairs(before, after), not set(input_dilations) <= {1}
    if is_spread and pads and set(strides) <= {1} and not window.is_dilated:
        grouped = b.reshape(flip(b, kernel, window.axes), groups, -1, b.shape(kernel, 1))
        turned = merge_axes(b, b.move_axis(grouped, 1, 2), 0, 2)
        crops = [(n - 1 - a, n - 1 - z) for n, (a, z) in zip(window.spans, pads, strict=True)]
        return conv_transpose(b, x, turned, strides=input_dilations, padding=crops, groups=groups)
    if is_spread or pads is None:
        x = pad_and_dilate(b, x, [0, 0, *before], [0, 0, *after], [1, 1, *input_dilations], None)
        pads = None
    padding = pads or [(0, 0)] * window.rank
    return conv(b, x, kernel, strides=strides, dilations=dilations, padding=padding, groups=groups)


def pool(
    b: Builder, x: Val, kind: str, window: Window, before: Amounts, after: Amounts
) -> Val | None:
    """The "add", "maximum" or "minimum" of windows over all axes, if a pooling node can do it."""
    settings = zip(window.kernel, window.strides, before, after, strict=True)
    space = [axis for axis, parts in enumerate(settings) if parts != (1, 1, 0, 0)]
    is_known = kind in ("maximum", "minimum") or (kind == "add" and not window.is_dilated)
    if not is_known or not is_float(x) or not 0 < len(space) <= 3:
        return None
    if kind == "minimum":
        negated = pool(b, -x, "maximum", window, before, after)
        return negated and -negated
    others = [axis for axis in range(x.rank) if axis not in space]
    # The first and the last of the other axes are most likely the batch and the channels.
    first = others[:1] + others[1:][-1:]
    space = sorted(space + others[1:-1]) if x.rank <= 5 else space
    first = first if x.rank <= 5 else others
    kernel, strides, dilations = (
        [part[axis] for axis in space] for part in (window.kernel, window.strides, window.dilations)
    )
    pads = _pairs([before[i] for i in space], [after[i] for i in space])
    is_wide = pads and any(max(pad) >= size for pad, size in zip(pads, kernel, strict=True))
    is_padded = any(pair != (0, 0) for pair in zip(before, after, strict=True))
    crops = any(isinstance(amount, int) and amount < 0 for amount in (*before, *after))
    if kind == "maximum" and (is_wide or crops or (window.is_dilated and is_padded)):
        return None  # a window may see only padding, which MaxPool does not define
    if pads is None or is_wide:
        fill = b.const(0 if kind == "add" else lowest(x.dtype), x.dtype)
        x, pads = pad_and_dilate(b, x, before, after, (), fill), [(0, 0)] * len(space)

    def pooled(images: Val) -> Val:
        leading = b.shape(images, 0, len(first))
        if len(first) != 2:
            images = b.reshape(images, b.ReduceProd(leading), 1, b.shape(images, len(first)))
        if kind == "add":
            y = average_pool(b, images, kernel, strides=strides, padding=pads, count_padding=True)
        else:
            y = max_pool(b, images, kernel, strides=strides, dilations=dilations, padding=pads)
        return y if len(first) == 2 else b.reshape(y, leading, b.shape(y, 2))

    y = in_order(b, x, first + space, pooled)
    return y * math.prod(kernel) if kind == "add" else y


def _cells(b: Builder, x: Val, window: Window) -> list[Val]:
    """For each cell of a window over all axes, the elements that it sees."""
    return [b.squeeze(y, [0, 1]) for y in taps(b, b.unsqueeze(x, [0, 1]), window, "valid")]


def reduce_windows_with(
    b: Builder, tensors: Sequence[Val], starts: Sequence[Val], window: Window, combine: Combine
) -> list[Val]:
    results = list(starts)
    for cell in zip(*(_cells(b, x, window) for x in tensors), strict=True):
        results = combine(*results, *cell)
    return [b.Expand(y, b.shape(cell[0])) for y in results]


def reduce_with(
    b: Builder, tensors: Sequence[Val], starts: Sequence[Val], axes: Sequence[int], combine: Combine
) -> list[Val]:
    """Reduce several tensors together by any function, in a loop over their elements."""
    order = [*sorted(axes), *(axis for axis in range(tensors[0].rank) if axis not in axes)]
    moved = [b.transpose(x, order) for x in tensors]
    rows = [merge_axes(b, x, 0, len(axes)) if axes else b.unsqueeze(x, [0]) for x in moved]
    sizes = b.shape(rows[0], 1)

    def step(index: Val, *state: Val) -> tuple[None, list[Val], list[Val]]:
        return None, [b.Expand(y, sizes) for y in combine(*state, *(x[index] for x in rows))], []

    return b.loop(step, [b.Expand(start, sizes) for start in starts], trips=b.dim(rows[0], 0))


def add_at_selected(
    b: Builder, x: Val, source: Val, window: Window, before: Amounts, after: Amounts, keeps: Combine
) -> Val:
    """Add each element of `source` at the place that wins its window: the gradient of pooling."""
    count = b.Size(x)  # the place of padding
    places = pad_and_dilate(b, positions(b, b.shape(x)), before, after, (), b.cast(count, INT64))
    padded = pad_and_dilate(b, x, before, after, (), None)
    (best, at), *others = zip(_cells(b, padded, window), _cells(b, places, window), strict=True)
    for value, place in others:
        stays = b.Equal(place, count) | ((at < count) & keeps(best, value)[0])
        best, at = b.Where(stays, best, value), b.Where(stays, at, place)
    zeros = b.full(count + 1, 0, source.dtype)
    sums = scatter_rows(b, zeros, b.reshape(at, -1), b.reshape(source, -1), "add")
    return b.reshape(sums[:-1], b.shape(x))

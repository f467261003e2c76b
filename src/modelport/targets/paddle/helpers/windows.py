import itertools
import math
from typing import Any

import paddle

from modelport.targets.paddle.helpers.indexing import pad, scatter_elements


def same_pads(
    x: paddle.Tensor, spans: list[int], strides: list[int], lower: bool = False
) -> list[int]:
    """Padding for one window in each stride. `lower` puts the odd cell first."""
    smaller, larger = [], []
    for i, stride in enumerate(strides):
        total = spans[i] - 1 - (x.shape[2 + i] - 1) % stride
        total = (total + abs(total)) // 2
        smaller.append(total // 2)
        larger.append(total - total // 2)
    return larger + smaller if lower else smaller + larger


def windows(
    x: paddle.Tensor,
    kernel: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    ceil_mode: bool,
    fill: float = 0,
) -> paddle.Tensor:
    """The cells of each window, along a new last axis. Padding holds `fill`."""
    rank, counts = len(kernel), []
    for i, stride in enumerate(strides):
        reach = x.shape[2 + i] + pads[i]
        room = reach + pads[rank + i] - (kernel[i] - 1) * dilations[i] - 1
        count = (room + (stride - 1) * ceil_mode) // stride + 1
        if ceil_mode:  # no window starts in the padding at the end
            excess = count - (reach + stride - 1) // stride
            count = count - (excess + abs(excess)) // 2
        counts.append(count)
    after = [pads[rank + i] + strides[i] for i in range(rank)]
    x = pad(x, pads[:rank] + after, "constant", fill, list(range(2, 2 + rank)))
    for i in range(rank):
        starts = paddle.arange(counts[i], dtype="int64").unsqueeze(1) * strides[i]
        cells = starts + paddle.arange(kernel[i], dtype="int64") * dilations[i]
        shape = [*x.shape[: 2 + i], counts[i], kernel[i], *x.shape[3 + i :]]
        x = paddle.gather(x, cells.flatten(), 2 + i).reshape(shape)
        x = x.moveaxis(3 + i, -1)
    return x.flatten(2 + rank)


def first_maximum(x: paddle.Tensor) -> paddle.Tensor:
    """Along the last axis. Of equal cells, only the first gets a gradient."""
    best = x.argmax(-1, keepdim=True)
    return paddle.take_along_axis(x, best, -1, broadcast=False).squeeze(-1)


def average_pool(
    x: paddle.Tensor,
    kernel: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    ceil_mode: bool,
    count_padding: bool,
) -> paddle.Tensor:
    total = windows(x, kernel, strides, pads, dilations, ceil_mode).sum(-1)
    ones = paddle.ones([1, 1, *x.shape[2:]], x.dtype)
    if count_padding:
        ones = pad(ones, pads, "constant", 1, list(range(2, x.ndim)))
        pads = [0] * len(pads)
    counts = windows(ones, kernel, strides, pads, dilations, ceil_mode).sum(-1)
    for axis in range(2, x.ndim):
        counts = paddle.slice(counts, [axis], [0], [total.shape[axis]])
    return total / counts


def max_pool_places(
    x: paddle.Tensor,
    kernel: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    ceil_mode: bool,
    column_major: bool,
) -> paddle.Tensor:
    """Where the maximum of each window lies in the flattened `x`."""
    order = [0, 1, *range(x.ndim - 1, 1, -1)] if column_major else list(range(x.ndim))
    places = paddle.arange(x.numel(), dtype="int64")
    places = places.reshape([x.shape[axis] for axis in order]).transpose(order)
    cells = windows(x, kernel, strides, pads, dilations, ceil_mode, -math.inf)
    places = windows(places, kernel, strides, pads, dilations, ceil_mode)
    best = cells.argmax(-1, keepdim=True)
    return paddle.take_along_axis(places, best, -1, broadcast=False).squeeze(-1)


def max_unpool(
    x: paddle.Tensor, places: paddle.Tensor, shape: list[int]
) -> paddle.Tensor:
    blank = paddle.zeros(shape, x.dtype).flatten()
    filled = scatter_elements(blank, places.flatten(), x.flatten(), 0, "assign")
    return filled.reshape(shape)


def columns_to_image(
    x: paddle.Tensor,
    image: list[int],
    block: list[int],
    strides: Any,
    pads: Any,
    dilations: Any,
) -> paddle.Tensor:
    """`F.fold`, for any number of axes."""
    cells = math.prod(image)
    places = paddle.arange(cells, dtype="int64").reshape([1, 1, *image])
    places = windows(places, block, strides, pads, dilations, False, cells)
    places = places.reshape([-1, math.prod(block)]).T.reshape([-1, 1])
    columns = x.reshape([-1, places.shape[0]]).T
    blank = paddle.zeros([cells + 1, columns.shape[1]], x.dtype)
    summed = paddle.scatter_nd_add(blank, places, columns)
    return summed[:cells].T.reshape([x.shape[0], -1, *image])


def max_roi_pool(
    x: paddle.Tensor, rois: paddle.Tensor, shape: list[int], scale: float
) -> paddle.Tensor:
    """Each row of `rois` is an image's index, then left, top, right and bottom."""
    corners = rois[:, 1:] * scale
    corners = (corners.sign() * (corners.abs() + 0.5).floor()).astype("int64").tolist()
    pooled = []
    for i, (left, top, right, bottom) in enumerate(corners):
        spans = []
        for start, end, bins in (top, bottom, shape[0]), (left, right, shape[1]):
            edges = paddle.arange(bins + 1.0) * (max(end - start + 1, 1) / bins)
            lows, highs = edges[:-1].floor() + start, edges[1:].ceil() + start
            pairs = paddle.stack([lows, highs], 1).clip(min=0).astype("int64")
            spans.append([slice(*pair) for pair in pairs.tolist()])
        for rows, columns in itertools.product(*spans):
            cells = x[int(rois[i, 0]), :, rows, columns]
            pooled.append(cells.sum([1, 2]) if 0 in cells.shape else cells.max([1, 2]))
    if not pooled:
        return paddle.zeros([0, x.shape[1], *shape], x.dtype)
    return paddle.stack(pooled).reshape([-1, *shape, x.shape[1]]).moveaxis(3, 1)

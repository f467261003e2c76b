import itertools
import math
from typing import Any

import paddle

from modelport.targets.paddle.helpers.indexing import gather, is_empty


def cubic_weights(distance: paddle.Tensor, a: float) -> paddle.Tensor:
    d = distance.abs().clip(max=2)
    near = ((a + 2) * d - (a + 3)) * d * d + 1
    return paddle.where(d <= 1, near, ((a * d - 5 * a) * d + 8 * a) * d - 4 * a)


def source_places(
    old: paddle.Tensor, new: Any, scale: Any, coordinates: str, roi: Any
) -> tuple[paddle.Tensor, paddle.Tensor]:
    """Where each cell of a resized axis lies on the old one, and the scale."""
    length = old * scale if new is None else paddle.full([], new, "float32")
    scale = length / old if scale is None else paddle.full([], scale, "float32")
    i = paddle.arange(length.astype("int64"), dtype="int64").astype("float32")
    several, gaps = (length >= 2).astype("float32"), (length.floor() - 1).clip(min=1)
    if coordinates == "asymmetric":
        places = i / scale
    elif coordinates == "align_corners":
        places = i * (old - 1) / gaps
    elif coordinates == "tf_crop_and_resize":
        start, end = roi
        places = start * (old - 1) + i * (end - start) * (old - 1) / gaps
        places = places + (1 - several) * (end - start) * (old - 1) / 2
    elif coordinates == "tf_half_pixel_for_nn":
        places = (i + 0.5) / scale
    else:
        places = (i + 0.5) / scale - 0.5
    if coordinates == "pytorch_half_pixel":
        places = places * several
    if coordinates == "half_pixel_symmetric":
        places = places + old / 2 * (1 - length.floor() / length)
    return places, scale


def resize_axis(
    x: paddle.Tensor,
    axis: int,
    size: Any = None,
    scale: Any = None,
    mode: str = "linear",
    coordinates: str = "half_pixel",
    cubic_a: float = -0.75,
    antialias: bool = False,
    exclude_outside: bool = False,
    roi: Any = None,
    outside: float = 0.0,
) -> paddle.Tensor:
    """`mode` is linear, cubic, or the rounding that picks the nearest cell."""
    old = paddle.full([], x.shape[axis], "float32")
    places, scale = source_places(old, size, scale, coordinates, roi)
    trailing = [1] * (x.ndim - 1 - axis)
    if mode in ("linear", "cubic"):
        stretch = scale.clip(max=1) if antialias else paddle.ones_like(scale)
        reach = ((1 if mode == "linear" else 2) / stretch).ceil().astype("int64")
        steps = paddle.arange(1 - reach, 1 + reach, dtype="int64").astype("float32")
        cells = places.floor().unsqueeze(1) + steps
        distance = (cells - places.unsqueeze(1)) * stretch
        if mode == "linear":
            weights = (1 - distance.abs()).clip(min=0)
        else:
            weights = cubic_weights(distance, cubic_a)
        if exclude_outside:
            weights = weights * ((cells >= 0) & (cells < old)).astype("float32")
        weights = (weights / weights.sum(1, keepdim=True)).astype(x.dtype)
        taken = gather(x, cells.clip(min=0).minimum(old - 1).astype("int64"), axis)
        y = (taken * weights.reshape([*weights.shape, *trailing])).sum(axis + 1)
    else:
        shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(mode, 0.0)
        up = mode in ("ceil", "round_prefer_floor")
        cells = (places + shift).ceil() if up else (places + shift).floor()
        y = paddle.gather(x, cells.clip(min=0).minimum(old - 1).astype("int64"), axis)
    if roi is not None:
        inside = ((places >= 0) & (places <= old - 1)).reshape([-1, *trailing])
        y = paddle.where(inside, y, paddle.full_like(y, outside))
    return y


def reflect(x: paddle.Tensor, low: Any, high: Any) -> paddle.Tensor:
    period = (2 * (high - low)).clip(min=1e-9)
    offset = (x - low).abs() % period
    return low + offset.minimum(period - offset)


def grid_sample(
    x: paddle.Tensor, grid: paddle.Tensor, mode: str, padding: str, align_corners: bool
) -> paddle.Tensor:
    """`F.grid_sample`, also cubic, and with halves rounded to the even cell."""
    taps: list[list[Any]] = []
    margin = 0.0 if align_corners else 0.5
    for axis in range(2, x.ndim):
        last = paddle.full([], x.shape[axis] - 1, x.dtype)
        place = grid[..., x.ndim - 1 - axis].flatten(1).astype(x.dtype)
        place = (place + 1) / 2 * (last + 2 * margin) - margin
        if mode == "nearest":
            place = place.round()
        taps.append([])
        for step in {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[mode]:
            cell = place.floor() + step
            weight = 1 - (cell - place).abs()
            if mode == "cubic":
                weight = cubic_weights(cell - place, -0.75)
            if padding == "zeros":
                weight = weight * ((cell >= 0) & (cell <= last)).astype(x.dtype)
            if padding == "reflection":
                cell = reflect(cell, -margin, last + margin).round()
            taps[-1].append((cell.clip(min=0).minimum(last).astype("int64"), weight))
    rows, y = x.moveaxis(1, -1).flatten(0, x.ndim - 2), 0
    for corner in list(itertools.product(*taps)):
        index, share = paddle.arange(x.shape[0], dtype="int64").unsqueeze(1), 1
        for axis, (cell, weight) in enumerate(corner):
            index, share = index * x.shape[2 + axis] + cell, weight * share
        y = gather(rows, index, 0) * paddle.unsqueeze(share, 2) + y
    return paddle.moveaxis(y, 2, 1).reshape([*x.shape[:2], *grid.shape[1:-1]])


def roi_align(
    x: paddle.Tensor,
    rois: paddle.Tensor,
    images: paddle.Tensor,
    shape: list[int],
    scale: float,
    samples: int,
    aligned: bool,
) -> paddle.Tensor:
    """Paddle's own wants the regions in the order of their images."""
    if is_empty(rois):
        return paddle.zeros([0, x.shape[1], *shape], x.dtype)
    # Paddle's gradient takes a region to be at least one cell wide.
    is_narrow = (rois[:, 2:] - rois[:, :2]) * scale < 1
    if paddle.in_dynamic_mode() and aligned and not x.stop_gradient and is_narrow.any():
        return roi_align_each(x, rois, images, shape, scale, samples, aligned)
    order = paddle.argsort(images, stable=True)
    owners = images.unsqueeze(1) == paddle.arange(x.shape[0], dtype="int64")
    counts, rois = owners.sum(0).astype("int32"), paddle.gather(rois, order)
    size = tuple(shape)
    y = paddle.vision.ops.roi_align(x, rois, counts, size, scale, samples, aligned)
    return paddle.gather(y, paddle.argsort(order))


def roi_align_each(
    x: paddle.Tensor,
    rois: paddle.Tensor,
    images: paddle.Tensor,
    shape: list[int],
    scale: float,
    samples: int,
    aligned: bool,
    largest: bool = False,
) -> paddle.Tensor:
    """In each bin, the mean or the largest of the weighted cells at its samples."""
    pooled = [paddle.zeros([0, x.shape[1], *shape], x.dtype)]
    for i, box in enumerate((rois * scale - 0.5 * aligned).tolist()):
        y = x[images[i]]
        for axis in 1, 0:
            start, size = box[1 - axis], x.shape[2 + axis]
            length = max(box[3 - axis] - start, -math.inf if aligned else 1)
            wanted = samples or math.ceil(length / shape[axis])
            count = max(wanted, 1)
            points = paddle.arange(count * shape[axis], dtype=x.dtype) + 0.5
            points = (start + points * length / shape[axis] / count).reshape(
                [-1, count]
            )
            inside = ((points >= -1) & (points <= size)).astype(x.dtype)
            points = points.clip(0, size - 1)
            cells = paddle.concat([points.floor(), points.floor() + 1], 1)
            weights = (1 - (cells - points.tile([1, 2])).abs()) * inside.tile([1, 2])
            taken = gather(y, cells.clip(max=size - 1).astype("int64"), 1 + axis)
            y = taken * (weights if axis else weights.unsqueeze(2))
            y = y.amax(2 + axis) if largest else y.sum(2 + axis) * (wanted > 0) / count
        pooled.append(y.unsqueeze(0))
    return paddle.concat(pooled)


def non_max_suppression(
    boxes: paddle.Tensor,
    scores: paddle.Tensor,
    limit: int,
    overlap: float = 0.0,
    threshold: Any = None,
    centered: bool = False,
) -> paddle.Tensor:
    """A row of image, class and box for each box that is kept."""
    one, other = boxes[..., :2], boxes[..., 2:]
    if centered:
        one, other = one - other / 2, one + other / 2
    boxes = paddle.concat([one.minimum(other), one.maximum(other)], -1)
    rows, classes = paddle.zeros([0, 3], "int64"), scores.shape[1]
    for i in range(scores.shape[0] * classes):
        ranking = scores[i // classes, i % classes]
        order = paddle.argsort(ranking, descending=True, stable=True)
        if threshold is not None:
            order = order[: (ranking > threshold).sum()]
        if order.shape[0] > 0:
            ranked = paddle.gather(boxes[i // classes], order)
            kept = paddle.gather(order, paddle.vision.ops.nms(ranked, overlap))
            kept = kept[:limit]
            origin = paddle.zeros_like(kept) + i
            found = paddle.stack([origin // classes, origin % classes, kept], 1)
            rows = paddle.concat([rows, found])
    return rows

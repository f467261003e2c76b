"""Non-maximum suppression. LiteRT's own takes one image and one class."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import (
    FLOAT,
    INT32,
    Val,
)
from modelport.targets.tflite.selector import Selector, op

FAR = 1e30


@op("NonMaxSuppression")
def suppression(
    b: Selector,
    boxes: Val,
    scores: Val,
    most: Val | None = None,
    overlap: Val | None = None,
    least_score: Val | None = None,
    *,
    center_point_box: int = 0,
) -> Val:
    if boxes.dims[1] == 0:
        return b.const(np.zeros((0, 3), np.int64))
    if center_point_box:
        centre, half = boxes[..., :2], boxes[..., 2:] / 2.0
        boxes = b.concat([centre - half, centre + half], -1)
    count = b.scalar(b.dim(boxes, 1))
    limit = b.int32(b.Max(b.Min(b.scalar(most), count), 0) if most else 0)
    # LiteRT also drops a box whose overlap equals the threshold, so it gets the next float.
    threshold = b.scalar(overlap) if overlap else b.const(0.0)
    boxes = _set_apart(b, boxes, threshold >= 1.0)
    threshold = b.Min(threshold * (1 + 2.0**-23) + float(np.finfo(np.float32).tiny), 1.0)
    least = least_score and b.scalar(least_score)

    def chosen(image: Any, label: Any) -> Val:
        places = _kept(b, boxes[image], scores[image, label], limit, threshold, least)
        owners = b.Expand(b.vector(image, label), b.vector(b.dim(places, 0), 2))
        return b.concat([owners, places[:, None]], 1)

    if scores.dims[:2] == (1, 1):
        return chosen(0, 0)
    images, classes = (b.scalar(b.dim(scores, axis)) for axis in (0, 1))

    def step(index: Val, found: Val) -> tuple[None, list[Val], list[Val]]:
        pair, labels = b.int32(index), b.int32(classes)
        return None, [b.concat([found, chosen(pair / labels, b.Mod(pair, labels))])], []

    # LiteRT passes no empty tensor into a loop, so it starts with a row to drop.
    return b.loop(step, [np.zeros((1, 3), np.int64)], trips=images * classes)[0][1:]


def _set_apart(b: Selector, boxes: Val, all_of_them: Val) -> Val:
    """LiteRT picks a box again unless it overlaps itself, which one without an area does not.

    Such a box suppresses no other, and neither does the unit box far away that stands for it.
    """
    sides = b.Abs(boxes[..., 2:] - boxes[..., :2])
    is_flat = (b.ReduceProd(sides, [-1]) <= 0.0) | all_of_them
    far = b.ReduceMax(b.Where(b.Abs(boxes) < FAR, b.Abs(boxes), 0.0), [1, 2]) * 2.0 + 1.0
    places = b.cast(b.arange(b.dim(boxes, 1)), FLOAT)[:, None]
    spare = far * [1.0, 0.0, 2.0, 0.0] + places * [0.0, 1.0, 0.0, 1.0] + [0.0, 0.0, 0.0, 1.0]
    return b.Where(is_flat, spare, boxes)


def _kept(
    b: Selector, boxes: Val, scores: Val, limit: Val, threshold: Val, least: Val | None
) -> Val:
    """Ranks stand for the scores, since LiteRT takes equal ones in no fixed order."""
    count = b.dim(scores, 0)
    best, order = b.node("TopK", scores, count, outputs=2)
    ranks = b.cast(count - b.arange(count), FLOAT)
    ranks = ranks if least is None else b.Where(best > least, ranks, 0.0)
    inputs = [b.Gather(boxes, order), ranks, limit, threshold, b.const(0.5)]
    places, found = b.builtins("NON_MAX_SUPPRESSION_V4", inputs, [(INT32, [None]), (INT32, [])])
    return b.Gather(order, b.Max(b.slice(places, 0, found, 0), 0))

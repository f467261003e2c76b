"""Non-maximum suppression of boxes given as two opposite corners."""

from __future__ import annotations

import math

import numpy as np

from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops.layout import with_rank

Limit = Val | float | np.floating


def suppress(
    b: Builder, boxes: Val, scores: Val, most: Val | int, iou: Limit, min_score: Limit | None = None
) -> Val:
    """The indices of the `[n, 4]` boxes that stay, by falling score."""
    return suppress_batch(b, boxes[None], scores[None, None], most, iou, min_score)[:, 2]


def suppress_batch(
    b: Builder,
    boxes: Val,
    scores: Val,
    most: Val | int,
    iou: Limit,
    min_score: Limit | None,
    *,
    by_centre: bool = False,
) -> Val:
    """Rows of (image, class, box), for `[images, n, 4]` and `[images, classes, n]`.

    With `by_centre`, a box is its centre and its size.
    """
    limits = [None if v is None else b.reshape(b.cast(v, FLOAT), 1) for v in (iou, min_score)]
    return b.NonMaxSuppression(
        b.cast(boxes, FLOAT),
        b.cast(scores, FLOAT),
        b.vector(most),
        *limits,
        center_point_box=int(by_centre) or None,
    )


def soft_suppress(
    b: Builder,
    boxes: Val,
    scores: Val,
    most: Val,
    iou: Val,
    min_score: Val,
    sigma: Val,
    *,
    also_hard: bool = False,
) -> list[Val]:
    """Indices and lowered scores under Gaussian soft suppression. A sigma of 0 is the hard kind.

    With `also_hard`, an overlap above `iou` removes a box whatever the sigma, as in TFLite.
    """
    if sigma.const == 0:
        kept = suppress(b, boxes, scores, most, iou, min_score)
        return [kept, b.Gather(scores, kept)]
    boxes, scores = with_rank(b, boxes, 2), with_rank(b, scores, 1)
    low, high = b.Min(boxes[:, :2], boxes[:, 2:]), b.Max(boxes[:, :2], boxes[:, 2:])
    areas = b.ReduceProd(high - low, [1], keepdims=0)
    places = b.arange(b.dim(scores, 0))

    def any_left(left: Val) -> Val:
        return b.ReduceMax(b.pad(left, [0], [1], value=-math.inf), keepdims=0) > min_score

    def pick(step: Val, left: Val) -> tuple[Val, list[Val], list[Val]]:
        best = b.ArgMax(left, keepdims=0)
        sides = b.Relu(b.Min(high, high[best]) - b.Max(low, low[best]))
        shared = b.ReduceProd(sides, [1], keepdims=0)
        overlap = b.Where(shared > 0, shared / (areas + areas[best] - shared), 0)
        soft = left * b.Exp(overlap * overlap * (-0.5 / sigma))
        soft = b.Where(overlap > iou, -math.inf, soft) if also_hard else soft
        lowered = b.Where(sigma > 0, soft, b.Where(overlap > iou, -math.inf, left))
        lowered = b.Where(b.Equal(places, best) | ~(left > min_score), -math.inf, lowered)
        return any_left(lowered), [lowered], [best, left[best]]

    return b.loop(pick, [scores], trips=b.cast(most, INT64), condition=any_left(scores))[1:]

"""Non-maximum suppression."""

from __future__ import annotations

import math

from modelport.ir import FLOAT, INT32, INT64, Builder, Val
from modelport.ops import suppression
from modelport.sources.tensorflow.interpreter import op


def _padded(b: Builder, results: list[Val], most: Val, pad: bool) -> list[Val]:
    count = b.dim(results[0], 0)
    if pad:
        results = [b.pad(values, [0], b.vector(most) - count) for values in results]
    return [b.cast(results[0], INT32), *results[1:], b.cast(b.scalar(count), INT32)]


@op("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4")
def suppress(
    b: Builder,
    boxes: Val,
    scores: Val,
    most: Val,
    iou: Val | None = None,
    min_score: Val | None = None,
    *,
    iou_threshold: float = 0.5,
    pad_to_max_output_size: bool = False,
) -> list[Val]:
    limits = iou_threshold if iou is None else iou, -math.inf if min_score is None else min_score
    return _padded(
        b, [suppression.suppress(b, boxes, scores, most, *limits)], most, pad_to_max_output_size
    )


@op("NonMaxSuppressionV5")
def soft_suppress(
    b: Builder,
    boxes: Val,
    scores: Val,
    most: Val,
    iou: Val,
    min_score: Val,
    sigma: Val,
    *,
    pad_to_max_output_size: bool = False,
) -> list[Val]:
    results = suppression.soft_suppress(b, boxes, scores, most, iou, min_score, sigma)
    return _padded(b, results, most, pad_to_max_output_size)


@op("CombinedNonMaxSuppression")
def combined(
    b: Builder,
    boxes: Val,
    scores: Val,
    per_class: Val,
    total: Val,
    iou: Val,
    min_score: Val,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> list[Val]:
    """Boxes of `[images, n, 1 or classes, 4]` and scores of `[images, n, classes]`."""
    by_class, places = b.transpose(scores, [0, 2, 1]), b.transpose(boxes, [0, 2, 1, 3])
    images, classes, count = (b.dim(by_class, axis) for axis in range(3))
    if places.dims[1] == 1:
        grouped = by_class
        kept = suppression.suppress_batch(
            b, b.squeeze(places, [1]), grouped, per_class, iou, min_score
        )
    else:  # each class has boxes of its own, so it counts as an image
        places = b.Expand(places, b.vector(images, classes, count, 4))
        grouped = b.reshape(by_class, images * classes, 1, count)
        kept = suppression.suppress_batch(
            b, b.reshape(places, images * classes, count, 4), grouped, per_class, iou, min_score
        )
    left = b.ScatterND(b.full(b.shape(grouped), -math.inf, FLOAT), kept, b.GatherND(grouped, kept))
    size = (
        b.Min(b.vector(total), b.vector(per_class) * classes) if pad_per_class else b.vector(total)
    )
    padded = b.pad(b.reshape(left, images, classes * count), [0], size, axes=[1], value=-math.inf)
    best, order = b.node("TopK", padded, size, outputs=2)
    valid = best > -math.inf
    order = b.Where(valid, order, 0)
    flat = b.reshape(places, images, b.dim(places, 1) * count, 4)
    found = b.GatherND(flat, b.unsqueeze(b.Mod(order, b.dim(flat, 1)), [-1]), batch_dims=1)
    return [
        b.Where(b.unsqueeze(valid, [-1]), b.Clip(found, 0, 1) if clip_boxes else found, 0),
        b.Where(valid, best, 0),
        b.cast(order / count, FLOAT),
        b.cast(b.ReduceSum(b.cast(valid, INT64), [1], keepdims=0), INT32),
    ]

"""Non-maximum suppression of boxes that are given by centre and size."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops.suppression import suppress_batch
from modelport.sources.coreml.common import mil


def survivors(
    b: Builder, boxes: Val, scores: Val, iou: Any, eligible: Val | None, most: Any, per_class: bool
) -> tuple[Val, Val]:
    """For `[images, n, 4]` and `[images, n, classes]`: the `most` best boxes, and which survived.

    A box counts for the class of its highest score. `eligible` says which take part.
    """
    best = b.cast(b.ReduceMax(scores, [2], keepdims=0), FLOAT)
    entered = (best if eligible is None else b.Where(eligible, best, -np.inf))[:, None]
    if per_class:
        owners = b.ArgMax(scores, axis=2, keepdims=0)[:, None]
        entered = b.Where(b.Equal(owners, b.arange(b.dim(scores, 2))[:, None]), entered, -np.inf)
    limit = b.Min(b.vector(most), b.dim(best, 1))
    overlap = b.Clip(b.reshape(b.cast(iou, FLOAT), 1), 0.0, 1.0)
    floor = np.finfo(np.float32).min
    chosen = suppress_batch(b, boxes, entered, limit, overlap, floor, by_centre=True)[:, ::2]
    kept = b.ScatterND(b.full(b.shape(best), -np.inf, FLOAT), chosen, b.GatherND(best, chosen))
    values, places = b.node("TopK", kept, limit, outputs=2)
    return places, values > -np.inf


def padded_suppression(
    b: Builder, boxes: Val, scores: Val, iou: Any, floor: Any, most: Any, per_class: bool
) -> list[Val]:
    """Boxes, scores and indices, padded to `most`, and their number. The best box always stays."""
    eligible = None
    if floor is not None:
        best = b.ReduceMax(scores, [2], keepdims=0)
        eligible = (best >= floor) | b.Equal(b.ArgMax(best, axis=1), b.arange(b.dim(best, 1)))
    places, is_kept = survivors(b, boxes, scores, iou, eligible, most, per_class)
    missing = b.vector(most) - b.dim(places, 1)

    def rows(table: Val) -> Val:
        picked = b.GatherND(table, places[..., None], batch_dims=1)
        return b.pad(b.Where(is_kept[..., None], picked, 0.0), [0], missing, axes=[1])

    indices = b.pad(b.Where(is_kept, places, -1), [0], missing, axes=[1], value=-1)
    return [
        rows(boxes),
        rows(scores),
        indices,
        b.ReduceSum(b.cast(is_kept, INT64), [1], keepdims=0),
    ]


@mil("non_maximum_suppression")
def non_maximum_suppression(
    b: Builder,
    boxes: Val,
    scores: Val,
    *,
    iou_threshold: float,
    max_boxes: int,
    score_threshold: float | None = None,
    per_class_suppression: bool = False,
) -> list[Val]:
    """Since iOS 17 it has no score threshold, and the boxes lie along the last axis."""
    order = [0, 2, 1] if score_threshold is None else [0, 1, 2]
    boxes, scores = b.transpose(boxes, order), b.transpose(scores, order)
    boxes, scores, *rest = padded_suppression(
        b, boxes, scores, iou_threshold, score_threshold, max_boxes, per_class_suppression
    )
    return [b.transpose(boxes, order), b.transpose(scores, order), *rest]

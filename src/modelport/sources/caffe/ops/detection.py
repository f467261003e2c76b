"""The layers of the SSD fork that make and choose boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, listing
from modelport.ir import BOOL, FLOAT, Builder, Val
from modelport.ops import anchors
from modelport.ops.axes import fixed_count
from modelport.ops.suppression import suppress_batch
from modelport.sources.caffe.ops.common import need_rank, op

MAX_CLASSES = 2**20


def _prior_sizes(
    smallest: Sequence[float], largest: Sequence[float], aspects: Sequence[float], flip: bool
) -> list[tuple[float, float]]:
    """The width and height of each box around a cell."""
    if largest and len(largest) != len(smallest):
        raise Refusal("it needs one max_size for each min_size, or none")
    if min([*smallest, *largest, *aspects]) <= 0:
        raise Refusal("its sizes and aspect ratios must be positive")
    ratios = [1.0]
    for ratio in aspects:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for index, side in enumerate(map(int, smallest)):  # the fork cuts sizes to whole pixels
        sizes.append((float(side), float(side)))
        if largest:
            between = math.sqrt(side * int(largest[index]))
            sizes.append((between, between))
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
    return sizes


@op("PriorBox")
def prior_box(
    b: Builder,
    x: Val,
    image: Val,
    *,
    min_size: Sequence[float],
    max_size: Sequence[float] = (),
    aspect_ratio: Sequence[float] = (),
    flip: bool = True,
    clip: bool = False,
    variance: Sequence[float] = (0.1,),
    offset: float = 0.5,
    img_size: int = 0,
    img_h: int = 0,
    img_w: int = 0,
    step: float = 0.0,
    step_h: float = 0.0,
    step_w: float = 0.0,
) -> Val:
    need_rank(x, 4)
    if len(variance) not in (1, 4):
        raise Refusal("it takes one variance or four")
    halves = np.array(_prior_sizes(min_size, max_size, aspect_ratio, flip), np.float32) / 2
    centres, extents = [], []
    for axis, fixed, stride in ((3, img_w, step_w), (2, img_h, step_h)):
        extent = b.const(fixed or img_size or b.scalar(b.dim(image, axis)), FLOAT)
        cells = b.scalar(b.dim(x, axis))
        places = b.cast(b.arange(cells), FLOAT) + offset
        places *= stride or step or extent / b.cast(cells, FLOAT)
        centres.append(b.Expand(places if axis == 3 else places[:, None], b.shape(x, 2)))
        extents.append(extent)
    corners = b.stack(centres * 2, 2)[:, :, None] + np.hstack([-halves, halves])
    boxes = b.reshape(corners / b.stack(extents * 2), -1, 4)
    boxes = b.Clip(boxes, 0.0, 1.0) if clip else boxes
    variances = b.Expand(np.array(variance, np.float32), b.shape(boxes))
    priors = b.reshape(b.stack([boxes, variances]), 1, 2, -1)
    return b.const(priors.const) if priors.is_const else priors


def _decode(b: Builder, offsets: Val, priors: Val, code_type: str) -> Val:
    """Corners from offsets to the priors, both with four numbers on the last axis."""
    if code_type == "CORNER":
        return priors + offsets
    low, high = b.split(priors, 2, -1)
    size = high - low
    if code_type == "CORNER_SIZE":
        return priors + offsets * b.concat([size, size], -1)
    if code_type != "CENTER_SIZE":
        raise Refusal(f"the code type {code_type} is not supported")
    shift, growth = b.split(offsets, 2, -1)
    return anchors.corners(b, shift, growth, (low + high) * 0.5, size)


def _best(b: Builder, scores: Val, most: int) -> Val:
    """`scores`, with all but the best along the last axis at minus infinity."""
    values, places = b.node("TopK", scores, b.Min(b.dim(scores, -1), most), outputs=2)
    return b.ScatterElements(b.full(b.shape(scores), -np.inf, FLOAT), places, values, axis=-1)


@op(
    "DetectionOutput",
    harmless=["save_output_param", "save_file", "visualize", "visualize_threshold"],
)
def detection_output(
    b: Builder,
    offsets: Val,
    scores: Val,
    priors: Val,
    shown_image: Val | None = None,
    *,
    num_classes: int,
    share_location: bool = True,
    background_label_id: int = 0,
    nms_param: dict[str, Any] = {},
    code_type: str = "CORNER",
    variance_encoded_in_target: bool = False,
    keep_top_k: int = -1,
    confidence_threshold: float | None = None,
    clip: bool = False,
) -> Val:
    """Rows of image, label, score and four corners, by image, label and falling score."""
    overlap, top_k = nms_param.get("nms_threshold", 0.3), nms_param.get("top_k", -1)
    if unknown := nms_param.keys() - {"nms_threshold", "top_k", "eta"}:
        raise Refusal(f"the attribute {listing(sorted(unknown))} is not supported")
    if nms_param.get("eta", 1) < 1 and overlap > 0.5:
        raise Refusal("an eta below 1 lowers the overlap box by box, which ONNX cannot say")
    if not 0 < num_classes <= MAX_CLASSES:
        raise Refusal(f"it cannot have {num_classes} classes")
    images, sets = b.dim(offsets, 0), 1 if share_location else num_classes
    labels = np.flatnonzero(np.arange(num_classes) != background_label_id)
    table = b.reshape(priors[0], 2, -1, 4)
    held, known = fixed_count(scores.dims[1:]), fixed_count(table.dims[1:2])
    if held and known and held != known * num_classes:
        raise Refusal(f"it has {held} scores for {known} priors and {num_classes} classes")
    offsets = b.transpose(b.reshape(offsets, images, -1, sets, 4), [0, 2, 1, 3])
    offsets = offsets if share_location else b.Gather(offsets, labels, axis=1)
    offsets = offsets if variance_encoded_in_target else offsets * table[1]
    boxes = _decode(b, offsets, table[0], code_type)
    boxes = b.Clip(boxes, 0.0, 1.0) if clip else boxes
    boxes = b.reshape(boxes, -1, b.dim(table, 1), 4)
    scores = b.transpose(b.reshape(scores, images, -1, num_classes), [0, 2, 1])
    scores = b.Gather(scores, labels, axis=1)
    scores = scores if share_location else b.reshape(scores, -1, 1, b.dim(table, 1))

    proper = boxes
    if code_type != "CENTER_SIZE":  # a box that is inside out overlaps nothing
        low, high = b.split(boxes, 2, -1)
        proper = b.concat([low, b.Max(low, high)], -1)
    limits = [limit for limit in (top_k, keep_top_k) if limit >= 0]
    floor = np.finfo(np.float32).min if confidence_threshold is None else confidence_threshold
    chosen = suppress_batch(
        b,
        proper,
        scores if top_k < 0 else _best(b, scores, top_k),
        min(limits) if limits else b.dim(table, 1),
        min(overlap, 1.0),
        float(floor),
    )
    group, label, _ = b.split(chosen, 3, 1)
    image, label = (
        (group, label) if share_location else (group / len(labels), b.Mod(group, len(labels)))
    )
    score = b.GatherND(scores, chosen)
    names = b.cast(b.concat([image, b.Gather(labels, label)], 1), FLOAT)
    rows = b.concat([names, score[:, None], b.GatherND(boxes, chosen[:, ::2])], 1)
    numbers = b.arange(images)[:, None]
    if keep_top_k >= 0:
        of_image = b.Where(b.Equal(numbers, image[:, 0]), score, -np.inf)
        is_kept = b.ReduceMax(_best(b, of_image, keep_top_k), [0], keepdims=0) > -np.inf
        rows = b.Gather(rows, b.NonZero(is_kept)[0])
    # When nothing at all is found, each image gets a row of its number and -1.
    blanks = b.pad(b.cast(numbers, FLOAT), [0, 0], [0, 6], value=-1.0)
    blanks = blanks[: b.Where(b.cast(b.dim(rows, 0), BOOL), 0, images)]
    return b.declare(b.concat([rows, blanks]), shape=[None, 7])[None, None]

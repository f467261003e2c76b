"""Non-maximum suppression. Results have a fixed length, and zeros after the last detection."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT32, Builder, Val
from modelport.ops.anchors import corners
from modelport.ops.slicing import fit
from modelport.ops.sorting import argsort
from modelport.ops.suppression import soft_suppress, suppress, suppress_batch
from modelport.sources.tflite.interpreter import op


@op("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    b: Builder,
    boxes: Val,
    scores: Val,
    most: Val,
    iou: Val,
    min_score: Val,
    sigma: Val | None = None,
) -> list[Val]:
    iou = iou * (1 - 2**-24)  # here an overlap that equals the threshold suppresses too
    softness = sigma or b.const(0, FLOAT)
    chosen, kept = soft_suppress(b, boxes, scores, most, iou, min_score, softness, also_hard=True)
    indices, count = b.cast(fit(b, chosen, most, 0), INT32), b.cast(b.Size(chosen), INT32)
    return [indices, count] if sigma is None else [indices, fit(b, kept, most, 0), count]


@op(
    "TFLite_Detection_PostProcess",
    harmless=[
        "_output_quantized",
        "_output_types",
        "_output_shapes",
        "_support_output_type_float_in_quantized_op",
    ],
)
def detection_postprocess(
    b: Builder,
    encodings: Val,
    predictions: Val,
    anchors: Val,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    num_classes: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> list[Val]:
    """Boxes, classes, scores and their number, for the one image of an SSD."""
    if encodings.dims[0] != 1 and isinstance(encodings.dims[0], int):
        raise Refusal("TFLite computes it for one image only")
    scales = np.array([y_scale, x_scale, h_scale, w_scale], np.float32)
    moves = b.squeeze(encodings, [0])[:, :4] / scales
    boxes = corners(b, moves[:, :2], moves[:, 2:], anchors[:, :2], anchors[:, 2:])
    scores = b.squeeze(predictions, [0])[:, -num_classes:]
    # ONNX keeps scores above the threshold, and TFLite also those that equal it.
    floor = np.nextafter(np.float32(nms_score_threshold), np.float32(-np.inf))
    floor = floor if nms_score_threshold else -np.finfo(np.float32).tiny
    length = max_detections * max_classes_per_detection
    if use_regular_nms:
        most = min(detections_per_class, max_detections)
        by_class = b.transpose(scores, [1, 0])
        found = suppress_batch(b, boxes[None], by_class[None], most, nms_iou_threshold, floor)
        found = found[:, 1:]  # class and box
        found = b.Gather(
            found,
            argsort(b, b.GatherND(by_class, found), descending=True, nan_is_unordered=True)[
                :max_detections
            ],
        )
        chosen = found[:, 1]
        results = [b.Gather(boxes, chosen), b.cast(found[:, 0], FLOAT), b.GatherND(by_class, found)]
    else:
        count = min(max_classes_per_detection, num_classes)
        best, classes = b.node("TopK", scores, [count], outputs=2)
        chosen = suppress(b, boxes, best[:, 0], max_detections, nms_iou_threshold, floor)
        repeated = b.Tile(b.Gather(boxes, chosen)[:, None], [1, count, 1])
        rows = [repeated, b.cast(b.Gather(classes, chosen), FLOAT), b.Gather(best, chosen)]
        results = [b.reshape(fit(b, y, max_classes_per_detection, 1), -1, y.dims[2:]) for y in rows]
    return [*(fit(b, y, length, 0)[None] for y in results), b.cast(b.shape(chosen), FLOAT)]

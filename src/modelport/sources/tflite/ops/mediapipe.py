"""The second versions of MediaPipe's custom operators, which crop features around landmarks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops import crops
from modelport.sources.tflite.interpreter import op


def _crop(b: Builder, matrix: Val) -> Val:
    """The part of a 4 x 4 matrix that moves x and y."""
    if matrix.rank != 3:
        raise Refusal("only the operator's second version is supported")
    return b.Gather(matrix[:, :2], [0, 1, 3], axis=2)


@op("Landmarks2TransformMatrix")
def landmarks_to_matrix(
    b: Builder,
    landmarks: Val,
    *,
    subset_idxs: Sequence[int],
    left_rotation_idx: int,
    right_rotation_idx: int,
    output_height: int,
    output_width: int,
    scale_x: float,
    scale_y: float,
    target_rotation_radians: float = 0.0,
) -> Val:
    points = b.reshape(landmarks, b.dim(landmarks, 0), -1, 3)[..., :2]
    crop = crops.crop_around(
        b,
        b.Gather(points, list(subset_idxs), axis=1),
        points[:, right_rotation_idx] - points[:, left_rotation_idx],
        target_rotation_radians,
        (output_width, output_height),
        (scale_x, scale_y),
    )
    spread = b.Gather(b.pad(crop, [0, 0], [2, 1], axes=[1, 2]), [0, 1, 3, 2], axis=2)
    return b.Add(spread, np.diag(np.array([0, 0, 1, 1], np.float32)))


@op("TransformTensorBilinear")
def transform_tensor(
    b: Builder, x: Val, matrix: Val, *, output_height: int, output_width: int
) -> Val:
    y = crops.crop_image(b, b.move_axis(x, 3, 1), _crop(b, matrix), (output_width, output_height))
    return b.move_axis(y, 1, 3)


@op("TransformLandmarks")
def transform_landmarks(b: Builder, landmarks: Val, matrix: Val) -> Val:
    moved = crops.uncrop_points(b, landmarks[..., :2], _crop(b, matrix))
    return moved if landmarks.size(2) == 2 else b.concat([moved, landmarks[..., 2:]], 2)

"""Turned crops of images. A crop is the `[N, 2, 3]` affine map from its pixels to the image's."""

from __future__ import annotations

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops.reduction import any_
from modelport.ops.sampling import sample_image, width_and_height
from modelport.ops.special import arctan2


def crop_around(
    b: Builder,
    points: Val,
    direction: Val,
    angle: float,
    size: tuple[int, int],
    margin: tuple[float, float],
) -> Val:
    """The crop of `size` pixels that holds `[N, K, 2]` points, and shows `direction` at `angle`.

    `margin` stretches its width and height.
    """
    turn = arctan2(b, direction[:, 1], direction[:, 0]) - angle
    cos, sin = b.Cos(turn), b.Sin(turn)
    rotation = b.reshape(b.stack([cos, -sin, sin, cos], 1), -1, 2, 2)
    upright = points @ rotation
    least, most = b.ReduceMin(upright, [1]), b.ReduceMax(upright, [1])
    extent = (most - least) * np.array(margin, np.float32)
    corner = b.ReduceSum(rotation * ((least + most - extent) * 0.5), [2])
    return b.concat([rotation * (extent / np.array(size, np.float32)), corner], 2)


def uncrop_points(b: Builder, points: Val, crop: Val) -> Val:
    """Where points `[..., K, 2]` of the crop lie in the image."""
    turned = b.transpose(crop, [0, 2, 1])
    return points @ turned[:, :2] + turned[:, 2:]


def crop_image(b: Builder, x: Val, crop: Val, size: tuple[int, int]) -> Val:
    """Bilinear samples of `[N, C, H, W]`, and 0 beyond the centres of the outermost pixels."""
    width, height = size
    centres = b.stack([b.Mod(b.arange(width * height), width), b.arange(width * height) / width], 1)
    places = uncrop_points(b, b.cast(centres, x.dtype) + 0.5, crop) - 0.5
    places = b.reshape(places, -1, height, width, 2)
    is_outside = any_(b, (places < 0) | (places > width_and_height(b, x) - 1), [3])
    return b.Where(b.unsqueeze(is_outside, [1]), 0, sample_image(b, x, places, "linear", "edge"))

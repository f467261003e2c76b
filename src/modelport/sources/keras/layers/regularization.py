"""Layers that act only in training."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.training import shared_dropout
from modelport.sources.keras.context import Context, op

_NOISE = "ActivityRegularization AlphaDropout GaussianDropout GaussianNoise StochasticDepth"
_AUGMENTATION = (
    "AugMix CutMix Equalization MixUp Mosaic RandAugment RandomBrightness RandomColorDegeneration "
    "RandomColorJitter RandomContrast RandomElasticTransform RandomErasing RandomFlip "
    "RandomGaussianBlur RandomGrayscale RandomHeight RandomHue RandomInvert RandomPerspective "
    "RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear "
    "RandomTranslation RandomWidth RandomZoom Solarization"
)
_RANDOM = "it is called with training=True, and its noise is not supported"


@op("Dropout")
def dropout(
    b: Builder, x: Val, *, rate: float, noise_shape: Any = None, training: bool = False
) -> Val:
    if not rate or not x.dtype.is_floating_point():
        return x
    if noise_shape and training:
        raise Refusal(_RANDOM)
    if noise_shape:
        axes = [axis for axis in range(-len(noise_shape), 0) if noise_shape[axis] != 1]
        return x if x.shape is None else shared_dropout(b, x, rate, [i + x.rank for i in axes])
    if training:
        b.note("A Dropout that is called with training=True stays active, so results are random.")
    return b.Dropout(x, np.float32(rate), True if training else None)


@op("SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", harmless=["noise_shape"])
def spatial_dropout(
    b: Builder, x: Val, *, rate: float, data_format: str | None = None, training: bool = False
) -> Val:
    if training:
        raise Refusal(_RANDOM)
    return shared_dropout(b, x, rate, [0, 1 if data_format == "channels_first" else x.rank - 1])


@op(*_NOISE.split(), *_AUGMENTATION.split())
def inactive(
    b: Builder, x: Val, *, layer: Context, op_type: str, training: bool = False, **_settings: Any
) -> Val:
    if training and op_type != "ActivityRegularization":
        raise Refusal(_RANDOM)
    return layer.floats(x) if op_type in _AUGMENTATION.split() else x

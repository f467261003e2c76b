"""Layers that act only in training."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.sources.keras.context import Context, op

_NOISE = (
    "ActivityRegularization AlphaDropout GaussianDropout GaussianNoise SpatialDropout1D "
    "SpatialDropout2D SpatialDropout3D StochasticDepth"
)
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
    if not rate or not x.dtype.is_floating_point() or (noise_shape and not training):
        return x
    if noise_shape:
        raise Refusal(_RANDOM)
    if training:
        b.note("A Dropout that is called with training=True stays active, so results are random.")
    return b.Dropout(x, np.float32(rate), True if training else None)


@op(*_NOISE.split(), *_AUGMENTATION.split())
def inactive(
    b: Builder, x: Val, *, layer: Context, op_type: str, training: bool = False, **_settings: Any
) -> Val:
    if training and op_type != "ActivityRegularization":
        raise Refusal(_RANDOM)
    return layer.floats(x) if op_type in _AUGMENTATION.split() else x

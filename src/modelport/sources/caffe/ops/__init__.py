"""Caffe's layers. Importing this fills the registry."""

from modelport.sources.caffe.ops import (
    convolution,
    detection,
    elementwise,
    normalization,
    pooling,
    recurrence,
    shaping,
)

__all__ = [
    "convolution",
    "detection",
    "elementwise",
    "normalization",
    "pooling",
    "recurrence",
    "shaping",
]

"""Keras's built-in layers. Importing this fills the registry."""

from modelport.sources.keras.layers import (
    activations,
    attention,
    audio,
    categories,
    convolution,
    core,
    images,
    merging,
    normalization,
    pooling,
    recurrent,
    regularization,
    reshaping,
    text,
)

__all__ = [
    "activations",
    "attention",
    "audio",
    "categories",
    "convolution",
    "core",
    "images",
    "merging",
    "normalization",
    "pooling",
    "recurrent",
    "regularization",
    "reshaping",
    "text",
]

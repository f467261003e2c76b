"""The layers of neural networks. Importing this fills the registry."""

from modelport.sources.coreml.layers import (
    control,
    dense,
    elementwise,
    images,
    recurrence,
    reduction,
    tensors,
    windows,
)

__all__ = [
    "control",
    "dense",
    "elementwise",
    "images",
    "recurrence",
    "reduction",
    "tensors",
    "windows",
]

"""The operators of ML Programs. Importing this fills the registry."""

from modelport.sources.coreml.ops import (
    compression,
    control,
    detection,
    elementwise,
    images,
    indexing,
    linear,
    random,
    recurrence,
    reduction,
    shaping,
)

__all__ = [
    "compression",
    "control",
    "detection",
    "elementwise",
    "images",
    "indexing",
    "linear",
    "random",
    "recurrence",
    "reduction",
    "shaping",
]

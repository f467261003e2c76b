"""TFLite's operators. Importing this fills the registry."""

from modelport.sources.tflite.ops import (
    control,
    detection,
    elementwise,
    indexing,
    mediapipe,
    neural,
    random,
    recurrent,
    reduction,
    resources,
    shapes,
    stablehlo,
)

__all__ = [
    "control",
    "detection",
    "elementwise",
    "indexing",
    "mediapipe",
    "neural",
    "random",
    "recurrent",
    "reduction",
    "resources",
    "shapes",
    "stablehlo",
]

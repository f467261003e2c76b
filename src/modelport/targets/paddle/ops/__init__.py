"""One function for each operator. Importing this package fills `registry("paddle")`.

A function returns the source of its result, or a list with that of each output. It may instead
build other nodes with `c.b` and return their `Val`s, which are then written in its place.
"""

from modelport.targets.paddle.ops import (
    composites,
    control,
    convolution,
    definitions,
    dense,
    elementwise,
    indexing,
    normalization,
    pooling,
    quantized,
    recurrent,
    reduction,
    sampling,
    shapes,
    signals,
)

__all__ = [
    "composites",
    "control",
    "convolution",
    "definitions",
    "dense",
    "elementwise",
    "indexing",
    "normalization",
    "pooling",
    "quantized",
    "recurrent",
    "reduction",
    "sampling",
    "shapes",
    "signals",
]

"""Operations between layers: `keras.ops` as `ops.NAME`, and Keras 2's as `tf.NAME`.

Their inputs may be constants, and the two libraries share a function wherever they agree.
"""

from modelport.sources.keras.ops import (
    arrays,
    elementwise,
    images,
    indexing,
    linalg,
    neural,
    reductions,
    tensorflow,
)

__all__ = [
    "arrays",
    "elementwise",
    "images",
    "indexing",
    "linalg",
    "neural",
    "reductions",
    "tensorflow",
]

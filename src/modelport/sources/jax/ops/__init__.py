"""StableHLO's operations by topic. Importing a module registers its operations."""

from modelport.sources.jax.ops import (  # noqa: F401
    collectives,
    complex_numbers,
    control,
    elementwise,
    indexing,
    lapack,
    linear,
    normalization,
    quantized,
    random,
    reduction,
    shapes,
    sorting,
)

"""JAX: what `jax.export` writes, and the StableHLO that TensorFlow and TFLite files hold too."""

from __future__ import annotations

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import Source
from modelport.catalog.signs import Certainty, Live, Start

# A flatbuffer without an identifier, so only the bytecode inside tells what it is.
_FLATBUFFER = rb"[\x04-\xff]\0\0\0(?!TFL3)"

SOURCE = Source(
    "jax",
    "JAX",
    signs=(
        Live("jax"),
        Live("jaxlib"),
        Start(_FLATBUFFER + rb"[\0-\xff]*?ML\xefR.StableHLO_v"),
        Start(_FLATBUFFER, Certainty.LIKELY, name=r".*\.jax"),
    ),
    read=Lazy("modelport.sources.jax.reader", "read"),
    honours={"inputs", "outputs", "sample"},
    runner=Lazy("modelport.sources.jax.runner", "load"),
    operators="modelport.sources.jax.ops",
)

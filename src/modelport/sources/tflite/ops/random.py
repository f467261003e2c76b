"""Random numbers."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops import random
from modelport.sources.tflite.interpreter import Site, op


@op("RANDOM_STANDARD_NORMAL")
def normal(b: Builder, sizes: Val, *, node: Site) -> Val:
    return random.normal(b, sizes, node.dtype())


@op("RANDOM_UNIFORM")
def uniform(b: Builder, sizes: Val, *, node: Site) -> Val:
    return random.uniform(b, sizes, node.dtype())


@op("MULTINOMIAL")
def multinomial(b: Builder, logits: Val, count: Val, *, node: Site) -> Val:
    return random.categorical(b, logits, count, node.dtype())

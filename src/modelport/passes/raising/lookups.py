"""Shortens the test with which `jnp.take` finds the indices that are out of range.

(i >= 0) & (i <= last)        becomes        Clip(i, 0, last) == i

The gather beside it needs that Clip anyway.
"""

from __future__ import annotations

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by, number

rules = Rules()


@rules.on("Squeeze")
def _in_range(b: Builder, node: Node) -> Val | None:
    both = made_by(node.inputs[0], "And")
    low = made_by(both.inputs[0], "GreaterOrEqual") if both else None
    high = made_by(both.inputs[1], "LessOrEqual") if both else None
    if not low or not high or low.inputs[0] != high.inputs[0] or number(low.inputs[1]) != 0:
        return None
    vectors, last = low.inputs[0], number(high.inputs[1])
    if last is None or last < 0 or not vectors.dtype.is_integer():
        return None
    if vectors.shape != node.inputs[0].shape:
        return None
    indices = b.Squeeze(vectors, *node.inputs[1:])
    return b.Equal(b.Clip(indices, 0, last), indices)

"""Lets the runtime decode a float layer's integer weights once, when it loads the model.

    DequantizeLinear(weight)        becomes        Cast -> Mul

ONNX Runtime never folds a DequantizeLinear. It decodes a convolution's weight in each run, which
makes a MobileNet twice as slow. For a matrix product, it rounds the float input to int8 as well,
which changes the result. This comes last, since modelport itself would fold the two nodes into a
float weight.
"""

from __future__ import annotations

import numpy as np

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by

rules = Rules()


@rules.on("DequantizeLinear")
def _decoded_on_loading(b: Builder, node: Node) -> Val | None:
    (codes, scale), zero, y = node.inputs[:2], node.input(2), node.outputs[0]
    if not all(x is None or x.is_const for x in node.inputs) or node.attrs.get("block_size"):
        return None
    if y.value.dtype != FLOAT or not codes.dtype.is_integer() or codes.dtype.bitwidth < 8:
        return None
    if any(map(_runs_in_integers, y.consumers)):
        return None

    def spread(x: Val) -> Val:
        shape = [-1] + [1] * (codes.rank - 1 - node.attrs.get("axis", 1) % max(codes.rank, 1))
        values = x.require_const("").astype(np.float32)
        return b.derived(x, values.reshape(shape if values.size > 1 else ()), "buffer")

    levels = b.cast(codes, FLOAT)
    if zero and zero.require_const("").any():
        levels = levels - spread(zero)
    return levels * spread(scale)


def _runs_in_integers(reader: Node) -> bool:
    sources = (made_by(x, "DequantizeLinear") for x in reader.inputs)
    return any(source and not source.inputs[0].is_const for source in sources)

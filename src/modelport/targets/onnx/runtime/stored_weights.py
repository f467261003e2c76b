"""Lets the runtime decode a float layer's integer weights once, when it loads the model.

    DequantizeLinear(weight)        becomes        Cast -> Mul

ONNX Runtime never folds a DequantizeLinear. It decodes the weight in each run, and cannot arrange
it for its fastest kernels, which makes a MobileNet twice as slow. This comes last, since
modelport itself would fold the two nodes into a float weight.
"""

from __future__ import annotations

import math

import numpy as np

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by

# A smaller matrix is decoded in microseconds. A larger one belongs to a model whose memory counts,
# and the runtime has a product that reads its integers.
_DECODED_MATRICES = range(2**14, 2**22)

rules = Rules()


@rules.on("DequantizeLinear")
def _decoded_on_loading(b: Builder, node: Node) -> Val | None:
    (codes, scale), zero, y = node.inputs[:2], node.input(2), node.outputs[0]
    if not all(x is None or x.is_const for x in node.inputs) or node.attrs.get("block_size"):
        return None
    if y.value.dtype != FLOAT or not codes.dtype.is_integer() or codes.dtype.bitwidth < 8:
        return None
    if not all(_gains(reader, math.prod(codes.dims)) for reader in y.consumers):
        return None

    def spread(x: Val) -> Val:
        shape = [-1] + [1] * (codes.rank - 1 - node.attrs.get("axis", 1) % max(codes.rank, 1))
        values = x.require_const("").astype(np.float32)
        return b.derived(x, values.reshape(shape if values.size > 1 else ()), "buffer")

    levels = b.cast(codes, FLOAT)
    if zero and zero.require_const("").any():
        levels = levels - spread(zero)
    return levels * spread(scale)


def _gains(reader: Node, size: int) -> bool:
    sources = (made_by(x, "DequantizeLinear") for x in reader.inputs)
    if any(source and not source.inputs[0].is_const for source in sources):
        return False  # it runs in integers
    return reader.op_type not in ("Gemm", "MatMul") or size in _DECODED_MATRICES

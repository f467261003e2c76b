"""Repeats a constant for each colour along the width of the image.

Beside integer convolutions, ONNX Runtime holds images with their channels last. It then broadcasts
three elements at a time, which takes thirty times as long as whole rows do.
"""

from __future__ import annotations

import numpy as np

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by

_FEW_CHANNELS = (2, 3, 4)

rules = Rules()


@rules.on("Add", "Div", "Mul", "Sub")
def _along_the_width(b: Builder, node: Node) -> Val | None:
    image, operand = node.inputs
    decoding = made_by(operand, "DequantizeLinear")
    stored = decoding.inputs[0] if decoding and decoding.inputs[1].shape == () else operand
    if not stored.is_const or len(image.shape or ()) != 4 or stored.rank > 4:
        return None
    shape = (1,) * (4 - stored.rank) + stored.dims
    layouts = {(1, n, 1, 1): 3 for n in _FEW_CHANNELS} | {(1, 1, 1, n): 2 for n in _FEW_CHANNELS}
    axis = layouts.get(shape)
    if axis is None or not isinstance(width := image.dims[axis], int):
        return None
    rows = np.repeat(stored.require_const("").reshape(shape), width, axis)
    wide = b.derived(stored, rows, "buffer")
    if decoding and stored != operand:
        wide = b.DequantizeLinear(wide, *decoding.inputs[1:])
    return b.node(node.op_type, image, wide)[0]

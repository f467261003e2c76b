"""Scales attention scores where ONNX Runtime's transformer optimiser looks for it.

MatMul(Transpose(query * c), key) or MatMul(query, key) * c     becomes     MatMul / (1 / c)
"""

from __future__ import annotations

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import either_way, number, private

rules = Rules()


def _are_scores(y: Val) -> bool:
    """Whether `y` has heads, and goes into a Softmax at once or through a mask."""
    readers = [*y.consumers]
    readers += [
        r for mask in readers if mask.op_type in ("Add", "Where") for r in mask.outputs[0].consumers
    ]
    has_heads = len(y.shape or ()) == 4 and y.value.dtype == FLOAT
    return has_heads and any(reader.op_type == "Softmax" for reader in readers)


def _scaled(node: Node | None) -> tuple[Val, float] | None:
    pairs = ((x, number(c)) for x, c in either_way(node) if c.shape == ())
    return next(((x, scale) for x, scale in pairs if scale and 1e-6 < scale < 1e6), None)


@rules.on("Mul")
def _scaled_scores(b: Builder, node: Node) -> Val | None:
    found = _scaled(node)
    if found is None or not private(found[0], "MatMul") or not _are_scores(node.outputs[0]):
        return None
    return found[0] / (1 / found[1])


@rules.on("MatMul")
def _scaled_query(b: Builder, node: Node) -> Val | None:
    query, key = node.inputs
    turn = private(query, "Transpose")
    found = _scaled(private(turn.inputs[0] if turn else query, "Mul"))
    if found is None or not _are_scores(node.outputs[0]):
        return None
    plain = b.Transpose(found[0], **turn.attrs) if turn else found[0]
    return b.Div(plain @ key, 1 / found[1])

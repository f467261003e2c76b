"""A Where hides a NaN among the scores of attention, and a mask that is added does not."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops.attention import ROTARY_EMBEDDING
from modelport.ops.normalization import RMS_NORMALIZATION
from modelport.ops.reduction import any_
from modelport.passes.matching import is_all, made_by

_MOVES = ("Expand", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze")
_PARTS = ("Gather", "Slice", "Split")
_FINITE = ("Add", "Cast", "Concat", "Cos", "Mul", "Neg", "Sin", "Sub", "LayerNormalization")
_LAYERS = (RMS_NORMALIZATION.op_type, ROTARY_EMBEDDING.op_type)


def harmless_query(b: Builder, query: Val, key: Val, value: Val, allowed: Val) -> Val | None:
    """A query with which adding the mask gives the same, or None if there is none."""
    shown = _origins(value) - {None}
    if not _origins(key) <= shown:
        return None
    if _origins(query) <= shown:
        return query
    sees_any = any_(b, allowed, [-1], keep_dims=True)
    return query if is_all(sees_any, True) else b.Where(sees_any, query, 0)


def _origins(x: Val) -> set[Val | None]:
    """The tensors from which a NaN can reach `x`, up to the projections. None is part of one.

    If a NaN in a key implies one in a value, it reaches the result whether it is masked or not.
    """
    found: set[Val | None] = set()
    pending, seen = [(x, False)], set()
    while pending:
        y, is_part = entry = pending.pop()
        if entry in seen or y.is_const or not y.dtype.is_floating_point():
            continue
        seen.add(entry)
        node = y.producer
        if node and node.op_type in ("Gemm", "MatMul") and node.inputs[1].is_const:
            while step := made_by(node.inputs[0], *_MOVES):
                node = step
            found.add(node.inputs[0])
        elif node and node.op_type in (*_MOVES, *_PARTS, *_FINITE, *_LAYERS):
            pending += [(z, is_part or node.op_type in _PARTS) for z in node.inputs if z]
        else:
            found.add(None if is_part else y)
    return found

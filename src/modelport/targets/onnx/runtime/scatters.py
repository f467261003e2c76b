"""ONNX Runtime's ScatterND splits its work among threads, which race on a repeated index."""

from __future__ import annotations

from modelport.ir import BOOL, FLOAT, FLOAT16, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.types import BFLOAT16
from modelport.ops.gathering import ravel_multi_index
from modelport.passes.matching import made_by

rules = Rules()

_ON_BOOLEANS = {"max": "add", "min": "mul"}


@rules.on("ScatterND")
def _one_by_one(b: Builder, node: Node) -> Val | None:
    """ScatterElements has no such race."""
    (target, indices, updates), reduction = node.inputs, node.attrs.get("reduction", "none")
    if reduction == "none" or target.shape is None or not indices.shape:
        return None
    if not isinstance(depth := indices.dims[-1], int) or depth == 0:
        return None
    outer, inner = b.shape(target, 0, depth), b.shape(target, depth)
    if depth == 1:
        lift = made_by(indices, "Unsqueeze")
        is_lifted = lift is not None and lift.inputs[0].shape == indices.dims[:-1]
        flat, rows = target, lift.inputs[0] if lift and is_lifted else indices
    else:
        flat = b.reshape(target, b.ReduceProd(outer), inner)
        rows = ravel_multi_index(b, b.Where(indices < 0, indices + outer, indices), outer)
    places = b.reshape(rows, -1, [1] * (target.rank - depth))
    if indices.rank != 2:
        updates = b.reshape(updates, b.dim(places, 0), inner)
    if target.rank > depth:
        places = b.Expand(places, b.shape(updates))
    result = b.ScatterElements(flat, places, updates, reduction=reduction)
    return result if depth == 1 else b.reshape(result, b.shape(target))


@rules.on("ScatterElements")
def _reductions_that_it_lacks(b: Builder, node: Node) -> Val | None:
    (target, indices, updates), reduction = node.inputs, node.attrs.get("reduction", "none")
    if target.value.dtype == BOOL and reduction in _ON_BOOLEANS:
        return b.ScatterElements(
            *node.inputs, **node.attrs | {"reduction": _ON_BOOLEANS[reduction]}
        )
    if target.value.dtype not in (FLOAT16, BFLOAT16) or reduction == "none":
        return None
    wide = b.ScatterElements(b.cast(target, FLOAT), indices, b.cast(updates, FLOAT), **node.attrs)
    return b.cast(wide, target.dtype)

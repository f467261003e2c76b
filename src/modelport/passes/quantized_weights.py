"""Keeps a quantised weight as integers until the last moment.

DequantizeLinear(weight) -> Transpose        becomes        DequantizeLinear of the turned weight
DequantizeLinear(table) -> Gather            becomes        Gather -> DequantizeLinear
"""

from __future__ import annotations

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import made_by, perm_of

rules = Rules()


def _stored(weight: Val) -> Node | None:
    node = made_by(weight, "DequantizeLinear")
    if node is None or not all(x is None or x.is_const for x in node.inputs):
        return None
    values = node.inputs[0]
    is_bytes = values.dtype.is_integer() and values.dtype.bitwidth >= 8
    return node if is_bytes and values.rank and weight.value.dtype == FLOAT else None


def _axis(node: Node) -> int | None:
    """The axis along which the scales differ, or None if there is one scale."""
    values, scale = node.inputs[:2]
    if not node.attrs.get("block_size") and scale.dims in ((), (1,)):
        return None
    return int(node.attrs.get("axis", 1)) % int(values.rank)


@rules.on("Transpose")
def _transposed(b: Builder, node: Node) -> Val | None:
    weight, perm = _stored(node.inputs[0]), perm_of(node)
    if weight is None or perm is None:
        return None
    (values, *parameters), axis = weight.inputs, _axis(weight)
    if weight.attrs.get("block_size"):
        parameters = [part and b.transpose(part, perm) for part in parameters]
    attrs = weight.attrs | {"axis": None if axis is None else perm.index(axis)}
    return b.DequantizeLinear(b.transpose(values, perm), *parameters, **attrs)


@rules.on("Gather")
def _rows(b: Builder, node: Node) -> Val | None:
    table, indices = _stored(node.inputs[0]), node.inputs[1]
    if table is None or node.attrs.get("axis", 0):
        return None
    (values, *parameters), axis = table.inputs, _axis(table)
    block_size, picked = table.attrs.get("block_size"), b.Gather(values, indices)
    if axis is None:
        return b.DequantizeLinear(picked, *parameters)
    if axis > 0:
        parameters = [
            part and b.Gather(part, indices) if block_size else part for part in parameters
        ]
        return b.DequantizeLinear(picked, *parameters, **table.attrs | {"axis": axis - values.rank})
    if block_size:
        return None
    scale, *zero_point = (
        b.unsqueeze(b.Gather(b.cast(part, FLOAT), indices), range(1 - values.rank, 0))
        for part in parameters
        if part is not None
    )
    levels = b.cast(picked, FLOAT)
    return (levels - zero_point[0] if zero_point else levels) * scale

"""Removes sequences whose items are known, for a target that has none.

SplitToSequence -> SequenceAt            becomes        Split
SequenceConstruct -> ConcatFromSequence  becomes        Concat
"""

from __future__ import annotations

from modelport.ir import INT64, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import number

rules = Rules()


@rules.on("SequenceErase", "SequenceInsert", "SplitToSequence")
def _as_construct(b: Builder, node: Node) -> Val | None:
    items = _split(b, node) if node.op_type == "SplitToSequence" else _edited(node)
    return b.SequenceConstruct(*items) if items else None


def _items(sequence: Val) -> list[Val] | None:
    node = sequence.producer
    is_plain = node is not None and node.op_type in ("SequenceConstruct", "SequenceEmpty")
    return node.inputs if node and is_plain else None


def _edited(node: Node) -> list[Val] | None:
    if (items := _items(node.inputs[0])) is None:
        return None
    inserts = node.op_type == "SequenceInsert"
    given = node.input(2 if inserts else 1)
    place = len(items) - (not inserts) if given is None else number(given)
    if place is None or not -len(items) <= place < len(items) + inserts:
        return None
    if inserts:
        items.insert(int(place), node.inputs[1])
    else:
        del items[int(place)]
    return items


def _split(b: Builder, node: Node) -> list[Val] | None:
    x, given, axis = node.inputs[0], node.input(1), node.attrs.get("axis", 0)
    if given is not None and given.shape != ():
        count = given.dims[0]
        return b.split(x, list(given), axis) if isinstance(count, int) else None
    length, size = x.dims[axis] if x.shape else None, 1 if given is None else number(given)
    if not isinstance(length, int) or not length or not size:
        return None
    parts = b.split(x, [min(size, length - start) for start in range(0, length, int(size))], axis)
    keeps_axis = given is not None or node.attrs.get("keepdims", 1)
    return parts if keeps_axis else [b.squeeze(part, [axis]) for part in parts]


@rules.on("ConcatFromSequence", "SequenceAt", "SequenceLength")
def _read(b: Builder, node: Node) -> Val | None:
    items, attrs = _items(node.inputs[0]), node.attrs
    if items is None:
        return None
    if node.op_type == "SequenceLength":
        return b.const(len(items), INT64)
    if node.op_type == "ConcatFromSequence":
        join = b.stack if attrs.get("new_axis") else b.concat
        return join(items, attrs["axis"]) if items else None
    place = number(node.inputs[1])
    return items[int(place)] if place is not None and -len(items) <= place < len(items) else None

"""Replaces reversals of time by a node's own direction, and merges the two directions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from modelport.ir import INT64, Builder, Node, Val, symbolic
from modelport.ir.editing import Editor, Rules
from modelport.ir.traversal import is_used, remove_node
from modelport.ops import weights
from modelport.ops.rearranging import flip
from modelport.ops.recurrence import join_directions
from modelport.passes.matching import const_axes, made_by, number, perm_of, private
from modelport.passes.recurrent.counting import uncast

CELLS = ("LSTM", "GRU", "RNN")
_LISTS = ("activations", "activation_alpha", "activation_beta")

reversals, joining = Rules(), Rules()


@dataclass
class _Trail:
    """A tensor before some Transposes and Squeezes, and where the later axes were in it."""

    source: Val
    axes: list[int]
    nodes: list[Node]

    def replayed(self, b: Builder, x: Val) -> Val:
        for node in reversed(self.nodes):
            [x] = b.emit(node.op_type, [x, *node.inputs[1:]], node.attrs)
        return x


def _trail(x: Val) -> _Trail:
    trail = _Trail(x, list(range(len(x.shape or ()))), [])
    while (
        (node := made_by(trail.source, "Transpose", "Squeeze"))
        and node.inputs[0].shape
        and len(trail.nodes) < 8
    ):
        rank = node.inputs[0].rank
        dropped = const_axes(node, 1, rank) if node.op_type == "Squeeze" else []
        order = (
            perm_of(node)
            if node.op_type == "Transpose"
            else [a for a in range(rank) if a not in (dropped or ())]
        )
        if dropped is None or order is None:
            break
        trail = _Trail(node.inputs[0], [order[axis] for axis in trail.axes], [*trail.nodes, node])
    return trail


def _lengths_key(lengths: Val | None, steps: Any) -> Val | None:
    """Lengths without the casts, and without their limit to the number of steps."""
    if lengths is None:
        return None
    limited = made_by(uncast(lengths), "Min")
    limit = symbolic.elements(limited.inputs[-1]) if limited and len(limited.inputs) == 2 else None
    is_limited = limit is not None and limit.size == 1 and limit.item() == steps
    return uncast(limited.inputs[0] if limited and is_limited else lengths)


def _reversal(node: Node | None) -> tuple[int, int | None, Val | None] | None:
    """The time axis, the batch axis and the lengths, if the node reverses time."""
    if node is None or node.op_type not in ("ReverseSequence", "Slice") or not node.inputs[0].shape:
        return None
    x = node.inputs[0]
    if node.op_type == "ReverseSequence":
        time = node.attrs.get("time_axis", 0)
        return time, 1 - time, _lengths_key(node.inputs[1], x.dims[time])
    axes = const_axes(node, 3, x.rank)
    if not axes or len(axes) > 1 or number(node.inputs[1]) != -1 or number(node.input(4)) != -1:
        return None
    return (axes[0], None, None) if (number(node.inputs[2]) or 0) <= 1 - 2**31 else None


@reversals.on(*CELLS)
def _reversed_input(b: Builder, node: Node) -> list[Val] | None:
    attrs, trail = node.attrs, _trail(node.inputs[0])
    reversing, lengths = trail.source.producer, node.input(4)
    if (
        reversing is None
        or len(trail.axes) != 3
        or attrs.get("layout")
        or attrs.get("direction", "forward") != "forward"
    ):
        return None
    key = _lengths_key(lengths, node.inputs[0].dims[0])
    if _reversal(reversing) != (trail.axes[0], None if key is None else trail.axes[1], key):
        return None
    inputs = [trail.replayed(b, reversing.inputs[0]), *node.inputs[1:]]
    sequence, *finals = b.emit(
        node.op_type, inputs, attrs | {"direction": "reverse"}, len(node.outputs)
    )
    if lengths is None:
        return [flip(b, sequence, [0]), *finals]
    turned = b.ReverseSequence(
        b.squeeze(sequence, [1]), b.cast(lengths, INT64), batch_axis=1, time_axis=0
    )
    return [b.unsqueeze(turned, [1]), *finals]


@reversals.on("Slice", "ReverseSequence")
def _reversed_twice(b: Builder, node: Node) -> Val | None:
    second = _reversal(node)
    if second is None:
        return None
    (time, batch, lengths), trail = second, _trail(node.inputs[0])
    reversing = trail.source.producer
    if reversing is None or _reversal(reversing) != (
        trail.axes[time],
        None if batch is None else trail.axes[batch],
        lengths,
    ):
        return None
    return trail.replayed(b, reversing.inputs[0])


def merging() -> tuple[Rules, list[Node]]:
    """The rules for one walk, and the list to which they add each node that they merged."""
    rules, waiting, merged = Rules(), dict[Any, Node](), list[Node]()

    @rules.on(*CELLS)
    def merge(b: Editor, node: Node) -> list[Val] | None:
        attrs = node.attrs
        direction, x = attrs.pop("direction", "forward"), node.inputs[0]
        if direction == "bidirectional" or attrs.get("layout") or not x.shape:
            return None
        settings = repr(sorted(attrs.items()))
        key = (
            id(node.node.graph),
            node.op_type,
            x,
            _lengths_key(node.input(4), x.dims[0]),
            settings,
            node.inputs[1].kind,  # a frozen direction stays apart from one that trains
        )
        other = waiting.pop((*key, "forward" if direction == "reverse" else "reverse"), None)
        if other is None or other.node.graph is None or _depends_on(node, other):
            waiting[*key, direction] = node
            return None
        pair = (other, node) if direction == "reverse" else (node, other)
        inputs = [
            x if i == 0 else node.input(4) if i == 4 else _both(b, [half.input(i) for half in pair])
            for i in range(8)
        ]
        attrs |= {name: attrs[name] * 2 for name in _LISTS if name in attrs} | {
            "direction": "bidirectional"
        }
        results = b.emit(node.op_type, inputs, attrs, max(len(half.outputs) for half in pair))

        def halves(half: Node) -> list[Val]:
            side = pair.index(half)
            return [b.slice(y, side, side + 1, 0 if i else 1) for i, y in enumerate(results)]

        for old, new in zip(other.outputs, halves(other), strict=False):
            if is_used(old.value):
                b.redirect(old.value, new)
        remove_node(other.node)
        merged.append(node)
        return halves(node)

    return rules, merged


def _both(b: Builder, given: list[Val | None]) -> Val | None:
    """An input of both directions. If only one has it, the other gets zeros."""
    like = given[0] or given[1]
    if like is None:
        return None
    parts = [x or b.full(b.shape(like), 0, like.dtype) for x in given]
    joins = [node for x in parts if x.is_const and (node := made_by(x, "Concat"))]
    if len(joins) == 2 and all(_joins_two_biases(node) for node in joins):
        return b.concat([_both(b, [node.inputs[i] for node in joins]) for i in (0, 1)], 1)
    both = b.concat(parts)
    if {x.kind for x in given if x} not in ({"parameter"}, {"buffer"}):
        return both
    return weights.stored(b, like.name, both, is_trainable=like.kind == "parameter")


def _joins_two_biases(node: Node) -> bool:
    shapes = [x.shape for x in node.inputs]
    return node.attrs["axis"] == 1 and len(shapes) == 2 and shapes[0] == shapes[1]


def _depends_on(node: Node, other: Node) -> bool:
    """Whether the node's weights or first states may come from the other direction."""
    pending, seen = [x for x in node.inputs[1:] if x and x != node.input(4)], set()
    while pending:
        source = pending.pop().producer
        if source is not None and source not in seen and source.outputs[0] != node.inputs[0]:
            if source == other or source.op_type in ("If", "Loop", "Scan"):
                return True
            seen.add(source)
            pending += filter(None, source.inputs)
    return False


@joining.on("Transpose")
def _time_first_again(b: Builder, node: Node) -> Val | None:
    """Between two stacked layers the sequence need not pass through batch-first order."""
    merge = private(node.inputs[0], "Reshape")
    turn = made_by(merge.inputs[0], "Transpose") if merge else None
    if not merge or not turn or (perm_of(node), perm_of(turn)) != ([1, 0, 2], [2, 0, 1, 3]):
        return None
    is_joined = (
        made_by(turn.inputs[0], *CELLS) and node.inputs[0].dims[:2] == merge.inputs[0].dims[:2]
    )
    return join_directions(b, turn.inputs[0], batch_first=False) if is_joined else None


@joining.on("Concat")
def _side_by_side(b: Builder, node: Node) -> Val | None:
    """The two directions of one node, joined again along the features."""
    trails = [_trail(x) for x in node.inputs]
    cuts = [cut for trail in trails if (cut := made_by(trail.source, "Slice"))]
    if len(trails) != 2 or len(cuts) != 2 or trails[0].axes != trails[1].axes:
        return None
    whole, axes = cuts[0].inputs[0], trails[0].axes
    cell, side = whole.producer, 1 if len(axes) == 3 else 0
    if (
        cell is None
        or cell.op_type not in CELLS
        or cuts[1].inputs[0] != whole
        or node.attrs["axis"] not in (-1, len(axes) - 1)
    ):
        return None
    bounds = [
        (const_axes(c, 3, whole.rank), number(c.inputs[1]), number(c.inputs[2]), c.input(4))
        for c in cuts
    ]
    if (
        bounds != [([side], 0, 1, None), ([side], 1, 2, None)]
        or whole.dims[side] != 2
        or whole.rank != len(axes) + 1
    ):
        return None
    if axes == [1, 2]:
        return b.Reshape(b.transpose(whole, [1, 0, 2]), [0, 2 * whole.size(2)])
    return (
        join_directions(b, whole, batch_first=axes[0] == 2)
        if axes in ([0, 2, 3], [2, 0, 3])
        else None
    )

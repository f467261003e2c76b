"""Replaces a Loop by the recurrent nodes of its cells, one for each stacked layer."""

from __future__ import annotations

from modelport.ir import FLOAT, FLOAT16, INT32, INT64, Builder, Node, Val, symbolic
from modelport.ir.editing import Editor, Rules
from modelport.ir.traversal import is_used
from modelport.ops.recurrence import recur
from modelport.passes.matching import const_axes, is_all, made_by, number
from modelport.passes.recurrent.cells import Match, Slot, matches
from modelport.passes.recurrent.sums import MismatchError, require, width

MAX_SLOTS = 32

rules = Rules()


def uncast(x: Val) -> Val:
    """`x` without copies, and without casts between the types of indices."""
    while (node := made_by(x, "Cast", "Identity")) and (
        node.op_type == "Identity" or {x.value.dtype, node.inputs[0].value.dtype} <= {INT32, INT64}
    ):
        x = node.inputs[0]
    return x


@rules.on("Loop")
def _native(b: Editor, node: Node) -> list[Val | None] | None:
    try:
        return _Recurrence(b, node).results()
    except MismatchError:
        return None


class _Recurrence:
    def __init__(self, b: Editor, node: Node) -> None:
        self.b, self.node, self.body = b, node, node.attrs["body"]
        self.trips, condition, *self.initial = node.inputs
        require(self.trips is not None and condition is None and 0 < len(self.initial) <= MAX_SLOTS)
        self.step, _, *self.states = (Val(b, value) for value in self.body.inputs)
        results = [uncast(Val(b, value)) for value in self.body.outputs[1:]]
        self.scanned = results[len(self.states) :]
        masks = set()
        self.slots: list[Slot] = []
        for state, first, following in zip(self.states, self.initial, results, strict=False):
            require(state.value.dtype in (FLOAT, FLOAT16) and width(first) == width(state))
            lengths, ended, running = self._masked(following)
            require(ended is None or ended == state)
            masks.add(lengths)
            joined, start = made_by(running, "Concat"), 0
            for part in joined.inputs if joined and joined.attrs["axis"] in (1, -1) else [running]:
                self.slots.append(Slot(state, start, start := start + width(part), part))
        require(len(masks) == 1 and len(self.slots) <= MAX_SLOTS)
        self.lengths = masks.pop()
        self.padded: list[tuple[Val, Val]] = []

    def _masked(self, y: Val) -> tuple[Val | None, Val | None, Val]:
        """The lengths, the value of a row that has ended and that of one that has not."""
        choice = made_by(y, "Where")
        if choice is None:
            return None, None, y
        condition, one, other = choice.inputs
        column: Node = require(made_by(condition, "Unsqueeze", "Reshape"))
        test: Node = require(made_by(column.inputs[0], "GreaterOrEqual", "Less"))
        step, lengths = test.inputs
        require(
            condition.shape is not None and condition.dims[1:] == (1,) and uncast(step) == self.step
        )
        require(lengths.value.graph is not self.body and len(lengths.shape or ()) == 1)
        return (lengths, other, one) if test.op_type == "Less" else (lengths, one, other)

    def _source(self, x: Val) -> Val | None:
        """The outer tensor of which `x` is the row for this step."""
        row = made_by(x, "Gather")
        if row is None or row.attrs.get("axis", 0) or uncast(row.inputs[1]) != self.step:
            return None
        whole: Val = row.inputs[0]
        return whole if whole.value.graph is not self.body and len(whole.shape or ()) == 3 else None

    def _layers(self) -> list[Match]:
        """Cells that account for every state. Each reads the input or the cell before it."""
        layers: list[Match] = []
        left = list(self.slots)
        while left:
            found = (
                m for slot in left for m in matches(self.b, slot, [s for s in left if s != slot])
            )
            fed = (
                m
                for m in found
                if (m.x == layers[-1].slots[0].following if layers else self._source(m.x))
            )
            layers.append(require(next(fed, None)))
            left = [slot for slot in left if slot not in layers[-1].slots]
        return layers

    def _first(self, slot: Slot) -> Val | None:
        whole = self.initial[self.states.index(slot.state)]
        return None if is_all(whole, 0) else whole[:, slot.start : slot.stop]

    def results(self) -> list[Val | None]:
        b, layers = self.b, self._layers()
        x = whole = require(self._source(layers[0].x))
        # A state of one row would broadcast against the batch, which the native node does not do.
        require(all(s.dims[0] != 1 or whole.dims[1] == 1 for s in self.initial if not is_all(s, 0)))
        lengths, is_whole = self.lengths, _counts(self.trips, whole)
        if lengths is not None:
            limit = b.dim(whole, 0) if _covers(self.trips, whole, lengths) else b.Max(self.trips, 0)
            lengths = b.Min(b.cast(lengths, INT32), b.cast(limit, INT32))
        elif not is_whole:
            x = whole[: b.Max(self.trips, 0)]
        sequences, finals = {}, {}
        for layer in layers:
            starts = [self._first(slot) for slot in layer.slots]
            sequence, *ends = recur(
                b,
                layer.kind,
                x,
                [layer.cell],
                lengths=lengths,
                initial=[s and s[None] for s in starts],
                **layer.attrs,
            )
            x = sequences[layer.slots[0].following] = b.squeeze(sequence, [1])
            for slot, start, end in zip(layer.slots, starts, ends, strict=True):
                keeps_start = lengths is not None and start is not None
                finals[slot] = (
                    b.Where(b.unsqueeze(lengths > 0, [1]), end, start)
                    if lengths and keeps_start
                    else end
                )
        states = [
            b.concat([b.squeeze(finals[s], [0]) for s in self.slots if s.state == state], 1)
            for state in self.states
        ]
        stacks = [
            self._stack(y, output, sequences, finals) if is_used(output.value) else None
            for y, output in zip(self.scanned, self.node.outputs[len(states) :], strict=True)
        ]
        for index, (stack, output) in enumerate(
            zip(stacks, self.node.outputs[len(states) :], strict=True)
        ):
            if stack is not None and lengths is not None and not is_whole:
                stacks[index] = self._cut(stack, output, whole)
        for padded, sequence in self.padded:
            b.redirect(padded.value, sequence)
            b.prune([require(padded.value.producer())])
        return [*states, *stacks]

    def _stack(
        self, y: Val, output: Val, sequences: dict[Val, Val], finals: dict[Slot, Val]
    ) -> Val:
        lengths, ended, running = self._masked(y)
        require(lengths == self.lengths and (ended is None or is_all(ended, 0)))
        if (
            lengths is None
            and not output.value.is_graph_output()
            and all(map(_takes_last, output.consumers))
        ):
            final: Val = require(
                next((end for slot, end in finals.items() if slot.following == running), None)
            )
            return final
        sequence: Val = require(sequences.get(running))
        return sequence

    def _cut(self, sequence: Val, output: Val, whole: Val) -> Val:
        """The loop stops at the longest row, and the source then pads what the native node has."""
        for reader in output.consumers:
            padded = reader.outputs[0]
            is_pad = reader.op_type == "Pad" and reader.node.graph is self.node.node.graph
            if is_pad and _pads_only_the_end(reader) and padded.dims[0] == whole.dims[0]:
                self.padded.append((padded, sequence))
        return sequence[: self.b.Max(self.trips, 0)]


def _pads_only_the_end(pad: Node) -> bool:
    amounts = symbolic.elements(pad.inputs[1])
    is_plain = len(pad.inputs) == 2 and not pad.attrs
    return (
        is_plain and amounts is not None and [a for i, a in enumerate(amounts) if i != 3] == [0] * 5
    )


def _counts(x: Val, whole: Val) -> bool:
    """Whether `x` is the number of steps in `whole`."""
    known = symbolic.elements(x)
    return known is not None and known.size == 1 and known.item() == whole.dims[0]


def _covers(trips: Val, whole: Val, lengths: Val, depth: int = 6) -> bool:
    """Whether that many steps reach the end of every row."""
    node = uncast(trips).producer
    if _counts(trips, whole) or node is None or not depth:
        return _counts(trips, whole)
    if node.op_type == "ReduceMax":
        return uncast(node.inputs[0]) == uncast(lengths)
    parts = (
        [_covers(x, whole, lengths, depth - 1) for x in node.inputs]
        if node.op_type in ("Min", "Max")
        else [False]
    )
    return all(parts) if node.op_type == "Min" else any(parts)


def _takes_last(reader: Node) -> bool:
    if reader.op_type == "Gather":
        return not reader.attrs.get("axis", 0) and number(reader.inputs[1]) == -1
    if reader.op_type != "Slice" or const_axes(reader, 3, 3) != [0] or reader.input(4):
        return False
    return number(reader.inputs[1]) == -1 and (number(reader.inputs[2]) or 0) >= 2**31 - 1


@rules.on("LSTM", "GRU", "RNN")
def _zero_states(b: Builder, node: Node) -> list[Val] | None:
    """States start from zeros by themselves."""
    inputs = [None if i in (5, 6) and x and is_all(x, 0) else x for i, x in enumerate(node.inputs)]
    return (
        None
        if inputs == node.inputs
        else b.emit(node.op_type, inputs, node.attrs, len(node.outputs))
    )

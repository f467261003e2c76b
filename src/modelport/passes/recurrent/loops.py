"""Replaces a Loop by the recurrent nodes of its cells, one for each stacked layer."""

from __future__ import annotations

from modelport.ir import FLOAT, FLOAT16, INT32, Builder, Node, Val, symbolic
from modelport.ir.editing import Editor, Rules
from modelport.ir.traversal import is_used
from modelport.ops.masked_steps import KeptSteps
from modelport.ops.recurrence import recur
from modelport.passes.matching import const_axes, is_all, made_by, number
from modelport.passes.recurrent.cells import Match, Slot, matches
from modelport.passes.recurrent.counting import Carried, CountedLoop, counts, uncast
from modelport.passes.recurrent.sums import MismatchError, require, width

MAX_SLOTS = 32

rules = Rules()


@rules.on("Loop")
def _native(b: Editor, node: Node) -> list[Val | None] | None:
    try:
        return _Recurrence(b, node).results()
    except MismatchError:
        return None


class _Recurrence:
    """Rows may end at their own lengths, or skip the steps that a mask leaves out."""

    def __init__(self, b: Editor, node: Node) -> None:
        self.b, self.node, self.loop = b, node, CountedLoop(b, node)
        self.trips = self.loop.trips
        require(0 < len(self.loop.carried) <= MAX_SLOTS)
        # Under a mask, Keras also carries the last output, which no cell reads.
        self.echoes = list(filter(self._is_echo, self.loop.carried))
        self.carried = [one for one in self.loop.carried if one not in self.echoes]
        guards = set()
        self.slots: list[Slot] = []
        for one in self.carried:
            state = one.state
            require(state.value.dtype in (FLOAT, FLOAT16) and width(one.first) == width(state))
            guard, ended, running = self._masked(one.following)
            require(ended is None or ended == state)
            guards.add(guard)
            joined, start = made_by(running, "Concat"), 0
            for part in joined.inputs if joined and joined.attrs["axis"] in (1, -1) else [running]:
                self.slots.append(Slot(state, start, start := start + width(part), part))
        require(len(guards) == 1 and len(self.slots) <= MAX_SLOTS)
        self.guard = guards.pop()
        is_mask = self.guard is not None and self.guard.rank == 3
        self.mask: Val | None = self.guard if is_mask else None
        self.lengths: Val | None = None if is_mask else self.guard
        require(is_mask or not self.echoes)
        self.kept: KeptSteps | None = None
        self.sequences: dict[Val, Val] = {}
        self.finals: dict[Slot, Val] = {}
        self.padded: list[tuple[Val, Val]] = []

    def _is_echo(self, one: Carried) -> bool:
        choice = made_by(one.following, "Where")
        return choice is not None and all(reader == choice for reader in one.state.consumers)

    def _masked(self, y: Val) -> tuple[Val | None, Val | None, Val]:
        """The lengths or the mask, the value of a row that skips the step, and that of another."""
        choice = made_by(y, "Where")
        if choice is None:
            return None, None, y
        condition, one, other = choice.inputs
        require(condition.shape is not None and condition.dims[1:] == (1,))
        if mask := self._source(condition):
            return mask, other, one
        column: Node = require(made_by(condition, "Unsqueeze", "Reshape"))
        test: Node = require(made_by(column.inputs[0], "GreaterOrEqual", "Less"))
        step, lengths = test.inputs
        require(self.loop.offset(step) == 0)
        require(self.loop.is_outer(lengths) and len(lengths.shape or ()) == 1)
        return (lengths, other, one) if test.op_type == "Less" else (lengths, one, other)

    def _source(self, x: Val) -> Val | None:
        """The outer tensor of which `x` is the row for this step."""
        row = made_by(x, "Gather")
        if row is None or row.attrs.get("axis", 0) or self.loop.offset(row.inputs[1]) != 0:
            return None
        whole: Val = row.inputs[0]
        is_row = row.inputs[1].shape == () and len(whole.shape or ()) == 3
        return whole if is_row and self.loop.is_outer(whole) else None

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
        whole = next(one.first for one in self.carried if one.state == slot.state)
        return None if is_all(whole, 0) else whole[:, slot.start : slot.stop]

    def results(self) -> list[Val | None]:
        b, layers = self.b, self._layers()
        whole = require(self._source(layers[0].x))
        # A state of one row would broadcast against the batch, which the native node does not do.
        starts = [one.first for one in self.loop.carried if not is_all(one.first, 0)]
        require(all(start.dims[0] != 1 or whole.dims[1] == 1 for start in starts))
        self._run(layers, *self._input(whole))
        results = {
            one.output: b.concat(
                [b.squeeze(self.finals[s], [0]) for s in self.slots if s.state == one.state], 1
            )
            for one in self.carried
        }
        for one in self.echoes:
            if is_used(one.output.value):
                results[one.output] = b.squeeze(self._last(one.following), [0])
        for output, row in self.loop.last_rows.items():
            if is_used(output.value):
                results[output] = self._last(row)
        stacks = {
            y: self._stack(row, y) for y, row in self.loop.stacked.items() if is_used(y.value)
        }
        if self.lengths is not None and not counts(self.trips, whole):
            stacks = {y: self._cut(stack, y, whole) for y, stack in stacks.items()}
        for padded, sequence in self.padded:
            b.redirect(padded.value, sequence)
            b.prune([require(padded.value.producer())])
        return [(results | stacks).get(output) for output in self.node.outputs]

    def _input(self, whole: Val) -> tuple[Val, Val | None]:
        """The steps for the native node, and their number in each row."""
        b = self.b

        def visited(x: Val) -> Val:
            return x if counts(self.trips, x) else x[: b.Max(self.trips, 0)]

        if self.lengths is not None:
            is_covered = _covers(self.trips, whole, self.lengths)
            limit = b.dim(whole, 0) if is_covered else b.Max(self.trips, 0)
            return whole, b.Min(b.cast(self.lengths, INT32), b.cast(limit, INT32))
        if self.mask is None:
            return visited(whole), None
        x, mask = _swapped(b, visited(whole)), b.squeeze(_swapped(b, visited(self.mask)), [2])
        self.kept = KeptSteps(
            b, mask if mask.dims == x.dims[:2] else b.Expand(mask, b.shape(x, 0, 2))
        )
        return _swapped(b, self.kept.to_front(x)), self.kept.lengths

    def _run(self, layers: list[Match], x: Val, lengths: Val | None) -> None:
        b = self.b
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
            x = self.sequences[layer.slots[0].following] = b.squeeze(sequence, [1])
            for slot, start, end in zip(layer.slots, starts, ends, strict=True):
                self.finals[slot] = (
                    b.Where(b.unsqueeze(lengths > 0, [1]), end, start) if lengths and start else end
                )

    def _last(self, y: Val) -> Val:
        """The value of `y` in the last step, as a stack of one."""
        guard, ended, running = self._masked(y)
        require(guard == self.guard and self.lengths is None)
        slot: Slot = require(next((s for s in self.slots if s.following == running), None))
        if self.kept is None or ended is None or ended == slot.state:
            return self.finals[slot]
        if is_all(ended, 0):  # without steps, the state that it stands for stays as it began
            require(all(is_all(one.first, 0) for one in self.echoes if one.following == y))
            is_kept = self.b.pad(self.kept.mask, [1], [0], axes=[1])[:, -1:]
            return self.b.Where(is_kept, self.finals[slot], 0)
        has_steps = self.b.unsqueeze(self.kept.lengths > 0, [1])
        return self.b.Where(has_steps, self.finals[slot], self._held(y, ended))

    def _held(self, y: Val, ended: Val) -> Val:
        """The first value of the state through which `y` keeps its value from step to step."""
        holders = (one for one in self.loop.carried if one.state == ended and one.following == y)
        first: Val = require(next(holders, None)).first
        return first

    def _stack(self, y: Val, output: Val) -> Val:
        b, is_inner = self.b, not output.value.is_graph_output()
        if self.lengths is None and is_inner and all(map(_takes_last, output.consumers)):
            return self._last(y)
        guard, ended, running = self._masked(y)
        require(guard == self.guard)
        sequence: Val = require(self.sequences.get(running))
        if self.kept is None or ended is None:
            require(ended is None or is_all(ended, 0))
            return sequence
        if is_all(ended, 0):
            return _swapped(b, self.kept.back_with_zeros(_swapped(b, sequence)))
        first = self._held(y, ended)
        given = None if is_all(first, 0) else first
        return _swapped(b, self.kept.back_with_previous(_swapped(b, sequence), given))

    def _cut(self, sequence: Val, output: Val, whole: Val) -> Val:
        """The loop stops at the longest row, and the source then pads what the native node has."""
        for reader in output.consumers:
            padded = reader.outputs[0]
            is_pad = reader.op_type == "Pad" and reader.node.graph is self.node.node.graph
            if is_pad and _pads_only_the_end(reader) and padded.dims[0] == whole.dims[0]:
                self.padded.append((padded, sequence))
        return sequence[: self.b.Max(self.trips, 0)]


def _swapped(b: Builder, x: Val) -> Val:
    """Time and batch change places."""
    return b.transpose(x, [1, 0, 2])


def _pads_only_the_end(pad: Node) -> bool:
    amounts = symbolic.elements(pad.inputs[1])
    is_plain = len(pad.inputs) == 2 and not pad.attrs
    return (
        is_plain and amounts is not None and [a for i, a in enumerate(amounts) if i != 3] == [0] * 5
    )


def _covers(trips: Val, whole: Val, lengths: Val, depth: int = 6) -> bool:
    """Whether that many steps reach the end of every row."""
    node = uncast(trips).producer
    if counts(trips, whole) or node is None or not depth:
        return counts(trips, whole)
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

"""Tells whether the next values of some states are those of an LSTM, a GRU or a simple cell."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from modelport.ir import Builder, Val
from modelport.ops.recurrence import Cell, CellKind
from modelport.passes.matching import either_way, made_by, number
from modelport.passes.recurrent.sums import (
    MismatchError,
    Sum,
    activated,
    gate,
    identity,
    require,
    sum_of,
    width,
)


@dataclass(frozen=True)
class Slot:
    """Columns of one of the loop's states, and their next value."""

    state: Val
    start: int
    stop: int
    following: Val

    @property
    def key(self) -> Hashable:
        return self.state, self.start, self.stop


@dataclass
class Match:
    kind: CellKind
    x: Val
    cell: Cell
    slots: list[Slot]  # the hidden state, then an LSTM's cell state
    attrs: dict[str, Any] = field(default_factory=dict)


def _stacked(b: Builder, sums: Sequence[Sum], hidden: Slot) -> tuple[Val, Cell]:
    """The input and the weights, if each gate reads that input and the hidden state alone."""
    inputs, kernels, recurrent = set[Val](), list[Val](), list[Val]()
    for total in sums:
        own = [m for x, m in total.matrices.items() if identity(x) == hidden.key]
        other = {x: m for x, m in total.matrices.items() if identity(x) != hidden.key}
        require(len(own) == len(other) == 1 and not total.gated and not total.diagonals)
        inputs |= set(other)
        kernels += other.values()
        recurrent += own
    require(len(inputs) == 1)
    return inputs.pop(), Cell(
        b.transpose(b.concat(kernels, 1), [1, 0]),
        b.transpose(b.concat(recurrent, 1), [1, 0]),
        _joined(b, [s.bias for s in sums], sums[0].size),
    )


def _joined(b: Builder, rows: Sequence[Val | None], size: int) -> Val | None:
    like = next(filter(None, rows), None)
    return like and b.concat([row or b.full([size], 0, like.dtype) for row in rows])


def _simple(b: Builder, hidden: Slot) -> Match:
    function, total = gate(b, hidden.following)
    x, cell = _stacked(b, [total], hidden)
    return Match("RNN", x, replace(cell, activations=[function]), [hidden])


def _blends(y: Val, slot: Slot) -> Iterator[tuple[Val, Val, Val]]:
    """Each way to read `y` as `kept * state + first * second`."""
    for old, new in either_way(made_by(y, "Add")):
        for (kept, state), pair in product(
            either_way(made_by(old, "Mul")), either_way(made_by(new, "Mul"))
        ):
            if len(state.shape or ()) == 2 and identity(state) == slot.key:
                yield kept, *pair


def _lstms(b: Builder, hidden: Slot, memory: Slot) -> Iterator[Match]:
    for output_gate, squashed in either_way(made_by(hidden.following, "Mul")):
        squash, argument = activated(squashed)
        for forget_gate, input_gate, candidate in (
            _blends(argument, memory) if argument == memory.following else ()
        ):
            with suppress(MismatchError):
                functions, sums = zip(
                    *(gate(b, y) for y in (input_gate, output_gate, forget_gate, candidate)),
                    strict=True,
                )
                require(functions[0] == functions[1] == functions[2])
                peeped = [memory.key, identity(memory.following), memory.key]
                peepholes = [
                    _take_peephole(total, key) for total, key in zip(sums, peeped, strict=False)
                ]
                x, cell = _stacked(b, sums, hidden)
                cell = replace(
                    cell,
                    peepholes=_joined(b, peepholes, width(output_gate)),
                    activations=[functions[0], functions[3], squash],
                )
                yield Match("LSTM", x, cell, [hidden, memory])


def _take_peephole(total: Sum, key: Hashable) -> Val | None:
    source = next((x for x in total.diagonals if identity(x) == key), None)
    return None if source is None else total.diagonals.pop(source)


def _grus(b: Builder, hidden: Slot) -> Iterator[Match]:
    for update_gate, rest, candidate in _blends(hidden.following, hidden):
        with suppress(MismatchError):
            complement = require(made_by(rest, "Sub"))
            require(number(complement.inputs[0]) == 1 and complement.inputs[1] == update_gate)
            function, total = gate(b, candidate)
            for reset, whole, recurrent_bias in _resets(b, total, hidden):
                with suppress(MismatchError):
                    (squash, update), (same, resetting) = gate(b, update_gate), gate(b, reset)
                    require(squash == same)
                    x, cell = _stacked(b, [update, resetting, whole], hidden)
                    bias = _joined(b, [None, None, recurrent_bias], total.size)
                    attrs = {"linear_before_reset": 1} if total.gated else {}
                    yield Match(
                        "GRU",
                        x,
                        replace(cell, recurrent_bias=bias, activations=[squash, function]),
                        [hidden],
                        attrs,
                    )


def _resets(b: Builder, total: Sum, hidden: Slot) -> Iterator[tuple[Val, Sum, Val | None]]:
    """The reset gate, the candidate's sum as if nothing were reset, and the bias that is reset."""
    if len(total.gated) == 1:
        for reset, inner in (total.gated[0], total.gated[0][::-1]):
            with suppress(MismatchError):
                part = sum_of(b, inner, total.size)
                require([identity(x) for x in part.matrices] == [hidden.key])
                require(all(identity(x) != hidden.key for x in total.matrices))
                yield reset, replace(total, gated=[]) + replace(part, bias=None), part.bias
    for term, matrix in total.matrices.items() if not total.gated else ():
        others = {x: m for x, m in total.matrices.items() if x != term}
        for reset, state in either_way(made_by(term, "Mul")):
            if (
                len(state.shape or ()) == 2
                and identity(state) == hidden.key
                and state not in others
            ):
                yield reset, replace(total, matrices=others | {state: matrix}), None


def matches(b: Builder, hidden: Slot, others: Sequence[Slot]) -> Iterator[Match]:
    """Every cell that has this hidden state."""
    for memory in others:
        with suppress(MismatchError):
            yield from _lstms(b, hidden, memory)
    with suppress(MismatchError):
        yield from _grus(b, hidden)
    with suppress(MismatchError):
        yield _simple(b, hidden)

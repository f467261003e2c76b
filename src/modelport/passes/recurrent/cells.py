"""Tells whether the next values of some states are those of an LSTM, a GRU or a simple cell."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from modelport.ir import Array, Val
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


def _stacked(sums: Sequence[Sum], hidden: Slot) -> tuple[Val, Cell]:
    """The input and the weights, if each gate reads that input and the hidden state alone."""
    inputs, kernels, recurrent = set[Val](), list[Array](), list[Array]()
    for total in sums:
        own = [m for x, m in total.matrices.items() if identity(x) == hidden.key]
        other = {x: m for x, m in total.matrices.items() if identity(x) != hidden.key}
        require(len(own) == len(other) == 1 and not total.gated and not total.diagonals)
        inputs |= set(other)
        kernels += other.values()
        recurrent += own
    require(len(inputs) == 1)
    return inputs.pop(), Cell(
        np.hstack(kernels).T, np.hstack(recurrent).T, _joined([s.bias for s in sums], sums[0].size)
    )


def _joined(rows: Sequence[Array | None], size: int) -> Array | None:
    if all(row is None for row in rows):
        return None
    return np.concatenate([np.zeros(size) if row is None else row for row in rows])


def _simple(hidden: Slot) -> Match:
    function, total = gate(hidden.following)
    x, cell = _stacked([total], hidden)
    return Match("RNN", x, replace(cell, activations=[function]), [hidden])


def _blends(y: Val, slot: Slot) -> Iterator[tuple[Val, Val, Val]]:
    """Each way to read `y` as `kept * state + first * second`."""
    for old, new in either_way(made_by(y, "Add")):
        for (kept, state), pair in product(
            either_way(made_by(old, "Mul")), either_way(made_by(new, "Mul"))
        ):
            if len(state.shape or ()) == 2 and identity(state) == slot.key:
                yield kept, *pair


def _lstms(hidden: Slot, memory: Slot) -> Iterator[Match]:
    for show, squashed in either_way(made_by(hidden.following, "Mul")):
        squash, argument = activated(squashed)
        for forget, admit, candidate in (
            _blends(argument, memory) if argument == memory.following else ()
        ):
            with suppress(MismatchError):
                functions, sums = zip(*map(gate, (admit, show, forget, candidate)), strict=True)
                require(functions[0] == functions[1] == functions[2])
                peeped = [memory.key, identity(memory.following), memory.key]
                peepholes = [
                    _take_peephole(total, key) for total, key in zip(sums, peeped, strict=False)
                ]
                x, cell = _stacked(sums, hidden)
                cell = replace(
                    cell,
                    peepholes=_joined(peepholes, width(show)),
                    activations=[functions[0], functions[3], squash],
                )
                yield Match("LSTM", x, cell, [hidden, memory])


def _take_peephole(total: Sum, key: Hashable) -> Array | None:
    source = next((x for x in total.diagonals if identity(x) == key), None)
    return None if source is None else total.diagonals.pop(source)


def _grus(hidden: Slot) -> Iterator[Match]:
    for keep, rest, candidate in _blends(hidden.following, hidden):
        with suppress(MismatchError):
            complement = require(made_by(rest, "Sub"))
            require(number(complement.inputs[0]) == 1 and complement.inputs[1] == keep)
            function, total = gate(candidate)
            for reset, whole, recurrent_bias in _resets(total, hidden):
                with suppress(MismatchError):
                    (squash, update), (same, resetting) = gate(keep), gate(reset)
                    require(squash == same)
                    x, cell = _stacked([update, resetting, whole], hidden)
                    bias = _joined([None, None, recurrent_bias], total.size)
                    attrs = {"linear_before_reset": 1} if total.gated else {}
                    yield Match(
                        "GRU",
                        x,
                        replace(cell, recurrent_bias=bias, activations=[squash, function]),
                        [hidden],
                        attrs,
                    )


def _resets(total: Sum, hidden: Slot) -> Iterator[tuple[Val, Sum, Array | None]]:
    """The reset gate, the candidate's sum as if nothing were reset, and the bias that is reset."""
    if len(total.gated) == 1:
        for reset, inner in (total.gated[0], total.gated[0][::-1]):
            with suppress(MismatchError):
                part = sum_of(inner, total.size)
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


def matches(hidden: Slot, others: Sequence[Slot]) -> Iterator[Match]:
    """Every cell that has this hidden state."""
    for memory in others:
        with suppress(MismatchError):
            yield from _lstms(hidden, memory)
    with suppress(MismatchError):
        yield from _grus(hidden)
    with suppress(MismatchError):
        yield _simple(hidden)

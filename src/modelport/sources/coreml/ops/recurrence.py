"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ops.recurrence import (
    LINEAR,
    Activation,
    Cell,
    CellKind,
    join_directions,
    recur,
    reorder_gates,
)
from modelport.ops.reduction import flip
from modelport.sources.coreml.common import mil, pick
from modelport.sources.coreml.ops import elementwise

HARD_SIGMOID = Activation("HardSigmoid", 0.2, 0.5)
ACTIVATIONS = {
    "sigmoid": Activation("Sigmoid"),
    "tanh": Activation("Tanh"),
    "scaled_tanh": Activation("Tanh"),  # a program cannot give its factors, which are then 1
    "relu": Activation("Relu"),
    "linear": LINEAR,
    "hard_sigmoid": HARD_SIGMOID,
    "sigmoid_hard": HARD_SIGMOID,
}
_SHARES = ("Sigmoid", "HardSigmoid")  # from 0 to 1


@dataclass(frozen=True)
class Recurrence:
    """A recurrent layer. With two cells, the second runs backwards."""

    kind: CellKind
    cells: Sequence[Cell]
    gives_sequence: bool
    is_reversed: bool = False  # it then gives its steps in the order that it takes them
    gate_limit: float | None = None
    cell_limit: float | None = None
    is_coupled: bool = False
    resets_after: bool = False

    def run(self, b: Builder, x: Val, initial: Sequence[Val | None]) -> list[Val]:
        """From `[time, batch, inputs]` and states of `[directions, batch, hidden]`."""
        x = flip(b, x, [0]) if self.is_reversed else x
        attrs: dict[str, Any] = {"clip": self.gate_limit}
        attrs["input_forget"] = int(self.is_coupled) or None
        attrs["linear_before_reset"] = int(self.resets_after) or None
        direction: Any = "bidirectional" if len(self.cells) == 2 else "forward"
        results = recur(b, self.kind, x, self.cells, direction, initial=initial, **attrs)
        sequence, *final = self._clipped(b, x, initial, results)
        steps = sequence if self.gives_sequence else b.unsqueeze(final[0], [0])
        return [join_directions(b, steps, batch_first=False), *final]

    def _clipped(
        self, b: Builder, x: Val, initial: Sequence[Val | None], unclipped: list[Val]
    ) -> list[Val]:
        """ONNX's LSTM cannot clip its cell state. A loop takes over where that could matter."""
        if self.cell_limit is None:
            return unclipped
        is_within = self._reach(b, x, initial[1]) <= self.cell_limit
        node = unclipped[0].producer
        assert node is not None
        results = b.if_(is_within, lambda: unclipped, lambda: self._stepwise(b, node, initial))
        return [b.declare(y, shape=like.shape) for y, like in zip(results, unclipped, strict=True)]

    def _reach(self, b: Builder, x: Val, first_memory: Val | None) -> Val:
        """A bound on the cell state, which usual activations let grow by at most 1 a step."""
        for gating, updating, _ in (cell.activations for cell in self.cells):
            if gating.name not in _SHARES or updating.name not in (*_SHARES, "Tanh"):
                return b.const(np.inf, FLOAT)
        steps = b.cast(b.scalar(b.dim(x, 0)), FLOAT)
        if first_memory is None:
            return steps
        if (known := first_memory.const) is not None:
            return steps + float(abs(known).max(initial=0))
        return steps + b.ReduceMax(b.Abs(first_memory), keepdims=0)

    def _stepwise(self, b: Builder, lstm: Node, initial: Sequence[Val | None]) -> list[Val]:
        """A loop for each direction, on the inputs and weights of an LSTM node."""
        x, kernel, recurrent, bias, _, _, _, peepholes = [*lstm.inputs, *[None] * 5][:8]
        assert x is not None and recurrent is not None
        zeros = b.full([b.dim(x, 1), recurrent.size(2)], 0.0)
        directions = []
        for index, cell in enumerate(self.cells):
            states = [zeros if state is None else state[index] for state in initial]
            weights = [w and w[index] for w in (kernel, recurrent, bias, peepholes)]
            hidden, memory, steps = self._loop(b, flip(b, x, [0] * index), cell, weights, states)
            directions.append([flip(b, steps, [0] * index), hidden, memory])
        stacked = zip(*directions, strict=True)
        return [b.stack(parts, axis) for axis, parts in zip((1, 0, 0), stacked, strict=True)]

    def _loop(
        self, b: Builder, x: Val, cell: Cell, weights: list[Any], states: list[Val]
    ) -> list[Val]:
        kernel, recurrent, biases, peepholes = weights
        bias = biases and b.split(biases, 2)[0]  # the second, recurrent one is zero
        peeps = b.split(peepholes, 3) if peepholes else []
        gating, updating, giving = cell.activations

        def limited(y: Val, limit: float | None) -> Val:
            return y if limit is None else b.Clip(y, -limit, limit)

        def step(time: Val, hidden: Val, memory: Val) -> tuple[None, list[Val], list[Val]]:
            fed = b.Gemm(x[time], kernel, bias, transB=1)
            sums = b.split(b.Gemm(hidden, recurrent, fed, transB=1), 4, 1)

            def gate(index: int, seen: Val) -> Val:
                total = sums[index] + peeps[index] * seen if peeps else sums[index]
                return _activate(b, limited(total, self.gate_limit), gating)

            enter = gate(0, memory)
            stay = 1 - enter if self.is_coupled else gate(2, memory)
            update = _activate(b, limited(sums[3], self.gate_limit), updating)
            memory = limited(stay * memory + enter * update, self.cell_limit)
            hidden = gate(1, memory) * _activate(b, memory, giving)
            return None, [hidden, memory], [hidden]

        return b.loop(step, states, trips=b.dim(x, 0))


def _activate(b: Builder, x: Val, function: Activation) -> Val:
    composed = {"Affine": elementwise.linear_activation, "ScaledTanh": elementwise.scaled_tanh}
    if function.name in composed:
        return composed[function.name](b, x, alpha=function.alpha or 0, beta=function.beta or 0)
    return b.node(function.name, x, alpha=function.alpha, beta=function.beta)[0]


def _cell(kind: CellKind, order: str, weights: Sequence[Val | None], names: Sequence[str]) -> Cell:
    """From the kernel, the recurrent kernel, the two biases and the peepholes."""
    arrays: list[Any] = [None if w is None else w.require_const("its weights") for w in weights]
    if arrays[0] is None or arrays[1] is None:
        raise Refusal("the weights of one of its directions are missing")
    gated: list[Any] = [None if a is None else reorder_gates(a, order, kind) for a in arrays[:4]]
    peepholes = arrays[4] if arrays[4] is None else arrays[4].reshape(3, -1)[[0, 2, 1]].ravel()
    functions = [pick(ACTIVATIONS, name.lower(), "activation") for name in names]
    return Cell(gated[0], gated[1], gated[2], gated[3], peepholes, functions)


def _run(b: Builder, layer: Recurrence, x: Val, *initial: Val) -> list[Val]:
    """A program's states are `[batch, directions * hidden]`."""
    count = len(layer.cells)
    states = [
        None
        if (known := state.const) is not None and not known.any()
        else b.stack(b.split(state, count, 1))
        for state in initial
    ]
    y, *final = layer.run(b, x, states)
    return [y, *(b.concat(list(state), 1) for state in final)]


def _is_reversed(direction: str) -> bool:
    return pick({"forward": False, "reverse": True}, direction, "direction")


@mil("lstm")
def lstm(
    b: Builder,
    x: Val,
    initial_h: Val,
    initial_c: Val,
    weight_ih: Val,
    weight_hh: Val,
    bias: Val | None = None,
    peephole: Val | None = None,
    weight_ih_back: Val | None = None,
    weight_hh_back: Val | None = None,
    bias_back: Val | None = None,
    peephole_back: Val | None = None,
    *,
    direction: str = "forward",
    output_sequence: bool = False,
    recurrent_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    activation: str = "tanh",
    clip: float | None = None,
) -> list[Val]:
    sides = [[weight_ih, weight_hh, bias, None, peephole]]
    if direction == "bidirectional":
        sides.append([weight_ih_back, weight_hh_back, bias_back, None, peephole_back])
    names = [recurrent_activation, cell_activation, activation]
    cells = [_cell("LSTM", "ifoc", side, names) for side in sides]
    backwards = len(cells) == 1 and _is_reversed(direction)
    layer = Recurrence("LSTM", cells, output_sequence, backwards, cell_limit=clip)
    return _run(b, layer, x, initial_h, initial_c)


@mil("gru")
def gru(
    b: Builder,
    x: Val,
    initial_h: Val,
    weight_ih: Val,
    weight_hh: Val,
    bias: Val | None = None,
    input_bias: Val | None = None,
    *,
    direction: str = "forward",
    output_sequence: bool = False,
    recurrent_activation: str = "sigmoid",
    activation: str = "tanh",
    reset_after: bool = False,
) -> list[Val]:
    weights = [weight_ih, weight_hh, input_bias, bias, None]
    cells = [_cell("GRU", "rhz", weights, [recurrent_activation, activation])]
    layer = Recurrence(
        "GRU", cells, output_sequence, _is_reversed(direction), resets_after=reset_after
    )
    return _run(b, layer, x, initial_h)


@mil("rnn")
def rnn(
    b: Builder,
    x: Val,
    initial_h: Val,
    weight_ih: Val,
    weight_hh: Val,
    bias: Val | None = None,
    *,
    direction: str = "forward",
    output_sequence: bool = False,
    activation: str = "tanh",
) -> list[Val]:
    cells = [_cell("RNN", "h", [weight_ih, weight_hh, bias, None, None], [activation])]
    return _run(b, Recurrence("RNN", cells, output_sequence, _is_reversed(direction)), x, initial_h)

"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.rearranging import flip
from modelport.ops.recurrence import (
    LINEAR,
    Activation,
    Cell,
    CellKind,
    Direction,
    join_directions,
    recur,
    reorder_gates,
)
from modelport.sources.coreml.common import mil, pick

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
        direction: Direction = "bidirectional" if len(self.cells) == 2 else "forward"
        sequence, *final = recur(
            b,
            self.kind,
            x,
            self.cells,
            direction,
            initial=initial,
            cell_clip=self.cell_limit,
            **attrs,
        )
        steps = sequence if self.gives_sequence else b.unsqueeze(final[0], [0])
        return [join_directions(b, steps, batch_first=False), *final]


def _cell(
    b: Builder, kind: CellKind, order: str, weights: Sequence[Val | None], names: Sequence[str]
) -> Cell:
    """From the kernel, the recurrent kernel, the two biases and the peepholes."""
    kernel, recurrent_kernel, bias, recurrent_bias, peepholes = (
        weight and reorder_gates(weight, gates, kind, b)
        for weight, gates in zip(weights, [order] * 4 + ["ifo"], strict=True)
    )
    if kernel is None or recurrent_kernel is None:
        raise Refusal("the weights of one of its directions are missing")
    functions = [pick(ACTIVATIONS, name.lower(), "activation") for name in names]
    return Cell(kernel, recurrent_kernel, bias, recurrent_bias, peepholes, functions)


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
    cells = [_cell(b, "LSTM", "ifoc", side, names) for side in sides]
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
    cells = [_cell(b, "GRU", "rhz", weights, [recurrent_activation, activation])]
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
    cells = [_cell(b, "RNN", "h", [weight_ih, weight_hh, bias, None, None], [activation])]
    return _run(b, Recurrence("RNN", cells, output_sequence, _is_reversed(direction)), x, initial_h)

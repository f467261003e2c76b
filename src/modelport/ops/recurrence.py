"""LSTM, GRU and RNN layers as ONNX's own nodes, from the weights of one or two directions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT32, Array, Builder, DataType, Val
from modelport.ops import activations, weights
from modelport.ops.arithmetic import affine
from modelport.ops.cells import clipped, gru_step, lstm_step, rnn_step, scan, split_gates

CellKind = Literal["LSTM", "GRU", "RNN"]
Direction = Literal["forward", "reverse", "bidirectional"]
Weight = Array | Val
W = TypeVar("W", Array, Val)

# ONNX's order of gates: input, output, forget, cell; update, reset, hidden.
GATES: dict[CellKind, str] = {"LSTM": "iofc", "GRU": "zrh", "RNN": "h"}
_USUAL = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}
# The default alpha and beta of each function, and None for one that it does not take.
FACTORS: dict[str, tuple[float | None, float | None]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), (None, None)),
    "Affine": (1.0, 0.0),
    "Elu": (1.0, None),
    "HardSigmoid": (0.2, 0.5),
    "LeakyRelu": (0.01, None),
    "ScaledTanh": (1.0, 1.0),
    "ThresholdedRelu": (1.0, None),
}


@dataclass(frozen=True)
class Activation:
    """One of the functions that ONNX's recurrent nodes know, such as Tanh or HardSigmoid."""

    name: str
    alpha: float | None = None
    beta: float | None = None

    def apply(self, b: Builder, x: Val, clip: float | None = None) -> Val:
        x = clipped(b, x, clip)
        if self.name == "Affine":
            return affine(x, self.alpha or 0, self.beta or 0)
        if self.name == "ScaledTanh":
            return activations.scaled_tanh(b, x, self.alpha or 0, self.beta or 0)
        return b.node(self.name, x, alpha=self.alpha, beta=self.beta)[0]


LINEAR = Activation("Affine", 1.0, 0.0)


@dataclass(frozen=True)
class Cell:
    """The weights of one direction, with the gates stacked along the first axis in ONNX's order.

    A constant Val is not loaded. It stays frozen if it is a buffer, and tied to its other uses in
    recurrent layers.
    """

    kernel: Weight  # [gates * hidden, inputs]
    recurrent_kernel: Weight  # [gates * hidden, hidden]
    bias: Weight | None = None  # [gates * hidden]
    recurrent_bias: Weight | None = None
    peepholes: Weight | None = None  # [3 * hidden], for the input, output and forget gates
    activations: Sequence[Activation] = ()  # in ONNX's order; none for the usual ones
    is_trainable: bool = True

    @property
    def input_size(self) -> int:
        return _size(self.kernel, -1)

    @property
    def hidden_size(self) -> int:
        return _size(self.recurrent_kernel, -1)


def _size(weight: Weight, axis: int) -> int:
    return weight.size(axis) if isinstance(weight, Val) else int(weight.shape[axis])


def reorder_gates(stacked: W, order: str, kind: CellKind, b: Builder | None = None) -> W:
    """Weights whose first axis stacks gates in `order`, such as "ifco", in ONNX's order.

    A Val needs its Builder. Peepholes have an order without the candidate, such as "ifo".
    """
    places = [order.index(gate) for gate in GATES[kind] if gate in order]
    if places == sorted(places):
        return stacked
    if isinstance(stacked, Val):
        assert b is not None
        return b.reshape(b.Gather(b.reshape(stacked, len(order), -1), places), b.shape(stacked))
    return stacked.reshape(len(order), -1)[places].reshape(stacked.shape)


def recur(
    b: Builder,
    kind: CellKind,
    x: Val,
    cells: Sequence[Cell],
    direction: Direction = "forward",
    *,
    lengths: Val | None = None,
    initial: Sequence[Val | None] = (),
    cell_clip: float | None = None,
    **attrs: Any,
) -> list[Val]:
    """Run over `x` of `[time, batch, inputs]`, from states of `[directions, batch, hidden]`.

    Returns the sequence as `[time, directions, batch, hidden]`, then the final states. Steps past
    `lengths` give zeros, and so do the final states of a row of length 0. `cell_clip` limits an
    LSTM's cell state. `attrs` are further attributes of the node, such as `linear_before_reset`.
    """
    hidden = cells[0].hidden_size
    rows = len(GATES[kind]) * hidden
    for cell in cells:
        if _size(cell.kernel, 0) != rows or cell.recurrent_kernel.shape != (rows, hidden):
            raise Refusal(f"its weights do not fit {hidden} units of {kind}")
    stack = partial(_stacked, b, cells, x.dtype)
    states = [*initial, None, None][: 2 if kind == "LSTM" else 1]
    inputs = [
        x,
        stack("W", [cell.kernel for cell in cells]),
        stack("R", [cell.recurrent_kernel for cell in cells]),
        _biases(b, cells, x.dtype, rows),
        None if lengths is None else b.cast(lengths, INT32),
        *states,
        stack("P", [cell.peepholes for cell in cells]),
    ]
    attrs |= {"hidden_size": hidden, "direction": None if direction == "forward" else direction}
    attrs |= _activation_attributes(kind, cells)
    results = b.emit(kind, inputs, attrs, 1 + len(states))
    if cell_clip is None:
        return results
    # ONNX's LSTM cannot clip its cell state. A loop takes over where that could matter.
    is_within = _reach(b, x, activations_of(kind, attrs), states[1]) <= cell_clip
    chosen = b.if_(
        is_within, lambda: results, lambda: recur_stepwise(b, kind, inputs, attrs, cell_clip)
    )
    return [b.declare(y, shape=like.shape) for y, like in zip(chosen, results, strict=True)]


def _trains(cell: Cell, weight: Weight) -> bool:
    return cell.is_trainable and not (isinstance(weight, Val) and weight.kind == "buffer")


def _stacked(
    b: Builder, cells: Sequence[Cell], dtype: DataType, name: str, parts: Sequence[Weight | None]
) -> Val | None:
    """One weight of each direction along a new axis, with zeros for a direction that lacks it."""
    given = [(cell, part) for cell, part in zip(cells, parts, strict=True) if part is not None]
    if not given:
        return None
    zeros = np.zeros(_size(given[0][1], 0))
    stacked = b.stack([b.cast(zeros if part is None else part, dtype) for part in parts])
    training = {_trains(*pair) for pair in given}
    if not stacked.is_const or len(training) > 1:
        return stacked
    return weights.stored(b, b.scoped(name), stacked, is_trainable=training.pop())


def _biases(b: Builder, cells: Sequence[Cell], dtype: DataType, rows: int) -> Val | None:
    """ONNX wants two biases side by side. One that the source lacks is zero, and must not train."""
    halves = [
        _stacked(b, cells, dtype, "B", [cell.bias for cell in cells]),
        _stacked(b, cells, dtype, "recurrent_B", [cell.recurrent_bias for cell in cells]),
    ]
    if not any(halves):
        return None
    both = b.concat([x or weights.shared_zeros(b, (len(cells), rows), dtype) for x in halves], 1)
    if all(x is not None and x.kind == both.kind and x.producer is None for x in halves):
        return weights.stored(b, b.scoped("B"), both, is_trainable=both.kind == "parameter")
    return both


def _activation_attributes(kind: CellKind, cells: Sequence[Cell]) -> dict[str, Any]:
    usual = [Activation(name) for name in _USUAL[kind]]
    functions = [function for cell in cells for function in cell.activations or usual]
    if functions == usual * len(cells):
        return {}
    return {
        "activations": [function.name for function in functions],
        "activation_alpha": [f.alpha for f in functions if f.alpha is not None] or None,
        "activation_beta": [f.beta for f in functions if f.beta is not None] or None,
    }


def activations_of(kind: CellKind, attrs: Mapping[str, Any]) -> list[list[Activation]]:
    """The functions of each direction. Alphas and betas go to those that take one, in turn."""
    count, each = 2 if attrs.get("direction") == "bidirectional" else 1, len(_USUAL[kind])
    spellings = {name.lower(): name for name in FACTORS}
    names = list(attrs.get("activations") or _USUAL[kind] * count)[: each * count]
    if len(names) != each * count or any(name.lower() not in spellings for name in names):
        raise Refusal(f"the activations {quoted(', '.join(names))} are not supported")
    names = [spellings[name.lower()] for name in names]

    def factors(key: str, column: int) -> list[float | None]:
        waiting, defaults = iter(attrs.get(key) or []), [FACTORS[name][column] for name in names]
        return [None if default is None else next(waiting, default) for default in defaults]

    alphas, betas = factors("activation_alpha", 0), factors("activation_beta", 1)
    functions = list(map(Activation, names, alphas, betas))
    return [functions[start : start + each] for start in range(0, each * count, each)]


def _reach(b: Builder, x: Val, functions: list[list[Activation]], first_cell: Val | None) -> Val:
    """A bound on the cell state, which the usual activations let grow by at most 1 a step."""
    fractions = ("Sigmoid", "HardSigmoid")
    for gate, candidate, _ in functions:
        if gate.name not in fractions or candidate.name not in (*fractions, "Tanh"):
            return b.const(np.inf, FLOAT)
    steps = b.cast(b.scalar(b.dim(x, 0)), FLOAT)
    if first_cell is None:
        return steps
    if (known := first_cell.const) is not None:
        return steps + float(abs(known).max(initial=0))
    return steps + b.cast(b.ReduceMax(b.Abs(first_cell), keepdims=0), FLOAT)


def recur_stepwise(
    b: Builder,
    kind: CellKind,
    inputs: Sequence[Val | None],
    attrs: Mapping[str, Any],
    cell_clip: float | None = None,
) -> list[Val]:
    """What a node with these inputs and attributes computes, as a loop for each direction."""
    if attrs.get("layout"):
        turned = [
            b.transpose(x, [1, 0, 2]) if x and index in (0, 5, 6) else x
            for index, x in enumerate(inputs)
        ]
        sequence, *finals = recur_stepwise(b, kind, turned, {**attrs, "layout": 0}, cell_clip)
        return [b.transpose(sequence, [2, 0, 1, 3]), *(b.transpose(y, [1, 0, 2]) for y in finals)]
    directions = []
    for index, functions in enumerate(activations_of(kind, attrs)):
        own = [x and (x if place in (0, 4) else x[index]) for place, x in enumerate(inputs)]
        reverse = index == 1 or attrs.get("direction") == "reverse"
        directions.append(_one_direction(b, kind, own, attrs, functions, reverse, cell_clip))
    sequences, *states = zip(*directions, strict=True)
    return [b.stack(sequences, 1), *map(b.stack, states)]


def _one_direction(
    b: Builder,
    kind: CellKind,
    inputs: Sequence[Val | None],
    attrs: Mapping[str, Any],
    functions: Sequence[Activation],
    reverse: bool,
    cell_clip: float | None,
) -> list[Val]:
    x, kernel, recurrent, biases, lengths, *first, peepholes = [*inputs, *[None] * 5][:8]
    assert x is not None and kernel is not None and recurrent is not None
    x = b.declare(x, shape=[None] * 3)
    projected, recurrent_kernel = x @ b.transpose(kernel, [1, 0]), b.transpose(recurrent, [1, 0])
    recurrent_bias = None
    if biases is not None:
        bias, recurrent_bias = b.split(biases, 2)
        projected += bias if kind == "GRU" else bias + recurrent_bias
    activate = [partial(function.apply, b, clip=attrs.get("clip")) for function in functions]
    peeping = None if peepholes is None else split_gates(b, peepholes, "iof", 0)

    def advance(fed: Val, hidden: Val, cell: Val | None = None) -> list[Val]:
        if kind == "RNN":
            return [rnn_step(fed, hidden, recurrent_kernel, activate[0])]
        if cell is None:
            gru = gru_step(
                b,
                fed,
                hidden,
                recurrent_kernel,
                recurrent_bias,
                reset_after=bool(attrs.get("linear_before_reset")),
                gate_activation=activate[0],
                candidate_activation=activate[1],
            )
            return [gru.hidden]
        sums = split_gates(b, fed + hidden @ recurrent_kernel, GATES[kind])
        if attrs.get("input_forget"):
            del sums["f"]
        lstm = lstm_step(
            b,
            sums,
            cell,
            gate_activation=activate[0],
            candidate_activation=activate[1],
            cell_activation=partial(functions[2].apply, b),
            peepholes=peeping,
            limit_cell=lambda state: clipped(b, state, cell_clip),
        )
        return [lstm.hidden, lstm.cell]

    zeros = b.full([b.dim(x, 1), b.dim(recurrent, 1)], 0, x.dtype)
    initial = [state or zeros for state in first[: 2 if kind == "LSTM" else 1]]
    times = b.unsqueeze(b.arange(b.dim(x, 0)), [1, 2])
    is_running = lengths and times < b.unsqueeze(b.cast(lengths, times.dtype), [1])

    def step(time: Val, *states: Val) -> list[Val]:
        following = advance(projected[time], *states)
        if is_running is None:
            return following
        return [b.Where(is_running[time], *pair) for pair in zip(following, states, strict=True)]

    sequence, finals = scan(b, step, projected, initial, reverse=reverse)
    if lengths is None:
        return [sequence, *finals]
    has_steps = b.unsqueeze(lengths, [1]) > 0
    return [b.Where(is_running, sequence, 0), *(b.Where(has_steps, y, 0) for y in finals)]


def join_directions(b: Builder, sequence: Val, *, batch_first: bool) -> Val:
    """`[time, directions, batch, hidden]` with the directions side by side on the last axis."""
    if sequence.dims[1] == 1:
        sequence = b.squeeze(sequence, [1])
        return b.transpose(sequence, [1, 0, 2]) if batch_first else sequence
    width = sequence.size(1) * sequence.size(3)
    return b.Reshape(
        b.transpose(sequence, [2, 0, 1, 3] if batch_first else [0, 2, 1, 3]), [0, 0, width]
    )

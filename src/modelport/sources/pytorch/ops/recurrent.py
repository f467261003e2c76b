"""Recurrent layers and their cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops import cells, recurrence
from modelport.ops.einsum import swap_last_axes
from modelport.ops.recurrence import Activation, Cell, CellKind
from modelport.sources.pytorch.ops.activations import dropout
from modelport.sources.pytorch.ops.common import aten
from modelport.sources.pytorch.ops.linear import linear

_KINDS: dict[str, CellKind] = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}
_ORDERS: dict[CellKind, str] = {"LSTM": "ifco", "GRU": "rzh", "RNN": "h"}


@aten("lstm.input", "gru.input", "rnn_tanh.input", "rnn_relu.input")
def layers(
    b: Builder,
    x: Val,
    initial: Val | Sequence[Val],
    weights: Sequence[Val],
    has_biases: bool,
    layer_count: int,
    rate: float,
    train: bool,
    is_bidirectional: bool,
    batch_first: bool,
    *,
    op_type: str,
) -> list[Val]:
    """The weights come layer by layer, and within a layer direction by direction."""
    name = op_type.removeprefix("aten::").removesuffix(".input")
    states, directions = [initial] if isinstance(initial, Val) else initial, 1 + is_bidirectional
    each = len(weights) // (layer_count * directions)
    groups = [weights[start : start + each] for start in range(0, len(weights), each)]
    x, finals = b.transpose(x, [1, 0, 2]) if batch_first else x, []
    for layer in range(layer_count):
        own = slice(layer * directions, (layer + 1) * directions)
        x = dropout(b, x, rate, train) if layer else x
        starts = [state[own] for state in states]
        if each % 2:
            sequence, *last = _projecting_lstm(b, x, groups[own], starts)
        else:
            is_zero = list(map(_is_zeros, states))
            given = [None if zero else start for zero, start in zip(is_zero, starts, strict=True)]
            sequence, *last = _native(b, name, x, groups[own], given)
        x = recurrence.join_directions(
            b, sequence, batch_first=batch_first and layer == layer_count - 1
        )
        finals.append(last)
    return [x, *(b.concat(parts) for parts in zip(*finals, strict=True))]


def _is_zeros(x: Val) -> bool:
    """PyTorch spells out the state that it starts from when it is given none."""
    if (node := x.producer) is not None and node.op_type == "ConstantOfShape":
        return not np.any(node.attrs.get("value", 0))
    return x.kind == "literal" and not np.any(x.require_const("the state"))


def _native(
    b: Builder, name: str, x: Val, groups: Sequence[Sequence[Val]], initial: Sequence[Val | None]
) -> list[Val]:
    kind, functions = _KINDS[name], [Activation("Relu")] if name == "rnn_relu" else []

    def cell(weights: Sequence[Val]) -> Cell:
        kernel, recurrent, *biases = (
            recurrence.reorder_gates(w, _ORDERS[kind], kind, b) for w in weights
        )
        bias, recurrent_bias = biases or (None, None)
        return Cell(kernel, recurrent, bias, recurrent_bias, activations=functions)

    attrs: dict[str, Any] = {"linear_before_reset": 1} if kind == "GRU" else {}
    direction: recurrence.Direction = "bidirectional" if len(groups) == 2 else "forward"
    return recurrence.recur(
        b, kind, x, list(map(cell, groups)), direction, initial=initial, **attrs
    )


def _projecting_lstm(
    b: Builder, x: Val, groups: Sequence[Sequence[Val]], initial: Sequence[Val]
) -> list[Val]:
    """ONNX's LSTM cannot project its hidden state, so this is a loop for each direction."""

    def run(direction: int) -> list[Val]:
        *weights, projection = groups[direction]

        def step(time: Val, *states: Val) -> list[Val]:
            hidden, cell = lstm_cell(b, x[time], states, *weights)
            return [linear(b, hidden, projection, dtype=x.dtype), cell]

        starts = [state[direction] for state in initial]
        sequence, finals = cells.scan(b, step, x, starts, reverse=bool(direction))
        return [sequence, *finals]

    sequences, *states = zip(*map(run, range(len(groups))), strict=True)
    return [b.stack(sequences, 1), *map(b.stack, states)]


def _sums(b: Builder, x: Val, hidden: Val, kernel: Val, recurrent: Val, *biases: Val) -> Val:
    bias, recurrent_bias = (*biases, None, None)[:2]
    fed = linear(b, x, kernel, bias, dtype=x.dtype)
    return fed + linear(b, hidden, recurrent, recurrent_bias, dtype=x.dtype)


@aten("lstm_cell")
def lstm_cell(b: Builder, x: Val, states: Sequence[Val], *weights: Val) -> list[Val]:
    sums = cells.split_gates(b, _sums(b, x, states[0], *weights), _ORDERS["LSTM"])
    step = cells.lstm_step(b, sums, states[1])
    return [step.hidden, step.cell]


@aten("gru_cell")
def gru_cell(
    b: Builder,
    x: Val,
    hidden: Val,
    kernel: Val,
    recurrent: Val,
    bias: Val | None = None,
    recurrent_bias: Val | None = None,
) -> Val:
    fed, turned = linear(b, x, kernel, bias, dtype=x.dtype), swap_last_axes(b, recurrent)
    order = _ORDERS["GRU"]
    return cells.gru_step(
        b, fed, hidden, turned, recurrent_bias, order=order, reset_after=True
    ).hidden


@aten("rnn_tanh_cell", "rnn_relu_cell")
def rnn_cell(b: Builder, x: Val, hidden: Val, *weights: Val, op_type: str) -> Val:
    return (b.Tanh if "tanh" in op_type else b.Relu)(_sums(b, x, hidden, *weights))

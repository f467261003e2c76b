"""Recurrent layers: LiteRT's own where they compute the same, and otherwise a loop."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from modelport.ir import Val
from modelport.ir.traversal import is_used
from modelport.ops.layout import with_rank
from modelport.ops.recurrence import GATES, CellKind, activations_of, recur_stepwise
from modelport.passes.matching import made_by, perm_of
from modelport.targets.tflite.selector import Selector, layer

_SIMPLE = {"Relu": "RELU", "Tanh": "TANH"}


@layer("GRU", "LSTM", "RNN")
def recurrent_layer(
    b: Selector,
    x: Val,
    kernel: Val,
    recurrent: Val,
    biases: Val | None = None,
    lengths: Val | None = None,
    hidden: Val | None = None,
    cell: Val | None = None,
    peepholes: Val | None = None,
    *,
    op_type: CellKind,
    **attrs: Any,
) -> Sequence[Val | None]:
    x = with_rank(b, x, 3)
    hidden, cell = (state and with_rank(b, state, 3) for state in (hidden, cell))
    functions = [[f.name for f in own] for own in activations_of(op_type, attrs)]
    if lengths is not None or not _is_built_in(b, op_type, x, functions, attrs):
        inputs = [x, kernel, recurrent, biases, lengths, hidden, cell, peepholes]
        return recur_stepwise(b, op_type, inputs, attrs)
    sequences, finals, size = [], [], recurrent.size(2)
    for index, names in enumerate(functions):
        is_reversed = index == 1 or attrs.get("direction") == "reverse"
        zeros = np.zeros((x.size(1), size), x.dtype.numpy())
        states = [zeros if state is None else state[index] for state in (hidden, cell)]
        bias = b.full([kernel.size(1)], 0, x.dtype)
        if biases is not None:
            bias = reduce(b.Add, b.split(biases[index], 2))
        if op_type == "RNN":
            operands: list[Any] = [kernel[index], recurrent[index], bias, states[0]]
            name, activation = "UNIDIRECTIONAL_SEQUENCE_RNN", _SIMPLE[names[0]]
        else:
            operands = [*_gates(b, kernel[index]), *_gates(b, recurrent[index])]
            operands += [None] * 3 if peepholes is None else _gates(b, peepholes[index], "ifo")
            operands += [*_gates(b, bias), None, None, *states]
            name, activation = "UNIDIRECTIONAL_SEQUENCE_LSTM", "TANH"
        sequence, final = _run(b, name, x, operands, size, is_reversed, activation)
        sequences.append(sequence)
        finals.append(final)
    return [b.stack(sequences, 1), b.stack(finals), None]


def _is_built_in(
    b: Selector, kind: CellKind, x: Val, functions: list[list[str]], attrs: dict[str, Any]
) -> bool:
    """Its state is a tensor of fixed size, and the last cell state is no result of it."""
    if any(attrs.get(name) for name in ("clip", "input_forget", "layout")) or kind == "GRU":
        return False
    if x.shape is None or not isinstance(x.dims[1], int):
        return False
    if kind == "RNN":
        return all(names[0] in _SIMPLE for names in functions)
    is_usual = all(names == ["Sigmoid", "Tanh", "Tanh"] for names in functions)
    return is_usual and not any(is_used(y.value) for y in b.current.outputs[2:])


def _gates(b: Selector, stacked: Val, order: str = "ifco") -> list[Val]:
    parts = b.split(stacked, len(order))
    return [parts[GATES["LSTM"].index(gate)] for gate in order]


def _run(
    b: Selector,
    name: str,
    x: Val,
    operands: list[Any],
    size: int,
    is_reversed: bool,
    activation: str,
) -> tuple[Val, Val]:
    """The hidden state at each step and at the last. A batch that came first stays first."""
    turn = made_by(x, "Transpose")
    time = 1 if turn and perm_of(turn) == [1, 0, 2] else 0
    x = turn.inputs[0] if turn and time else x
    x = b.flipped(x, time) if is_reversed else x
    form = x.dtype, [*x.dims[:2], size]
    y = b.builtin(name, x, *operands, form=form, activation=activation, time_major=not time)
    final = b.Gather(y, -1, axis=time)
    return b.move_axis(b.flipped(y, time) if is_reversed else y, time, 0), final

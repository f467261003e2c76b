"""ONNX's LSTM, GRU and RNN nodes, from the weights of one or two directions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT32, Array, Builder, Val

CellKind = Literal["LSTM", "GRU", "RNN"]
Direction = Literal["forward", "reverse", "bidirectional"]

# ONNX's order of gates: input, output, forget, cell; update, reset, hidden.
GATES: dict[CellKind, str] = {"LSTM": "iofc", "GRU": "zrh", "RNN": "h"}
_DEFAULTS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}


@dataclass(frozen=True)
class Activation:
    """One of the functions that ONNX's recurrent nodes know, such as Tanh or HardSigmoid."""

    name: str
    alpha: float | None = None
    beta: float | None = None


LINEAR = Activation("Affine", 1.0, 0.0)


@dataclass(frozen=True)
class Cell:
    """The weights of one direction, with the gates stacked along the first axis in ONNX's order."""

    kernel: Array  # [gates * hidden, inputs]
    recurrent_kernel: Array  # [gates * hidden, hidden]
    bias: Array | None = None  # [gates * hidden]
    recurrent_bias: Array | None = None
    peepholes: Array | None = None  # [3 * hidden], for the input, output and forget gates
    activations: Sequence[Activation] = ()  # in ONNX's order; none for the usual ones
    is_trainable: bool = True


def reorder_gates(weights: Array, order: str, kind: CellKind) -> Array:
    """Weights whose first axis stacks gates in `order`, such as "ifco", in ONNX's order."""
    gates = np.split(weights, len(order))
    return np.concatenate([gates[order.index(gate)] for gate in GATES[kind]])


def recur(
    b: Builder,
    kind: CellKind,
    x: Val,
    cells: Sequence[Cell],
    direction: Direction = "forward",
    *,
    lengths: Val | None = None,
    initial: Sequence[Val | None] = (),
    **attrs: Any,
) -> list[Val]:
    """Run over `x` of `[time, batch, inputs]`, from states of `[directions, batch, hidden]`.

    Returns the sequence as `[time, directions, batch, hidden]`, then the final states. Steps past
    `lengths` give zeros, and so do the final states of a row of length 0. `attrs` are further
    attributes of the node, such as `clip` or `linear_before_reset`.
    """
    hidden = cells[0].recurrent_kernel.shape[-1]
    rows, dtype = len(GATES[kind]) * hidden, x.dtype.numpy()
    for cell in cells:
        if cell.kernel.shape[0] != rows or cell.recurrent_kernel.shape != (rows, hidden):
            raise Refusal(f"its weights do not fit {hidden} units of {kind}")

    def stacked(name: str, fields: Sequence[str], size: int) -> Val | None:
        parts = [[getattr(cell, field) for field in fields] for cell in cells]
        if all(part is None for row in parts for part in row):
            return None
        filled = [
            np.concatenate([np.zeros(size) if p is None else p for p in row]) for row in parts
        ]
        weight = b.parameter if any(cell.is_trainable for cell in cells) else b.buffer
        return weight(b.scoped(name), np.stack(filled).astype(dtype))

    if any(cell.recurrent_bias is not None for cell in cells):
        biases = stacked("B", ["bias", "recurrent_bias"], rows)
    else:  # the second bias that ONNX wants is no weight, and must not train
        bias = stacked("B", ["bias"], rows)
        biases = bias and b.Concat(bias, np.zeros((len(cells), rows), dtype), axis=1)

    states = [*initial, None, None][: 2 if kind == "LSTM" else 1]
    return b.node(
        kind,
        x,
        stacked("W", ["kernel"], 0),
        stacked("R", ["recurrent_kernel"], 0),
        biases,
        None if lengths is None else b.cast(lengths, INT32),
        *states,
        stacked("P", ["peepholes"], 3 * hidden),
        outputs=1 + len(states),
        hidden_size=hidden,
        direction=None if direction == "forward" else direction,
        **_activations(kind, cells),
        **attrs,
    )


def _activations(kind: CellKind, cells: Sequence[Cell]) -> dict[str, Any]:
    usual = [Activation(name) for name in _DEFAULTS[kind]]
    functions = [function for cell in cells for function in cell.activations or usual]
    if functions == usual * len(cells):
        return {}
    alphas, betas = [f.alpha for f in functions], [f.beta for f in functions]
    if kind == "RNN":  # ONNX Runtime reads one alpha and one beta for each direction of an RNN
        alphas, betas = [alpha or 0.0 for alpha in alphas], [beta or 0.0 for beta in betas]
    return {
        "activations": [function.name for function in functions],
        "activation_alpha": [alpha for alpha in alphas if alpha is not None] or None,
        "activation_beta": [beta for beta in betas if beta is not None] or None,
    }


def join_directions(b: Builder, sequence: Val, *, batch_first: bool) -> Val:
    """`[time, directions, batch, hidden]` with the directions side by side on the last axis."""
    if sequence.dims[1] == 1:
        sequence = b.squeeze(sequence, [1])
        return b.transpose(sequence, [1, 0, 2]) if batch_first else sequence
    width = sequence.size(1) * sequence.size(3)
    return b.Reshape(
        b.transpose(sequence, [2, 0, 1, 3] if batch_first else [0, 2, 1, 3]), [0, 0, width]
    )

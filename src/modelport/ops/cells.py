"""One step of an LSTM, a GRU or a simple cell, and the loop that repeats a step along time.

An order of gates is a string. For an LSTM, `i`, `f` and `o` are the input, forget and output gates
and `c` is the candidate. For a GRU, `z` and `r` are the update and reset gates, `h` the candidate.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from modelport.ir import Builder, Val

Function = Callable[[Val], Val]


@dataclass(frozen=True)
class LstmStep:
    input_gate: Val
    forget_gate: Val
    output_gate: Val
    candidate: Val
    cell: Val
    activated_cell: Val
    hidden: Val


@dataclass(frozen=True)
class GruStep:
    update_gate: Val
    reset_gate: Val
    candidate: Val
    hidden: Val


def split_gates(b: Builder, sums: Val, order: str, axis: int = 1) -> dict[str, Val]:
    return dict(zip(order, b.split(sums, len(order), axis), strict=True))


def clipped(b: Builder, x: Val, limit: float | None) -> Val:
    return x if limit is None else b.Clip(x, -limit, limit)


def lstm_step(
    b: Builder,
    sums: Mapping[str, Val],
    cell: Val,
    *,
    gate_activation: Function | None = None,
    candidate_activation: Function | None = None,
    cell_activation: Function | None = None,
    peepholes: Mapping[str, Val | None] | None = None,
    normalize: Callable[[str, Val], Val] = lambda gate, total: total,
    limit_cell: Function = lambda cell: cell,
) -> LstmStep:
    """`sums` holds what the input, the hidden state and the bias give to each gate.

    Without a sum for the input gate or for the forget gate, the two are coupled, and add up to 1.
    `normalize` comes just before a gate's activation, and `limit_cell` just after the update.
    """

    def gate(name: str, seen: Val) -> Val:
        peephole = (peepholes or {}).get(name)
        total = sums[name] if peephole is None else sums[name] + seen * peephole
        return (gate_activation or b.Sigmoid)(normalize(name, total))

    if "i" in sums:
        input_gate = gate("i", cell)
        forget_gate = gate("f", cell) if "f" in sums else 1 - input_gate
    else:
        forget_gate = gate("f", cell)
        input_gate = 1 - forget_gate
    candidate = (candidate_activation or b.Tanh)(normalize("c", sums["c"]))
    cell = limit_cell(forget_gate * cell + input_gate * candidate)
    output_gate, activated = gate("o", cell), (cell_activation or b.Tanh)(cell)
    hidden = output_gate * activated
    return LstmStep(input_gate, forget_gate, output_gate, candidate, cell, activated, hidden)


def gru_step(
    b: Builder,
    projected: Val,
    hidden: Val,
    recurrent_kernel: Val,
    recurrent_bias: Val | None = None,
    *,
    order: str = "zrh",
    reset_after: bool = False,
    gate_activation: Function | None = None,
    candidate_activation: Function | None = None,
) -> GruStep:
    """`projected` is the input's share of the gates, and the kernel is `[hidden, 3 * hidden]`.

    The candidate is last in `order`. With `reset_after`, the reset gate scales the product with the
    kernel, and otherwise the hidden state before that product.
    """
    if recurrent_bias is not None and not reset_after:
        projected = projected + recurrent_bias
    fed, activate = split_gates(b, projected, order), gate_activation or b.Sigmoid
    if reset_after:
        product = hidden @ recurrent_kernel
        own = split_gates(b, product if recurrent_bias is None else product + recurrent_bias, order)
        reset_gate = activate(fed["r"] + own["r"])
        remembered = reset_gate * own["h"]
    else:
        border = b.dim(recurrent_kernel, 0) * 2
        own = split_gates(b, hidden @ recurrent_kernel[:, :border], order[:2])
        reset_gate = activate(fed["r"] + own["r"])
        remembered = (reset_gate * hidden) @ recurrent_kernel[:, border:]
    update_gate = activate(fed["z"] + own["z"])
    candidate = (candidate_activation or b.Tanh)(fed["h"] + remembered)
    following = update_gate * hidden + (1 - update_gate) * candidate
    return GruStep(update_gate, reset_gate, candidate, following)


def rnn_step(projected: Val, hidden: Val, recurrent_kernel: Val, activation: Function) -> Val:
    return activation(projected + hidden @ recurrent_kernel)


def scan(
    b: Builder,
    step: Callable[..., Sequence[Val]],
    projected: Val,
    initial: Sequence[Val],
    *,
    reverse: bool = False,
) -> tuple[Val, list[Val]]:
    """Repeat `step(time, *states)`, which gives the next states, along axis 0 of `projected`.

    Returns the first state after each step, in the input's order, and all the final states.
    """
    count = b.scalar(b.dim(projected, 0))

    def body(index: Val, *states: Val) -> tuple[None, Sequence[Val], Sequence[Val]]:
        following = step(count - 1 - index if reverse else index, *states)
        return None, following, following[:1]

    *finals, sequence = b.loop(body, initial, trips=count)
    sequence = b.declare(sequence, shape=[projected.dims[0], *initial[0].dims])
    finals = [b.declare(y, shape=first.shape) for y, first in zip(finals, initial, strict=True)]
    return sequence[::-1] if reverse else sequence, finals

"""TensorFlow's fused recurrent kernels.

The block kernels are written out as their cells; a pass then finds the loops around them.
"""

from __future__ import annotations

from itertools import accumulate

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops import recurrence
from modelport.ops.cells import clipped, gru_step, lstm_step, split_gates
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op


@op("LSTMBlockCell")
def lstm_cell(
    b: Builder,
    x: Val,
    cell: Val,
    hidden: Val,
    kernel: Val,
    input_peephole: Val,
    forget_peephole: Val,
    output_peephole: Val,
    bias: Val,
    order: str = "icfo",
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Val]:
    sums = split_gates(b, b.concat([x, hidden], 1) @ kernel + bias, order)
    sums["f"] += forget_bias
    step = lstm_step(
        b,
        sums,
        cell,
        peepholes={"i": input_peephole, "f": forget_peephole, "o": output_peephole}
        if use_peephole
        else None,
        limit_cell=lambda state: clipped(b, state, cell_clip if cell_clip > 0 else None),
    )
    return [
        step.input_gate,
        step.cell,
        step.forget_gate,
        step.output_gate,
        step.candidate,
        step.activated_cell,
        step.hidden,
    ]


@op("BlockLSTM", "BlockLSTMV2")
def block_lstm(
    b: Builder,
    steps: Val,
    x: Val,
    cell: Val,
    hidden: Val,
    *weights: Val,
    forget_bias: float = 1.0,
    cell_clip: float | None = None,
    use_peephole: bool = False,
    op_type: str,
) -> list[Val]:
    is_first = op_type == "BlockLSTM"
    clip = 3.0 * is_first if cell_clip is None else cell_clip
    x, (kernel, input_peephole, forget_peephole, output_peephole, bias) = (
        with_rank(b, x, 3),
        weights,
    )

    def advance(step: Val, cell: Val, hidden: Val) -> tuple[None, list[Val], list[Val]]:
        operands = (
            x[step],
            cell,
            hidden,
            kernel,
            input_peephole,
            forget_peephole,
            output_peephole,
            bias,
        )
        results = lstm_cell(
            b,
            *operands,
            "icfo" if is_first else "ifco",
            forget_bias=forget_bias * is_first,
            cell_clip=clip,
            use_peephole=use_peephole,
        )
        return None, [results[1], results[6]], results

    stacks = b.loop(advance, [cell, hidden], trips=steps)[2:]
    return [b.pad(rows, [0], b.dim(x, 0) - b.dim(rows, 0), axes=[0]) for rows in stacks]


@op("GRUBlockCell")
def gru_cell(
    b: Builder, x: Val, hidden: Val, gate_kernel: Val, kernel: Val, gate_bias: Val, bias: Val
) -> list[Val]:
    """Each kernel has rows for the input, and then for the hidden state."""
    kernels, border = b.concat([gate_kernel, kernel], 1), -b.dim(bias, 0)
    projected = x @ kernels[:border] + b.concat([gate_bias, bias])
    step = gru_step(b, projected, hidden, kernels[border:], order="rzh")
    return [step.reset_gate, step.update_gate, step.candidate, step.hidden]


_CUDNN: dict[str, tuple[recurrence.CellKind, str]] = {
    "lstm": ("LSTM", "ifco"),
    "gru": ("GRU", "rzh"),
    "rnn_tanh": ("RNN", "h"),
    "rnn_relu": ("RNN", "h"),
}


@op("CudnnRNN", "CudnnRNNV2", "CudnnRNNV3", harmless=("seed", "seed2"))
def cudnn(
    b: Builder,
    x: Val,
    hidden: Val,
    cell: Val,
    packed: Val,
    lengths: Val | None = None,
    *,
    rnn_mode: str = "lstm",
    input_mode: str = "linear_input",
    direction: str = "unidirectional",
    dropout: float = 0.0,
    num_proj: int = 0,
    is_training: bool = True,
    time_major: bool = True,
) -> list[Val]:
    """`packed` holds the two kernels of each layer and direction, and then their two biases."""
    if (
        input_mode != "linear_input"
        or num_proj
        or (dropout and is_training)
        or rnn_mode not in _CUDNN
    ):
        raise Refusal("only linear_input without projection or dropout is supported")
    (kind, order), ways = _CUDNN[rnn_mode], 1 + (direction == "bidirectional")
    states = [hidden, cell] if kind == "LSTM" else [hidden]
    if not time_major:
        x, *states = (b.transpose(v, [1, 0, 2]) for v in (x, *states))
    units, count, rows = states[0].size(2), states[0].size(0), len(order) * states[0].size(2)
    widths = [
        width for i in range(count) for width in (x.size(2) if i < ways else ways * units, units)
    ]
    sizes = [rows * width for width in widths] + [rows] * 2 * count
    if sum(sizes) != packed.size(0):
        raise Refusal(f"it needs {sum(sizes)} weights and has {packed.size(0)}")
    parts = [
        recurrence.reorder_gates(b.reshape(packed[end - size : end], rows, -1), order, kind, b)
        for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]
    functions = [recurrence.Activation("Relu")] * (rnn_mode == "rnn_relu")
    cells = [
        recurrence.Cell(
            parts[i],
            parts[i + 1],
            parts[2 * count + i][:, 0],
            parts[2 * count + i + 1][:, 0],
            None,
            functions,
        )
        for i in range(0, 2 * count, 2)
    ]
    finals = []
    for first in range(0, count, ways):
        sequence, *last = recurrence.recur(
            b,
            kind,
            x,
            cells[first : first + ways],
            "bidirectional" if ways == 2 else "forward",
            lengths=lengths,
            initial=[state[first : first + ways] for state in states],
            linear_before_reset=1 if kind == "GRU" else None,
        )
        x = recurrence.join_directions(b, sequence, batch_first=False)
        finals.append(last)
    results = [x, *(b.concat(layers) for layers in zip(*finals, strict=True))]
    return results if time_major else [b.transpose(v, [1, 0, 2]) for v in results]

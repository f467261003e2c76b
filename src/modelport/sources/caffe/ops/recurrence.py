"""LSTM and RNN. They are loops, as their second bottom can restart any stream at any step."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops.axes import fixed_count, merge_axes
from modelport.ops.cells import lstm_step, rnn_step, scan, split_gates
from modelport.sources.caffe.ops.common import op
from modelport.sources.caffe.weights import Blobs


@op("LSTMUnit")
def lstm_unit(b: Builder, cell: Val, gates: Val, going_on: Val) -> list[Val]:
    step = lstm_step(b, split_gates(b, gates, "ifoc", -1), cell * b.unsqueeze(going_on, [-1]))
    return [step.cell, step.hidden]


@op("LSTM", "RNN", harmless=["debug_info"])
def recurrent(
    b: Builder,
    x: Val,
    going_on: Val,
    *others: Val,
    op_type: str,
    blobs: Blobs,
    num_output: int,
    expose_hidden: bool = False,
) -> list[Val]:
    """After `[time, streams, ...]` and its markers may come a static input, then the states."""
    is_lstm = op_type == "LSTM"
    states, width = (2, 4 * num_output) if is_lstm else (1, num_output)
    statics = len(others) - states * expose_hidden
    if statics not in (0, 1) or x.rank < 3 or going_on.rank != 2:
        raise Refusal("its bottoms are not [time, streams, ...], [time, streams] and its states")

    def matrix(index: int, name: str, rows: int, columns: int | None) -> Val:
        return b.transpose(blobs.take(index, name, [rows, columns]), [1, 0])

    fed = merge_axes(b, x, 2) @ matrix(0, "weight", width, fixed_count(x.dims[2:]))
    fed += blobs.take(1, "bias", [width])
    if statics:
        fed += merge_axes(b, others[0], 1) @ matrix(
            2, "static_weight", width, fixed_count(others[0].dims[1:])
        )
    recurrent_weight = matrix(2 + statics, "recurrent_weight", width, num_output)
    markers = b.unsqueeze(going_on, [2])
    if expose_hidden:
        initial = [b.squeeze(state, [0]) for state in others[statics:]]
    else:
        initial = [b.full([b.dim(x, 1), num_output], 0, FLOAT)] * states

    def step(time: Val, *states: Val) -> list[Val]:
        marker = markers[time]
        hidden, *cell = (state * marker for state in states)
        if not is_lstm:
            return [rnn_step(fed[time], hidden, recurrent_weight, b.Tanh)]
        lstm = lstm_step(b, split_gates(b, fed[time] + hidden @ recurrent_weight, "ifoc"), cell[0])
        return [lstm.hidden, lstm.cell]

    y, final = scan(b, step, fed, initial)
    if not is_lstm:
        y @= matrix(3 + statics, "output_weight", width, width)
        y = b.Tanh(y + blobs.take(4 + statics, "output_bias", [width]))
    return [y, *(b.unsqueeze(state, [0]) for state in final if expose_hidden)]

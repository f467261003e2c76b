"""The fused recurrent operators: ONNX's own nodes where they compute the same, and else a Loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ir.types import Dim
from modelport.ops.cells import clipped, lstm_step, rnn_step, scan, split_gates
from modelport.ops.recurrence import (
    GATES,
    LINEAR,
    Activation,
    Cell,
    CellKind,
    Direction,
    join_directions,
    recur,
)
from modelport.sources.tflite.interpreter import Site, op
from modelport.sources.tflite.ops.elementwise import activate
from modelport.sources.tflite.quantization import linear

_NATIVE = {"NONE": LINEAR, "RELU": Activation("Relu"), "TANH": Activation("Tanh")}
_SIGMOID = Activation("Sigmoid")

Weights = Sequence[Any]  # Vals, and None for those that a cell lacks


@dataclass
class Pass:
    """One direction over `[time, batch, size]`."""

    b: Builder
    node: Site
    x: Val
    state_inputs: Sequence[int]
    activation: str
    is_backward: bool = False

    def initial(self, sizes: Sequence[int]) -> list[Val]:
        b, states = self.b, []
        for index, size in zip(self.state_inputs, sizes, strict=True):
            tensor = self.node.operator.inputs[index]
            if tensor is None or self.node.is_zero(index):
                states.append(b.full([b.dim(self.x, 1), size], 0, self.x.dtype))
            else:
                state = b.reshape(self.node.frame.real(tensor), -1, size)
                _require_same_batch(state.dims[0], self.x.dims[1])
                states.append(state)
        return states

    def finish(self, sequence: Val, states: Sequence[Val]) -> Val:
        for index, state in zip(self.state_inputs, states, strict=True):
            self.node.write(index, state)
        return sequence

    def native(self, kind: CellKind, cell: Cell) -> Val:
        b, size = self.b, cell.hidden_size
        starts = zip(self.state_inputs, self.initial([size] * len(self.state_inputs)), strict=True)
        initial = [None if self.node.is_zero(index) else state[None] for index, state in starts]
        direction: Direction = "reverse" if self.is_backward else "forward"
        sequence, *states = recur(b, kind, self.x, [cell], direction, initial=initial)
        return self.finish(join_directions(b, sequence, batch_first=False), [s[0] for s in states])

    def looped(self, projected: Val, sizes: Sequence[int], step: Callable[..., list[Val]]) -> Val:
        """`step(projected input, *states)` gives the next states. The first is the output."""
        b, initial = self.b, self.initial(sizes)
        if projected.dims[0] == 1:
            states = step(projected[0], *initial)
            return self.finish(states[0][None], states)
        sequence, states = scan(
            b,
            lambda time, *states: step(projected[time], *states),
            projected,
            initial,
            reverse=self.is_backward,
        )
        return self.finish(b.declare(sequence, shape=[*projected.dims[:2], sizes[0]]), states)

    def activate(self, x: Val) -> Val:
        return activate(self.b, x, self.activation)


def _require_same_batch(state_rows: Dim, input_rows: Dim) -> None:
    if isinstance(state_rows, int) and isinstance(input_rows, int) and state_rows != input_rows:
        raise Refusal(
            f"its state is for a batch of {state_rows}, and its input has {input_rows}. "
            "Give the state's shape in --inputs too, or pass --zero-state"
        )


def _are_plain(weights: Weights) -> bool:
    return all(w is None or w.is_const for w in weights)


def _rnn(run: Pass, kernel: Val, recurrent: Val, bias: Val) -> Val:
    b = run.b
    if run.activation in _NATIVE and _are_plain([kernel, recurrent, bias]):
        cell = Cell(kernel, recurrent, bias, activations=[_NATIVE[run.activation]])
        return run.native("RNN", cell)
    recurrent = b.transpose(recurrent, [1, 0])
    return run.looped(
        linear(b, run.x, kernel, bias),
        [recurrent.size(0)],
        lambda x, h: [rnn_step(x, h, recurrent, run.activate)],
    )


def _lstm(run: Pass, weights: Weights, norms: Weights, cell_clip: float, proj_clip: float) -> Val:
    """`weights` lists, each for the input, forget, cell and output gate: the input's, the state's,
    the peepholes (without the cell gate) and the biases; and then the projection and its bias.
    """
    b, node, (first, second) = run.b, run.node, run.state_inputs
    kernels, recurrents = _by_gate(weights[0:4]), _by_gate(weights[4:8])
    peepholes, biases = _by_gate(weights[8:11], "ifo"), _by_gate(weights[11:15])
    scales, (projection, offset) = _by_gate(norms), weights[15:17]
    units, steps, is_diagonal = kernels["o"].size(0), run.x.dims[0], recurrents["o"].rank == 1
    # With tanh the cell changes by at most 1 a step, so a short sequence never meets the clip.
    is_short = (
        run.activation == "TANH"
        and node.is_zero(second)
        and isinstance(steps, int)
        and steps <= cell_clip
    )
    is_usual = len(kernels) == len(biases) == 4 and not (projection or scales or is_diagonal)
    if (
        is_usual
        and (cell_clip <= 0 or is_short)
        and run.activation in _NATIVE
        and _are_plain(weights)
    ):
        kernel, recurrent, bias, peeping = (
            b.concat([parts[gate] for gate in GATES["LSTM"] if gate in parts]) if parts else None
            for parts in (kernels, recurrents, biases, peepholes)
        )
        assert kernel is not None and recurrent is not None
        functions = [_SIGMOID, *[_NATIVE[run.activation]] * 2]
        return run.native("LSTM", Cell(kernel, recurrent, bias, None, peeping, functions))
    gates = "".join(kernels)
    bias = None if scales else b.concat([biases[gate] for gate in gates])
    projected = linear(b, run.x, b.concat([kernels[gate] for gate in gates]), bias)
    recurrent = b.concat([recurrents[gate] for gate in gates])
    recurrent = recurrent if is_diagonal else b.transpose(recurrent, [1, 0])
    projection = projection and b.transpose(projection, [1, 0])

    def normalize(gate: str, total: Val) -> Val:
        if not scales:
            return total
        return b.LayerNormalization(total, scales[gate], biases.get(gate), epsilon=1e-8)

    def step(x: Val, hidden: Val, cell: Val) -> list[Val]:
        own = b.Tile(hidden, [1, len(gates)]) * recurrent if is_diagonal else hidden @ recurrent
        following = lstm_step(
            b,
            split_gates(b, x + own, gates),
            cell,
            candidate_activation=run.activate,
            cell_activation=run.activate,
            peepholes=peepholes,
            normalize=normalize,
            limit_cell=lambda state: node.rounded(second, _limited(b, state, cell_clip)),
        )
        hidden = following.hidden
        if projection is not None:
            hidden = hidden @ projection
            hidden = _limited(b, hidden if offset is None else hidden + offset, proj_clip)
        return [node.rounded(first, hidden), following.cell]

    return run.looped(projected, [projection.size(1) if projection else units, units], step)


def _by_gate(parts: Weights, order: str = "ifco") -> dict[str, Val]:
    return {gate: part for gate, part in zip(order, parts, strict=False) if part is not None}


def _limited(b: Builder, x: Val, limit: float) -> Val:
    return clipped(b, x, limit if limit > 0 else None)


def _padded(inputs: Weights, count: int) -> list[Any]:
    return [*inputs, *[None] * (count - len(inputs))]


def _swapped(b: Builder, x: Val, time_major: bool) -> Val:
    return x if time_major else b.transpose(x, [1, 0, 2])


@op("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    b: Builder,
    x: Val,
    kernel: Val,
    recurrent: Val,
    bias: Val,
    state: Val,
    *,
    node: Site,
    activation: str = "NONE",
    time_major: bool = False,
) -> Val:
    sequence = x[None] if x.rank == 2 else _swapped(b, x, time_major)
    y = _rnn(Pass(b, node, sequence, [4], activation), kernel, recurrent, bias)
    return y[0] if x.rank == 2 else _swapped(b, y, time_major)


@op("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", harmless=["diagonal_recurrent_tensors"])
def lstm(
    b: Builder,
    x: Val,
    *inputs: Val,
    node: Site,
    activation: str = "NONE",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    time_major: bool = False,
    kernel_type: int = 0,
) -> Any:
    if kernel_type:
        return _basic_lstm(b, node, x, *inputs)
    weights = _padded(inputs, 23)
    sequence = x[None] if x.rank == 2 else _swapped(b, x, time_major)
    run = Pass(b, node, sequence, [18, 19], activation)
    y = _lstm(run, weights[:17], weights[19:], cell_clip, proj_clip)
    return y[0] if x.rank == 2 else _swapped(b, y, time_major)


def _basic_lstm(
    b: Builder, node: Site, x: Val, h: Val, weights: Val, bias: Val, c: Val
) -> list[Val]:
    joined = b.concat([x, h], -1)
    sums = linear(b, joined, weights, bias)
    step = lstm_step(b, split_gates(b, sums, "icfo", -1), c)
    h, c = step.hidden, step.cell
    node.write(1, node.rounded(1, h))
    node.write(4, node.rounded(4, c))
    return [h, c, joined, sums]


def _both_inputs(
    b: Builder, x: Val, other: Val | None, has_weights: bool, time_major: bool
) -> list[Val]:
    """A second input joins the first if it has weights, and else is the backward pass's own."""
    pair = [x, other or x] if other is None or not has_weights else [b.concat([x, other], -1)] * 2
    return [_swapped(b, part, time_major) for part in pair]


def _widened(b: Builder, kernel: Val | None, more: Val | None) -> Any:
    return kernel if kernel is None or more is None else b.concat([kernel, more], 1)


def _merged(b: Builder, ys: Sequence[Val], merge: bool, time_major: bool) -> list[Val]:
    return [_swapped(b, y, time_major) for y in ([b.concat(ys, -1)] if merge else ys)]


@op("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(
    b: Builder,
    *given: Val,
    node: Site,
    activation: str = "NONE",
    time_major: bool = False,
    merge_outputs: bool = False,
) -> list[Val]:
    inputs, ys = _padded(given, 12), []
    for side, x in enumerate(_both_inputs(b, inputs[0], inputs[9], bool(inputs[10]), time_major)):
        kernel, recurrent, bias = inputs[1 + 4 * side : 4 + 4 * side]
        run = Pass(b, node, x, [4 + 4 * side], activation, is_backward=bool(side))
        ys.append(_rnn(run, _widened(b, kernel, inputs[10 + side]), recurrent, bias))
    return _merged(b, ys, merge_outputs, time_major)


@op("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    b: Builder,
    *given: Val,
    node: Site,
    activation: str = "NONE",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    time_major: bool = True,
    merge_outputs: bool = False,
) -> list[Val]:
    inputs, ys = _padded(given, 48), []
    for side, x in enumerate(_both_inputs(b, inputs[0], inputs[39], bool(inputs[41]), time_major)):
        weights = inputs[1 + 17 * side : 18 + 17 * side]
        weights[:4] = [
            _widened(b, weights[gate], inputs[40 + 4 * side + gate]) for gate in range(4)
        ]
        run = Pass(b, node, x, [35 + 2 * side, 36 + 2 * side], activation, is_backward=bool(side))
        ys.append(_lstm(run, weights, (), cell_clip, proj_clip))
    return _merged(b, ys, merge_outputs, time_major)


@op("SVDF")
def svdf(
    b: Builder,
    x: Val,
    feature_weights: Val,
    time_weights: Val,
    bias: Val | None,
    state: Val,
    *,
    node: Site,
    rank: int,
    activation: str = "NONE",
) -> Val:
    """Each filter keeps its last outputs, and weighs them by their age."""
    filters, memory = time_weights.size(0), time_weights.size(1)
    newest = node.rounded(4, linear(b, x, feature_weights))[..., None]
    if node.is_zero(4):
        history = b.pad(newest, [memory - 1], [0], axes=[2])
    else:
        history = b.concat([b.reshape(state, -1, filters, memory)[..., 1:], newest], 2)
    node.write(4, b.Flatten(history))
    terms = b.reshape(history * time_weights, -1, filters // rank, rank * memory)
    y = b.ReduceSum(terms, [2], keepdims=0)
    # The integer kernel demands RELU of the file, and then does not apply it.
    is_integer = node.operator.outputs[0].quantization is not None
    return activate(b, y if bias is None else y + bias, "NONE" if is_integer else activation)

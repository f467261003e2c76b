"""LSTM, GRU and RNN: Paddle's own layers where they compute the same, and a loop elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

import numpy as np

from modelport.ir import FLOAT, Array, Val
from modelport.ops.recurrence import CellKind, activations_of
from modelport.ops.weights import shared_zeros
from modelport.passes.matching import const_axes, made_by, perm_of
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.layers import mended_sublayer
from modelport.targets.paddle.members import Weight, is_stored
from modelport.targets.paddle.spelling import Source, call, literal, single

# For each of Paddle's gates, its place among ONNX's.
_GATES = {"LSTM": [0, 2, 3, 1], "GRU": [1, 0, 2], "RNN": [0]}
_USUAL = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}
# The source of each activation, with places for its alpha and beta.
_ACTIVATIONS = {
    "relu": "relu({x})",
    "tanh": "paddle.tanh({x})",
    "sigmoid": "F.sigmoid({x})",
    "softsign": "F.softsign({x})",
    "softplus": "F.softplus({x})",
    "affine": "{x} * {0} + {1}",
    "leakyrelu": "F.leaky_relu({x}, {0})",
    "thresholdedrelu": "F.thresholded_relu({x}, {0})",
    "scaledtanh": "paddle.tanh({x} * {1}) * {0}",
    "hardsigmoid": "F.hardsigmoid({x}, {0}, {1})",
    "elu": "F.elu({x}, {0})",
}


@dataclass
class _Layer:
    kind: str
    x: Operand
    weights: list[Any]  # W, R, B and P, as ONNX has them
    lengths: Operand | None
    states: list[Any]
    direction: str
    activations: list[str]

    @property
    def count(self) -> int:
        return 2 if self.direction == "bidirectional" else 1


@op("LSTM", "GRU", "RNN", harmless=["hidden_size", "activation_alpha", "activation_beta"])
def recurrent(
    c: Code,
    x: Operand,
    kernel: Operand,
    recurrent_kernel: Operand,
    bias: Operand | None = None,
    lengths: Operand | None = None,
    hidden: Operand | None = None,
    cell: Operand | None = None,
    peepholes: Operand | None = None,
    *,
    op_type: str,
    activations: Any = (),
    clip: float | None = None,
    direction: str = "forward",
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> Any:
    if layout:
        return _time_first(c)
    count = 2 if direction == "bidirectional" else 1
    names = [name.lower() for name in activations] or _USUAL[op_type] * count
    layer = _Layer(
        op_type,
        x,
        [kernel, recurrent_kernel, bias, peepholes],
        lengths,
        [hidden, cell] if op_type == "LSTM" else [hidden],
        direction,
        names[: len(_USUAL[op_type]) * count],
    )
    is_plain = clip is None and not input_forget and (op_type != "GRU" or linear_before_reset)
    finals = _native(c, layer) if is_plain else None
    if finals is None:
        functions = list(_functions(layer, c.node.attrs, clip))
        flags = {"reset_after": linear_before_reset, "coupled": input_forget}
        finals = _looped(c, layer, functions, {key: True for key, on in flags.items() if on})
    if lengths and any(layer.states):  # a row without steps ends in zeros, not as it began
        ran = f"({lengths} > 0).unsqueeze(1).astype({literal(x.held)})"
        finals = [f"{state} * {ran}" for state in finals]
    return [None, *finals]


def _time_first(c: Code) -> list[Val]:
    b, node = c.b, c.node
    inputs = [
        b.transpose(x, [1, 0, 2]) if x and i in (0, 5, 6) else x for i, x in enumerate(node.inputs)
    ]
    y, *states = b.emit(node.op_type, inputs, node.attrs | {"layout": None}, len(node.outputs))
    return [b.transpose(y, [2, 0, 1, 3]), *(b.transpose(state, [1, 0, 2]) for state in states)]


def _native(c: Code, layer: _Layer) -> list[str] | None:
    kernel, recurrent_kernel, _, peepholes = layer.weights
    is_relu = layer.kind == "RNN" and layer.activations == ["relu"] * layer.count
    is_usual = is_relu or layer.activations == _USUAL[layer.kind] * layer.count
    if peepholes or not is_usual or not kernel.is_const or not recurrent_kernel.is_const:
        return None
    if layer.count == 2 and layer.lengths and any(layer.states):
        return None  # Paddle's gradient ignores the initial state of a short row's way back
    x, lengths, size = layer.x, layer.lengths, recurrent_kernel.size(2)
    turn = made_by(x, "Transpose")
    is_shared = kernel.is_shared  # all its uses must be one sublayer
    batch_first = turn is not None and perm_of(turn) == [1, 0, 2] and not is_shared
    constructor = call(
        "SimpleRNN" if layer.kind == "RNN" else layer.kind,
        *(kernel.size(2), size),
        direction="bidirectional" if layer.count == 2 else None,
        time_major=not batch_first or None,
        activation="relu" if is_relu else None,
    )
    sublayer = mended_sublayer(c, constructor, **_weights(c, layer))
    if sublayer is None:
        return None

    def ordered(sequence: Any) -> str:
        if layer.direction != "reverse":
            return str(sequence)
        if lengths is None:
            return f"{sequence}.flip({int(batch_first)})"
        return call("reverse_sequences", sequence, lengths, int(batch_first))

    states = [
        v or f"paddle.zeros_like({next(filter(None, layer.states), '')})" for v in layer.states
    ]
    start = None if not any(layer.states) else ", ".join(map(str, states))
    result = call(
        sublayer,
        ordered(c.operand(turn.inputs[0]) if turn and batch_first else x),
        initial_states=start and Source(f"({start})" if len(states) > 1 else start),
        sequence_length=lengths,
    )
    y, final = c.unpack(["sequence", "state"], result)
    _give_sequence(c, ordered(y), batch_first, layer.count, size)
    return [f"{final}[0]", f"{final}[1]"] if layer.kind == "LSTM" else [final]


def bias_halves(bias: Val) -> list[Val] | None:
    """The two stored biases that only recurrent nodes read as one. Either may be frozen."""
    joined = made_by(bias, "Concat")
    if joined is None or len(joined.inputs) != 2 or bias.value.is_graph_output():
        return None
    one, other = joined.inputs
    is_bias = all(node.op_type in _GATES and i == 3 for node, i in bias.value.uses())
    is_even = is_stored(one) and is_stored(other) and one.shape == other.shape
    return [one, other] if is_bias and is_even and joined.attrs["axis"] == 1 else None


def _weights(c: Code, layer: _Layer) -> dict[str, Weight]:
    kernel, recurrent_kernel, bias, _ = layer.weights
    gates = _GATES[layer.kind]
    bias = bias or shared_zeros(c.b, (layer.count, 2 * kernel.size(1)), FLOAT)

    def taking(direction: int, half: int | None) -> Callable[[Array], Array]:
        def arrange(stacked: Array) -> Array:
            rows = stacked[direction] if half is None else np.split(stacked[direction], 2)[half]
            return rows.reshape(len(gates), -1)[gates].reshape(rows.shape)

        return arrange

    halves = bias_halves(bias)
    sources = [
        ("weight_ih", kernel, None),
        ("weight_hh", recurrent_kernel, None),
        ("bias_ih", halves[0], None) if halves else ("bias_ih", bias, 0),
        ("bias_hh", halves[1], None) if halves else ("bias_hh", bias, 1),
    ]
    cells = [("", "cell")] if layer.count == 1 else [("", "cell_fw"), ("_reverse", "cell_bw")]
    return {
        f"{slot}_l0{suffix}": Weight(source, taking(direction, half), [f"0.{cell}.{slot}"])
        for direction, (suffix, cell) in enumerate(cells)
        for slot, source, half in sources
    }


def _give_sequence(c: Code, y: str, batch_first: bool, count: int, size: int) -> None:
    """ONNX gives the directions an axis of their own, which the next nodes mostly take away."""
    if not c.wants(0):
        return
    y = y if y.isidentifier() else c.let("sequence", y)

    def turned(wants_batch_first: bool) -> str:
        return y if wants_batch_first == batch_first else f"{y}.transpose([1, 0, 2])"

    for node in c.result.consumers:
        if node.node.graph is not c.node.node.graph:
            continue
        joined, perm = node.outputs[0], perm_of(node) if node.op_type == "Transpose" else None
        if node.op_type == "Squeeze" and const_axes(node, 1, 4) == [1]:
            c.give(joined, turned(False))
            for after in joined.consumers:
                if after.op_type == "Transpose" and perm_of(after) == [1, 0, 2]:
                    c.give(after.outputs[0], turned(True))
        elif perm in ([0, 2, 1, 3], [2, 0, 1, 3]) and joined.shape:
            for after in joined.consumers:
                if after.op_type == "Reshape" and after.outputs[0].shape == (
                    *joined.dims[:2],
                    count * size,
                ):
                    c.give(after.outputs[0], turned(perm == [2, 0, 1, 3]))
    order = [1, 2, 0, 3] if batch_first else [0, 2, 1, 3]
    split = f"{y}.reshape([{y}.shape[0], {y}.shape[1], {count}, {size}])"
    c.give(c.result, f"{split}.transpose({order})")


def _functions(layer: _Layer, attrs: dict[str, Any], clip: float | None) -> Iterator[Source]:
    for index, function in enumerate(chain(*activations_of(cast(CellKind, layer.kind), attrs))):
        template = _ACTIVATIONS[function.name.lower()]
        values = [literal(single(v)) for v in (function.alpha, function.beta) if v is not None]
        # The cell's state is not clipped on its way out.
        is_clipped = clip is not None and not (layer.kind == "LSTM" and index % 3 == 2)
        limit = literal(single(clip or 0))
        text = template.format(*values, x=f"v.clip(-{limit}, {limit})" if is_clipped else "v")
        yield Source(text.removesuffix("(v)") if text.endswith("(v)") else f"lambda v: {text}")


def _looped(c: Code, layer: _Layer, functions: list[Source], flags: dict[str, bool]) -> list[str]:
    each, runs = len(functions) // layer.count, []
    stacked = list(layer.weights)
    if halves := stacked[2] and bias_halves(stacked[2]):
        stacked[2] = c.let("bias", call("paddle.concat", list(map(c.operand, halves)), axis=1))
    for i in range(layer.count):
        weights, states = (
            [v and Source(f"{v}[{i}]") for v in part] for part in (stacked, layer.states)
        )
        result = call(
            "recur",
            *(f"{layer.kind.lower()}_step", layer.x, weights, states, layer.lengths),
            reverse=i == 1 or layer.direction == "reverse",
            activations=functions[i * each : (i + 1) * each],
            **flags,
        )
        runs.append(c.unpack(["sequence", "hidden", "cell"][: 1 + len(states)], result))
    sequences, *finals = zip(*runs, strict=True)
    c.give(c.result, call("paddle.stack", sequences, axis=1))
    return [call("paddle.stack", states) for states in finals]

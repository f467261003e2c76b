"""The recurrent layers. After the sequence they may take states, and they give them back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Array, Builder, Val
from modelport.ops.recurrence import LINEAR, Activation, Cell
from modelport.sources.coreml.common import merge_last, op, pick
from modelport.sources.coreml.layers.images import with_sequence
from modelport.sources.coreml.ops.recurrence import HARD_SIGMOID, Recurrence
from modelport.sources.coreml.schema import chosen, fields
from modelport.sources.coreml.weights import array

LIMIT = 50.0  # of what enters an activation, and by default of an LSTM's cell state
_ACTIVATIONS = {
    "linear": LINEAR,
    "ReLU": Activation("Relu"),
    "sigmoid": Activation("Sigmoid"),
    "tanh": Activation("Tanh"),
    "scaledTanh": Activation("ScaledTanh", 1.7159, 2 / 3),
    "sigmoidHard": HARD_SIGMOID,
}
_LSTM_GATES = ("inputGate", "outputGate", "forgetGate", "blockInput")  # in ONNX's order
_GRU_GATES = ("updateGate", "resetGate", "outputGate")


def _activations(given: Sequence[Any], count: int) -> list[Activation]:
    """coremltools leaves out the factors, which have only one allowed value."""
    if len(given) != count:
        raise Refusal(f"it needs {count} activations")
    functions = []
    for kind, params in map(chosen, given):
        usual = pick(_ACTIVATIONS, kind, "activation")
        stated = any(fields(params).values())
        functions.append(Activation(usual.name, params.alpha, params.beta) if stated else usual)
    return functions


def _gate_limit(functions: Sequence[Activation]) -> float | None:
    """The other activations are flat long before the limit."""
    return LIMIT if any(function.name in ("Relu", "Affine") for function in functions) else None


def _stacked(weights: dict[str, Any], gates: Sequence[str], part: str, *shape: int) -> Array:
    return np.concatenate([array(gate + part, weights.get(gate + part), shape) for gate in gates])


def _cell(
    weights: dict[str, Any],
    gates: Sequence[str],
    sizes: tuple[int, int],
    functions: Sequence[Activation],
    has_bias: bool,
    has_peepholes: bool = False,
) -> Cell:
    inputs, hidden = sizes
    return Cell(
        _stacked(weights, gates, "WeightMatrix", hidden, inputs),
        _stacked(weights, gates, "RecursionMatrix", hidden, hidden),
        _stacked(weights, gates, "BiasVector", hidden) if has_bias else None,
        peepholes=_stacked(weights, gates[:3], "PeepholeVector", hidden) if has_peepholes else None,
        activations=functions,
    )


def _run(b: Builder, layer: Recurrence, x: Val, states: Sequence[Val]) -> list[Val]:
    """The states come and go direction by direction, each as `[1, batch, hidden, 1, 1]`."""
    kinds, directions = 2 if layer.kind == "LSTM" else 1, len(layer.cells)
    if len(states) not in (0, kinds * directions):
        raise Refusal(f"it takes {kinds * directions} states, or none")
    x, *given = (merge_last(b, with_sequence(b, y), 3) for y in (x, *states))
    x = b.declare(x, shape=[None, None, layer.cells[0].input_size])
    # coremltools also writes a state as [batch, hidden, 1, 1, 1].
    hidden = layer.cells[0].hidden_size
    given = [y if y.dims[::2] == (1, hidden) else b.reshape(y, 1, -1, hidden) for y in given]
    initial = [b.concat(given[kind::kinds]) if given else None for kind in range(kinds)]
    y, *final = layer.run(b, x, initial)
    parts = zip(*(b.split(state, directions) for state in final), strict=True)
    return [b.unsqueeze(z, [3, 4]) for z in (y, *(state for side in parts for state in side))]


@op("simpleRecurrent")
def simple_recurrent(
    b: Builder,
    x: Val,
    *states: Val,
    inputVectorSize: int,
    outputVectorSize: int,
    activation: Any,
    weightMatrix: Any,
    recursionMatrix: Any,
    biasVector: Any = None,
    hasBiasVector: bool = False,
    sequenceOutput: bool = False,
    reverseInput: bool = False,
) -> list[Val]:
    weights = {
        "WeightMatrix": weightMatrix,
        "RecursionMatrix": recursionMatrix,
        "BiasVector": biasVector,
    }
    functions = _activations([activation], 1)
    cell = _cell(weights, [""], (inputVectorSize, outputVectorSize), functions, hasBiasVector)
    layer = Recurrence("RNN", [cell], sequenceOutput, reverseInput, _gate_limit(functions))
    return _run(b, layer, x, states)


@op("gru")
def gru(
    b: Builder,
    x: Val,
    *states: Val,
    inputVectorSize: int,
    outputVectorSize: int,
    activations: Sequence[Any],
    hasBiasVectors: bool = False,
    sequenceOutput: bool = False,
    reverseInput: bool = False,
    **weights: Any,
) -> list[Val]:
    functions = _activations(activations, 2)
    cell = _cell(
        weights, _GRU_GATES, (inputVectorSize, outputVectorSize), functions, hasBiasVectors
    )
    layer = Recurrence("GRU", [cell], sequenceOutput, reverseInput, _gate_limit(functions))
    return _run(b, layer, x, states)


@op("uniDirectionalLSTM", "biDirectionalLSTM")
def lstm(
    b: Builder,
    x: Val,
    *states: Val,
    op_type: str,
    inputVectorSize: int,
    outputVectorSize: int,
    weightParams: Any,
    params: Any = None,
    activations: Sequence[Any] = (),
    activationsForwardLSTM: Sequence[Any] = (),
    activationsBackwardLSTM: Sequence[Any] = (),
    reverseInput: bool = False,
) -> list[Val]:
    sides = [(weightParams, activations)]
    if op_type == "biDirectionalLSTM":
        sides = list(
            zip(weightParams, (activationsForwardLSTM, activationsBackwardLSTM), strict=True)
        )
    flags, sizes = fields(params), (inputVectorSize, outputVectorSize)
    if flags.get("forgetBias"):
        b.note("An LSTM's forgetBias flag adds nothing here: its biases are taken to hold the 1.")
    has_bias, has_peepholes = (
        flags.get(f"has{part}Vectors", False) for part in ("Bias", "Peephole")
    )
    cells = [
        _cell(fields(weights), _LSTM_GATES, sizes, _activations(given, 3), has_bias, has_peepholes)
        for weights, given in sides
    ]
    layer = Recurrence(
        "LSTM",
        cells,
        flags.get("sequenceOutput", False),
        reverseInput,
        _gate_limit([function for cell in cells for function in cell.activations[:2]]),
        flags.get("cellClipThreshold") or LIMIT,
        flags.get("coupledInputAndForgetGate", False),
    )
    return _run(b, layer, x, states)

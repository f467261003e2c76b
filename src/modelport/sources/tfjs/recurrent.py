"""Recurrent layers, whose masks and stacked states are not those of Keras."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, Builder, Val
from modelport.sources.keras.context import Context
from modelport.sources.keras.structure import leaves
from modelport.sources.tfjs.layers import MISSHAPEN_MASK, AsKeras, op

_MERGES: dict[str | None, Callable[[Builder, Val, Val], list[Val]]] = {
    "concat": lambda b, one, other: [b.concat([one, other], -1)],
    "sum": lambda b, one, other: [one + other],
    "mul": lambda b, one, other: [one * other],
    "ave": lambda b, one, other: [(one + other) / 2],
    None: lambda b, one, other: [one, other],
}


def _without_repeated_cells(layer: Context) -> Context:
    """The configuration of a layer repeats that of its stack of cells."""
    config = {key: value for key, value in layer.config.items() if key != "cells"}
    return replace(layer, source=replace(layer.source, config=config))


def _state_counts(layer: Context) -> list[int]:
    cell = layer.source.children["cell"]
    return [2 if "LSTM" in part.kind else 1 for part in list(cell.children.values()) or [cell]]


def _last_cell_first(states: Sequence[Val], counts: Sequence[int]) -> list[Val]:
    """Turns the order of the cells round, and keeps that of each cell's states."""
    ends = [sum(counts[: index + 1]) for index in range(len(counts))]
    groups = [states[end - count : end] for end, count in zip(ends, counts, strict=True)]
    return [state for group in reversed(groups) for state in group]


def _fitted(b: Builder, mask: Val, x: Val, is_backward: bool) -> Val:
    """A mask from before a convolution or a pooling is too long, and its first steps are used."""
    if mask.rank != 2 or x.rank != 3:
        raise Refusal(MISSHAPEN_MASK)
    length, steps = mask.dims[1], x.dims[1]
    if length == steps:
        return mask
    if isinstance(length, int) and isinstance(steps, int) and length < steps:
        raise Refusal(MISSHAPEN_MASK)
    start = b.dim(mask, 1) - b.dim(x, 1) if is_backward else b.vector(0)
    return b.slice(mask, start, start + b.dim(x, 1), [1])


def _held(b: Builder, y: Val, mask: Val, first_state: Val, is_backward: bool) -> Val:
    """Until a step is kept, the output is the initial state, where in Keras it is zero."""
    kept = b.cast(mask, INT64)
    if y.rank == 2:
        return b.Where(b.ReduceSum(kept, [1]) > 0, y, first_state)
    has_begun = b.CumSum(kept[:, ::-1] if is_backward else kept, 1) > 0
    return b.Where(has_begun[..., None], y, first_state[:, None])


@op("SimpleRNN", "GRU", "LSTM", "ConvLSTM2D", "RNN")
def recurrent(
    b: Builder, x: Val, *states: Val, layer: Context, mask: Val | None, as_keras: AsKeras
) -> list[Val]:
    counts, is_backward = _state_counts(layer), bool(layer.config.get("go_backwards"))
    if mask is not None and layer.config.get("stateful"):
        raise Refusal("a mask on a stateful layer is not supported")
    mask = mask and _fitted(b, mask, x, is_backward)
    inputs = [x, *_last_cell_first(states, counts[::-1])]
    y, *final = leaves(as_keras(_without_repeated_cells(layer), [inputs], mask=mask))
    if mask is not None and states and not y.is_poisoned:
        y = _held(b, y, mask, states[0], is_backward)
    return [y, *_last_cell_first(final, counts)]


@op("Bidirectional")
def bidirectional(
    b: Builder, x: Val, *states: Val, layer: Context, mask: Val | None, as_keras: AsKeras
) -> Any:
    """A masked step repeats the output before it, where in Keras it is zero."""
    pair = layer.child("forward_layer"), layer.child("backward_layer")
    if mask is None:
        return as_keras(layer, [[x, *states]])
    mode, half = layer.config.get("merge_mode", "concat"), len(states) // 2
    if mode not in _MERGES:
        raise Refusal(f"the merge mode {quoted(mode)} is unknown")
    (one, *first), (other, *second) = (
        recurrent(b, x, *own, layer=side, mask=mask, as_keras=as_keras)
        for side, own in zip(pair, (states[:half], states[half:]), strict=True)
    )
    if one.is_poisoned or other.is_poisoned:
        return b.poison
    other = other[:, ::-1] if pair[0].config.get("return_sequences") else other
    return [*_MERGES[mode](b, one, other), *first, *second]

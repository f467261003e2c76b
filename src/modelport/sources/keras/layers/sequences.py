"""Runs cells along a sequence. A masked step, wherever it stands, leaves the states as they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from modelport.ir import Builder, Val
from modelport.ops.cells import scan
from modelport.ops.masked_steps import KeptSteps
from modelport.ops.recurrence import Cell, Direction, join_directions, recur
from modelport.sources.keras.layers.cells import KerasCell


@dataclass(frozen=True)
class Walk:
    """One cell on its way along `[batch, time, ...]`."""

    cell: KerasCell
    initial: Sequence[Val | None]
    is_backward: bool
    zeroes_masked: bool  # a masked step gives zeros, and not the last output before it


@dataclass(frozen=True)
class Walked:
    sequence: Val  # in the input's order, also for a backward walk
    last: Val
    states: list[Val]


def walk(
    b: Builder, x: Val, mask: Val | None, walks: Sequence[Walk]
) -> tuple[list[Walked], Val | None]:
    """The result of each walk; and their sequences side by side, if one node gave them so."""
    cells = [cell for one in walks if (cell := one.cell.native(b))]
    is_native = len(cells) == len(walks)
    shapes = {(w.cell.kind, w.cell.units, w.cell.resets_after, w.zeroes_masked) for w in walks}
    is_alike = len(shapes) == 1 and len({w.cell.layer.source.is_trainable for w in walks}) == 1
    is_pair = is_alike and [one.is_backward for one in walks] == [False, True]
    if len(walks) > 1 and not (is_pair and is_native):
        return [walk(b, x, mask, [one])[0][0] for one in walks], None
    if not is_native:
        return [_looped(b, x, mask, walks[0])], None
    return _native(b, x, mask, walks, cells)


def _native(
    b: Builder, x: Val, mask: Val | None, walks: Sequence[Walk], cells: Sequence[Cell]
) -> tuple[list[Walked], Val | None]:
    first = walks[0]
    direction: Direction = "reverse" if first.is_backward else "forward"
    kept = None if mask is None else KeptSteps(b, mask)
    x, lengths = (x, None) if kept is None else (kept.to_front(x), kept.lengths)
    initial = [
        None if states[0] is None else b.stack(states)
        for states in zip(*(one.initial for one in walks), strict=True)
    ]
    sequence, *finals = recur(
        b,
        first.cell.kind,
        b.transpose(x, [1, 0, 2]),
        cells,
        "bidirectional" if len(walks) == 2 else direction,
        lengths=lengths,
        initial=initial,
        linear_before_reset=int(first.cell.resets_after) or None,
    )

    def restored(y: Val, one: Walk) -> Val:
        if kept is None:
            return y
        if one.zeroes_masked:
            return kept.back_with_zeros(y)
        return kept.back_with_next(y) if one.is_backward else kept.back_with_previous(y)

    results = []
    for index, one in enumerate(walks):
        own = sequence if len(walks) == 1 else sequence[:, index : index + 1]
        y = restored(join_directions(b, own, batch_first=True), one)
        states = [b.squeeze(s, [0]) if len(walks) == 1 else s[index] for s in finals]
        last = states[0]
        if mask is not None and lengths is not None:
            if one.zeroes_masked:
                last = b.Where(mask[:, 0 if one.is_backward else -1, None], last, 0)
            has_steps = b.unsqueeze(lengths, [1]) > 0
            pairs = zip(states, one.initial, strict=True)
            states = [s if start is None else b.Where(has_steps, s, start) for s, start in pairs]
        results.append(Walked(y, last, states))
    if len(walks) == 1 or (mask is not None and not first.zeroes_masked):
        return results, None
    return results, restored(join_directions(b, sequence, batch_first=True), first)


def _looped(b: Builder, x: Val, mask: Val | None, one: Walk) -> Walked:
    cell = one.cell
    moves = cell.is_convolutional and cell.layer.config.get("data_format") != "channels_first"
    inputs = cell.project(b, b.move_axis(b.move_axis(x, -1, 2) if moves else x, 1, 0))
    zeros = b.full([b.dim(inputs, 1), cell.units, b.shape(inputs, 3)], 0, x.dtype)
    initial = [zeros if s is None else b.move_axis(s, -1, 1) if moves else s for s in one.initial]
    step = cell.step(b)
    kept = mask and b.unsqueeze(b.transpose(mask, [1, 0]), list(range(2, inputs.rank)))

    def masked_step(index: Val, last: Val, *states: Val) -> list[Val]:
        following = step(inputs[index], list(states))
        y = following[0]
        if kept is not None:
            is_kept = kept[index]
            y = b.Where(is_kept, y, 0 if one.zeroes_masked else last)
            following = [b.Where(is_kept, *pair) for pair in zip(following, states, strict=True)]
        return [y, *following]

    sequence, finals = scan(b, masked_step, inputs, [zeros, *initial], reverse=one.is_backward)
    finals = [b.declare(y, shape=zeros.dims) for y in finals]
    sequence = b.move_axis(b.declare(sequence, shape=[x.dims[1], *zeros.dims]), 0, 1)
    if moves:
        sequence, finals = b.move_axis(sequence, 2, -1), [b.move_axis(y, 1, -1) for y in finals]
    return Walked(sequence, finals[0], finals[1:])

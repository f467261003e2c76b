"""Einsum and the Fourier transforms, as matrix products."""

from __future__ import annotations

from collections import Counter

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import (
    Node,
    Val,
)
from modelport.ops.fourier import dft_matrix
from modelport.passes.definitions.rewriter import Rewriter

MAX_DFT = 4096  # its matrix grows with the square of the length

Term = tuple[Val, list[str]]


def einsum(b: Rewriter, node: Node) -> Val:
    left, arrow, right = node.attrs["equation"].replace(" ", "").partition("->")
    terms = [
        (x, _labels(text, x.rank)) for x, text in zip(node.inputs, left.split(","), strict=True)
    ]
    if not arrow:
        once = (c for c, count in Counter(left).items() if count == 1 and c.isalpha())
        right = "..." + "".join(sorted(once))
    spread = max(sum(label.isdigit() for label in labels) for _, labels in terms)
    wanted = _labels(right, len(right.replace("...", "")) + spread)
    result, *others = (_without_repeats(b, *term) for term in terms)
    for index, other in enumerate(others):
        needed = {label for _, labels in others[index + 1 :] for label in labels} | set(wanted)
        result = _product(b, result, other, needed)
    x, labels = _summed(b, result, set(wanted))
    return b.transpose(x, [labels.index(label) for label in wanted])


def _labels(text: str, rank: int) -> list[str]:
    """The axes of an ellipsis are numbered from the right, as they broadcast."""
    before, dots, after = text.partition("...")
    count = rank - len(before) - len(after) if dots else 0
    return [*before, *map(str, range(count, 0, -1)), *after]


def _without_repeats(b: Rewriter, x: Val, labels: list[str]) -> Term:
    while repeated := next((label for label in labels if labels.count(label) > 1), None):
        pair = [i for i, label in enumerate(labels) if label == repeated][:2]
        rest = [i for i in range(len(labels)) if i not in pair]
        diagonal = b.arange(b.dim(x, pair[0]))
        x = b.GatherND(b.transpose(x, pair + rest), b.stack([diagonal, diagonal], 1))
        labels = [repeated, *(labels[i] for i in rest)]
    return x, labels


def _summed(b: Rewriter, term: Term, needed: set[str]) -> Term:
    x, labels = term
    axes = [i for i, label in enumerate(labels) if label not in needed]
    kept = [label for label in labels if label in needed]
    return b.ReduceSum(x, axes, keepdims=0) if axes else x, kept


def _product(b: Rewriter, one: Term, other: Term, needed: set[str]) -> Term:
    x, left = _summed(b, one, needed | set(other[1]))
    y, right = _summed(b, other, needed | set(left))
    batch = [label for label in left if label in right and label in needed]
    inner = [label for label in left if label in right and label not in needed]
    rows, columns = ([c for c in a if c not in z] for a, z in ((left, right), (right, left)))

    def sizes(x: Val, labels: list[str], chosen: list[str]) -> list[Val]:
        return [b.dim(x, labels.index(label)) for label in chosen]

    def matrices(x: Val, labels: list[str], *groups: list[str]) -> Val:
        merged = [b.ReduceProd(b.vector(sizes(x, labels, g), 1)) for g in groups]
        moved = b.transpose(x, [labels.index(c) for group in (batch, *groups) for c in group])
        if all(len(group) == 1 for group in groups):
            return moved
        return b.reshape(moved, sizes(x, labels, batch), merged)

    z = matrices(x, left, rows, inner) @ matrices(y, right, inner, columns)
    if len(rows) != 1 or len(columns) != 1:
        z = b.reshape(z, b.shape(z, 0, len(batch)), sizes(x, left, rows), sizes(y, right, columns))
    return z, [*batch, *rows, *columns]


def dft(b: Rewriter, node: Node) -> Val:
    x, given, chosen = node.inputs[0], node.input(1), node.input(2)
    axis = (-2 if chosen is None else chosen.require_const("its axis").item()) % x.rank
    inverse, onesided = (bool(node.attrs.get(key)) for key in ("inverse", "onesided"))
    size, parts = x.size(axis), x.size(-1)
    length = 2 * size - 2 if inverse and onesided else size
    length = length if given is None else given.require_const("its length").item()
    if max(size, length) > MAX_DFT:
        raise Refusal(f"a Fourier transform of more than {MAX_DFT} points has no other form")
    matrix = dft_matrix(size, length, inverse, onesided)[:, :parts]
    moved = b.move_axis(x, axis, -2)
    lead = b.shape(moved, 0, -2)
    flat = matrix.reshape(size * parts, -1).astype(x.dtype.numpy())
    y = b.reshape(moved, lead, size * parts) @ flat
    return b.move_axis(b.reshape(y, lead, matrix.shape[2:]), -2, axis)


def stft(b: Rewriter, node: Node) -> Val:
    (signal, step), window, given = node.inputs[:2], node.input(2), node.input(3)
    if given is not None:
        length = given.require_const("its frame length").item()
    else:
        length = (window or signal).size(0 if window else 1)
    stride = b.scalar(b.vector(step))
    starts = b.Range(0, b.scalar(b.dim(signal, 1)) - (length - 1), stride)
    if signal.rank == 2:
        signal = b.Unsqueeze(signal, [2])
    frames = b.Gather(signal, b.Unsqueeze(starts, [1]) + np.arange(length), axis=1)
    frames = frames if window is None else frames * b.Unsqueeze(window, [1])
    return b.DFT(frames, None, 2, onesided=node.attrs.get("onesided", 1))

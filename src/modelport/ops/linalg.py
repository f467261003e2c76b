"""Products of tensors, and linear systems on the last two axes."""

from __future__ import annotations

import string
from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ops.einsum import einsum


def tensordot(b: Builder, x: Val, y: Val, x_axes: Sequence[int], y_axes: Sequence[int]) -> Val:
    """The sum of products over these pairs of axes."""
    left, right = list(string.ascii_lowercase[: x.rank]), list(string.ascii_uppercase[: y.rank])
    for one, other in zip(x_axes, y_axes, strict=True):
        right[other] = left[one]
    kept = [letter for letter in left + right if (letter in left) != (letter in right)]
    return einsum(b, f"{''.join(left)},{''.join(right)}->{''.join(kept)}", [x, y])


def dot(b: Builder, x: Val, y: Val) -> Val:
    return inner(b, x, y) if x.rank == 0 or y.rank < 2 else tensordot(b, x, y, [-1], [-2])


def inner(b: Builder, x: Val, y: Val) -> Val:
    return x * y if 0 in (x.rank, y.rank) else tensordot(b, x, y, [-1], [-1])


def outer(b: Builder, x: Val, y: Val) -> Val:
    return b.reshape(x, -1, 1) * b.reshape(y, -1)


def cross(b: Builder, x: Val, y: Val, axis: int = -1) -> Val:
    def turned(vectors: Val, by: int) -> Val:
        return b.Gather(vectors, [(i + by) % 3 for i in range(3)], axis=axis)

    return turned(x, 1) * turned(y, 2) - turned(x, 2) * turned(y, 1)


def det(b: Builder, matrices: Val) -> Val:
    """Without ONNX's Det."""
    return _eliminated(b, matrices)[1]


def solve(b: Builder, matrices: Val, right: Val) -> Val:
    """The `x` of `matrices @ x = right`, where `right` is a vector for each matrix, or a matrix."""
    is_vector = right.rank < matrices.rank
    systems = b.concat([matrices, b.unsqueeze(right, [-1]) if is_vector else right], -1)
    reduced = _eliminated(b, systems)[0]
    return reduced[..., -1] if is_vector else reduced[..., b.dim(matrices, -1) :]


def _eliminated(b: Builder, systems: Val) -> tuple[Val, Val]:
    """Gauss-Jordan elimination of `[..., n, n + k]` with pivoting: its rows and determinant."""
    size, dtype = b.dim(systems, -2), systems.dtype
    rows = b.unsqueeze(b.arange(size), [1])

    def eliminate(step: Val, system: Val, product: Val) -> tuple[None, list[Val], list[Val]]:
        at = b.vector(step)
        candidates = b.Where(rows >= step, b.Abs(b.Gather(system, at, axis=-1)), -1)
        best = b.ArgMax(candidates, axis=-2)
        is_best, is_current = b.Equal(rows, best), b.Equal(rows, step)
        chosen = b.ReduceSum(b.Where(is_best, system, 0), [-2])
        system = b.Where(is_best, b.Gather(system, at, axis=-2), system)
        pivot = b.Gather(chosen, at, axis=-1)
        unit = chosen / b.Where(b.Equal(pivot, 0), 1, pivot)
        system = b.Where(is_current, unit, system - b.Gather(system, at, axis=-1) * unit)
        signed = b.squeeze(b.Where(b.Equal(best, step), pivot, -pivot), [-2, -1])
        return None, [b.declare(system, shape=systems.shape), product * signed], []

    ones = b.full(b.shape(systems, 0, -2), 1, dtype)
    reduced, determinant = b.loop(eliminate, [systems, ones], trips=size)
    return reduced, determinant

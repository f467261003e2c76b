"""Linear algebra on the last two axes, by elimination with partial pivoting."""

from __future__ import annotations

from modelport.ir import Builder, Val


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
    """Gauss-Jordan elimination of `[..., n, n + k]`: the reduced rows, and the determinant."""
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

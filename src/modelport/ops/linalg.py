"""Products of tensors, and linear systems on the last two axes."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ops import assertion
from modelport.ops.einsum import einsum, swap_last_axes
from modelport.ops.number_fields import Reals
from modelport.ops.reduction import any_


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


def slogdet(b: Builder, matrices: Val) -> tuple[Val, Val]:
    """The sign of the determinant and the logarithm of its size, which does not overflow."""
    factors, swaps, _ = lu(b, matrices)
    pivots = diagonal(b, factors)
    signs = b.Sign(b.Where(b.Equal(swaps, b.arange(b.dim(matrices, -1))), pivots, -pivots))
    return b.ReduceProd(signs, [-1], keepdims=0), b.ReduceSum(
        b.Log(b.Abs(pivots)), [-1], keepdims=0
    )


def inv(b: Builder, matrices: Val, *, stop_if_singular: bool = False) -> Val:
    identity = b.Expand(b.cast(is_diagonal(b, matrices), matrices.dtype), b.shape(matrices))
    inverses = solve(b, matrices, identity, stop_if_singular=stop_if_singular)
    return b.declare(inverses, shape=matrices.shape)


def solve(b: Builder, matrices: Val, right: Val, *, stop_if_singular: bool = False) -> Val:
    """The `x` of `matrices @ x = right`, where `right` is a vector for each matrix, or a matrix."""
    is_vector, size = right.rank < matrices.rank, b.dim(matrices, -1)
    systems = b.concat([matrices, b.unsqueeze(right, [-1]) if is_vector else right], -1)
    reduced = _eliminated(b, systems)[0]
    if stop_if_singular:
        lacks_pivot = b.Equal(diagonal(b, reduced[..., :size]), 0)
        reduced = assertion.unless(b, any_(b, b.reshape(lacks_pivot, -1), [0]), reduced)
    return reduced[..., -1] if is_vector else reduced[..., size:]


def solve_triangular(
    b: Builder,
    matrices: Val,
    right: Val,
    *,
    lower: bool,
    unit_diagonal: bool = False,
    field: type[Reals] = Reals,
) -> Val:
    """The matrix `x` of `matrices @ x = right`. Only one triangle is read. Batches broadcast."""
    size, rows, numbers = b.dim(matrices, -1), _row_numbers(b, matrices), field(b)

    def substitute(step: Val, x: Val) -> tuple[None, list[Val], list[Val]]:
        at = b.vector(step) if lower else size - 1 - step
        column, solved = b.Gather(matrices, at, axis=-1), b.Gather(x, at, axis=-2)
        if not unit_diagonal:
            solved = numbers.divide(solved, b.Gather(column, at, axis=-2))
        rest = b.Where(rows > at if lower else rows < at, x - numbers.multiply(column, solved), x)
        return None, [b.declare(b.Where(b.Equal(rows, at), solved, rest), shape=x.shape)], []

    start = b.Expand(right, b.vector(b.shape(matrices, 0, -2), 1, 1))
    return b.loop(substitute, [start], trips=size)[0]


def solve_tridiagonal(b: Builder, below: Val, middle: Val, above: Val, right: Val) -> Val:
    """With pivoting. The diagonals are equally long, and each row has its own three entries.

    A singular system gives NaN.
    """
    size = b.dim(middle, -1)
    above = b.Where(b.arange(size) < size - 1, above, 0)
    rows = b.concat([b.stack([below, middle, above], -1), right], -1)
    rows = b.pad(b.move_axis(rows, -2, 0), [0], [1], axes=[0])

    def without_first(row: Val) -> Val:
        return b.concat(
            [row[..., 1:3], b.full(b.shape(row[..., :1]), 0, row.dtype), row[..., 3:]], -1
        )

    def eliminate(step: Val, row: Val) -> tuple[None, list[Val], list[Val]]:
        following = rows[step + 1]
        swaps = b.Abs(following[..., :1]) > b.Abs(row[..., :1])
        pivot, other = b.Where(swaps, following, row), b.Where(swaps, row, following)
        rest = without_first(other - other[..., :1] / pivot[..., :1] * pivot)
        return None, [b.declare(rest, shape=row.shape)], [pivot]

    def substitute(step: Val, near: Val, far: Val) -> tuple[None, list[Val], list[Val]]:
        row = pivots[b.scalar(size) - 1 - step]
        x = (row[..., 3:] - row[..., 1:2] * near - row[..., 2:3] * far) / row[..., :1]
        return None, [b.declare(x, shape=near.shape), near], [x]

    _, pivots = b.loop(eliminate, [without_first(rows[0])], trips=size)
    zeros = b.full(b.shape(right[..., 0, :]), 0, right.dtype)
    x = b.move_axis(b.loop(substitute, [zeros, zeros], trips=size)[2][::-1], 0, -2)
    is_singular = b.unsqueeze(any_(b, b.Equal(pivots[..., :1], 0), [0]), [-1])
    return b.declare(b.Where(is_singular, math.nan, x), shape=right.shape)


def cholesky(b: Builder, matrices: Val, field: type[Reals] = Reals) -> Val:
    """The lower factor, from the lower triangle. It is NaN unless that is positive definite."""
    size, rows, numbers = b.dim(matrices, -1), _row_numbers(b, matrices), field(b)
    columns = b.arange(size)

    def factor(step: Val, x: Val) -> tuple[None, list[Val], list[Val]]:
        at = b.vector(step)
        column = b.Gather(x, at, axis=-1)
        column = column / b.Sqrt(numbers.real(b.Gather(column, at, axis=-2)))
        square = numbers.multiply(column, numbers.conjugate(swap_last_axes(b, column)))
        rest = b.Where(columns > step, x - square, x)
        return None, [b.declare(b.Where(b.Equal(columns, step), column, rest), shape=x.shape)], []

    [factors] = b.loop(factor, [matrices], trips=size)
    has_failed = b.unsqueeze(any_(b, ~(diagonal(b, numbers.real(factors)) > 0), [-1]), [-2, -1])
    return b.Where(rows >= columns, b.Where(has_failed, math.nan, factors), 0)


def lu(b: Builder, matrices: Val, field: type[Reals] = Reals) -> tuple[Val, Val, Val]:
    """LAPACK's factors in one matrix, the row that each step swapped in, and the order of rows."""
    height, width, rows = b.dim(matrices, -2), b.dim(matrices, -1), _row_numbers(b, matrices)
    steps, columns, numbers = b.Min(height, width), b.arange(width), field(b)

    def factor(step: Val, x: Val, swaps: Val, order: Val) -> tuple[None, list[Val], list[Val]]:
        at, best = b.vector(step), _pivot_row(numbers, x, rows, step)
        source = b.Where(b.Equal(rows, step), best, b.Where(b.Equal(rows, best), step, rows))
        swapped = b.GatherElements(x, b.Expand(source, b.shape(x)), axis=-2)
        row = b.Gather(swapped, at, axis=-2)
        pivot = b.Gather(row, at, axis=-1)
        divisor = b.Where(b.Equal(numbers.size(pivot), 0), 1, pivot)
        multiples = numbers.divide(b.Gather(swapped, at, axis=-1), divisor)
        rest = b.Where(columns > step, swapped - numbers.multiply(multiples, row), swapped)
        below = b.Where(b.Equal(columns, step), multiples, rest)
        following = [
            b.declare(b.Where(rows > step, below, swapped), shape=x.shape),
            b.declare(b.Where(b.Equal(rows, step), best, swaps), shape=swaps.shape),
            b.declare(b.GatherElements(order, source, axis=-2), shape=order.shape),
        ]
        return None, following, []

    unmoved = b.Expand(rows, b.vector(b.shape(numbers.real(matrices), 0, -1), 1))
    factors, swaps, order = b.loop(factor, [matrices, unmoved, unmoved], trips=steps)
    return factors, b.squeeze(swaps, [-1])[..., :steps], b.squeeze(order, [-1])


def mirrored(b: Builder, matrices: Val, *, lower: bool) -> Val:
    """The symmetric matrices of one triangle."""
    rows, columns = _row_numbers(b, matrices), b.arange(b.dim(matrices, -1))
    is_read = rows >= columns if lower else rows <= columns
    return b.Where(is_read, matrices, swap_last_axes(b, matrices))


def _row_numbers(b: Builder, matrices: Val) -> Val:
    return b.unsqueeze(b.arange(b.dim(matrices, -2)), [1])


def is_diagonal(b: Builder, matrices: Val) -> Val:
    return b.Equal(_row_numbers(b, matrices), b.arange(b.dim(matrices, -1)))


def diagonal(b: Builder, matrices: Val) -> Val:
    return b.ReduceSum(b.Where(is_diagonal(b, matrices), matrices, 0), [-1], keepdims=0)


def _pivot_row(numbers: Reals, matrices: Val, rows: Val, step: Val) -> Val:
    """The row with the largest entry in column `step`, from the diagonal down."""
    b = numbers.b
    sizes = numbers.size(b.Gather(matrices, b.vector(step), axis=-1))
    return b.ArgMax(b.Where(rows >= step, sizes, -1), axis=sizes.rank - 2)


def _eliminated(b: Builder, systems: Val) -> tuple[Val, Val]:
    """Gauss-Jordan elimination of `[..., n, n + k]` with pivoting: its rows and determinant."""
    size, dtype = b.dim(systems, -2), systems.dtype
    rows = _row_numbers(b, systems)

    def eliminate(step: Val, system: Val, product: Val) -> tuple[None, list[Val], list[Val]]:
        at, best = b.vector(step), _pivot_row(Reals(b), system, rows, step)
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

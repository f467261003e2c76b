"""The QR and Hessenberg decompositions by LAPACK's reflectors, and so with its signs."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops.arithmetic import divide_no_nan
from modelport.ops.einsum import swap_last_axes
from modelport.ops.reduction import max_, sum_


def _reflected(b: Builder, x: Val, vector: Val, factor: Val) -> Val:
    return x - factor * vector * (swap_last_axes(b, vector) @ x)


def _vector(b: Builder, column: Val, rows: Val, step: Val) -> Val:
    """A reflector's own element is 1, and those above it are 0."""
    return b.Where(rows > step, column, b.cast(b.Equal(rows, step), column.dtype))


def qr(b: Builder, matrices: Val, *, full_matrices: bool = False) -> tuple[Val, Val]:
    packed, factors = reflectors(b, matrices)
    height = b.dim(matrices, -2)
    count = height if full_matrices else b.Min(height, b.dim(matrices, -1))
    fitted = b.pad(packed, [0], count - b.dim(matrices, -1), axes=[-1])
    return product(b, fitted, factors), b.Trilu(packed[..., :count, :])


def reflectors(b: Builder, matrices: Val, *, hessenberg: bool = False) -> tuple[Val, Val]:
    """R with the reflectors below its diagonal, and the factor of each reflector.

    For the `hessenberg` form they start one row lower, and are applied from both sides.
    """
    height, width = b.dim(matrices, -2), b.dim(matrices, -1)
    rows, columns = b.unsqueeze(b.arange(height), [1]), b.arange(width)

    def reflect(step: Val, x: Val) -> tuple[None, list[Val], list[Val]]:
        column, top = b.Gather(x, b.vector(step), axis=-1), step + 1 if hessenberg else step
        head, lower = b.Gather(column, b.vector(top), axis=-2), b.Where(rows >= top, column, 0)
        largest = max_(b, b.Abs(lower), [-2], True)  # so that no square leaves the range
        scaled = divide_no_nan(b, lower, largest)
        length = largest * b.Sqrt(sum_(b, scaled * scaled, [-2], True))
        is_done = b.Equal(max_(b, b.Abs(b.Where(rows > top, column, 0)), [-2], True), 0)
        diagonal = b.Where(is_done, head, b.Where((head < 0) | (1 / head < 0), length, -length))
        factor = divide_no_nan(b, diagonal - head, diagonal)
        vector = _vector(b, divide_no_nan(b, column, head - diagonal), rows, top)
        stored = b.Where(rows > top, vector, b.Where(rows < top, column, diagonal))
        rest = b.Where(columns > step, _reflected(b, x, vector, factor), x)
        if hessenberg:
            rest = swap_last_axes(b, _reflected(b, swap_last_axes(b, rest), vector, factor))
        following = b.declare(b.Where(b.Equal(columns, step), stored, rest), shape=x.shape)
        return None, [following], [b.squeeze(factor, [-2, -1])]

    steps = height - 1 if hessenberg else b.Min(height, width)
    packed, factors = b.loop(reflect, [matrices], trips=steps)
    return b.declare(packed, shape=matrices.shape), b.move_axis(factors, 0, -1)


def product(b: Builder, packed: Val, factors: Val) -> Val:
    """Q, with as many columns as `packed` has."""
    rows, count = b.unsqueeze(b.arange(b.dim(packed, -2)), [1]), b.dim(factors, -1)
    identity = b.cast(b.Equal(rows, b.arange(b.dim(packed, -1))), packed.dtype)

    def reflect(step: Val, x: Val) -> tuple[None, list[Val], list[Val]]:
        at = count - 1 - step
        vector = _vector(b, b.Gather(packed, at, axis=-1), rows, at)
        factor = b.unsqueeze(b.Gather(factors, at, axis=-1), [-1])
        return None, [b.declare(_reflected(b, x, vector, factor), shape=x.shape)], []

    return b.loop(reflect, [b.Expand(identity, b.shape(packed))], trips=count)[0]

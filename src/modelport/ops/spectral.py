"""Eigenvalues of symmetric matrices and singular values, by Jacobi's rotations in float64."""

from __future__ import annotations

from modelport.ir import DOUBLE, Builder, Val
from modelport.ops import householder, linalg, open_signs, sorting
from modelport.ops.arithmetic import divide_no_nan
from modelport.ops.einsum import swap_last_axes
from modelport.ops.reduction import any_, max_, sum_

_MAX_SWEEPS = 60  # the error is squared in each, so ten are usual
_RIGHT_ANGLE = 1e-12  # the largest cosine that counts as one
_NEGLIGIBLE = 1e-40  # a product of two rows that are only rounding errors


def eigh(b: Builder, matrices: Val, *, lower: bool = True) -> tuple[Val, Val]:
    """The eigenvalues in rising order, and their vectors as columns. One triangle is read."""
    x = linalg.mirrored(b, b.cast(matrices, DOUBLE), lower=lower)
    unit = _scaled(b, x)
    # With this shift all eigenvalues are positive, and so they are the singular values.
    shift = b.Sqrt(sum_(b, unit * unit, [-2, -1], True)) * 2
    _, basis = _orthogonalized(b, unit + shift * b.cast(linalg.is_diagonal(b, x), DOUBLE))
    values = sum_(b, (basis @ x) * basis, [-1])
    order = sorting.argsort(b, values, nan_is_unordered=True)
    vectors = b.cast(swap_last_axes(b, _rows(b, basis, order)), matrices.dtype)
    vectors = b.declare(vectors, shape=matrices.dims)
    open_signs.must_cancel(b, "eigenvectors", {vectors: -1})
    return b.cast(b.GatherElements(values, order, axis=-1), matrices.dtype), vectors


def svd(b: Builder, matrices: Val, *, full_matrices: bool = False) -> tuple[Val, Val, Val]:
    """`u`, the singular values in falling order, and `v`, with the vectors as columns."""
    x, (height, width) = b.cast(matrices, DOUBLE), matrices.dims[-2:]
    is_fixed = isinstance(height, int) and isinstance(width, int)
    if is_fixed and matrices.size(-2) < matrices.size(-1):  # the work grows with the columns
        v, values, u = _thin_svd(b, swap_last_axes(b, x))
    else:
        u, values, v = _thin_svd(b, x)
    factors = [b.cast(y, matrices.dtype) for y in (u, v)]
    count = None
    if full_matrices and (height is None or height != width):
        # Any basis of the rest would do, so `must_cancel` lets nothing depend on it.
        count = min(matrices.size(-2), matrices.size(-1)) if is_fixed else 0
        factors = [b.pad(y, [0], b.dim(y, -2) - b.dim(y, -1), axes=[-1]) for y in factors]
    open_signs.must_cancel(b, "singular vectors", dict.fromkeys(factors, -1), count)
    return factors[0], b.cast(values, matrices.dtype), factors[1]


def _thin_svd(b: Builder, x: Val) -> tuple[Val, Val, Val]:
    *batch, height, width = x.dims
    count = b.dim(x, -1) if height == width else b.Min(b.dim(x, -2), b.dim(x, -1))
    rows, basis = _orthogonalized(b, swap_last_axes(b, _scaled(b, x)))
    lengths = b.Sqrt(sum_(b, rows * rows, [-1]))
    lengths, order = sorting.top_k(b, lengths, count, nan_is_unordered=True)
    # Dividing by the lengths would give no direction for a singular value of 0.
    packed, factors = householder.reflectors(b, swap_last_axes(b, _rows(b, rows, order)))
    u = householder.product(b, packed, factors)
    u = b.Where(b.unsqueeze(linalg.diagonal(b, packed[..., :count, :]), [-2]) < 0, -u, u)
    v = swap_last_axes(b, _rows(b, basis, order))
    rank = count.ints("")[0] if count.is_const else width if height == width else None
    return (
        b.declare(u, shape=[*batch, height, rank]),
        lengths * b.squeeze(_largest(b, x), [-1]),
        b.declare(v, shape=[*batch, width, rank]),
    )


def _largest(b: Builder, x: Val) -> Val:
    return max_(b, b.Abs(x), [-2, -1], True)


def _scaled(b: Builder, x: Val) -> Val:
    """No square of it leaves the range."""
    return divide_no_nan(b, x, _largest(b, x))


def _rows(b: Builder, x: Val, order: Val) -> Val:
    places = b.Expand(b.unsqueeze(order, [-1]), b.vector(b.shape(order), b.dim(x, -1)))
    return b.GatherElements(x, places, axis=-2)


def _orthogonalized(b: Builder, x: Val) -> tuple[Val, Val]:
    """Rotate pairs of rows until all are at right angles: those rows, and the whole rotation."""
    count = b.dim(x, -2)
    places = b.arange(count)

    def rotate(step: Val, rows: Val, basis: Val, goes_on: Val) -> tuple[None, list[Val], list[Val]]:
        partners = b.Mod(step - places, count)  # each pair meets once in a sweep

        def other(y: Val) -> Val:
            return b.Gather(y, partners, axis=-2)

        side = b.unsqueeze(b.cast(b.Sign(partners - places), DOUBLE), [1])
        squares, product = (sum_(b, rows * y, [-1], True) for y in (rows, other(rows)))
        twice = (product + other(product)) * b.Abs(side)  # both rows must round alike
        gap = other(squares) - squares
        divisor = b.Abs(gap) + b.Sqrt(gap * gap + twice * twice)
        tangent = divide_no_nan(b, twice * b.Where(b.Equal(gap, 0), side, b.Sign(gap)), divisor)
        cosine = 1 / b.Sqrt(tangent * tangent + 1)
        turned = [
            b.declare((y - other(y) * tangent) * cosine, shape=y.shape) for y in (rows, basis)
        ]
        is_skew = b.Abs(twice) > b.Sqrt(squares * other(squares)) * _RIGHT_ANGLE + _NEGLIGIBLE
        return None, [*turned, goes_on | any_(b, is_skew, None)], []

    def sweep(_: Val, *state: Val) -> tuple[Val, list[Val], list[Val]]:
        *turned, goes_on = b.loop(rotate, [*state, False], trips=count)
        return (
            goes_on,
            [b.declare(y, shape=z.shape) for y, z in zip(turned, state, strict=True)],
            [],
        )

    identity = b.cast(b.Equal(b.unsqueeze(places, [1]), places), DOUBLE)
    start = [x, b.Expand(identity, b.vector(b.shape(x, 0, -1), count))]
    results = b.loop(sweep, start, trips=_MAX_SWEEPS)
    rows, basis = (b.declare(y, shape=z.shape) for y, z in zip(results, start, strict=True))
    return rows, basis

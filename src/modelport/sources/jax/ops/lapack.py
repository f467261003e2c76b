"""Factors of matrices: StableHLO's own operations, and the LAPACK routines that JAX calls."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT32, Builder, Val
from modelport.ops import householder, linalg, spectral
from modelport.ops.einsum import swap_last_axes
from modelport.ops.fourier import Complex
from modelport.ops.number_fields import Pairs, Reals
from modelport.ops.rearranging import flip
from modelport.ops.reduction import any_
from modelport.sources.jax.interpreter import COMPLEX, op
from modelport.sources.jax.values import Spread, sizes_of


def _routines(name: str, precisions: str = "sd") -> list[str]:
    return [f"lapack_{precision}{name}_ffi" for precision in precisions]


def _success(b: Builder, x: Val) -> Any:
    """A status of 0 for each matrix. JAX fills the results with NaN for any other."""
    zero = b.const(0, INT32)
    return Spread(zero, sizes_of(b, x)[:-2]) if x.rank > 2 else zero


def _packed(b: Builder, x: Val | Complex) -> tuple[Reals, Val]:
    return (Pairs(b), Pairs(b).pack(x)) if isinstance(x, Complex) else (Reals(b), x)


def _unpacked(numbers: Reals, x: Val) -> Any:
    return numbers.unpack(x) if isinstance(numbers, Pairs) else x


@op("cholesky")
@COMPLEX.op("cholesky")
def cholesky(b: Builder, x: Val | Complex, *, lower: bool = False) -> Any:
    numbers, y = _packed(b, x)
    y = linalg.cholesky(b, y if lower else swap_last_axes(b, y), type(numbers))
    return _unpacked(numbers, y if lower else swap_last_axes(b, y))


@op(*_routines("potrf"))
@COMPLEX.op(*_routines("potrf", "cz"))
def potrf(b: Builder, x: Val | Complex, *, uplo: int) -> list[Any]:
    """JAX asks of the status only whether it is 0, and masks the other triangle."""
    factor = cholesky(b, x, lower=chr(uplo) == "L")
    is_nan = b.IsNaN(factor.real if isinstance(factor, Complex) else factor)
    return [factor, b.cast(any_(b, is_nan, [-2, -1]), INT32)]


@op(*_routines("getrf"))
@COMPLEX.op(*_routines("getrf", "cz"))
def getrf(b: Builder, x: Val | Complex) -> list[Any]:
    """Rows count from 1. JAX asks of the status only whether an argument was invalid."""
    numbers, y = _packed(b, x)
    factors, swaps, _ = linalg.lu(b, y, type(numbers))
    return [_unpacked(numbers, factors), b.cast(swaps, INT32) + 1, _success(b, numbers.real(y))]


@op("triangular_solve")
@COMPLEX.op("triangular_solve")
def triangular_solve(
    b: Builder,
    matrices: Val | Complex,
    given: Val | Complex,
    *,
    left_side: bool,
    lower: bool,
    unit_diagonal: bool,
    transpose_a: str,
) -> Any:
    (numbers, x), (_, right) = _packed(b, matrices), _packed(b, given)
    x = numbers.conjugate(x) if transpose_a == "ADJOINT" else x
    if (transpose_a != "NO_TRANSPOSE") == left_side:
        x, lower = swap_last_axes(b, x), not lower
    right = right if left_side else swap_last_axes(b, right)
    y = linalg.solve_triangular(
        b, x, right, lower=lower, unit_diagonal=unit_diagonal, field=type(numbers)
    )
    return _unpacked(numbers, y if left_side else swap_last_axes(b, y))


@op(*_routines("trsm"))
@COMPLEX.op(*_routines("trsm", "cz"))
def trsm(b: Builder, x: Any, right: Any, *, side: int, uplo: int, trans_x: int, diag: int) -> Any:
    return triangular_solve(
        b,
        x,
        right,
        left_side=chr(side) == "L",
        lower=chr(uplo) == "L",
        unit_diagonal=chr(diag) == "U",
        transpose_a={"N": "NO_TRANSPOSE", "C": "ADJOINT"}.get(chr(trans_x), "TRANSPOSE"),
    )


@op(*_routines("gtsv"))
def gtsv(b: Builder, below: Val, middle: Val, above: Val, right: Val) -> list[Any]:
    """The first three results are only LAPACK's working space."""
    x = linalg.solve_tridiagonal(b, below, middle, above, right)
    return [below, middle, above, x, _success(b, right)]


@op(*_routines("geqrf"))
def geqrf(b: Builder, x: Val) -> list[Val]:
    return list(householder.reflectors(b, x))


@op(*_routines("orgqr"))
def orgqr(b: Builder, packed: Val, factors: Val) -> Val:
    return householder.product(b, packed, factors)


@op(*_routines("gehrd"))
def gehrd(b: Builder, x: Val, *, low: int, high: int) -> list[Any]:
    if (low, high) != (1, x.size(-1)):
        raise Refusal("only a whole matrix can be reduced")
    return [*householder.reflectors(b, x, hessenberg=True), _success(b, x)]


@op(*_routines("sytrd"))
def sytrd(b: Builder, x: Val, *, uplo: int) -> list[Any]:
    """The other triangle stays as it is. From the upper one, the work starts at the last row."""
    if chr(uplo) == "U":
        packed, *vectors, status = sytrd(b, flip(b, x, [-2, -1]), uplo=ord("L"))
        return [flip(b, packed, [-2, -1]), *(flip(b, y, [-1]) for y in vectors), status]
    packed, factors = householder.reflectors(b, linalg.mirrored(b, x, lower=True), hessenberg=True)
    diagonals = [linalg.diagonal(b, y) for y in (packed, packed[..., 1:, :-1])]
    return [b.Trilu(packed, upper=0) + b.Trilu(x, 1), *diagonals, factors, _success(b, x)]


@op(*_routines("syevd"), harmless=["mode"])
def syevd(b: Builder, x: Val, *, uplo: int) -> list[Any]:
    values, vectors = spectral.eigh(b, x, lower=chr(uplo) == "L")
    return [vectors, values, _success(b, x)]


@op(*_routines("gesdd"), *_routines("gesvd"))
def gesdd(b: Builder, x: Val, *, mode: int) -> list[Any]:
    """The first result is only LAPACK's working space, as are the vectors in the mode N."""
    u, values, v = spectral.svd(b, x, full_matrices=chr(mode) == "A")
    vectors = [None, None] if chr(mode) == "N" else [u, swap_last_axes(b, v)]
    return [x, values, *vectors, _success(b, x)]


@op(*_routines("gees"), harmless=["mode", "sort"])
@COMPLEX.op(
    *_routines("gees", "sdcz"),
    *_routines("geev", "sdcz"),
    harmless=["compute_left", "compute_right", "mode", "sort"],
)
def unordered(b: Builder, x: Any) -> None:
    raise Refusal(
        "the order of the eigenvalues of a general matrix follows from LAPACK's rounding, so no "
        "other program can repeat it. Those of a symmetric matrix convert, with eigh"
    )

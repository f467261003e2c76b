"""Factors of matrices: StableHLO's own operations, and the LAPACK routines that JAX calls."""

from __future__ import annotations

from modelport.ir import INT32, Builder, Val
from modelport.ops import householder, linalg
from modelport.ops.einsum import swap_last_axes
from modelport.ops.reduction import any_
from modelport.sources.jax.interpreter import op


def _routines(name: str) -> list[str]:
    return [f"lapack_{precision}{name}_ffi" for precision in "sd"]


@op("cholesky")
def cholesky(b: Builder, x: Val, *, lower: bool = False) -> Val:
    return (
        linalg.cholesky(b, x)
        if lower
        else swap_last_axes(b, linalg.cholesky(b, swap_last_axes(b, x)))
    )


@op(*_routines("potrf"))
def potrf(b: Builder, x: Val, *, uplo: int) -> list[Val]:
    """JAX asks of the status only whether it is 0, and masks the other triangle."""
    factor = cholesky(b, x, lower=chr(uplo) == "L")
    return [factor, b.cast(any_(b, b.IsNaN(factor), [-2, -1]), INT32)]


@op(*_routines("getrf"))
def getrf(b: Builder, x: Val) -> list[Val]:
    """Rows count from 1. JAX asks of the status only whether an argument was invalid."""
    factors, swaps, _ = linalg.lu(b, x)
    return [factors, b.cast(swaps, INT32) + 1, b.full(b.shape(x, 0, -2), 0, INT32)]


@op(*_routines("geqrf"))
def geqrf(b: Builder, x: Val) -> list[Val]:
    return list(householder.reflectors(b, x))


@op(*_routines("orgqr"))
def orgqr(b: Builder, packed: Val, factors: Val) -> Val:
    return householder.product(b, packed, factors)


@op("triangular_solve")
def triangular_solve(
    b: Builder,
    x: Val,
    right: Val,
    *,
    left_side: bool,
    lower: bool,
    unit_diagonal: bool,
    transpose_a: str,
) -> Val:
    if (transpose_a != "NO_TRANSPOSE") == left_side:
        x, lower = swap_last_axes(b, x), not lower
    right = right if left_side else swap_last_axes(b, right)
    y = linalg.solve_triangular(b, x, right, lower=lower, unit_diagonal=unit_diagonal)
    return y if left_side else swap_last_axes(b, y)


@op(*_routines("trsm"))
def trsm(b: Builder, x: Val, right: Val, *, side: int, uplo: int, trans_x: int, diag: int) -> Val:
    return triangular_solve(
        b,
        x,
        right,
        left_side=chr(side) == "L",
        lower=chr(uplo) == "L",
        unit_diagonal=chr(diag) == "U",
        transpose_a="NO_TRANSPOSE" if chr(trans_x) == "N" else "TRANSPOSE",
    )

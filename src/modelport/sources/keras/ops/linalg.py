"""Determinants, inverses, factors and linear systems."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops import linalg
from modelport.ops.assertion import unless
from modelport.ops.einsum import swap_last_axes
from modelport.ops.reduction import any_
from modelport.sources.keras.context import op
from modelport.sources.keras.operands import Operand, promoted, tensor


@op("ops.Det")
def det(b: Builder, x: Operand) -> Val:
    return b.Det(tensor(b, x))


@op("ops.Inv")
def inv(b: Builder, x: Operand) -> Val:
    return linalg.inv(b, tensor(b, x), stop_if_singular=True)


@op("ops.Cholesky")
def cholesky(b: Builder, x: Operand, *, upper: bool = False) -> Val:
    """Keras raises an error for a matrix that is not positive definite."""
    factor = linalg.cholesky(b, tensor(b, x))
    factor = unless(b, any_(b, b.IsNaN(factor), None), factor)
    return swap_last_axes(b, factor) if upper else factor


@op("ops.Solve")
def solve(builder: Builder, a: Operand, b: Operand) -> Val:
    matrices, right = promoted(builder, a, b)
    return linalg.solve(builder, matrices, right, stop_if_singular=True)


@op("ops.SolveTriangular")
def solve_triangular(builder: Builder, a: Operand, b: Operand, *, lower: bool = False) -> Val:
    matrices, right = promoted(builder, a, b)
    if right.rank < matrices.rank:
        return linalg.solve_triangular(builder, matrices, right[..., None], lower=lower)[..., 0]
    return linalg.solve_triangular(builder, matrices, right, lower=lower)

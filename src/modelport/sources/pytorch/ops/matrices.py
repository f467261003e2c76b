"""Linear systems and factorisations. The `_ex` forms also give a status, which is left out."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from modelport.ir import Builder, Val
from modelport.ops import householder, linalg, reduction, spectral
from modelport.ops.einsum import swap_last_axes
from modelport.sources.pytorch.ops.common import aten, cast


@aten("linalg_det", "det")
def det(b: Builder, x: Val) -> Val:
    return b.Det(x)


@aten("linalg_slogdet", "slogdet")
def slogdet(b: Builder, x: Val) -> list[Val]:
    return list(linalg.slogdet(b, x))


@aten("logdet")
def logdet(b: Builder, x: Val) -> Val:
    sign, size = linalg.slogdet(b, x)
    return b.Where(sign < 0, math.nan, size)


@aten("linalg_inv", "inverse")
def inverse(b: Builder, x: Val) -> Val:
    return linalg.inv(b, x, stop_if_singular=True)


@aten("linalg_inv_ex")
def inverse_with_status(b: Builder, x: Val, *, check_errors: bool = False) -> list[Val | None]:
    return [linalg.inv(b, x, stop_if_singular=check_errors), None]


@aten("linalg_matrix_power", "matrix_power")
def matrix_power(b: Builder, x: Val, exponent: int) -> Val:
    if not exponent:
        return b.Expand(b.cast(linalg.is_diagonal(b, x), x.dtype), b.shape(x))
    squares = [inverse(b, x) if exponent < 0 else x]
    while len(squares) < exponent.bit_length():
        squares.append(squares[-1] @ squares[-1])
    return reduce(b.MatMul, [y for bit, y in enumerate(squares) if abs(exponent) >> bit & 1])


@aten("linalg_solve")
def solve(b: Builder, x: Val, right: Val, *, left: bool = True, check_errors: bool = True) -> Val:
    if not left:
        turned = solve(b, swap_last_axes(b, x), swap_last_axes(b, right), check_errors=check_errors)
        return swap_last_axes(b, turned)
    is_vector = right.rank == 1 or right.dims == x.dims[:-1]
    columns = right[..., None] if is_vector else right
    if x.dims[:-2] != columns.dims[:-2]:
        x = b.Expand(x, b.vector(b.shape(columns, 0, -2), 1, 1))
        columns = b.Expand(columns, b.vector(b.shape(x, 0, -2), 1, 1))
    y = linalg.solve(b, x, columns, stop_if_singular=check_errors)
    return y[..., 0] if is_vector else y


@aten("linalg_solve_ex")
def solve_with_status(
    b: Builder, x: Val, right: Val, *, left: bool = True, check_errors: bool = False
) -> list[Val | None]:
    return [solve(b, x, right, left=left, check_errors=check_errors), None]


@aten("linalg_solve_triangular")
def solve_triangular(
    b: Builder, x: Val, right: Val, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Val:
    if not left:
        x, right = swap_last_axes(b, x), swap_last_axes(b, right)
    y = linalg.solve_triangular(b, x, right, lower=upper != left, unit_diagonal=unitriangular)
    return y if left else swap_last_axes(b, y)


@aten("linalg_cholesky")
def cholesky(b: Builder, x: Val, *, upper: bool = False) -> Val:
    factor = linalg.cholesky(b, swap_last_axes(b, x) if upper else x)
    return swap_last_axes(b, factor) if upper else factor


@aten("cholesky_solve")
def cholesky_solve(b: Builder, right: Val, factor: Val, upper: bool = False) -> Val:
    lower = swap_last_axes(b, factor) if upper else factor
    halfway = linalg.solve_triangular(b, lower, right, lower=True)
    return linalg.solve_triangular(b, swap_last_axes(b, lower), halfway, lower=False)


@aten("cholesky_inverse")
def cholesky_inverse(b: Builder, factor: Val, upper: bool = False) -> Val:
    return cholesky_solve(b, matrix_power(b, factor, 0), factor, upper)


@aten("linalg_qr")
def qr(b: Builder, x: Val, mode: str = "reduced") -> list[Val]:
    q, r = householder.qr(b, x, full_matrices=mode == "complete")
    return [b.const([], x.dtype) if mode == "r" else q, r]


@aten("linalg_eigh")
def eigh(b: Builder, x: Val, triangle: str = "L") -> list[Val]:
    return list(spectral.eigh(b, x, lower=triangle.upper() == "L"))


@aten("linalg_eigvalsh")
def eigvalsh(b: Builder, x: Val, triangle: str = "L") -> Val:
    return eigh(b, x, triangle)[0]


@aten("linalg_svd")
def svd(b: Builder, x: Val, full_matrices: bool = True) -> list[Val]:
    u, values, v = spectral.svd(b, x, full_matrices=full_matrices)
    return [u, values, swap_last_axes(b, v)]


@aten("linalg_svdvals")
def svdvals(b: Builder, x: Val) -> Val:
    return spectral.svd(b, x)[1]


def _is_significant(b: Builder, x: Val, values: Val, atol: Any, rtol: Any) -> Val:
    """Which singular values count as more than rounding. A tolerance is one for each matrix."""
    least = cast(b, atol or 0.0, x.dtype)
    if rtol is None:
        size = b.cast(b.scalar(b.Max(b.dim(x, -2), b.dim(x, -1))), x.dtype)
        rtol = b.Where(least > 0, 0, size * float(np.finfo(x.dtype.numpy()).eps))
    return values > b.Max(values[..., 0] * cast(b, rtol, x.dtype), least)[..., None]


@aten("linalg_pinv.atol_rtol_float", "linalg_pinv.atol_rtol_tensor")
def pseudo_inverse(b: Builder, x: Val, *, atol: Any = None, rtol: Any = None) -> Val:
    u, values, v = spectral.svd(b, x)
    factors = b.Where(_is_significant(b, x, values, atol, rtol), 1 / values, 0)
    return (v * b.unsqueeze(factors, [-2])) @ swap_last_axes(b, u)


@aten("pinverse")
def pinverse(b: Builder, x: Val, rcond: float = 1e-15) -> Val:
    return pseudo_inverse(b, x, rtol=rcond)


@aten("linalg_matrix_rank.atol_rtol_float", "linalg_matrix_rank.atol_rtol_tensor")
def matrix_rank(b: Builder, x: Val, *, atol: Any = None, rtol: Any = None) -> Val:
    return reduction.count_nonzero(b, _is_significant(b, x, svdvals(b, x), atol, rtol), [-1])

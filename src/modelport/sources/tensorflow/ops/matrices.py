"""Linear systems, factorisations, diagonals and bands."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import INT32, Builder, DataType, Val
from modelport.ops import diagonals, einsum, householder, linalg, spectral
from modelport.ops.rearranging import keep_band
from modelport.sources.tensorflow.interpreter import op


@op("Cross")
def cross(b: Builder, x: Val, y: Val) -> Val:
    return linalg.cross(b, x, y)


@op("MatrixDeterminant")
def determinant(b: Builder, x: Val) -> Val:
    return b.Det(x)


op("LogMatrixDeterminant")(linalg.slogdet)
op("Cholesky")(linalg.cholesky)


@op("MatrixInverse")
def inverse(b: Builder, x: Val, *, adjoint: bool = False) -> Val:
    return linalg.inv(b, einsum.swap_last_axes(b, x) if adjoint else x, stop_if_singular=True)


@op("MatrixSolve")
def solve(b: Builder, x: Val, right: Val, *, adjoint: bool = False) -> Val:
    x = einsum.swap_last_axes(b, x) if adjoint else x
    return linalg.solve(b, x, right, stop_if_singular=True)


@op("MatrixTriangularSolve")
def solve_triangular(
    b: Builder, x: Val, right: Val, *, lower: bool = True, adjoint: bool = False
) -> Val:
    x = einsum.swap_last_axes(b, x) if adjoint else x
    return linalg.solve_triangular(b, x, right, lower=lower != adjoint)


@op("TridiagonalSolve", harmless=["partial_pivoting"])
def solve_tridiagonal(
    b: Builder, diagonals: Val, right: Val, *, perturb_singular: bool = False
) -> Val:
    if perturb_singular:
        raise Refusal("perturb_singular is not supported")
    above, middle, below = (diagonals[..., index, :] for index in range(3))
    return linalg.solve_tridiagonal(b, below, middle, above, right)


@op("Lu")
def lu(b: Builder, x: Val, *, output_idx_type: DataType = INT32) -> list[Val]:
    factors, _, order = linalg.lu(b, x)
    return [factors, b.cast(order, output_idx_type)]


@op("Qr")
def qr(b: Builder, x: Val, *, full_matrices: bool = False) -> tuple[Val, Val]:
    return householder.qr(b, x, full_matrices=full_matrices)


@op("SelfAdjointEigV2")
def eigh(b: Builder, x: Val, *, compute_v: bool = True) -> list[Val]:
    values, vectors = spectral.eigh(b, x)
    return [values, vectors if compute_v else b.const([], x.dtype)]


@op("Svd")
def svd(b: Builder, x: Val, *, compute_uv: bool = True, full_matrices: bool = False) -> list[Val]:
    u, values, v = spectral.svd(b, x, full_matrices=full_matrices)
    return [values, *(y if compute_uv else b.const([], x.dtype) for y in (u, v))]


@op("MatrixBandPart")
def band_part(b: Builder, x: Val, lower: Val, upper: Val) -> Val:
    return keep_band(b, x, lower, upper)


@op("Diag")
def diag(b: Builder, x: Val) -> Val:
    places = b.arange(b.Size(x))
    square = b.Where(b.Equal(b.unsqueeze(places, [1]), places), b.reshape(x, -1), 0)
    return b.reshape(square, b.shape(x), b.shape(x))


@op("DiagPart")
def diag_part(b: Builder, x: Val) -> Val:
    sizes = b.shape(x, 0, x.rank // 2)
    count = b.ReduceProd(sizes, keepdims=0)
    return b.reshape(b.Gather(b.reshape(x, -1), b.arange(count) * (count + 1)), sizes)


def _band(b: Builder, k: Val | None, align: str | None, op_type: str) -> diagonals.Band:
    return diagonals.Band(b, k, align or ("RIGHT_LEFT" if op_type.endswith("V3") else "LEFT_LEFT"))


@op("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(
    b: Builder,
    x: Val,
    k: Val | None = None,
    rows: Val | None = None,
    columns: Val | None = None,
    fill: Val | None = None,
    *,
    align: str | None = None,
    op_type: str,
) -> Val:
    return diagonals.diag_embed(b, x, _band(b, k, align, op_type), rows, columns, fill)


@op("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(
    b: Builder, x: Val, packed: Val, k: Val | None = None, *, align: str | None = None, op_type: str
) -> Val:
    return diagonals.fill_diagonal(b, x, packed, _band(b, k, align, op_type))


@op("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def matrix_diag_part(
    b: Builder,
    x: Val,
    k: Val | None = None,
    fill: Val | None = None,
    *,
    align: str | None = None,
    op_type: str,
) -> Val:
    return diagonals.diagonal(b, x, _band(b, k, align, op_type), fill)

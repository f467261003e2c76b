"""Matrix products, diagonals and bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, DataType, Val
from modelport.ops import einsum
from modelport.ops.layout import with_rank
from modelport.ops.rearranging import keep_band
from modelport.sources.tensorflow.interpreter import Interpreter, op
from modelport.sources.tensorflow.ops.fusion import apply_fused

_GRADIENT_HINTS = ("grad_a", "grad_b", "grad_x", "grad_y")


@op("MatMul", harmless=_GRADIENT_HINTS)
def matmul(
    b: Builder, x: Val, y: Val, *, transpose_a: bool = False, transpose_b: bool = False
) -> Val:
    return einsum.matmul(b, with_rank(b, x, 2), with_rank(b, y, 2), transpose_a, transpose_b)


@op("SparseMatMul", harmless=("a_is_sparse", "b_is_sparse"))
def matmul_with_many_zeros(
    b: Builder, x: Val, y: Val, *, transpose_a: bool = False, transpose_b: bool = False
) -> Val:
    x, y = b.cast(x, FLOAT), b.cast(y, FLOAT)
    return matmul(b, x, y, transpose_a=transpose_a, transpose_b=transpose_b)


@op("_FusedMatMul", harmless=("num_args", *_GRADIENT_HINTS))
def fused_matmul(
    b: Builder,
    x: Val,
    y: Val,
    *args: Val,
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Val:
    product = matmul(b, x, y, transpose_a=transpose_a, transpose_b=transpose_b)
    return apply_fused(b, product, args, fused_ops, epsilon, leakyrelu_alpha)


@op("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", harmless=_GRADIENT_HINTS)
def batch_matmul(
    b: Builder,
    x: Val,
    y: Val,
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    Tout: DataType | None = None,
) -> Val:
    if Tout is not None:
        x, y = b.cast(x, Tout), b.cast(y, Tout)
    return einsum.matmul(b, x, y, adj_x, adj_y)


@op("Einsum", "XlaEinsum")
def einsum_(b: Builder, *inputs: Val, equation: str) -> Val:
    return einsum.einsum(b, equation, inputs)


@op("Cross")
def cross(b: Builder, x: Val, y: Val) -> Val:
    def turned(v: Val, by: int) -> Val:
        return b.Gather(v, [(i + by) % 3 for i in range(3)], axis=-1)

    return turned(x, 1) * turned(y, 2) - turned(x, 2) * turned(y, 1)


@op("MatrixDeterminant")
def determinant(b: Builder, x: Val) -> Val:
    return b.Det(x)


@op("MatrixInverse")
def inverse(b: Builder, x: Val, *, adjoint: bool = False, graph: Interpreter) -> Val:
    x = einsum.swap_last_axes(b, x) if adjoint else x
    return b.declare(
        b.node("Inverse", x, domain=graph.require_extra("com.microsoft"))[0], x.dtype, x.shape
    )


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


class _Band:
    """Diagonals `low` to `high` of a matrix, packed as rows from the highest down."""

    def __init__(self, b: Builder, k: Val | None, align: str | None, op_type: str) -> None:
        self.b = b
        bounds = b.vector(0 if k is None else k)
        self.low, self.high = bounds[0], bounds[-1]
        if bounds.shape != (1,) and not bounds.is_const:
            raise Refusal("a range of diagonals must be constant, since it decides the rank")
        self.is_single = bounds.shape == (1,) or self.low.const == self.high.const
        self.align = align or ("RIGHT_LEFT" if op_type.endswith("V3") else "LEFT_LEFT")

    def length(self, diagonal: Val, rows: Val, columns: Val) -> Val:
        b = self.b
        return b.Min(rows + b.Min(diagonal, 0), columns - b.Max(diagonal, 0))

    def longest(self, rows: Val, columns: Val) -> Val:
        b = self.b
        return b.Min(rows + b.Min(self.high, 0), columns - b.Max(self.low, 0))

    def offset(self, diagonal: Val, rows: Val, columns: Val) -> Val:
        """Where in its row a diagonal starts."""
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        slack = self.longest(rows, columns) - self.length(diagonal, rows, columns)
        return self.b.Where(((diagonal >= 0) & above) | ((diagonal <= 0) & below), slack, 0)

    def unpack(self, packed: Val, rows: Val, columns: Val, elsewhere: Any) -> Val:
        b = self.b
        row, column = b.unsqueeze(b.arange(rows), [1]), b.arange(columns)
        diagonal = column - row
        inside = (diagonal >= self.low) & (diagonal <= self.high)
        place = (
            (self.high - diagonal) * b.dim(packed, -1)
            + b.Min(row, column)
            + self.offset(diagonal, rows, columns)
        )
        flat = packed if self.is_single else _last_two_merged(b, packed)
        return b.Where(inside, b.Gather(flat, b.Where(inside, place, 0), axis=-1), elsewhere)


def _last_two_merged(b: Builder, x: Val) -> Val:
    return b.reshape(x, b.shape(x, 0, -2), b.dim(x, -2) * b.dim(x, -1))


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
    band, length = _Band(b, k, align, op_type), b.dim(x, -1)
    least_rows, least_columns = length - b.Min(band.high, 0), length + b.Max(band.low, 0)
    m, n = (b.vector(-1 if size is None else size) for size in (rows, columns))
    square, side = (m < 0) & (n < 0), b.Max(least_rows, least_columns)
    m, n = (
        b.Where(square, side, b.Where(size < 0, least, size))
        for size, least in ((m, least_rows), (n, least_columns))
    )
    return band.unpack(x, m, n, 0 if fill is None else fill)


@op("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def matrix_set_diag(
    b: Builder, x: Val, packed: Val, k: Val | None = None, *, align: str | None = None, op_type: str
) -> Val:
    return _Band(b, k, align, op_type).unpack(packed, b.dim(x, -2), b.dim(x, -1), x)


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
    band, rows, columns = _Band(b, k, align, op_type), b.dim(x, -2), b.dim(x, -1)
    diagonal = (
        band.high if band.is_single else b.unsqueeze(b.Range(band.high, band.low - 1, -1), [1])
    )
    along = b.arange(band.longest(rows, columns)) - band.offset(diagonal, rows, columns)
    inside = (along >= 0) & (along < band.length(diagonal, rows, columns))
    place = (along - b.Min(diagonal, 0)) * columns + along + b.Max(diagonal, 0)
    picked = b.Gather(_last_two_merged(b, x), b.Where(inside, place, 0), axis=-1)
    return picked if band.is_single else b.Where(inside, picked, 0 if fill is None else fill)

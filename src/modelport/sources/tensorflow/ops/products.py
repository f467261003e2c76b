"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import FLOAT, Builder, DataType, Val
from modelport.ops import einsum
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op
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

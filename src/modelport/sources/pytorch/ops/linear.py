"""Matrix products and attention."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from modelport.ir import Builder, DataType, Val
from modelport.ops import attention, einsum, linalg
from modelport.ops.axes import axis_of
from modelport.sources.pytorch.ops.common import TRAINING, Number, aten, cast, fixed
from modelport.sources.pytorch.ops.elementwise import scaled


@aten("linear")
def linear(b: Builder, x: Val, weight: Val, bias: Val | None = None, *, dtype: DataType) -> Val:
    y = einsum.matmul(b, b.cast(x, dtype), b.cast(weight, dtype), transpose_y=weight.rank == 2)
    return y if bias is None else y + b.cast(bias, dtype)


@aten("matmul", "linalg_matmul", "mm", "bmm", "mv", "dot", "vdot")
def matmul(b: Builder, x: Val, y: Val, *, dtype: DataType) -> Val:
    return b.cast(x, dtype) @ b.cast(y, dtype)


@aten("addmm", "addmv", "baddbmm")
def addmm(
    b: Builder, bias: Val, x: Val, y: Val, *, beta: Number = 1, alpha: Number = 1, dtype: DataType
) -> Val:
    product = scaled(b, matmul(b, x, y, dtype=dtype), alpha, dtype)
    return product if beta == 0 else product + scaled(b, bias, beta, dtype)


@aten("outer", "ger")
def outer(b: Builder, x: Val, y: Val, *, dtype: DataType) -> Val:
    return linalg.outer(b, b.cast(x, dtype), b.cast(y, dtype))


@aten("addbmm")
def addbmm(
    b: Builder, bias: Val, x: Val, y: Val, *, beta: Number = 1, alpha: Number = 1, dtype: DataType
) -> Val:
    rows = b.reshape(b.move_axis(x, 0, 1), b.dim(x, 1), -1)
    return addmm(b, bias, rows, b.Flatten(y, axis=2), beta=beta, alpha=alpha, dtype=dtype)


@aten("addr")
def addr(
    b: Builder, bias: Val, x: Val, y: Val, *, beta: Number = 1, alpha: Number = 1, dtype: DataType
) -> Val:
    return addmm(b, bias, x[:, None], y[None], beta=beta, alpha=alpha, dtype=dtype)


@aten("inner")
def inner(b: Builder, x: Val, y: Val, *, dtype: DataType) -> Val:
    return linalg.inner(b, b.cast(x, dtype), b.cast(y, dtype))


@aten("linalg_vecdot")
def vecdot(b: Builder, x: Val, y: Val, *, dim: int = -1) -> Val:
    return b.ReduceSum(x * y, [dim], keepdims=0)


@aten("linalg_multi_dot")
def multi_dot(b: Builder, tensors: Sequence[Val]) -> Val:
    return reduce(b.MatMul, tensors)


@aten("kron")
def kron(b: Builder, x: Val, y: Val, *, dtype: DataType) -> Val:
    rank = max(x.rank, y.rank)
    x, y = (b.unsqueeze(b.cast(v, dtype), range(rank - v.rank)) for v in (x, y))
    product = b.unsqueeze(x, range(1, 2 * rank, 2)) * b.unsqueeze(y, range(0, 2 * rank, 2))
    return b.reshape(product, b.shape(x) * b.shape(y))


@aten("bilinear")
def bilinear(b: Builder, x: Val, y: Val, weight: Val, bias: Val | None = None) -> Val:
    half = einsum.einsum(b, "...i,oij->...oj", [x, weight])
    result = einsum.einsum(b, "...oj,...j->...o", [half, y])
    return result if bias is None else result + bias


@aten("einsum", harmless=["path"])
def einsum_(b: Builder, equation: str, tensors: Sequence[Val], *, dtype: DataType) -> Val:
    return einsum.einsum(b, equation, [b.cast(x, dtype) for x in tensors])


@aten("tensordot")
def tensordot(b: Builder, x: Val, y: Val, own: Sequence[int], other: Sequence[int]) -> Val:
    return linalg.tensordot(b, x, y, own, other)


@aten("linalg_cross")
def linalg_cross(b: Builder, x: Val, y: Val, *, dim: int = -1) -> Val:
    return linalg.cross(b, x, y, dim)


@aten("cross")
def cross(b: Builder, x: Val, y: Val, dim: int | None = None) -> Val:
    return linalg_cross(b, x, y, dim=x.dims.index(3) if dim is None else axis_of(x, dim))


@aten("scaled_dot_product_attention", harmless=["enable_gqa"])
def scaled_dot_product_attention(
    b: Builder,
    query: Val,
    key: Val,
    value: Val,
    mask: Val | None = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: Any = None,
    dtype: DataType,
) -> Val:
    query, key, value = (b.cast(x, dtype) for x in (query, key, value))
    if mask is not None and mask.dtype.is_floating_point():
        mask = b.cast(mask, dtype)
    if isinstance(scale, Val):
        query, scale = query * cast(b, scale, dtype), 1.0
    if dropout:
        b.note(f"Attention's dropout is left out at inference. {TRAINING}")
    return attention.scaled_dot_product_attention(
        b,
        query,
        key,
        value,
        mask,
        scale=scale,
        is_causal=fixed(is_causal, "whether it is causal"),
        dropout=dropout,
        zero_if_all_masked=True,
    )


@aten("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    b: Builder,
    query: Val,
    key: Val,
    value: Val,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Val | None = None,
    scale: float | None = None,
) -> list[Val | None]:
    y = scaled_dot_product_attention(
        b, query, key, value, attn_mask, dropout, is_causal, scale=scale, dtype=query.dtype
    )
    return [y, None]

"""New tensors, copies and casts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import DOUBLE, INT64, Builder, DataType, Val
from modelport.ops import ranges
from modelport.ops.arithmetic import overflowing_cast
from modelport.ops.attention import distances
from modelport.ops.training import stop_gradient
from modelport.sources.pytorch.ops.common import Number, aten, cast, common_type

Sizes = Sequence[Number]


@aten("alias", "alias_copy", "clone", "lift_fresh_copy")
@aten("contiguous", "positive", "resolve_conj", "resolve_neg")
def same(b: Builder, x: Val) -> Val:
    return x


@aten("detach", "detach_copy")
def detach(b: Builder, x: Val) -> Val:
    return stop_gradient(b, x)


@aten("to", "_to_copy", "type_as", harmless=["copy"])
def to(b: Builder, x: Val, *how: Any, dtype: DataType) -> Val:
    saturates = dtype == DataType.FLOAT8E4M3FN
    return b.cast(x, dtype) if saturates else overflowing_cast(b, x, dtype)


@aten("copy")
def copy(b: Builder, x: Val, source: Any, non_blocking: bool = False) -> Val:
    return broadcast_like(b, cast(b, source, x.dtype), x)


def broadcast_like(b: Builder, x: Val, like: Val) -> Val:
    if x.rank > like.rank:
        x = b.squeeze(x, range(x.rank - like.rank))
    return x if x.shape == like.shape else b.Expand(x, b.shape(like))


@aten("full")
def full(b: Builder, sizes: Sizes | Val, value: Any, *, dtype: DataType) -> Val:
    return b.full(sizes, cast(b, value, dtype))


@aten("zeros", "empty")
def zeros(b: Builder, sizes: Sizes, *, dtype: DataType) -> Val:
    return full(b, sizes, 0, dtype=dtype)


@aten("empty_strided", "empty_permuted")
def empty_strided(b: Builder, sizes: Sizes, order: Sizes, *, dtype: DataType) -> Val:
    return full(b, sizes, 0, dtype=dtype)


@aten("ones")
def ones(b: Builder, sizes: Sizes, *, dtype: DataType) -> Val:
    return full(b, sizes, 1, dtype=dtype)


@aten("full_like", "fill")
def full_like(b: Builder, x: Val, value: Any, *, dtype: DataType) -> Val:
    return full(b, b.shape(x), value, dtype=dtype)


@aten("zeros_like", "empty_like", "zero")
def zeros_like(b: Builder, x: Val, *, dtype: DataType) -> Val:
    return full_like(b, x, 0, dtype=dtype)


@aten("ones_like")
def ones_like(b: Builder, x: Val, *, dtype: DataType) -> Val:
    return full_like(b, x, 1, dtype=dtype)


@aten("new_full")
def new_full(b: Builder, x: Val, sizes: Sizes, value: Any, *, dtype: DataType) -> Val:
    return full(b, sizes, value, dtype=dtype)


@aten("new_zeros", "new_empty")
def new_zeros(b: Builder, x: Val, sizes: Sizes, *, dtype: DataType) -> Val:
    return full(b, sizes, 0, dtype=dtype)


@aten("new_ones")
def new_ones(b: Builder, x: Val, sizes: Sizes, *, dtype: DataType) -> Val:
    return full(b, sizes, 1, dtype=dtype)


@aten("scalar_tensor")
def scalar_tensor(b: Builder, value: Number, *, dtype: DataType) -> Val:
    return cast(b, value, dtype)


@aten("arange")
def arange(b: Builder, first: Number, end: Any = None, step: Number = 1, *, dtype: DataType) -> Val:
    """PyTorch counts the steps in doubles, or in int64."""
    bounds = (0, first, step) if end is None else (first, end, step)
    wide = DOUBLE if common_type(*bounds).is_floating_point() and dtype != INT64 else INT64
    return b.cast(ranges.arange(b, *(cast(b, bound, wide) for bound in bounds)), dtype)


@aten("linspace")
def linspace(b: Builder, start: Number, end: Number, steps: Number, *, dtype: DataType) -> Val:
    wide = dtype if dtype.is_floating_point() else DOUBLE
    first, last = (b.cast(cast(b, bound, wide), DOUBLE) for bound in (start, end))
    return b.cast(ranges.linspace(b, first, last, cast(b, steps, INT64)), dtype)


@aten("eye")
def eye(b: Builder, rows: Number, columns: Number | None = None, *, dtype: DataType) -> Val:
    counts = (cast(b, count, INT64) for count in (rows, rows if columns is None else columns))
    return b.cast(b.Equal(distances(b, *counts), 0), dtype)


@aten("logspace")
def logspace(
    b: Builder, start: Number, end: Number, steps: Number, base: float = 10.0, *, dtype: DataType
) -> Val:
    exponents = linspace(b, start, end, steps, dtype=DOUBLE)
    return b.cast(b.Pow(b.const(base, DOUBLE), exponents), dtype)


@aten("tril_indices", "triu_indices")
def triangle_indices(
    b: Builder, rows: Number, columns: Number, offset: Number = 0, *, op_type: str, dtype: DataType
) -> Val:
    below = distances(b, cast(b, rows, INT64), cast(b, columns, INT64)) + cast(b, offset, INT64)
    return b.cast(b.NonZero(below >= 0 if "tril" in op_type else below <= 0), dtype)

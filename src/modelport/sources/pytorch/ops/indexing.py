"""Operators that read by index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT64, UINT8, Builder, DataType, Val
from modelport.ir.types import INT64_MAX, Dim
from modelport.ops import (
    advanced_indexing,
    diagonals,
    gathering,
    reduction,
    searching,
    segments,
    shapes,
)
from modelport.ops.axes import along, axis_of, in_order
from modelport.ops.training import PADDING_ROWS
from modelport.sources.pytorch.graph import TensorType
from modelport.sources.pytorch.memory import memory_order
from modelport.sources.pytorch.ops.common import Number, aten, cast, fixed, promoted
from modelport.sources.pytorch.ops.shapes import movedim

Bound = Number | None


@aten("slice", "slice_copy")
def slice_(
    b: Builder, x: Val, dim: int = 0, start: Bound = None, end: Bound = None, step: Number = 1
) -> Val:
    return along(x, dim, slice(start, None if end == INT64_MAX else end, step))


@aten("select", "select_copy")
def select(b: Builder, x: Val, dim: int, index: Number) -> Val:
    return along(x, dim, index)


@aten("narrow", "narrow_copy")
def narrow(b: Builder, x: Val, dim: int, start: Number, length: Number) -> Val:
    first = b.vector(start)
    first = (
        first
        if isinstance(start, int) and start >= 0
        else b.Where(first < 0, first + b.dim(x, dim), first)
    )
    return b.slice(x, first, first + b.vector(length), dim)


def key_of(b: Builder, indices: Sequence[Val | None]) -> list[Val | None]:
    """Bytes are an old way to write a mask."""
    return [b.cast(x, BOOL) if x is not None and x.dtype == UINT8 else x for x in indices]


@aten("index", "_unsafe_index")
def index(b: Builder, x: Val, indices: Sequence[Val | None]) -> Val:
    return advanced_indexing.take(b, x, key_of(b, indices))


@aten("index_select")
def index_select(b: Builder, x: Val, dim: int, indices: Val) -> Val:
    return gathering.gather(b, x, indices if indices.rank else indices[None], dim) if x.rank else x


@aten("embedding")
def embedding(
    b: Builder, weight: Val, indices: Val, padding_index: int = -1, *for_gradients: Any
) -> Val:
    rows = gathering.gather(b, weight, indices)
    is_padded = padding_index >= 0 and weight.kind != "buffer"
    return PADDING_ROWS(b, rows, indices, index=padding_index) if is_padded else rows


@aten("embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    b: Builder,
    weight: Val,
    indices: Val,
    offsets: Val,
    scale_gradient: bool = False,
    mode: int = 0,
    is_sparse: bool = False,
    factors: Val | None = None,
    has_last_offset: bool = False,
    padding_index: int | None = None,
    *,
    op_type: str,
) -> list[Val | None]:
    count = b.dim(offsets, 0) - int(has_last_offset)
    bags = (
        searching.searchsorted(b, b.cast(offsets, INT64), b.arange(b.dim(indices, 0)), "right") - 1
    )
    bags = b.Where(bags < count, bags, -1)
    if padding_index is not None and (padding_index >= 0 or op_type == "aten::embedding_bag"):
        bags = b.Where(b.Equal(indices, padding_index % weight.size(0)), -1, bags)
    rows = gathering.gather(b, weight, indices)
    rows = rows if factors is None else rows * factors[:, None]
    summaries: list[segments.Summary] = ["add", "mean", "max"]
    return [segments.summarize(b, rows, bags, summaries[mode], count), None, None, None]


@aten("gather", harmless=["sparse_grad"])
def gather(b: Builder, x: Val, dim: int, indices: Val) -> Val:
    y = b.GatherElements(*(v if v.rank else v[None] for v in (x, indices)), axis=dim)
    return y if indices.rank else b.scalar(y)


@aten("take")
def take(b: Builder, x: Val, indices: Val) -> Val:
    return gathering.gather(b, b.reshape(x, -1), indices)


@aten("take_along_dim")
def take_along_dim(b: Builder, x: Val, indices: Val, dim: int | None = None) -> Val:
    if dim is None:
        return take(b, x, b.reshape(indices, -1))
    return gathering.take_along_axis(b, x, indices, dim)


@aten("masked_select")
def masked_select(b: Builder, x: Val, mask: Val) -> Val:
    x = b.Expand(x, b.shape(mask))
    return index(b, b.reshape(x, -1), [b.reshape(b.Expand(mask, b.shape(x)), -1)])


@aten("nonzero", "argwhere")
def nonzero(b: Builder, x: Val) -> Val:
    return gathering.argwhere(b, x) if x.rank else gathering.argwhere(b, x[None])[:, :0]


@aten("nonzero_static")
def nonzero_static(b: Builder, x: Val, *, size: int | Val, fill_value: int = -1) -> Val:
    places = nonzero(b, x)
    y = b.pad(places, [0], b.vector(size), axes=[0], value=fill_value)
    return b.slice(y, 0, size, 0)


@aten("nonzero_numpy", "where.default")
def nonzero_by_axis(b: Builder, x: Val) -> list[Val]:
    return list(b.NonZero(x if x.rank else x[None]))


@aten("one_hot")
def one_hot(b: Builder, x: Val, classes: int | Val = -1) -> Val:
    depth = b.ReduceMax(x, keepdims=0) + 1 if classes == -1 else classes
    return gathering.one_hot(b, x, depth, b.const(1), b.const(0))


@aten("repeat_interleave", harmless=["output_size"])
def repeat_interleave(b: Builder, x: Val, repeats: Any = None, dim: int | None = None) -> Val:
    if repeats is None:
        x, repeats = b.arange(b.dim(x, 0)), x
    return shapes.repeat(b, x, b.const(repeats), dim)


@aten("unfold", "unfold_copy")
def unfold(b: Builder, x: Val, dim: int, size: int, step: int) -> Val:
    windows = gathering.sliding_windows(b, x, dim, fixed(size, "its size"), fixed(step, "its step"))
    return b.move_axis(windows, axis_of(x, dim) + 1, -1)


@aten("as_strided", "as_strided_copy")
def as_strided(
    b: Builder,
    x: Val,
    sizes: Sequence[Number],
    strides: Sequence[Number],
    offset: Bound = None,
    *,
    source_type: TensorType,
    result_shape: list[Dim],
) -> Val:
    order = memory_order(source_type)
    if order is None or (offset is not None and source_type.offset != 0):
        raise Refusal("it reads the memory around its input. Give it a copy, with clone().")
    # After global pooling, PyTorch changes only the strides of axes of size 1.
    pairs = zip(strides, source_type.sizes, source_type.strides, strict=False)
    is_same = all(own == 1 or step == own_step for step, own, own_step in pairs)
    if is_same and not offset and x.dims == tuple(result_shape):
        return x
    places = cast(b, offset or 0, INT64)
    for size, stride in zip(sizes, strides, strict=True):
        places = places[..., None] + b.arange(size) * cast(b, stride, INT64)
    return take(b, b.transpose(x, order), places)


@aten("diagonal", "diagonal_copy")
def diagonal(b: Builder, x: Val, offset: int = 0, one: int = 0, other: int = 1) -> Val:
    matrices = movedim(b, x, [one, other], [-2, -1])
    return diagonals.diagonal(b, matrices, diagonals.Band(b, b.const(offset)))


@aten("diag_embed")
def diag_embed(b: Builder, x: Val, offset: int = 0, one: int = -2, other: int = -1) -> Val:
    matrices = diagonals.diag_embed(b, x, diagonals.Band(b, b.const(offset)))
    return movedim(b, matrices, [-2, -1], [one, other])


@aten("diagonal_scatter")
def diagonal_scatter(
    b: Builder, x: Val, values: Val, offset: int = 0, one: int = 0, other: int = 1
) -> Val:
    pair, band = [axis_of(x, one), axis_of(x, other)], diagonals.Band(b, b.const(offset))
    order = [*(axis for axis in range(x.rank) if axis not in pair), *pair]
    return in_order(
        b, x, order, lambda m: diagonals.fill_diagonal(b, m, b.cast(values, x.dtype), band)
    )


@aten("diag")
def diag(b: Builder, x: Val, offset: int = 0) -> Val:
    return diag_embed(b, x, offset) if x.rank == 1 else diagonal(b, x, offset)


@aten("diagflat")
def diagflat(b: Builder, x: Val, offset: int = 0) -> Val:
    return diag_embed(b, b.reshape(x, -1), offset)


@aten("linalg_diagonal")
def linalg_diagonal(b: Builder, x: Val, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Val:
    return diagonal(b, x, offset, dim1, dim2)


@aten("trace")
def trace(b: Builder, x: Val, *, dtype: DataType) -> Val:
    return b.ReduceSum(b.cast(diagonal(b, x), dtype), keepdims=0)


@aten("searchsorted")
def searchsorted(
    b: Builder,
    edges: Val,
    x: Any,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Val | None = None,
    out_int32: bool = False,
) -> Val:
    edges, x = promoted(b, edges if sorter is None else gather(b, edges, -1, sorter), x)
    rows = edges if edges.rank == 1 else b.unsqueeze(edges, [-2])
    return searching.searchsorted(b, rows, x, "right" if right or side == "right" else "left")


@aten("bucketize", harmless=["out_int32"])
def bucketize(b: Builder, x: Any, edges: Val, *, right: bool = False) -> Val:
    return searchsorted(b, edges, x, right=right)


@aten("isin", harmless=["assume_unique"])
def isin(b: Builder, x: Any, candidates: Any, *, invert: bool = False) -> Val:
    x, candidates = promoted(b, x, candidates)
    found = reduction.any_(b, b.Equal(x[..., None], b.reshape(candidates, -1)), [-1])
    return ~found if invert else found

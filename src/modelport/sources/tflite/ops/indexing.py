"""Operators that pick or write elements by index."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import INT64, STRING, UINT8, Builder, Val
from modelport.ops import diagonals, gathering, rearranging, scattering, segments
from modelport.ops.lookup import find
from modelport.sources.tflite.interpreter import op


@op("GATHER")
def gather(b: Builder, x: Val, indices: Val, *, axis: int = 0, batch_dims: int = 0) -> Val:
    if axis == batch_dims == 0:
        return b.Gather(x, indices)
    return gathering.gather(b, x, indices, axis, batch_dims)


@op("EMBEDDING_LOOKUP")
def embedding_lookup(b: Builder, ids: Val, table: Val) -> Val:
    return b.Gather(table, ids)


@op("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(
    b: Builder,
    ids: Val,
    indices: Val,
    dense_shape: Val,
    weights: Val,
    table: Val,
    *,
    combiner: int = 0,
) -> Val:
    """The combiner is a sum (0), a mean (1), or a sum over the root of the squared weights (2)."""
    if combiner not in (0, 1, 2):
        raise Refusal(f"the combiner {combiner} is unknown")
    sizes = b.vector(dense_shape)[: indices.size(1) - 1]
    buckets, count = gathering.ravel_multi_index(b, indices[:, :-1], sizes), b.ReduceProd(sizes)
    weights = b.unsqueeze(weights, range(1, table.rank))

    def total(values: Val) -> Val:
        return segments.segment_reduce(b, values, buckets, count, "add")

    y = total(b.Gather(table, ids) * weights)
    if combiner:
        divisor = total(weights) if combiner == 1 else b.Sqrt(total(weights * weights))
        y = b.Where(total(weights * 0 + 1) > 0, y / divisor, 0)
    return b.reshape(y, sizes, b.shape(table, 1))


@op("HASHTABLE_LOOKUP")
def hashtable_lookup(b: Builder, wanted: Val, keys: Val, values: Val) -> list[Val]:
    if keys.is_const:
        places = find(b, wanted, keys.require_const("its keys"))
    else:
        matches = b.cast(b.Equal(b.unsqueeze(wanted, [1]), keys), INT64)
        places = b.ReduceMax(matches * (b.arange(b.dim(keys, 0)) + 1), [1], keepdims=0) - 1
    hits = places >= 0
    blank = b.const("" if values.dtype == STRING else 0, values.dtype)
    found = b.Where(b.unsqueeze(hits, range(1, values.rank)), b.Gather(values, places), blank)
    return [found, b.cast(hits, UINT8)]


@op("ONE_HOT")
def one_hot(b: Builder, indices: Val, depth: Val, on: Val, off: Val, *, axis: int = 0) -> Val:
    return gathering.one_hot(b, indices, depth, b.scalar(on), b.scalar(off), axis)


@op("SPARSE_TO_DENSE")
def sparse_to_dense(b: Builder, indices: Val, shape: Val, values: Val, default: Val) -> Val:
    return scattering.sparse_to_dense(b, indices, shape, values, b.scalar(default))


@op("GATHER_ND")
def gather_nd(b: Builder, x: Val, indices: Val) -> Val:
    return b.GatherND(x, indices)


@op("SCATTER_ND")
def scatter_nd(b: Builder, indices: Val, updates: Val, shape: Val) -> Val:
    return scattering.scatter_nd(b, b.full(shape, 0, updates.dtype), indices, updates, "add")


@op("MATRIX_DIAG")
def matrix_diag(b: Builder, x: Val) -> Val:
    return diagonals.diag_embed(b, x, diagonals.Band(b))


@op("MATRIX_SET_DIAG")
def matrix_set_diag(b: Builder, x: Val, diagonal: Val) -> Val:
    return diagonals.fill_diagonal(b, x, diagonal, diagonals.Band(b))


op("DYNAMIC_UPDATE_SLICE")(rearranging.dynamic_update_slice)
op("WHERE")(gathering.argwhere)

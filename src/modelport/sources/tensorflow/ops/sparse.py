"""Sparse tensors, which are indices, values and a shape."""

from __future__ import annotations

from modelport.ir import BOOL, Builder, Val
from modelport.ops import einsum, gathering, scattering, segments, sorting
from modelport.ops.layout import with_rank
from modelport.sources.tensorflow.interpreter import op

op("SparseToDense", harmless=["validate_indices"])(scattering.sparse_to_dense)


def _flat(b: Builder, indices: Val, sizes: Val) -> Val:
    return b.ReduceSum(indices * gathering.row_major_strides(b, sizes), [1], keepdims=0)


@op("SparseReshape")
def reshape(b: Builder, indices: Val, sizes: Val, wanted: Val) -> list[Val]:
    rest = b.ReduceProd(sizes) / b.Max(b.ReduceProd(b.Abs(wanted)), 1)
    target = b.Where(wanted < 0, rest, wanted)
    places = b.unsqueeze(_flat(b, indices, sizes), [1]) / b.Max(
        gathering.row_major_strides(b, target), 1
    )
    return [b.Mod(places, b.Max(target, 1)), target]


@op("SparseReorder")
def reorder(b: Builder, indices: Val, values: Val, sizes: Val) -> list[Val]:
    order = sorting.argsort(b, _flat(b, indices, sizes))
    return [b.Gather(indices, order), b.Gather(values, order)]


@op("SparseFillEmptyRows")
def fill_empty_rows(b: Builder, indices: Val, values: Val, sizes: Val, default: Val) -> list[Val]:
    rows = with_rank(b, indices, 2)[:, 0]
    is_empty = b.ScatterElements(
        b.full(sizes[:1], True, BOOL), rows, b.full(b.shape(rows), False, BOOL)
    )
    added = gathering.true_places(b, is_empty)
    fillers = b.pad(b.unsqueeze(added, [1]), [0], b.dim(indices, 1) - 1, axes=[1])
    order = sorting.argsort(b, b.concat([rows, added]))
    moved_to = b.ScatterElements(order, order, b.arange(b.dim(order, 0)))[: b.dim(rows, 0)]
    filled = b.concat([values, b.full(b.shape(added), default)])
    return [
        b.Gather(b.concat([indices, fillers]), order),
        b.Gather(filled, order),
        is_empty,
        moved_to,
    ]


@op("SparseTensorDenseMatMul")
def matmul(
    b: Builder,
    indices: Val,
    values: Val,
    sizes: Val,
    dense: Val,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Val:
    dense = (
        einsum.swap_last_axes(b, with_rank(b, dense, 2)) if adjoint_b else with_rank(b, dense, 2)
    )
    indices, kept = with_rank(b, indices, 2), int(adjoint_a)
    terms = b.Gather(dense, indices[:, 1 - kept]) * b.unsqueeze(values, [1])
    return segments.segment_reduce(b, terms, indices[:, kept], sizes[kept], "add")

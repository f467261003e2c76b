"""Sparse tensors, which are indices, values and a shape."""

from __future__ import annotations

from modelport.ir import BOOL, INT64, Builder, Val
from modelport.ir.types import INT64_MAX
from modelport.ops import assertion, einsum, gathering, scattering, segments, sorting
from modelport.ops.layout import with_rank
from modelport.ops.reduction import all_, any_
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


@op("SparseSlice")
def slice_(b: Builder, indices: Val, values: Val, sizes: Val, start: Val, size: Val) -> list[Val]:
    moved = with_rank(b, indices, 2) - start
    kept = gathering.true_places(b, all_(b, (moved >= 0) & (moved < size), [1]))
    return [b.Gather(moved, kept), b.Gather(values, kept), b.Max(b.Min(size, sizes - start), 0)]


def _is_axis(b: Builder, sizes: Val, axis: int | Val) -> Val:
    rank = b.dim(sizes, 0)
    return b.Equal(b.arange(rank), b.Mod(b.vector(axis), rank))


@op("SparseSplit")
def split(
    b: Builder, axis: Val, indices: Val, values: Val, sizes: Val, *, num_split: int
) -> list[Val]:
    """The first parts take one more, if the size does not divide."""
    is_axis, least, rest = _is_axis(b, sizes, axis), sizes / num_split, b.Mod(sizes, num_split)
    parts = [
        slice_(
            b,
            indices,
            values,
            sizes,
            b.Where(is_axis, least * index + b.Min(rest, index), 0),
            b.Where(is_axis, least + b.cast(rest > index, INT64), sizes),
        )
        for index in range(num_split)
    ]
    return [y for outputs in zip(*parts, strict=True) for y in outputs]


@op("SparseConcat")
def concat(b: Builder, *inputs: Val, concat_dim: int, N: int) -> list[Val]:
    indices, values, shapes = inputs[:N], inputs[N : 2 * N], inputs[2 * N :]
    is_axis = _is_axis(b, shapes[0], concat_dim)
    offsets = b.CumSum(b.Where(is_axis, b.stack(shapes), 0), 0, exclusive=1)
    moved = b.concat([with_rank(b, x, 2) + offsets[i] for i, x in enumerate(indices)])
    sizes = b.Where(is_axis, offsets[-1] + shapes[-1], shapes[0])
    return [*reorder(b, moved, b.concat(values), sizes), sizes]


@op("SparseAdd", harmless=["Treal"])
def add(b: Builder, *inputs: Val) -> list[Val]:
    """Two tensors, and the least size of a sum that is kept."""
    one, one_values, sizes, other, other_values, _, threshold = inputs
    indices = with_rank(b, b.concat([one, other]), 2)
    _, firsts, groups, counts = b.node("Unique", _flat(b, indices, sizes), outputs=4)
    values = b.concat([one_values, other_values])
    sums = segments.segment_reduce(b, values, b.vector(groups), b.dim(counts, 0), "add")
    kept = gathering.true_places(b, (counts < 2) | (b.Abs(sums) >= threshold))
    return [b.Gather(indices, b.Gather(firsts, kept)), b.Gather(sums, kept), sizes]


@op("SparseTensorDenseAdd")
def add_to_dense(b: Builder, indices: Val, values: Val, sizes: Val, dense: Val) -> Val:
    places = _flat(b, b.cast(with_rank(b, indices, 2), INT64), b.vector(sizes))
    sums = scattering.scatter_rows(b, b.reshape(dense, -1), places, values, "add")
    return b.reshape(sums, b.shape(dense))


@op("SparseDenseCwiseAdd", "SparseDenseCwiseDiv", "SparseDenseCwiseMul")
def with_dense(
    b: Builder, indices: Val, values: Val, sizes: Val, dense: Val, *, op_type: str
) -> Val:
    own = b.pad(b.shape(dense), b.dim(sizes, 0) - dense.rank, [0], value=1)
    places = _flat(b, b.Min(with_rank(b, indices, 2), own - 1), own)
    return b.node(op_type[-3:], values, b.Gather(b.reshape(dense, -1), places))[0]


@op("SparseReduceMax", "SparseReduceSum")
def reduce(
    b: Builder,
    indices: Val,
    values: Val,
    sizes: Val,
    axes: Val,
    *,
    keep_dims: bool = False,
    op_type: str,
) -> Val:
    """Only the stored values count, and where there are none the result is 0."""
    rank = b.dim(sizes, 0)
    is_reduced = any_(b, b.Equal(b.Mod(b.vector(axes), rank)[:, None], b.arange(rank)), [0])
    kept = b.Where(is_reduced, 1, sizes)
    groups = _flat(b, b.Where(is_reduced, 0, with_rank(b, indices, 2)), kept)
    how: segments.Summary = "add" if op_type.endswith("Sum") else "max"
    y = segments.summarize(b, with_rank(b, values, 1), groups, how, b.ReduceProd(kept))
    return b.reshape(
        y, kept if keep_dims else b.Gather(sizes, gathering.true_places(b, ~is_reduced))
    )


@op("SparseSoftmax")
def softmax(b: Builder, indices: Val, values: Val, sizes: Val) -> Val:
    """Over the stored values of each row. The result is in the order of the places."""
    indices, values = reorder(b, with_rank(b, indices, 2), with_rank(b, values, 1), sizes)
    rows = b.vector(sorting.unique(b, _flat(b, indices, sizes) / sizes[-1])[1])
    powers = b.Exp(values - b.Gather(segments.summarize(b, values, rows, "max"), rows))
    return powers / b.Gather(segments.summarize(b, powers, rows, "add"), rows)


@op("DenseCountSparseOutput", harmless=["output_type"])
def count(
    b: Builder,
    x: Val,
    weights: Val,
    *,
    binary_output: bool,
    minlength: int = -1,
    maxlength: int = -1,
) -> list[Val]:
    """The weight of each value in each row. Empty `weights` are ones."""
    values = b.vector(x)
    values = assertion.unless(b, any_(b, values < 0, [0]), values)
    kept = gathering.true_places(b, values < (INT64_MAX if maxlength < 0 else maxlength))
    given = b.reshape(weights, -1)[: 0 if binary_output else None]
    amounts = b.Gather(b.pad(given, [0], b.dim(values, 0) - b.dim(given, 0), value=1), kept)
    values = b.Gather(values, kept)
    width = b.ReduceMax(b.vector(max(minlength, 1) - 1, values)) + 1
    width = width if maxlength < 0 else b.vector(maxlength)
    places, _, groups = b.node("Unique", kept / b.dim(x, -1) * width + values, outputs=3)
    sums = segments.segment_reduce(b, amounts, b.vector(groups), b.dim(places, 0), "add")
    sizes = b.vector(b.shape(x, 0, x.rank - 1), width)
    indices = b.stack([places / width, b.Mod(places, width)][-x.rank :], 1)
    return [indices, b.Min(sums, 1) if binary_output else sums, sizes]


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

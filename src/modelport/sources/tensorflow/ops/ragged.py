"""Ragged tensors, which are flat values and the places where their rows split."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, Builder, DataType, Val
from modelport.ops import segments
from modelport.ops.arithmetic import is_float
from modelport.sources.tensorflow.handles import Ragged
from modelport.sources.tensorflow.interpreter import handle_op, op
from modelport.sources.tensorflow.lists import TensorList
from modelport.sources.tensorflow.ops import lists


def splits_of(b: Builder, lengths: Val) -> Val:
    return b.CumSum(b.vector(0, lengths), 0)


def rows_and_columns(b: Builder, splits: Val) -> tuple[Val, Val]:
    """For each value, its row and its place in that row."""
    splits = b.vector(splits)
    starts = segments.segment_reduce(
        b, b.full(b.shape(splits), 1, INT64), splits, splits[-1] + 1, "add"
    )
    rows = b.CumSum(starts, 0)[:-1] - 1
    return rows, b.arange(splits[-1]) - b.Gather(splits, rows)


def _longest(b: Builder, columns: Val) -> Val:
    return b.ReduceMax(b.vector(-1, columns)) + 1


def as_sparse(b: Builder, values: Val, counts: Val) -> list[Val]:
    """The indices, values and shape of a matrix whose rows start with so many values."""
    rows, columns = rows_and_columns(b, splits_of(b, counts))
    return [b.stack([rows, columns], 1), values, b.vector(b.dim(counts, 0), _longest(b, columns))]


@op("RaggedRange")
def ragged_range(
    b: Builder, starts: Val, limits: Val, deltas: Val, *, Tsplits: DataType = INT64
) -> list[Val]:
    sizes = b.shape(b.reshape(starts + limits + deltas, -1))
    starts, limits, deltas = (b.Expand(v, sizes) for v in (starts, limits, deltas))
    span = limits - starts
    counts = b.Ceil(span / deltas) if is_float(span) else (span + deltas - b.Sign(deltas)) / deltas
    splits = splits_of(b, b.Max(b.cast(counts, INT64), 0))
    rows, columns = rows_and_columns(b, splits)
    return [
        b.cast(splits, Tsplits),
        b.Gather(starts, rows) + b.cast(columns, span.dtype) * b.Gather(deltas, rows),
    ]


@op("RaggedGather", harmless=("OUTPUT_RAGGED_RANK", "Tvalues"))
def ragged_gather(b: Builder, *inputs: Val) -> list[Val]:
    *nested, values, indices = inputs
    results = [
        b.arange(b.ReduceProd(b.shape(indices, 0, axis)) + 1) * b.dim(indices, axis)
        for axis in range(1, indices.rank)
    ]
    picked = b.vector(indices)
    for splits in map(b.vector, nested):
        starts = b.Gather(splits, picked)
        results.append(splits_of(b, b.Gather(splits, picked + 1) - starts))
        rows, columns = rows_and_columns(b, results[-1])
        picked = b.Gather(starts, rows) + columns
    return [*(b.cast(splits, nested[0].dtype) for splits in results), b.Gather(values, picked)]


def _coordinates(
    b: Builder, count: Val, levels: Sequence[tuple[Val, Val]]
) -> tuple[Val, list[Val]]:
    """The index of each value in the dense tensor, and that tensor's least sizes."""
    indices, sizes = b.unsqueeze(b.arange(count), [1]), [count]
    for rows, columns in levels:
        indices = b.concat([b.Gather(indices, rows), b.unsqueeze(columns, [1])], 1)
        sizes.append(_longest(b, columns))
    return indices, sizes


@op("RaggedTensorToSparse")
def to_sparse(b: Builder, *inputs: Val) -> list[Val]:
    *nested, values = inputs
    levels = [rows_and_columns(b, splits) for splits in nested]
    for axis in range(1, values.rank):
        cells, size = b.arange(b.ReduceProd(b.shape(values, 0, axis + 1))), b.dim(values, axis)
        levels.append((cells / size, b.Mod(cells, size)))
    indices, sizes = _coordinates(b, b.dim(nested[0], 0) - 1, levels)
    return [indices, b.reshape(values, -1), b.vector(sizes[: len(nested) + 1], b.shape(values, 1))]


@op("RaggedTensorToTensor", harmless=["num_row_partition_tensors"])
def to_tensor(
    b: Builder,
    shape: Val,
    values: Val,
    default: Val,
    *parts: Val,
    row_partition_types: Sequence[str],
) -> Val:
    count, levels = b.Size(parts[0]) - 1, []
    for kind, part in zip(row_partition_types, map(b.vector, parts), strict=True):
        if kind == "FIRST_DIM_SIZE":
            count = part
        elif kind == "ROW_SPLITS":
            levels.append(rows_and_columns(b, part))
        elif kind == "VALUE_ROWIDS":
            places = b.arange(b.dim(part, 0))
            firsts = segments.segment_reduce(b, places, part, _longest(b, part), "min")
            levels.append((part, places - b.Gather(firsts, part)))
        else:
            raise Refusal(f"the row partition {quoted(kind)} is not supported")
    indices, least = _coordinates(b, count, levels)
    natural = b.vector(least, b.shape(values, 1))
    sizes = natural if shape.shape == () else b.Where(b.vector(shape) < 0, natural, b.vector(shape))
    depth = len(least)
    # Values beyond a size that was asked for are written into spare room, which is then cut off.
    blank = b.Expand(default, b.vector(b.Max(sizes[:depth], natural[:depth]), natural[depth:]))
    dense = b.ScatterND(blank, indices, values)
    return dense if shape.shape == () else b.slice(dense, [0] * depth, sizes[:depth], range(depth))


@op("RaggedTensorToVariant", harmless=["Tvalues"])
def to_variant(b: Builder, *inputs: Val, batched_input: bool) -> Any:
    *nested, values = inputs
    return Ragged(tuple(nested), values, batched_input) if nested else values


@handle_op("RaggedTensorFromVariant", harmless=("Tvalues", "input_ragged_rank"))
def from_variant(
    b: Builder, x: Any, *, output_ragged_rank: int, Tsplits: DataType = INT64
) -> list[Val]:
    if isinstance(x, TensorList):
        values, lengths = lists.concat(b, x)
        x = Ragged((splits_of(b, lengths),), values, True)
    splits, values = (x.splits, x.values) if isinstance(x, Ragged) else ((), x)
    if len(splits) != output_ragged_rank:
        raise Refusal("a variant can only be unwrapped to the ragged rank that it was wrapped with")
    return [*(b.cast(part, Tsplits) for part in splits), values]

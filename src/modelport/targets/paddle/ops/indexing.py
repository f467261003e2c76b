"""Gathering, scattering and searching."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT64, Val
from modelport.ir.schemas import ML
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.ops.shapes import subscript
from modelport.targets.paddle.spelling import call, literal

_REDUCTIONS = {"none": "assign", "add": "add", "mul": "mul", "max": "amax", "min": "amin"}


@op("Gather")
def gather(c: Code, x: Operand, indices: Operand, *, axis: int = 0) -> str:
    is_table = x.kind == "parameter" and x.rank == 2 and axis in (0, -2) and indices.shape != ()
    if is_table and (layer := c.sublayer(call("nn.Embedding", *x.dims), weight=x)):
        # To nn.Embedding, -1 is padding, and other negative indices are errors.
        return f"{layer}(from_end({indices}, {x.dims[0]}))"
    if indices.shape == () and indices.sizes:
        return subscript(x, {axis: indices.number}) or ""
    if indices.shape is not None and indices.rank <= 1 and (axis >= 0 or x.shape):
        return call("paddle.gather", x, indices, axis=axis if axis >= 0 else axis + x.rank)
    return call("gather", x, indices, axis)


@op("GatherElements")
def gather_elements(c: Code, x: Operand, indices: Operand, *, axis: int = 0) -> str:
    return call("paddle.take_along_axis", x, indices, axis, broadcast=False)


@op("GatherND")
def gather_nd(c: Code, x: Operand, indices: Operand, *, batch_dims: int = 0) -> str:
    if batch_dims:
        return call("gather_batches", x, indices, batch_dims)
    return call("paddle.gather_nd", x, indices)


@op("ScatterND", "ScatterElements", "Scatter")
def scatter(
    c: Code,
    x: Operand,
    indices: Operand,
    updates: Operand,
    *,
    op_type: str,
    axis: int = 0,
    reduction: str = "none",
) -> str | Val:
    if reduction == "mean":  # the old value counts as one of the terms
        b, adding = c.b, {**c.node.attrs, "reduction": "add"}
        ones = [b.full(b.shape(v), 1, x.dtype) for v in (x, updates)]
        [counts] = b.emit(op_type, [ones[0], indices, ones[1]], adding)
        [total] = b.emit(op_type, [x, indices, updates], adding)
        return (total if x.is_float else total - b.Mod(total, counts)) / counts
    how = literal(_REDUCTIONS[reduction])
    if op_type == "ScatterND":
        return call("scatter_nd", x, indices, updates, how)
    return call("scatter_elements", x, indices, updates, axis, how)


@op("TensorScatter")
def tensor_scatter(
    c: Code,
    cache: Operand,
    update: Operand,
    starts: Operand | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> str:
    return call("update_cache", cache, update, starts, axis, circular=mode == "circular")


@op("OneHot")
def one_hot(c: Code, indices: Operand, depth: Operand, values: Operand, *, axis: int = -1) -> Any:
    if depth.is_float:
        return c.b.OneHot(indices, c.b.cast(depth, INT64), values, axis=axis)
    return call("one_hot", indices, depth.number, values, axis)


@op("Compress")
def compress(c: Code, x: Operand, condition: Operand, *, axis: int | None = None) -> str:
    source = f"{x}.flatten()" if axis is None else x
    return call("gather", source, f"paddle.nonzero({condition}).flatten()", axis or 0)


@op("NonZero")
def nonzero(c: Code, x: Operand) -> str:
    return f"paddle.nonzero({x}.flatten()).T[:0]" if x.shape == () else f"paddle.nonzero({x}).T"


@op("TopK", harmless=["sorted"])  # any order will do for an unsorted result
def top_k(c: Code, x: Operand, k: Operand, *, axis: int = -1, largest: int = 1) -> str:
    return call("top_k", x, k.number, axis, largest=bool(largest))


@op("Unique")
def unique(c: Code, x: Operand, *, axis: int | None = None, sorted: int = 1) -> Any:
    found = call("unique", x, axis, in_order=bool(sorted))
    return c.unpack(["values", "places", "inverse", "counts"], found)


@op("ReverseSequence")
def reverse_sequence(
    c: Code, x: Operand, lengths: Operand, *, batch_axis: int = 1, time_axis: int = 0
) -> str:
    if {batch_axis, time_axis} != {0, 1}:
        raise Refusal("time and batch must be the first two axes")
    return call("reverse_sequences", x, lengths, time_axis)


@op(f"{ML}::LabelEncoder")
def label_encoder(c: Code, x: Operand, **attrs: Any) -> str:
    def listed(prefix: str, dtype: Any) -> Any:
        given = [value for name, value in attrs.items() if name.startswith(prefix)]
        return np.ravel(given[0]).astype(dtype)

    dtype = c.result.dtype
    keys, values = listed("keys_", x.dtype.numpy()), listed("values_", dtype.numpy())
    fallback = attrs.get("default_float", -0.0) if dtype.is_floating_point() else -1
    fallback = attrs.get("default_int64", -1) if dtype == INT64 else fallback
    fallback = np.ravel(attrs.get("default_tensor", fallback)).astype(values.dtype)
    if not keys.size or np.isnan(keys).any():
        raise Refusal("a table that is empty or has NaN as a key is not supported")
    keys, last = np.unique(keys[::-1], return_index=True)  # of equal keys the last one counts
    table = [c.b.const(keys), c.b.const(np.concatenate([values[::-1][last], fallback]))]
    return call("look_up", x, *map(c.operand, table))

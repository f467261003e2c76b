"""Operators that measure, make or rearrange tensors."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import (
    INT32,
    INT64,
    UINT32,
    Val,
    symbolic,
)
from modelport.passes.definitions.shapes import equal_parts
from modelport.passes.matching import is_all, perm_of
from modelport.passes.sizes import vector_from_inputs
from modelport.targets.tflite.kernels import MAX_RANK, XNNPACK_RANK
from modelport.targets.tflite.selector import Selector, op


@op("Shape")
def shape(b: Selector, x: Val, *, start: int = 0, end: int | None = None) -> Val:
    rank = None if x.shape is None else x.rank
    sizes = b.builtin("SHAPE", x, form=(INT32, [rank]), out_type="int32")
    return b.cast(sizes[start:end], INT64)


@op("Size")
def size(b: Selector, x: Val) -> Val:
    return b.ReduceProd(b.shape(x), keepdims=0)


@op("Identity", "OptionalGetElement")
def identity(b: Selector, x: Val) -> Val:
    y, source = b.result.value, x.value
    is_free = source.producer() and source.graph is y.graph and not source.is_graph_output()
    if not y.is_graph_output() or is_free:
        return x
    sizes = _stated_sizes(b) or b.shape(x)
    return b.exactly("RESHAPE", [x, b.int32(sizes)], [(x.dtype, x.shape)])[0]


@op("OptionalHasElement")
def has_element(b: Selector, x: Val | None = None) -> Val:
    return b.const(x is not None)


def _stated_sizes(b: Selector) -> Val | None:
    """The result's shape as a constant if at most one size is open, or else from the inputs'."""
    dims = b.result.shape
    if dims is None:
        return None
    if sum(isinstance(size, str) for size in dims) > (0 not in dims):
        return vector_from_inputs(b, dims)
    return b.vector([-1 if isinstance(size, str) else size for size in dims])


def _reshaped(b: Selector, x: Val, sizes: Val) -> Val:
    rank = sizes.dims[0] if sizes.shape else None
    shape = b.result.shape or ([None] * rank if isinstance(rank, int) else None)
    return b.builtin("RESHAPE", x, b.int32(sizes), form=(x.dtype, shape))


@op("Reshape")
def reshape(b: Selector, x: Val, sizes: Val, *, allowzero: int = 0) -> Val:
    if stated := _stated_sizes(b):
        return _reshaped(b, x, stated)
    if allowzero:
        return _reshaped(b, x, sizes)
    # A 0 stands for the input's size on that axis.
    count = sizes.size(0)
    own = b.concat([b.shape(x), b.vector([0] * count)])[:count]
    known = symbolic.elements(sizes)
    assert known is not None
    if sizes.is_const:
        return _reshaped(b, x, b.vector([size or b.dim(x, i) for i, size in enumerate(known)]))
    # An open size that is 0 can only be that of an empty tensor, which the input then has there.
    if all(size not in (0, None) for size in known):
        return _reshaped(b, x, sizes)
    return _reshaped(b, x, b.Where(b.Equal(sizes, 0), own, sizes))


@op("Flatten")
def flatten(b: Selector, x: Val, *, axis: int = 1) -> Val:
    parts = b.shape(x, 0, axis), b.shape(x, axis)
    sizes = _stated_sizes(b) or b.vector([b.ReduceProd(b.vector(part, 1)) for part in parts])
    return _reshaped(b, x, sizes)


def chosen_axes(b: Selector, axes: Val, rank: int) -> Val:
    """For each of the axes that are given at run time, a row that marks its place."""
    return b.Equal(b.unsqueeze(b.Mod(b.vector(axes), rank), [1]), np.arange(rank))


@op("Squeeze")
def squeeze(b: Selector, x: Val, axes: Val | None = None) -> Val:
    if stated := _stated_sizes(b):
        return _reshaped(b, x, stated)
    if axes is None or axes.is_const:
        return b.builtin("SQUEEZE", x, squeeze_dims=axes and axes.ints(""))
    is_kept = ~b.ReduceMax(chosen_axes(b, axes, x.rank), [0], keepdims=0)
    sizes = b.declare(b.Compress(b.shape(x), is_kept), shape=[x.rank - axes.size(0)])
    return _reshaped(b, x, sizes)


@op("Unsqueeze")
def unsqueeze(b: Selector, x: Val, axes: Val) -> Val:
    if stated := _stated_sizes(b):
        return _reshaped(b, x, stated)
    axes = b.vector(axes)
    if axes.is_const and axes.size(0) == 1:
        return b.builtin("EXPAND_DIMS", x, b.int32(axes.ints("")[0]))
    rank = x.rank + axes.size(0)
    if axes.is_const:
        return reduce(lambda y, a: b.unsqueeze(y, [a]), sorted(a % rank for a in axes.ints("")), x)
    is_old = b.cast(~b.ReduceMax(chosen_axes(b, axes, rank), [0], keepdims=0), INT64)
    return _reshaped(b, x, b.Gather(b.vector(1, b.shape(x)), b.CumSum(is_old, 0) * is_old))


@op("Transpose", harmless=["perm"])
def transpose(b: Selector, x: Val) -> Val:
    order = perm_of(b.current) or list(reversed(range(x.rank)))
    if order == sorted(order):
        return x
    moved = [axis for axis in order if x.shape is None or x.dims[axis] != 1]
    if moved == sorted(moved) and (stated := _stated_sizes(b)):
        return _reshaped(b, x, stated)
    if len(order) <= MAX_RANK["TRANSPOSE"]:
        return b.builtin("TRANSPOSE", x, b.int32(order))
    # One axis at a time comes to its place, past those between as if they were one.
    now = list(range(x.rank))
    for place, axis in enumerate(order):
        if (source := now.index(axis)) != place:
            cuts = (0, place), (place, source), (source, source + 1), (source + 1, None)
            parts = [b.shape(x, *cut) for cut in cuts]
            merged = b.reshape(x, [b.ReduceProd(b.vector(part, 1)) for part in parts])
            x = b.reshape(b.transpose(merged, [0, 2, 1, 3]), [parts[i] for i in (0, 2, 1, 3)])
            now.insert(place, now.pop(source))
    return x


def folded(b: Selector, x: Val, axis: int) -> Val:
    """For a tensor of too many axes: those before `axis` as one, and those after it as another."""
    before, after = b.shape(x, 0, axis % x.rank), b.shape(x, axis % x.rank + 1)
    outer, inner = (b.ReduceProd(b.vector(part, 1)) for part in (before, after))
    return b.reshape(x, outer, b.dim(x, axis), inner)


def unfolded(b: Selector, y: Val, like: Val, axis: int) -> Val:
    axis %= like.rank
    return b.reshape(y, b.shape(like, 0, axis), b.dim(y, 1), b.shape(like, axis + 1))


@op("Concat")
def concatenate(b: Selector, *parts: Val, axis: int) -> Val:
    parts = tuple(x for x in parts if x.shape is None or x.dims[axis] != 0) or parts[:1]
    if len(parts[0].shape or ()) > XNNPACK_RANK:
        return unfolded(b, b.concat([folded(b, x, axis) for x in parts], 1), parts[0], axis)
    return parts[0] if len(parts) == 1 else b.builtin("CONCATENATION", *parts, axis=axis)


@op("Split", harmless=["num_outputs"])
def split(b: Selector, x: Val, sizes: Val | None = None, *, axis: int = 0) -> list[Val]:
    results = b.current.outputs
    count = len(results)
    if count == 1:
        return [x]
    if x.rank > XNNPACK_RANK:
        return [
            unfolded(b, y, x, axis) for y in b.again(b.current, folded(b, x, axis), sizes, axis=1)
        ]
    forms = [(y.dtype, y.shape or [None] * x.rank) for y in results]
    lengths = {y.shape and y.dims[axis] for y in results}
    if len(lengths) == 1 and isinstance(lengths.pop(), int) and x.dtype not in (INT64, UINT32):
        return b.builtins("SPLIT", [b.int32(axis % x.rank), x], forms, num_splits=count)
    inputs = [x, b.int32(sizes or equal_parts(b, x, axis, count)), b.int32(axis % x.rank)]
    return b.builtins("SPLIT_V", inputs, forms, num_splits=count)


@op("Tile")
def tile(b: Selector, x: Val, repeats: Val) -> Val:
    return b.builtin("TILE", x, b.int32(repeats)) if x.shape != () else x


@op("Expand")
def expand(b: Selector, x: Val, sizes: Val) -> Val:
    rank = max(x.rank, sizes.size(0))
    if rank > MAX_RANK["BROADCAST_TO"]:
        raise Refusal(f"LiteRT broadcasts at most {MAX_RANK['BROADCAST_TO']} axes")
    if rank == 0:
        return x
    if all(isinstance(size, int) for size in b.result.shape or [None]):
        return b.builtin("BROADCAST_TO", x, b.int32(b.result.dims))
    # The standard lets the sizes broadcast too.
    sizes = b.vector([1] * (rank - sizes.size(0)), sizes)
    own = b.vector([1] * (rank - x.rank), b.shape(x))
    if not is_all(own, 1):
        sizes = b.Where(b.Equal(sizes, 1), own, sizes)
    return b.builtin(
        "BROADCAST_TO", x, b.int32(sizes), form=(x.dtype, b.result.shape or [None] * rank)
    )


@op("ConstantOfShape")
def fill(b: Selector, sizes: Val, *, value: Any = np.zeros(1, np.float32)) -> Val:
    return b.builtin("FILL", b.int32(sizes), value.reshape(()))


@op("Range", harmless=["stash_type"])  # narrow floats are counted in float32
def count(b: Selector, start: Val, limit: Val, step: Val) -> Val:
    """LiteRT fails on a limit behind the start, where the standard gives nothing."""
    if start.const != 0 or not b.sizes.is_natural(b.concat([limit[None], step[None]])):
        forwards, backwards = b.Max(limit, start), b.Min(limit, start)
        if step.is_const:
            limit = forwards if step.require_const("") > 0 else backwards
        else:
            limit = b.Where(step > 0, forwards, backwards)
    return b.builtin("RANGE", start, limit, step)

"""Operators that reshape, reorder, repeat, join and split."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, DataType, Val
from modelport.ir.types import Dim
from modelport.ops import float_bits, rearranging, shapes, slicing
from modelport.ops.axes import along, axis_of
from modelport.sources.pytorch.ops.common import Number, aten, axes_of, cast

Sizes = Sequence[Number]


@aten("view", "view_copy", "reshape", "_unsafe_view")
def reshape(b: Builder, x: Val, sizes: Sizes, *, result_shape: list[Dim]) -> Val:
    """PyTorch has worked out what -1 stands for, if that is a fixed size."""
    pairs = zip(sizes, result_shape, strict=True)
    return b.reshape(x, [dim if isinstance(dim, int) else size for size, dim in pairs])


@aten("view.dtype")
def view_dtype(b: Builder, x: Val, dtype: DataType) -> Val:
    if dtype.bitwidth > x.dtype.bitwidth:
        x = b.reshape(x, b.shape(x, 0, -1), -1, dtype.bitwidth // x.dtype.bitwidth)
    y = float_bits.view(b, x, dtype)
    return b.reshape(y, b.shape(x, 0, -1), -1) if dtype.bitwidth < x.dtype.bitwidth else y


@aten("view_as", "reshape_as")
def view_as(b: Builder, x: Val, other: Val) -> Val:
    return b.reshape(x, b.shape(other))


@aten("resize")
def resize(b: Builder, x: Val, sizes: Sizes) -> Val:
    count = b.ReduceProd(b.vector(1, sizes))
    return b.reshape(slicing.fit(b, b.reshape(x, -1), count, 0), sizes)


@aten("flatten", "ravel")
def flatten(b: Builder, x: Val, start: int = 0, end: int = -1, *, result_shape: list[Dim]) -> Val:
    if not x.rank:
        return x[None]
    start, end = axis_of(x, start), axis_of(x, end)
    if start == end:
        return x
    if (start, end) == (1, x.rank - 1):
        return b.Flatten(x, axis=1)
    merged = result_shape[start] if isinstance(result_shape[start], int) else -1
    return b.reshape(x, b.shape(x, 0, start), merged, b.shape(x, end + 1))


@aten("unflatten")
def unflatten(b: Builder, x: Val, dim: int, sizes: Sizes, *, result_shape: list[Dim]) -> Val:
    axis = axis_of(x, dim)
    own = [b.dim(x, i) for i in range(x.rank)]
    return reshape(b, x, [*own[:axis], *sizes, *own[axis + 1 :]], result_shape=result_shape)


@aten("squeeze", "squeeze_copy")
def squeeze(b: Builder, x: Val, dim: Any = None, *, source_type: Any) -> Val:
    """The export has decided that an open axis stays, whatever size it is given later."""
    axes = [] if dim == [] else axes_of(x, dim)
    return b.squeeze(x, [axis for axis in axes if source_type.sizes[axis] == 1])


@aten("unsqueeze", "unsqueeze_copy")
def unsqueeze(b: Builder, x: Val, dim: int) -> Val:
    return b.unsqueeze(x, [dim])


@aten("atleast_1d", "atleast_2d", "atleast_3d")
def at_least(b: Builder, x: Val, *, result_shape: list[Dim]) -> Val:
    return _with_rank_of_at_least(b, x, len(result_shape))


def _with_rank_of_at_least(b: Builder, x: Val, rank: int) -> Val:
    x = b.unsqueeze(x, range(min(rank, 2) - x.rank))
    return x[..., None] if x.rank < rank else x


@aten("permute", "permute_copy")
def permute(b: Builder, x: Val, dims: Sequence[int]) -> Val:
    return b.transpose(x, dims)


@aten("transpose", "transpose_copy", "swapaxes", "swapdims", "mT")
def transpose(b: Builder, x: Val, one: int = -2, other: int = -1) -> Val:
    order = list(range(x.rank))
    if order:
        order[one], order[other] = order[other], order[one]
    return b.transpose(x, order)


@aten("t", "t_copy", "numpy_T")
def reverse_axes(b: Builder, x: Val) -> Val:
    return b.transpose(x, range(x.rank)[::-1])


@aten("movedim", "moveaxis")
def movedim(b: Builder, x: Val, source: Any, destination: Any) -> Val:
    sources, targets = (
        [axis_of(x, axis) for axis in ([axes] if isinstance(axes, int) else axes)]
        for axes in (source, destination)
    )
    order = [axis for axis in range(x.rank) if axis not in sources]
    for target, axis in sorted(zip(targets, sources, strict=True)):
        order.insert(target, axis)
    return b.transpose(x, order)


@aten("expand", "expand_copy", "broadcast_to", harmless=["implicit"])
def expand(b: Builder, x: Val, sizes: Sizes, *, result_shape: list[Dim]) -> Val:
    if x.dims == tuple(result_shape):
        return x
    own = [None] * (len(sizes) - x.rank) + list(x.dims)
    triples = zip(sizes, own, result_shape, strict=True)
    return b.Expand(x, b.vector([1 if n == -1 or old == new else n for n, old, new in triples]))


@aten("expand_as")
def expand_as(b: Builder, x: Val, other: Val) -> Val:
    return x if x.shape == other.shape else b.Expand(x, b.shape(other))


@aten("broadcast_tensors")
def broadcast_tensors(b: Builder, tensors: Sequence[Val]) -> list[Val]:
    whole = tensors[0]
    for other in tensors[1:]:
        whole = expand_as(b, whole, other)
    return [expand_as(b, x, whole) for x in tensors]


@aten("meshgrid")
def meshgrid(b: Builder, tensors: Sequence[Val], *, indexing: str = "ij") -> list[Val]:
    axes = list(range(len(tensors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [
        b.reshape(x, [-1 if i == axis else 1 for i in range(len(axes))])
        for x, axis in zip(tensors, axes, strict=True)
    ]
    sizes = b.vector([b.dim(lines[index], axis) for axis, index in enumerate(axes)])
    return [b.Expand(line, sizes) for line in lines]


@aten("cartesian_prod")
def cartesian_prod(b: Builder, tensors: Sequence[Val]) -> Val:
    columns = [b.reshape(grid, -1) for grid in meshgrid(b, tensors)]
    return b.stack(columns, 1) if len(columns) > 1 else columns[0]


@aten("repeat", "tile")
def repeat(b: Builder, x: Val, counts: Sizes) -> Val:
    return shapes.tile(b, x, b.vector(counts))


@aten("flip")
def flip(b: Builder, x: Val, dims: Sequence[int]) -> Val:
    return rearranging.flip(b, x, dims if x.rank else [])


@aten("fliplr")
def fliplr(b: Builder, x: Val) -> Val:
    return rearranging.flip(b, x, [1])


@aten("flipud")
def flipud(b: Builder, x: Val) -> Val:
    return rearranging.flip(b, x, [0])


@aten("rot90")
def rot90(b: Builder, x: Val, turns: int = 1, dims: Sequence[int] = (0, 1)) -> Val:
    x = rearranging.flip(b, x, [[], dims[1:], dims, dims[:1]][turns % 4])
    return transpose(b, x, *dims) if turns % 2 else x


@aten("roll")
def roll(b: Builder, x: Val, shifts: Sizes, dims: Sequence[int] = ()) -> Val:
    if not dims:
        return b.reshape(roll(b, b.reshape(x, -1), shifts, [0]), b.shape(x))
    for shift, dim in zip(shifts, dims, strict=True):
        x = rearranging.roll(b, x, b.vector(shift), dim)
    return x


@aten("tril")
def tril(b: Builder, x: Val, diagonal: Number = 0) -> Val:
    return b.Trilu(x, cast(b, diagonal, INT64), upper=0)


@aten("triu")
def triu(b: Builder, x: Val, diagonal: Number = 0) -> Val:
    return b.Trilu(x, cast(b, diagonal, INT64))


@aten("cat", "concat", "concatenate")
def cat(b: Builder, tensors: Sequence[Val], dim: int = 0, *, dtype: DataType) -> Val:
    """An empty vector joins tensors of any rank."""
    parts = [x for x in tensors if x.dims != (0,) and x.dims[dim] != 0]
    parts = parts or [max(tensors, key=lambda x: x.rank)] + [
        x for x in tensors[1:] if x.dims != (0,)
    ]
    return b.concat([b.cast(x, dtype) for x in parts], dim)


@aten("stack")
def stack(b: Builder, tensors: Sequence[Val], dim: int = 0, *, dtype: DataType) -> Val:
    return b.stack([b.cast(x, dtype) for x in tensors], dim)


@aten("hstack")
def hstack(b: Builder, tensors: Sequence[Val], *, dtype: DataType) -> Val:
    parts = [x if x.rank else x[None] for x in tensors]
    return cat(b, parts, min(parts[0].rank - 1, 1), dtype=dtype)


@aten("column_stack")
def column_stack(b: Builder, tensors: Sequence[Val], *, dtype: DataType) -> Val:
    return cat(b, [x if x.rank > 1 else b.reshape(x, -1, 1) for x in tensors], 1, dtype=dtype)


@aten("dstack")
def dstack(b: Builder, tensors: Sequence[Val], *, dtype: DataType) -> Val:
    return cat(b, [_with_rank_of_at_least(b, x, 3) for x in tensors], 2, dtype=dtype)


@aten("block_diag")
def block_diag(b: Builder, tensors: Sequence[Val], *, dtype: DataType) -> Val:
    first, *others = (b.cast(_with_rank_of_at_least(b, x, 2), dtype) for x in tensors)
    for x in others:
        upper = b.pad(first, [0], b.dim(x, 1), axes=[1])
        first = b.concat([upper, b.pad(x, b.dim(first, 1), [0], axes=[1])])
    return first


@aten("vstack", "row_stack")
def vstack(b: Builder, tensors: Sequence[Val], *, dtype: DataType) -> Val:
    return cat(b, [b.unsqueeze(x, range(2 - x.rank)) for x in tensors], dtype=dtype)


@aten("split_with_sizes", "split_with_sizes_copy", "split.sizes", "unsafe_split_with_sizes")
def split_with_sizes(b: Builder, x: Val, sizes: Sizes, dim: int = 0) -> list[Val]:
    return b.split(x, sizes, dim)


@aten("split", "split_copy", "unsafe_split")
def split(b: Builder, x: Val, size: Number, dim: int = 0, *, result_count: int) -> list[Val]:
    rest = b.dim(x, dim) - b.vector(size) * (result_count - 1)
    return b.split(x, [*[size] * (result_count - 1), rest], dim)


@aten("chunk", "unsafe_chunk")
def chunk(b: Builder, x: Val, count: int, dim: int = 0, *, result_count: int) -> list[Val]:
    return split(b, x, (b.dim(x, dim) + (count - 1)) / count, dim, result_count=result_count)


@aten("tensor_split")
def tensor_split(b: Builder, x: Val, cuts: Any, dim: int = 0) -> list[Val]:
    if isinstance(cuts, Val):
        raise Refusal("its places are given as a tensor. Give them as a list.")
    if isinstance(cuts, int):
        return b.split(x, [(b.dim(x, dim) + (cuts - 1 - i)) / cuts for i in range(cuts)], dim)
    bounds = zip([None, *cuts], [*cuts, None], strict=True)
    return [along(x, dim, slice(start, end)) for start, end in bounds]


@aten("vsplit", "hsplit", "dsplit")
def split_along(b: Builder, x: Val, cuts: Any, *, op_type: str) -> list[Val]:
    axis = ["aten::vsplit", "aten::hsplit", "aten::dsplit"].index(op_type)
    return tensor_split(b, x, cuts, min(axis, x.rank - 1))


@aten("unbind", "unbind_copy")
def unbind(b: Builder, x: Val, dim: int = 0, *, result_count: int) -> list[Val]:
    return slicing.unstack(b, x, axis_of(x, dim), result_count)

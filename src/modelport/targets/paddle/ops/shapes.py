"""Operators that move, cut, join or make values without computing on them."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from modelport.ir import Array, Val
from modelport.ir.replay import constant_tensor
from modelport.ir.tensors import to_array
from modelport.passes.matching import perm_of
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.ops.dense import is_transposed_weight
from modelport.targets.paddle.ops.recurrent import bias_halves
from modelport.targets.paddle.spelling import Source, call, held, literal

_FAR = 2**31 - 1  # a bound of a slice that means "to the end"


@op("Identity")
def identity(c: Code, x: Operand) -> str | Val:
    # A sublayer can own a weight only if it reads the weight itself.
    return x if x.is_const and not c.result.value.is_graph_output() else str(x)


@op("Constant")
def constant(c: Code, **attrs: Any) -> Val:
    return c.b.const(to_array(constant_tensor(attrs)))


@op("Shape")
def shape(c: Code, x: Operand, *, start: int = 0, end: int | None = None) -> str:
    part = f"[{start}:{'' if end is None else end}]" if start or end is not None else ""
    return f'paddle.to_tensor({x}.shape{part}, "int64")'


@op("Size")
def size(c: Code, x: Operand) -> str:
    return f"paddle.numel({x})"


@op("Reshape")
def reshape(c: Code, x: Operand, shape: Operand, *, allowzero: int = 0) -> str:
    sizes = shape.items
    if sizes is None or allowzero:
        return f"{x}.reshape({shape.vector})"
    spelled = [Source(f"{x}.shape[{i}]") if size == "0" else size for i, size in enumerate(sizes)]
    return call(f"{x}.reshape", spelled)


@op("Flatten")
def flatten(c: Code, x: Operand, *, axis: int = 1) -> str:
    if x.shape is not None and x.rank > 1 and axis in (1, 1 - x.rank):
        return f"{x}.flatten(1)"
    return f"flatten({x}, {axis})"


def _axes(axes: Operand) -> Any:
    listed = axes.listed
    return axes.vector if listed is None else listed[0] if len(listed) == 1 else listed


@op("Squeeze")
def squeeze(c: Code, x: Operand, axes: Operand | None = None) -> str:
    return f"{x}.squeeze()" if axes is None else call(f"{x}.squeeze", _axes(axes))


@op("Unsqueeze")
def unsqueeze(c: Code, x: Operand, axes: Operand) -> str:
    listed = axes.listed
    if listed and x.shape is not None:
        listed = sorted(axis % (x.rank + len(listed)) for axis in listed)
    elif not listed or len(listed) > 1:
        return f"unsqueeze({x}, {axes.vector})"
    return call(f"{x}.unsqueeze", listed if len(listed) > 1 else listed[0])


@op("Transpose", harmless=["perm"])
def transpose(c: Code, x: Operand) -> str | None:
    perm = perm_of(c.node)
    if is_transposed_weight(c.result):
        return None  # the products take the weight itself
    return f"{x}.T" if perm is None else call(f"{x}.transpose", perm)


@op("Concat")
def concat(c: Code, *parts: Operand, axis: int) -> str | None:
    if bias_halves(c.result):
        return None  # the recurrent layer takes the two apart
    return call("paddle.concat", parts, axis=axis)


@op("Split")
def split(
    c: Code, x: Operand, sizes: Operand | None = None, *, axis: int = 0, num_outputs: int = 0
) -> Any:
    count = len(c.node.outputs)
    if count == 1:
        return str(x)
    length = None if x.shape is None else x.dims[axis]
    if sizes is not None and not isinstance(length, int) and sizes.items:
        # `paddle.split` cannot export uneven pieces of an open size.
        ends = [" + ".join(sizes.items[: i + 1]) for i in range(count)]
        ends = list(map(str, accumulate(sizes.listed))) if sizes.listed else ends
        return [subscript(x, {axis: f"{a}:{z}"}) for a, z in pairwise(["", *ends])]
    if sizes is not None:
        sections: Any = sizes.vector
    elif isinstance(length, int) and length % count == 0:
        sections = count
    else:
        step = c.let("piece", f"({x.extent(axis)} + {count - 1}) // {count}")
        return [subscript(x, {axis: f"{i} * {step} : {i + 1} * {step}"}) for i in range(count)]
    return call("paddle.split", x, sections, axis=axis)


def subscript(x: Operand, keys: dict[int, str]) -> str | None:
    """`x[:, 1:3]`, with these keys at these axes. None if that needs a rank which is unknown."""
    if set(keys.values()) == {":"}:
        return str(x)
    if x.shape is not None:
        keys = {axis % x.rank: key for axis, key in keys.items()}
        if min(keys) > 2 and max(keys) == x.rank - 1:
            keys = {axis - x.rank: key for axis, key in keys.items()}
    if min(keys) >= 0:
        return f"{x}[{', '.join(keys.get(axis, ':') for axis in range(max(keys) + 1))}]"
    if max(keys) < 0:
        return f"{x}[..., {', '.join(keys.get(axis, ':') for axis in range(min(keys), 0))}]"
    return None


@op("Slice")
def slice_(
    c: Code,
    x: Operand,
    starts: Operand,
    ends: Operand,
    axes: Operand | None = None,
    steps: Operand | None = None,
) -> str:
    first, last = starts.items, ends.items
    if first and last:
        along = axes.listed if axes else range(len(first))
        strides = steps.items if steps else ["1"] * len(first)
        if along and strides:
            bounds = zip(along, first, last, strides, strict=True)
            if text := subscript(x, {axis: _span(x, axis, *rest) for axis, *rest in bounds}):
                return text
    return call("slice_axes", x, *(v and v.vector for v in (starts, ends, axes, steps)))


def _span(x: Operand, axis: int, *bounds: str) -> str:
    start, end, step = bounds
    first, last, stride, length = (
        int(text) if text.lstrip("-").isdigit() else None for text in (*bounds, x.extent(axis))
    )
    is_inside = first is not None and first >= -(length or 1)
    if not is_inside and (stride is None or stride < 0):
        start = f"slice_start({start}, {x.extent(axis)})"
    if stride is not None and stride > 0:
        start = "" if first == 0 else start
        end = "" if last is not None and last >= _FAR else end
    elif stride is not None:
        start = "" if first is not None and (first == -1 or first >= _FAR) else start
        end = "" if last is not None and last <= -_FAR else end
    return f"{start}:{end}" if stride == 1 else f"{start}:{end}:{step}"


@op("Tile")
def tile(c: Code, x: Operand, repeats: Operand) -> str:
    return f"paddle.tile({x}, {repeats.vector})"


@op("Expand")
def expand(c: Code, x: Operand, shape: Operand) -> str:
    sizes = shape.items
    if not sizes or x.shape is None:
        return f"broadcast({x}, {shape.vector})"
    rank = max(len(sizes), x.rank)
    target = []
    for axis, wanted in enumerate([Source("1")] * (rank - len(sizes)) + sizes, -rank):
        dim = x.dims[axis] if -axis <= x.rank else 1
        if dim != 1 and not isinstance(dim, int) and not wanted.isdigit():
            return f"broadcast({x}, {shape.vector})"
        keeps = dim != 1 and (isinstance(dim, int) or wanted == "1")
        target.append(x.extent(axis) if keeps else wanted)
    return call(f"{x}.expand", target)


@op("Pad")
def pad(
    c: Code,
    x: Operand,
    pads: Operand,
    value: Operand | None = None,
    axes: Operand | None = None,
    *,
    mode: str = "constant",
) -> str:
    amounts, along = pads.listed, axes.listed if axes else None
    if amounts and x.shape is not None and (along or not axes) and min(amounts) >= 0:
        pairs = np.zeros((x.rank, 2), int)
        pairs[along or slice(None)] = np.reshape(amounts, (2, -1)).T
        if text := _native_pad(x, pairs, value, mode):
            return text
    fill = value if value and mode == "constant" else None
    return call("pad", x, pads.vector, literal(mode), value=fill, axes=axes and axes.vector)


def _native_pad(x: Operand, pairs: Array, value: Operand | None, mode: str) -> str | None:
    if mode == "constant":
        fill = value.listed if value else [0]
        if fill is None or (x.held != "float32" and fill != [0]):
            return None
        is_spatial = 3 <= x.rank <= 5 and x.is_float and not pairs[:2].any()
        amounts = pairs[:1:-1] if is_spatial else pairs
        return call("F.pad", x, amounts.ravel(), value=value.number if value and fill[0] else None)
    if not 3 <= x.rank <= 5 or pairs[:2].any():
        return None
    # Paddle reflects or wraps only once. Where a size is open, going further is an error there.
    sized = zip(pairs[2:], x.dims[2:], strict=True)
    if mode != "edge" and any(isinstance(dim, int) and max(pair) >= dim for pair, dim in sized):
        return None
    name = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return call("F.pad", x, pairs[:1:-1].ravel(), mode=name)


@op("ConstantOfShape")
def full(c: Code, shape: Operand, *, value: Array = np.zeros(1, np.float32)) -> str:
    dtype = held(c.result.dtype)
    fill = value.astype(dtype).ravel()[0]
    if fill in (0, 1):
        return call("paddle.ones" if fill else "paddle.zeros", shape.vector, literal(dtype))
    return call("paddle.full", shape.vector, fill, literal(dtype))


@op("Range", harmless=["stash_type"])  # narrow floats are held as float32 anyway
def arange(c: Code, start: Operand, limit: Operand, delta: Operand) -> str:
    return call("paddle.arange", start.number, limit.number, delta.number, dtype=start.held)


@op("EyeLike", harmless=["dtype"])
def eye(c: Code, x: Operand, *, k: int = 0) -> str:
    rows, columns = (f"paddle.arange({x.extent(axis)})" for axis in (0, 1))
    return f"({columns} - {rows}.unsqueeze(1) == {k}).astype({literal(held(c.result.dtype))})"


@op("Trilu")
def triangle(c: Code, x: Operand, k: Operand | None = None, *, upper: int = 1) -> str:
    if k is None or k.setting is not None:
        return call("paddle.triu" if upper else "paddle.tril", x, diagonal=k and k.number)
    kept = f"positions({x}, -1) - positions({x}, -2) {'>=' if upper else '<='} {k}"
    return f"paddle.where({kept}, {x}, paddle.zeros_like({x}))"


@op("DepthToSpace")
def depth_to_space(c: Code, x: Operand, *, blocksize: int, mode: str = "DCR") -> str | Val:
    if mode == "CRD" and x.is_float:
        return f"F.pixel_shuffle({x}, {blocksize})"
    b, block = c.b, [blocksize] * 2
    batch, channels, image = b.dim(x, 0), b.dim(x, 1) / blocksize**2, b.shape(x, 2)
    if mode == "CRD":
        cells = b.transpose(b.reshape(x, batch, channels, block, image), [0, 1, 4, 2, 5, 3])
    else:
        cells = b.transpose(b.reshape(x, batch, block, channels, image), [0, 3, 4, 1, 5, 2])
    return b.reshape(cells, batch, channels, image * blocksize)


@op("SpaceToDepth")
def space_to_depth(c: Code, x: Operand, *, blocksize: int, mode: str = "DCR") -> str | Val:
    if mode == "CRD" and x.is_float:
        return f"F.pixel_unshuffle({x}, {blocksize})"
    b = c.b
    rows, columns = b.dim(x, 2) / blocksize, b.dim(x, 3) / blocksize
    cells = b.reshape(x, b.shape(x, 0, 2), rows, blocksize, columns, blocksize)
    cells = b.transpose(cells, [0, 1, 3, 5, 2, 4] if mode == "CRD" else [0, 3, 5, 1, 2, 4])
    return b.reshape(cells, b.dim(x, 0), b.dim(x, 1) * blocksize**2, rows, columns)

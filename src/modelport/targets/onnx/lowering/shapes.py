"""Operators that rearrange or make tensors, in the forms that old opsets have."""

from __future__ import annotations

import numpy as np

from modelport.ir import BOOL, FLOAT, FLOAT16, INT64, STRING, Node, Val, symbolic
from modelport.ir.types import INT64_MAX
from modelport.passes.definitions import shapes
from modelport.targets.onnx.lowering.spelling import REDUCTIONS
from modelport.targets.onnx.lowering.table import Lowerer, Result, below, constant, operands

_FAR = 2**31 - 1  # a bound that stands for the end of an axis


@below(15, "Shape")
def _part_of_shape(b: Lowerer, node: Node) -> Result:
    start, end = node.attrs.get("start", 0), node.attrs.get("end")
    if not start and end is None:
        return None
    return b.slice(b.Shape(*node.inputs), start, INT64_MAX if end is None else end)


@below(14, "Reshape")
def _literal_zeros(b: Lowerer, node: Node) -> Result:
    """A 0 in the target copies a size of the input, so the input gets zeros in those places."""
    x, target = node.inputs
    if not node.attrs.get("allowzero"):
        return None
    source, wanted = x.shape or (), symbolic.elements(target)
    never_empty = x.shape is not None and all(isinstance(d, int) and d for d in source)
    if never_empty or (
        wanted is not None
        and all(
            (isinstance(d, int) and d != 0) or source[i : i + 1] == (d,)
            for i, d in enumerate(wanted.tolist())
        )
    ):
        return b.Reshape(x, target)
    if wanted is not None and 0 in wanted.tolist():  # ONNX Runtime would drop the Expand below
        return b.full(target, "" if x.dtype.is_string() else 0, x.dtype)
    ones = target * 0 + 1 if wanted is None else [1] * wanted.size
    row = b.Reshape(x, b.vector(ones, -1))
    return b.Reshape(b.Expand(row, b.vector(b.cast(target, BOOL), 1)), target)


@below(9, "Flatten")
def _flatten_any_type(b: Lowerer, node: Node) -> Result:
    [x], axis = node.inputs, node.attrs.get("axis", 1)
    if x.dtype.is_floating_point():
        return None
    return b.reshape(x, *(b.ReduceProd(p) for p in (b.shape(x, 0, axis), b.shape(x, axis))))


@below(18, "Split")
def _split(b: Lowerer, node: Node) -> Result:
    x, sizes = node.inputs[0], node.input(1)
    axis, count = node.attrs.get("axis", 0), len(node.outputs)
    if sizes is None:
        length = None if x.shape is None else x.dims[axis]
        if isinstance(length, int) and length % count == 0:
            return None
        return b.again(node, x, shapes.equal_parts(b, x, axis, count), num_outputs=None)
    if b.target >= 13 or sizes.is_const:
        return None
    bounds, sizes = [b.const([0])], b.reshape(sizes, count)
    for index in range(count):
        bounds.append(bounds[-1] + sizes[index : index + 1])
    return [b.slice(x, bounds[i], bounds[i + 1], axis) for i in range(count)]


@below(18, *REDUCTIONS)
def _reduce_nothing(b: Lowerer, node: Node) -> Result:
    x, axes = node.inputs[0], node.input(1)
    if not node.attrs.get("noop_with_empty_axes"):
        return None
    if axes is not None and axes.shape != (0,):
        return b.again(node, noop_with_empty_axes=None) if axes.is_const else None
    return b.again(node, b.Unsqueeze(x, [0]), [0], keepdims=0, noop_with_empty_axes=None)


@below(10, "Slice")
def _slice(b: Lowerer, node: Node) -> Result:
    """Steps and run-time bounds become a Gather."""
    x, starts, ends = operands(node)[:3]
    chosen, strides = node.input(3), node.input(4)
    if starts.is_const and ends.is_const and strides is None:
        return None
    count = starts.size(0)
    axes = range(count) if chosen is None else constant(chosen, "its axes").tolist()
    steps = [1] * count if strides is None else constant(strides, "its steps").tolist()
    known = [symbolic.elements(b.cast(bounds, INT64)) for bounds in (starts, ends)]
    for index, (axis, step) in enumerate(zip(axes, steps, strict=True)):
        first, last = (
            k[index] if k is not None and isinstance(k[index], int) else b.cast(v[index], INT64)
            for k, v in zip(known, (starts, ends), strict=True)
        )
        if step == 1 and isinstance(first, int) and isinstance(last, int):
            x = x if first == 0 and last >= _FAR else b.slice(x, first, last, axis)
            continue
        size = b.scalar(b.dim(x, axis))
        top = size if step > 0 else size - 1
        first, last = _bound(b, first, size, 0, top), _bound(b, last, size, -(step < 0), top)
        x = b.Gather(x, b.Range(first, last, max(min(step, _FAR), -_FAR)), axis=axis)
    return x


def _bound(b: Lowerer, bound: int | Val, size: Val, low: int, high: Val) -> Val:
    if isinstance(bound, Val):
        return b.Min(b.Max(b.counted_from_start(bound, size), low), high)
    if bound >= _FAR:
        return high
    return b.Min(low if bound <= -_FAR else b.Max(size + bound, low) if bound < 0 else bound, high)


@below(19, "Pad")
def _pad(b: Lowerer, node: Node) -> Result:
    (x, pads), fill, axes = operands(node)[:2], node.input(2), node.input(3)
    mode = node.attrs.get("mode", "constant")
    if axes is not None and (b.target < 18 or mode == "wrap"):
        chosen = b.counted_from_start(axes, b.const(x.rank))
        places = b.vector(chosen, chosen + x.rank)
        if places.const is None:
            return b.again(node, x, b.ScatterElements([0] * 2 * x.rank, places, pads), fill)
        order = np.full(2 * x.rank, places.size(0))
        order[places.const] = np.arange(places.size(0))
        return b.again(node, x, b.Gather(b.vector(pads, 0), order), fill)
    is_fixed = pads.is_const and (fill is None or _is_float32(fill))
    if b.target < 11:
        is_native = is_fixed and x.dtype.is_floating_point()
    else:
        is_native = x.dtype != STRING or b.target >= 13
    if is_native and mode != "wrap":
        return None
    known = symbolic.elements(pads)
    for axis in range(rank := x.rank):
        amounts = [None, None] if known is None else known[[axis, axis + rank]].tolist()
        if amounts != [0, 0]:
            before, after = (
                b.const(amount) if isinstance(amount, int) else pads[axis + side * rank]
                for side, amount in enumerate(amounts)
            )
            x = shapes.padded_axis(b, x, axis, before, after, mode, fill)
    return x


def _is_float32(x: Val) -> bool:
    known = x.const
    if known is None or x.dtype in (FLOAT, FLOAT16, STRING):
        return known is not None
    return bool(np.array_equal(known.astype(np.float32), known, equal_nan=True))


@below(9, "ConstantOfShape")
def _constant_of_shape(b: Lowerer, node: Node) -> Val:
    return b.Expand(node.attrs.get("value", np.zeros(1, np.float32)).reshape(()), *node.inputs)


@below(8, "Expand")
def _expand_by_tiling(b: Lowerer, node: Node) -> Val:
    x, target = operands(node)
    if x.shape == () and (target.shape is None or not isinstance(target.shape[0], int)):
        return b.Reshape(b.Tile(b.Reshape(x, [1]), b.ReduceProd(target)), target)
    rank = max(x.rank, target.size(0))
    if rank == 0:
        return x
    x, target = (
        b.unsqueeze(x, range(rank - x.rank)),
        b.vector([1] * (rank - target.size(0)), target),
    )
    return b.Tile(x, (target - 1) * b.cast(b.Equal(b.shape(x), 1), INT64) + 1)


below(14, "Trilu")(shapes.triangle)


below(9, "EyeLike")(shapes.eye)


@below(11, "DepthToSpace")
def _depth_to_space(b: Lowerer, node: Node) -> Result:
    """The two modes differ only in the order of the channels."""
    if node.attrs.get("mode", "DCR") == "DCR":
        return None
    [x], area = node.inputs, node.attrs["blocksize"] ** 2
    order = b.Transpose(b.Reshape(b.arange(b.dim(x, 1)), [-1, area]))
    return b.again(node, b.Gather(x, b.Reshape(order, [-1]), axis=1), mode=None)

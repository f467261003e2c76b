"""Poolings and transposed convolutions, from slices and plain convolutions."""

from __future__ import annotations

from functools import reduce
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import (
    Builder,
    Node,
    Val,
)
from modelport.ops import pooling
from modelport.ops.padding import Padding, Window, halves, window_of
from modelport.ops.patches import fold, taps


def global_average(b: Builder, x: Val) -> Val:
    return b.ReduceMean(x, list(range(2, x.rank)))


def global_maximum(b: Builder, x: Val) -> Val:
    return b.ReduceMax(x, list(range(2, x.rank)))


def global_norm(b: Builder, x: Val, p: int = 2) -> Val:
    return b.Pow(b.ReduceSum(b.Pow(b.Abs(x), p), list(range(2, x.rank))), 1 / p)


def require_agreed_mean(attrs: dict[str, Any]) -> None:
    """Refuse the one AveragePool that has two meanings."""
    window, _ = window_of(attrs["kernel_shape"], attrs)
    overhangs = attrs.get("ceil_mode") and max(window.strides) > 1
    if overhangs and window.is_dilated and attrs.get("count_include_pad"):
        raise Refusal(
            "with dilations, ceil_mode and count_include_pad, the standard and ONNX Runtime "
            "divide the last window by different counts"
        )


def pool_by_slices(b: Builder, node: Node) -> Val:
    """Any of the three poolings, from one strided slice for each cell of the window."""
    x, attrs = node.inputs[0], node.attrs
    window, padding = window_of(attrs["kernel_shape"], attrs)
    before, after = window.amounts(b, x, padding)
    beyond = [(0, stride - 1 if attrs.get("ceil_mode") else 0) for stride in window.strides]

    def combined(values: Val, fill: float, combine: Any = b.Add, neutral: float = 0) -> Val:
        padded = b.pad(values, before, after, axes=window.axes, value=fill)
        total = reduce(combine, taps(b, padded, window, beyond, neutral))
        if not attrs.get("ceil_mode"):
            return total
        # No window starts behind the input.
        counts = (b.shape(x, 2) + b.vector(before) - 1) / list(window.strides) + 1
        return b.slice(total, [0] * window.rank, counts, window.axes)

    if node.op_type == "MaxPool":
        y = combined(x, pooling.lowest(x.dtype), b.Max, pooling.lowest(x.dtype))
    elif node.op_type == "LpPool":
        p = attrs.get("p", 2)
        y = b.Pow(combined(b.Pow(b.Abs(x), p), 0), 1 / p)
    else:
        ones = b.full([1, 1, b.shape(x, 2)], 1, x.dtype)
        y = combined(x, 0) / combined(ones, attrs.get("count_include_pad", 0))
    return b.declare(y, shape=node.outputs[0].shape)


def kernel_sizes(kernel: Val) -> list[int]:
    return [kernel.size(axis) for axis in range(2, kernel.rank)]


def crops(
    b: Builder, x: Val, window: Window, padding: Padding, attrs: dict[str, Any]
) -> tuple[Val, Val]:
    """What a ConvTranspose cuts off each end of all that its windows reach."""
    strides, added = list(window.strides), b.vector(attrs.get("output_padding", [0] * window.rank))
    if "output_shape" in attrs:
        wanted = attrs["output_shape"][-window.rank :]
        total = (b.shape(x, 2) - 1) * strides + window.spans + added - wanted
    elif isinstance(padding, str):
        total = added + window.spans - strides
    else:
        first, last = (b.vector(side) for side in zip(*padding, strict=True))
        return first, last - added
    first = halves(b.Max(total, 0), "same" if padding == "same" else "same_lower")[0]
    return first, total - first - added


def as_convolution(b: Builder, x: Val, kernel: Val, attrs: dict[str, Any]) -> tuple[Val, Val]:
    """A ConvTranspose's input with zeros between its pixels, and its mirrored kernel."""
    window, padding = window_of(sizes := kernel_sizes(kernel), attrs)
    first, last = crops(b, x, window, padding, attrs)
    for axis, stride in zip(window.axes, window.strides, strict=True):
        if stride > 1:
            spread = b.pad(b.unsqueeze(x, [axis + 1]), [0], [stride - 1], axes=[axis + 1])
            x = b.reshape(
                spread, b.shape(x, 0, axis), b.dim(x, axis) * stride, b.shape(x, axis + 1)
            )
    reach = b.vector(window.spans) - 1
    x = b.pad(x, reach - first, reach - last - list(window.strides) + 1, axes=window.axes)
    groups = attrs.get("group", 1)
    swapped = b.move_axis(b.reshape(kernel, groups, -1, kernel.size(1), sizes), 1, 2)
    mirrored = b.reshape(swapped, groups * kernel.size(1), -1, sizes)
    return x, mirrored[..., *[slice(None, None, -1)] * window.rank]


def col2im(b: Builder, x: Val, sizes: Val, block: Val, **attrs: Any) -> Val:
    window, pads = window_of(block.ints("its block shape"), attrs)
    assert not isinstance(pads, str)
    return fold(b, x, b.declare(sizes, shape=[window.rank]), window, pads)


def max_unpool(b: Builder, x: Val, places: Val, shape: Val | None = None, **attrs: Any) -> Val:
    """Its places count through the whole tensor, as if that were one channel."""
    if shape is None:
        window, pads = window_of(attrs["kernel_shape"], attrs)
        reached = (b.shape(x, 2) - 1) * list(window.strides) + window.spans
        first, last = window.amounts(b, x, pads)
        shape = b.vector(b.shape(x, 0, 2), reached - b.vector(first) - b.vector(last))
    whole = pooling.max_unpool(b, b.reshape(x, 1, 1, -1), places, b.ReduceProd(shape))
    return b.reshape(whole, shape)

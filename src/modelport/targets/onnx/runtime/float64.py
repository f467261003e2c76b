"""Operators that ONNX Runtime has no float64 kernel for, built from those that have one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

from modelport.ir import BOOL, DOUBLE, FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.functions import expand
from modelport.ops import activations, linalg, special
from modelport.ops.layout import per_channel
from modelport.ops.normalization import scale_channels, standardize
from modelport.ops.padding import Padding, Window, halves, window_of
from modelport.ops.patches import fold, taps
from modelport.ops.pooling import max_unpool
from modelport.targets.onnx.resampling import resize_by_gathering

F = TypeVar("F", bound=Callable[..., Any])

rules = Rules()


def _for_doubles(*op_types: str) -> Callable[[F], F]:
    """Register a function of the node's inputs and attributes."""

    def register(function: F) -> F:
        @rules.on(*op_types)
        def rule(b: Builder, node: Node) -> Any:
            if node.inputs[0].value.dtype != DOUBLE:
                return None
            y = function(b, *node.inputs, **node.attrs)
            return b.declare(y, shape=node.outputs[0].shape)

        return function

    return register


@rules.on(
    *("HardSigmoid", "LeakyRelu", "PRelu", "Softsign", "ThresholdedRelu"),
    *("MeanVarianceNormalization", "Mish"),
)
def _by_definition(b: Builder, node: Node) -> Sequence[Val | None] | None:
    return expand(b, node) if node.inputs[0].value.dtype == DOUBLE else None


def _arctan(b: Builder, x: Val) -> Val:
    """The float32 result, with the tangent of what it lacks added."""
    bounded = b.Clip(x, -1e30, 1e30)
    angle = b.cast(b.Atan(b.cast(bounded, FLOAT)), DOUBLE)
    sine, cosine = b.Sin(angle), b.Cos(angle)
    return angle + (bounded * cosine - sine) / (cosine + bounded * sine)


def _other_side(b: Builder, x: Val) -> Val:
    return b.Sqrt((1 - x) * (1 + x))


def _selu(b: Builder, x: Val, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Val:
    return activations.elu(b, x, alpha) * gamma


_ELEMENTWISE: dict[str, Any] = {
    "Acos": lambda b, x: special.arctan2(b, _other_side(b, x), x),
    "Acosh": special.arccosh,
    "Asin": lambda b, x: special.arctan2(b, x, _other_side(b, x)),
    "Asinh": special.arcsinh,
    "Atan": _arctan,
    "Atanh": special.arctanh,
    "Cosh": special.cosh,
    "Elu": activations.elu,
    "Erf": special.erf,
    "Gelu": activations.gelu,
    "HardSwish": lambda b, x: x * b.Clip(x + 3, 0, 6) / 6,
    "Mean": lambda b, *terms: reduce(b.Add, terms) / len(terms),
    "NonZero": lambda b, x: b.NonZero(b.cast(x, BOOL)),
    "Selu": _selu,
    "Sinh": special.sinh,
    "Softplus": special.softplus,
    "Tan": lambda b, x: b.Sin(x) / b.Cos(x),
}
for _name, _function in _ELEMENTWISE.items():
    _for_doubles(_name)(_function)


@_for_doubles("Hardmax")
def _hardmax(b: Builder, x: Val, axis: int = -1) -> Val:
    places = b.unsqueeze(b.arange(b.dim(x, axis)), range(1, x.rank - axis % x.rank))
    return b.cast(b.Equal(b.ArgMax(x, axis=axis), places), DOUBLE)


@_for_doubles("InstanceNormalization")
def _instance_norm(b: Builder, x: Val, scale: Val, shift: Val, epsilon: float = 1e-5) -> Val:
    y = standardize(b, x, range(2, x.rank), epsilon)
    return scale_channels(b, y, scale, shift)


@_for_doubles("GroupNormalization")
def _group_norm(
    b: Builder, x: Val, scale: Val, shift: Val, num_groups: int, epsilon: float = 1e-5, **_: int
) -> Val:
    grouped = standardize(b, b.Reshape(x, [0, num_groups, -1]), [2], epsilon)
    y = b.reshape(grouped, b.shape(x))
    return scale_channels(b, y, scale, shift)


@_for_doubles("GlobalAveragePool")
def _global_average(b: Builder, x: Val) -> Val:
    return b.ReduceMean(x, list(range(2, x.rank)))


@_for_doubles("GlobalMaxPool")
def _global_maximum(b: Builder, x: Val) -> Val:
    return b.ReduceMax(x, list(range(2, x.rank)))


@_for_doubles("GlobalLpPool")
def _global_norm(b: Builder, x: Val, p: int = 2) -> Val:
    return b.Pow(b.ReduceSum(b.Pow(b.Abs(x), p), list(range(2, x.rank))), 1 / p)


@rules.on("AveragePool", "LpPool")
def _pool(b: Builder, node: Node) -> Val | None:
    x, attrs = node.inputs[0], node.attrs
    if x.value.dtype != DOUBLE:
        return None
    window, padding = window_of(attrs["kernel_shape"], attrs)
    before, after = window.amounts(b, x, padding)
    beyond = [(0, stride - 1 if attrs.get("ceil_mode") else 0) for stride in window.strides]

    def summed(values: Val, fill: float) -> Val:
        padded = b.pad(values, before, after, axes=window.axes, value=fill)
        total = reduce(b.Add, taps(b, padded, window, beyond))
        if not attrs.get("ceil_mode"):
            return total
        # No window starts behind the input.
        counts = (b.shape(x, 2) + b.vector(before) - 1) / list(window.strides) + 1
        return b.slice(total, [0] * window.rank, counts, window.axes)

    if node.op_type == "LpPool":
        p = attrs.get("p", 2)
        y = b.Pow(summed(b.Pow(b.Abs(x), p), 0), 1 / p)
    else:
        ones = b.full([1, 1, b.shape(x, 2)], 1, DOUBLE)
        y = summed(x, 0) / summed(ones, attrs.get("count_include_pad", 0))
    return b.declare(y, shape=node.outputs[0].shape)


def _convolved(
    b: Builder, x: Val, kernel: Val, bias: Val | None, window: Window, padding: Padding, groups: int
) -> Val:
    """One product of the kernel with the pixels under each window."""
    patches = b.stack(taps(b, x, window, padding), 2)
    depth, space = kernel.size(1) * math.prod(window.kernel), b.shape(patches, 3)
    columns = b.reshape(patches, b.dim(x, 0), groups, depth, b.ReduceProd(space))
    y = b.reshape(kernel, groups, -1, depth) @ columns
    y = b.reshape(y, b.dim(x, 0), kernel.size(0), space)
    return y if bias is None else y + per_channel(b, bias, kernel.rank)


def _kernel_sizes(kernel: Val) -> list[int]:
    return [kernel.size(axis) for axis in range(2, kernel.rank)]


@_for_doubles("Conv")
def _conv(b: Builder, x: Val, kernel: Val, bias: Val | None = None, **attrs: Any) -> Val:
    window, padding = window_of(_kernel_sizes(kernel), attrs)
    return _convolved(b, x, kernel, bias, window, padding, attrs.get("group", 1))


def _crops(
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


@_for_doubles("ConvTranspose")
def _conv_transpose(b: Builder, x: Val, kernel: Val, bias: Val | None = None, **attrs: Any) -> Val:
    """A convolution with the mirrored kernel, over the input with zeros between its pixels."""
    window, padding = window_of(sizes := _kernel_sizes(kernel), attrs)
    first, last = _crops(b, x, window, padding, attrs)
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
    mirrored = mirrored[..., *[slice(None, None, -1)] * window.rank]
    plain = Window.of(sizes, None, window.dilations)
    return _convolved(b, x, mirrored, bias, plain, "valid", groups)


@_for_doubles("Col2Im")
def _col2im(b: Builder, x: Val, sizes: Val, block: Val, **attrs: Any) -> Val:
    window, pads = window_of(block.ints("in float64, its block shape"), attrs)
    assert not isinstance(pads, str)
    return fold(b, x, b.declare(sizes, shape=[window.rank]), window, pads)


@_for_doubles("MaxUnpool")
def _max_unpool(b: Builder, x: Val, places: Val, shape: Val | None = None, **attrs: Any) -> Val:
    """Its places count through the whole tensor, as if that were one channel."""
    if shape is None:
        window, pads = window_of(attrs["kernel_shape"], attrs)
        reached = (b.shape(x, 2) - 1) * list(window.strides) + window.spans
        first, last = window.amounts(b, x, pads)
        shape = b.vector(b.shape(x, 0, 2), reached - b.vector(first) - b.vector(last))
    whole = max_unpool(b, b.reshape(x, 1, 1, -1), places, b.ReduceProd(shape))
    return b.reshape(whole, shape)


@_for_doubles("Det")
def _determinant(b: Builder, x: Val) -> Val:
    return linalg.det(b, x)


@_for_doubles("Multinomial")
def _multinomial(b: Builder, logits: Val, **attrs: Any) -> Val:
    """Without the largest logit, float32 holds the distribution as finely as it is sampled."""
    return b.Multinomial(b.cast(logits - b.ReduceMax(logits, [1]), FLOAT), **attrs)


@rules.on("Resize")
def _resize(b: Builder, node: Node) -> Val | None:
    return resize_by_gathering(b, node) if node.inputs[0].value.dtype == DOUBLE else None

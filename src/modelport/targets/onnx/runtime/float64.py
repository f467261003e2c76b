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
from modelport.ops.padding import Padding, Window, window_of
from modelport.ops.patches import taps
from modelport.passes.definitions import elementwise, indexing, windows
from modelport.passes.definitions.resizing import resize_by_gathering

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


_ELEMENTWISE: dict[str, Any] = {
    **elementwise.HYPERBOLIC,
    "Acos": elementwise.arccos,
    "Asin": elementwise.arcsin,
    "Atan": _arctan,
    "Elu": activations.elu,
    "Erf": special.erf,
    "Gelu": activations.gelu,
    "HardSwish": lambda b, x: x * b.Clip(x + 3, 0, 6) / 6,
    "Mean": lambda b, *terms: reduce(b.Add, terms) / len(terms),
    "NonZero": lambda b, x: b.NonZero(b.cast(x, BOOL)),
    "Selu": elementwise.selu,
    "Softplus": special.softplus,
    "Tan": elementwise.tan,
}
for _name, _function in _ELEMENTWISE.items():
    _for_doubles(_name)(_function)


_for_doubles("Hardmax")(indexing.hardmax)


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


_for_doubles("GlobalAveragePool")(windows.global_average)


_for_doubles("GlobalMaxPool")(windows.global_maximum)


_for_doubles("GlobalLpPool")(windows.global_norm)


@rules.on("AveragePool", "LpPool")
def _pool(b: Builder, node: Node) -> Val | None:
    return windows.pool_by_slices(b, node) if node.inputs[0].value.dtype == DOUBLE else None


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


@_for_doubles("Conv")
def _conv(b: Builder, x: Val, kernel: Val, bias: Val | None = None, **attrs: Any) -> Val:
    window, padding = window_of(windows.kernel_sizes(kernel), attrs)
    return _convolved(b, x, kernel, bias, window, padding, attrs.get("group", 1))


@_for_doubles("ConvTranspose")
def _conv_transpose(b: Builder, x: Val, kernel: Val, bias: Val | None = None, **attrs: Any) -> Val:
    spread, mirrored = windows.as_convolution(b, x, kernel, attrs)
    plain = Window.of(windows.kernel_sizes(kernel), None, attrs.get("dilations"))
    return _convolved(b, spread, mirrored, bias, plain, "valid", attrs.get("group", 1))


_for_doubles("Col2Im")(windows.col2im)


_for_doubles("MaxUnpool")(windows.max_unpool)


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

"""Activations and arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops import activations, arithmetic
from modelport.ops.arithmetic import affine
from modelport.ops.axes import axis_of
from modelport.ops.layout import per_channel
from modelport.sources.caffe.ops.common import op
from modelport.sources.caffe.weights import Blobs

_PLAIN = {"AbsVal": "Abs", "BNLL": "Softplus", "Sigmoid": "Sigmoid", "TanH": "Tanh"}


@op(*_PLAIN)
def plain(b: Builder, x: Val, *, op_type: str) -> Val:
    return b.node(_PLAIN[op_type], x)[0]


@op("ReLU")
def relu(b: Builder, x: Val, *, negative_slope: float = 0.0) -> Val:
    return b.LeakyRelu(x, alpha=negative_slope) if negative_slope else b.Relu(x)


@op("ReLU6")
def relu6(b: Builder, x: Val, *, negative_slope: float = 0.0) -> Val:
    return activations.clamped_relu(b, x, negative_slope, 6.0)


@op("PReLU")
def prelu(b: Builder, x: Val, *, blobs: Blobs, channel_shared: bool = False) -> Val:
    if channel_shared:
        return b.PRelu(x, blobs.take(0, "slope", [1]))
    return b.PRelu(x, per_channel(b, blobs.take(0, "slope", [x.dims[axis_of(x, 1)]]), x.rank))


@op("ELU")
def elu(b: Builder, x: Val, *, alpha: float = 1.0) -> Val:
    return b.Elu(x, alpha=alpha)


@op("Swish")
def swish(b: Builder, x: Val, *, beta: float = 1.0) -> Val:
    return activations.silu(b, x, beta)


@op("Clip")
def clip(b: Builder, x: Val, *, min: float, max: float) -> Val:
    return arithmetic.clip(b, x, b.const(min, FLOAT), b.const(max, FLOAT), low_wins=True)


@op("Threshold")
def above(b: Builder, x: Val, *, threshold: float = 0.0) -> Val:
    return b.cast(x > threshold, FLOAT)


@op("Softmax")
def softmax(b: Builder, x: Val, *, axis: int = 1) -> Val:
    return b.Softmax(x, axis=axis_of(x, axis))


@op("Dropout")
def dropout(b: Builder, x: Val, *, phase: str, dropout_ratio: float = 0.5) -> Val:
    if phase == "TRAIN":
        raise Refusal("its 'phase: TRAIN' makes it drop values at random. Remove that line")
    if not 0 <= dropout_ratio < 1:
        raise Refusal(f"a ratio of {dropout_ratio} is not between 0 and 1")
    return b.Dropout(x, np.float32(dropout_ratio))


def _log_of(base: float) -> float:
    if base != -1 and not base > 0:
        raise Refusal(f"a base of {base} is not positive")
    return 1.0 if base == -1 else math.log(base)


@op("Power")
def raised(
    b: Builder, x: Val, *, power: float = 1.0, scale: float = 1.0, shift: float = 0.0
) -> Val:
    if power * scale == 0:
        with np.errstate(all="ignore"):
            return b.full(b.shape(x), np.float32(shift) ** np.float32(power), FLOAT)
    y = affine(x, scale, shift)
    return y if power == 1 else b.Pow(y, np.float32(power))


@op("Exp")
def exp(b: Builder, x: Val, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> Val:
    return b.Exp(affine(x, scale * _log_of(base), shift * _log_of(base)))


@op("Log")
def log(b: Builder, x: Val, *, base: float = -1.0, scale: float = 1.0, shift: float = 0.0) -> Val:
    if base == 1:
        raise Refusal("a logarithm cannot have the base 1")
    return affine(b.Log(affine(x, scale, shift)), 1 / _log_of(base), 0)


@op("Eltwise", harmless=["stable_prod_grad"])
def eltwise(
    b: Builder, first: Val, *others: Val, operation: str = "SUM", coeff: Sequence[float] = ()
) -> Val:
    terms = [first, *others]
    for x in others:  # Caffe does not broadcast
        b.declare(x, shape=[dim if isinstance(dim, int) else None for dim in first.dims])
    if coeff and (len(coeff) != len(terms) or operation == "PROD"):
        raise Refusal("it takes coefficients only for a sum, and then one for each bottom")
    if operation == "MAX":
        return b.Max(*terms)
    if operation == "PROD":
        return reduce(b.Mul, terms)
    if operation != "SUM":
        raise Refusal(f"the operation {operation} is not supported")
    factors = coeff or [1.0] * len(terms)
    total = affine(first, factors[0], 0)
    for x, factor in zip(others, factors[1:], strict=True):
        total = total - x if factor == -1 else total + affine(x, factor, 0)
    return total


@op("Axpy")
def axpy(b: Builder, a: Val, x: Val, y: Val) -> Val:
    """Squeeze and excitation: a factor for each channel of `x`, then the shortcut."""
    return b.unsqueeze(a, range(a.rank, x.rank)) * x + y


def _learned_shape(x: Val, axis: int, num_axes: int) -> Sequence[Any]:
    axis = axis_of(x, axis)
    if num_axes < -1 or axis + num_axes > x.rank:
        raise Refusal(f"its input has no {num_axes} axes from axis {axis}")
    return x.dims[axis : None if num_axes == -1 else axis + num_axes]


def _aligned(b: Builder, x: Val, operand: Val, axis: int) -> Val:
    """`operand`, whose axes match those of `x` from `axis` on, shaped to broadcast."""
    if not operand.rank:
        return operand
    sizes = _learned_shape(x, axis, operand.rank)
    b.declare(operand, shape=[size if isinstance(size, int) else None for size in sizes])
    return b.unsqueeze(operand, range(operand.rank, x.rank - axis_of(x, axis)))


@op("Bias")
def add_bias(
    b: Builder, x: Val, bias: Val | None = None, *, blobs: Blobs, axis: int = 1, num_axes: int = 1
) -> Val:
    bias = bias or blobs.take(0, "bias", _learned_shape(x, axis, num_axes))
    return x + _aligned(b, x, bias, axis)


@op("Scale")
def scaled(
    b: Builder,
    x: Val,
    factor: Val | None = None,
    *,
    blobs: Blobs,
    axis: int = 1,
    num_axes: int = 1,
    bias_term: bool = False,
) -> Val:
    is_learned = factor is None
    factor = factor or blobs.take(0, "scale", _learned_shape(x, axis, num_axes))
    bias = blobs.take(int(is_learned), "bias", factor.dims) if bias_term else None
    y = x * _aligned(b, x, factor, axis)
    return y if bias is None else y + _aligned(b, x, bias, axis)


_REDUCTIONS = {
    "SUM": "ReduceSum",
    "ASUM": "ReduceL1",
    "SUMSQ": "ReduceSumSquare",
    "MEAN": "ReduceMean",
}


@op("Reduction")
def reduction(
    b: Builder, x: Val, *, operation: str = "SUM", axis: int = 0, coeff: float = 1.0
) -> Val:
    axes = list(range(axis_of(x, axis), x.rank))
    return affine(b.node(_REDUCTIONS[operation], x, axes, keepdims=0)[0], coeff, 0)

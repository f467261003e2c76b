"""Activations and dropout."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Builder, DataType, Val
from modelport.ops import special
from modelport.ops.arithmetic import affine
from modelport.ops.layout import per_channel
from modelport.ops.training import shared_dropout
from modelport.sources.pytorch.ops.common import TRAINING, Number, aten, cast, fixed

# Beyond this, softplus is its own argument to the last digit of a float32.
_LINEAR_FROM = 17


@aten("relu")
def relu(b: Builder, x: Val) -> Val:
    return b.Relu(x)


@aten("relu6")
def relu6(b: Builder, x: Val) -> Val:
    return b.Clip(x, 0, 6)


@aten("hardtanh")
def hardtanh(b: Builder, x: Val, low: Number = -1, high: Number = 1) -> Val:
    return b.Clip(x, cast(b, low, x.dtype), cast(b, high, x.dtype))


@aten("leaky_relu")
def leaky_relu(b: Builder, x: Val, negative_slope: float = 0.01) -> Val:
    return b.LeakyRelu(x, alpha=float(fixed(negative_slope, "its slope")))


@aten("rrelu")
def rrelu(
    b: Builder, x: Val, low: float = 1 / 8, high: float = 1 / 3, training: bool = False
) -> Val:
    if training:
        raise Refusal(TRAINING)
    return b.LeakyRelu(x, alpha=(low + high) / 2)


@aten("prelu")
def prelu(b: Builder, x: Val, weight: Val) -> Val:
    is_per_channel = weight.rank == 1 and x.rank > 2 and weight.dims != (1,)
    return b.PRelu(x, per_channel(b, weight, x.rank) if is_per_channel else weight)


@aten("elu")
def elu(b: Builder, x: Val, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Val:
    if input_scale != 1:
        return affine(b.Where(x > 0, x, special.expm1(b, x * input_scale) * alpha), scale, 0)
    if scale != 1:
        return b.Selu(x, alpha=float(alpha), gamma=float(scale))
    return b.Elu(x, alpha=float(alpha))


@aten("selu")
def selu(b: Builder, x: Val) -> Val:
    return b.Selu(x)


@aten("celu")
def celu(b: Builder, x: Val, alpha: float = 1) -> Val:
    return b.Celu(x, alpha=float(alpha)) if alpha > 0 else elu(b, x, alpha, 1, 1 / alpha)


@aten("gelu")
def gelu(b: Builder, x: Val, *, approximate: str = "none") -> Val:
    return b.Gelu(x, approximate=None if approximate == "none" else approximate)


@aten("silu")
def silu(b: Builder, x: Val) -> Val:
    return x * b.Sigmoid(x)


@aten("mish")
def mish(b: Builder, x: Val) -> Val:
    return b.Mish(x)


@aten("hardsigmoid")
def hardsigmoid(b: Builder, x: Val) -> Val:
    return b.HardSigmoid(x, alpha=1 / 6, beta=0.5)


@aten("hardswish")
def hardswish(b: Builder, x: Val) -> Val:
    return b.HardSwish(x)


@aten("softplus")
def softplus(b: Builder, x: Val, beta: float = 1, threshold: float = 20) -> Val:
    inner = affine(x, beta, 0)
    y = affine(b.Softplus(inner), 1 / beta, 0)
    return (
        y
        if threshold >= _LINEAR_FROM and x.dtype.bitwidth < 64
        else b.Where(inner > threshold, x, y)
    )


@aten("log_sigmoid")
def log_sigmoid(b: Builder, x: Val) -> Val:
    return -b.Softplus(-x)


@aten("hardshrink")
def hardshrink(b: Builder, x: Val, limit: float = 0.5) -> Val:
    return b.Where(b.Abs(x) <= limit, 0, x)


@aten("softshrink")
def softshrink(b: Builder, x: Val, limit: float = 0.5) -> Val:
    return x - b.Clip(x, -limit, limit)


@aten("threshold")
def threshold(b: Builder, x: Val, limit: Number, value: Number) -> Val:
    return b.Where(x <= cast(b, limit, x.dtype), cast(b, value, x.dtype), x)


@aten("glu")
def glu(b: Builder, x: Val, dim: int = -1) -> Val:
    values, gates = b.split(x, 2, dim)
    return values * b.Sigmoid(gates)


def _normalized(b: Builder, op_type: str, x: Val, dim: int, dtype: DataType) -> Val:
    x = b.cast(x, dtype)
    [y] = b.node(op_type, x if x.rank else x[None], axis=dim)
    return y if x.rank else b.scalar(y)


@aten("softmax", "_softmax", "special_softmax")
def softmax(b: Builder, x: Val, dim: int, widen: Any = None, *, dtype: DataType) -> Val:
    return _normalized(b, "Softmax", x, dim, dtype)


@aten("log_softmax", "_log_softmax", "special_log_softmax")
def log_softmax(b: Builder, x: Val, dim: int, widen: Any = None, *, dtype: DataType) -> Val:
    return _normalized(b, "LogSoftmax", x, dim, dtype)


@aten("_safe_softmax")
def safe_softmax(b: Builder, x: Val, dim: int, widen: Any = None, *, dtype: DataType) -> Val:
    is_empty = b.Equal(b.ReduceMax(x, [dim]), -np.inf)
    return b.Where(is_empty, 0, softmax(b, b.Where(is_empty, 0, x), dim, dtype=dtype))


@aten("dropout")
def dropout(b: Builder, x: Val, rate: float, train: bool) -> Val:
    """At inference the node does nothing, but code that is trained again gets its rate from it."""
    if not rate or not x.dtype.is_floating_point() or (rate == 1 and not train):
        return x
    if train:
        b.note(TRAINING)
    return x * 0 if rate == 1 else b.Dropout(x, np.float32(rate), train or None)


@aten("native_dropout")
def native_dropout(b: Builder, x: Val, rate: float, train: bool | None) -> list[Val]:
    if train is False or rate in (0, 1):
        is_kept = train is False or rate == 0
        return [dropout(b, x, rate, train is not False), b.full(b.shape(x), is_kept, BOOL)]
    b.note(TRAINING)
    return b.node("Dropout", x, np.float32(rate), True, outputs=2)


@aten("feature_dropout")
def feature_dropout(b: Builder, x: Val, rate: float, train: bool) -> Val:
    return shared_dropout(b, other_dropout(b, x, rate, train), rate, [0, 1])


@aten("alpha_dropout", "feature_alpha_dropout")
def other_dropout(b: Builder, x: Val, rate: float, train: bool) -> Val:
    if train and rate:
        raise Refusal(TRAINING)
    return x

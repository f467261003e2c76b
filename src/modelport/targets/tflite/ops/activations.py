"""Activation functions. Where there is a choice, they use what XNNPACK takes."""

from __future__ import annotations

import math

from modelport.ir import Val
from modelport.ops import special
from modelport.passes.matching import number
from modelport.targets.tflite.kernels import USUAL_RANK
from modelport.targets.tflite.selector import Selector, op

_PLAIN = {"HardSwish": "HARD_SWISH", "Sigmoid": "LOGISTIC", "Tanh": "TANH"}
_CLIPS = {(0, math.inf): "RELU", (0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1"}
_SATURATED = 20.0  # from here on, Mish is its input in float32


@op(*_PLAIN)
def plain(b: Selector, x: Val, *, op_type: str) -> Val:
    return b.builtin(_PLAIN[op_type], x)


@op("Relu")
def relu(b: Selector, x: Val) -> Val:
    return b.builtin("RELU", x) if x.dtype.is_floating_point() else b.Max(x, 0)


@op("Clip")
def clip(b: Selector, x: Val, low: Val | None = None, high: Val | None = None) -> Val:
    name = _CLIPS.get((number(low), math.inf if high is None else number(high)))  # type: ignore[arg-type]
    if name and x.dtype.is_floating_point():
        return b.builtin(name, x)
    if low is not None:
        x = b.Relu(x) if number(low) == 0 else b.Max(x, b.scalar(low))
    return x if high is None else b.Min(x, b.scalar(high))


@op("HardSigmoid")
def hard_sigmoid(b: Selector, x: Val, *, alpha: float = 0.2, beta: float = 0.5) -> Val:
    steep = x if math.isclose(alpha, 1 / 6, rel_tol=1e-7) else x * (alpha * 6)
    return b.Clip(steep + beta * 6, 0.0, 6.0) * (1 / 6)


@op("LeakyRelu")
def leaky_relu(b: Selector, x: Val, *, alpha: float = 0.01) -> Val:
    return b.builtin("LEAKY_RELU", x, alpha=alpha)


@op("PRelu")
def parametric_relu(b: Selector, x: Val, slope: Val) -> Val:
    if not 0 < x.rank <= USUAL_RANK or not x.dtype.is_floating_point():
        return b.Where(x < 0, x * slope, x)
    is_by_channel = all(size == 1 for size in slope.dims[:-1])
    return b.builtin("PRELU", x, b.reshape(slope, -1) if is_by_channel else slope)


@op("Elu")
def elu(b: Selector, x: Val, *, alpha: float = 1.0) -> Val:
    if alpha == 1:
        return b.builtin("ELU", x)
    return b.Relu(x) + b.Elu(b.Min(x, 0.0)) * alpha


@op("Selu")
def selu(b: Selector, x: Val, *, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Val:
    return b.Elu(x, alpha=alpha) * gamma


@op("Gelu")
def gelu(b: Selector, x: Val, *, approximate: str = "none") -> Val:
    return b.builtin("GELU", x, approximate=approximate == "tanh")


@op("Softplus")
def softplus(b: Selector, x: Val) -> Val:
    return special.softplus(b, x)


@op("Mish")
def mish(b: Selector, x: Val) -> Val:
    """tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2)."""
    grown = b.builtin("EXP", b.Min(x, _SATURATED))
    above = grown * (grown + 2.0)
    return x * (above / (above + 2.0))


@op("Softmax", "LogSoftmax")
def softmax(b: Selector, x: Val, *, op_type: str, axis: int = -1) -> Val:
    if axis != -1 and axis != x.rank - 1:
        return b.move_axis(b.node(op_type, b.move_axis(x, axis, -1))[0], -1, axis)
    if len(x.shape or ()) > USUAL_RANK:
        return b.reshape(b.node(op_type, b.Flatten(x, axis=-1))[0], b.shape(x))
    return (
        b.builtin("SOFTMAX", x, beta=1.0) if op_type == "Softmax" else b.builtin("LOG_SOFTMAX", x)
    )


@op("Dropout", harmless=["seed"])
def dropout(
    b: Selector, x: Val, ratio: Val | None = None, training: Val | None = None
) -> list[Val]:
    if training is None or training.const == 0:
        return [x, b.full(b.shape(x), True)]
    share = b.cast(0.5 if ratio is None else ratio, x.dtype) * b.cast(training, x.dtype)
    is_kept = b.RandomUniformLike(x) >= share
    return [x * b.cast(is_kept, x.dtype) / (1.0 - share), is_kept]

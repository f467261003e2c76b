"""Layers that work value by value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops import arithmetic, special
from modelport.ops.arithmetic import affine
from modelport.ops.axes import axis_of
from modelport.ops.layout import per_channel
from modelport.sources.coreml.common import Ints, op, pick, truth
from modelport.sources.coreml.ops import elementwise as ops
from modelport.sources.coreml.schema import fields
from modelport.sources.coreml.weights import vector, weight

_UNARY = {
    "acos": "Acos",
    "acosh": "Acosh",
    "asin": "Asin",
    "asinh": "Asinh",
    "atan": "Atan",
    "atanh": "Atanh",
    "ceil": "Ceil",
    "cos": "Cos",
    "cosh": "Cosh",
    "erf": "Erf",
    "floor": "Floor",
    "round": "Round",
    "sign": "Sign",
    "sin": "Sin",
    "sinh": "Sinh",
    "tan": "Tan",
    "tanh": "Tanh",
}
_PLAIN_FUNCTIONS = {"ABS": "Abs", "EXP": "Exp", "SQRT": "Sqrt"}
_LOGICAL = {"logicalAnd": "And", "logicalNot": "Not", "logicalOr": "Or", "logicalXor": "Xor"}
_BINARY = {
    "addBroadcastable": "add",
    "subtractBroadcastable": "sub",
    "multiplyBroadcastable": "mul",
    "divideBroadcastable": "real_div",
    "floorDivBroadcastable": "floor_div",
    "modBroadcastable": "mod",
    "powBroadcastable": "pow",
    "maxBroadcastable": "maximum",
    "minBroadcastable": "minimum",
}
_COMPARISONS = {
    "equal": "equal",
    "notEqual": "not_equal",
    "lessThan": "less",
    "lessEqual": "less_equal",
    "greaterThan": "greater",
    "greaterEqual": "greater_equal",
}
_PLAIN_ACTIVATIONS = ("ReLU", "tanh", "sigmoid", "softsign", "softplus")
_ACTIVATIONS: dict[str, Callable[..., Val]] = {
    "linear": ops.linear_activation,
    "leakyReLU": ops.leaky_relu,
    "thresholdedReLU": ops.thresholded_relu,
    "scaledTanh": ops.scaled_tanh,
    "sigmoidHard": ops.sigmoid_hard,
    "ELU": ops.elu,
}

op("exp2")(special.exp2)
op("gelu")(ops.gelu)
op("clampedReLU")(ops.clamped_relu)


@op("activation")
def activation(b: Builder, x: Val, **function: Any) -> Val:
    if not function:
        raise Refusal("it names no function")
    [(kind, params)] = function.items()
    if kind in _PLAIN_ACTIVATIONS:
        return ops.unary(b, x, op_type=kind.lower())
    if kind in _ACTIVATIONS:
        return _ACTIVATIONS[kind](b, x, **fields(params))
    channels = x.dims[axis_of(x, -3)]
    alpha = vector(b, "alpha", params.alpha, channels)
    if kind == "PReLU":
        return b.PRelu(x, per_channel(b, alpha, x.rank, -3))
    return ops.scaled_softplus(b, x, alpha, vector(b, "beta", params.beta, channels), -3)


@op(*_UNARY)
def plain(b: Builder, x: Val, *, op_type: str) -> Val:
    return b.node(_UNARY[op_type], x)[0]


@op("copy")
def copy(b: Builder, x: Val) -> Val:
    return x


@op("clip")
def clip(b: Builder, x: Val, *, minVal: float = 0.0, maxVal: float = 0.0) -> Val:
    return b.Clip(x, minVal, maxVal)


@op("unary")
def unary(
    b: Builder,
    x: Val,
    *,
    type: str = "SQRT",
    alpha: float = 0.0,
    epsilon: float = 0.0,
    shift: float = 0.0,
    scale: float = 0.0,
) -> Val:
    x = affine(x, scale or 1, shift)
    if type == "RSQRT":
        return arithmetic.rsqrt(b, x + (epsilon or 1e-6))
    if type == "INVERSE":
        return b.Reciprocal(x + (epsilon or 1e-6))
    if type == "LOG":
        return b.Log(x + (epsilon or 1e-6))
    if type == "POWER":
        return b.Pow(x, np.float32(alpha))
    if type == "THRESHOLD":
        return b.Clip(x, alpha)
    return b.node(pick(_PLAIN_FUNCTIONS, type, "function"), x)[0]


@op(*_BINARY)
def binary(b: Builder, x: Val, y: Val, *, op_type: str) -> Val:
    return ops.binary(b, x, y, op_type=_BINARY[op_type])


@op(*_COMPARISONS)
def compare(b: Builder, x: Val, y: Val | None = None, *, op_type: str, alpha: float = 0.0) -> Val:
    return ops.binary(b, x, y or b.const(alpha, FLOAT), op_type=_COMPARISONS[op_type])


@op(*_LOGICAL)
def logical(b: Builder, *inputs: Val, op_type: str) -> Val:
    return b.node(_LOGICAL[op_type], *(truth(b, x) for x in inputs))[0]


@op("whereBroadcastable")
def where(b: Builder, condition: Val, x: Val, y: Val) -> Val:
    return b.Where(truth(b, condition), x, y)


@op("add")
def add(b: Builder, x: Val, *others: Val, alpha: float = 0.0) -> Val:
    return arithmetic.add_n(b, x, *others) if others else affine(x, 1, alpha)


@op("multiply")
def multiply(b: Builder, x: Val, *others: Val, alpha: float = 0.0) -> Val:
    return reduce(b.Mul, others, x) if others else affine(x, alpha, 0)


@op("average")
def average(b: Builder, x: Val, *others: Val) -> Val:
    return arithmetic.add_n(b, x, *others) / float(1 + len(others))


@op("max", "min")
def extreme(b: Builder, x: Val, *others: Val, op_type: str) -> Val:
    return (b.Max if op_type == "max" else b.Min)(x, *others)


def _operand(b: Builder, name: str, params: Any, shape: Sequence[int]) -> Val:
    """Weights of `[C, H, W]`, or of `[C]` for all pixels."""
    return b.unsqueeze(weight(b, name, params, shape), range(len(shape), 3))


@op("bias")
def add_bias(b: Builder, x: Val, *, shape: Ints, bias: Any) -> Val:
    return x + _operand(b, "bias", bias, shape)


@op("scale")
def scaled(
    b: Builder,
    x: Val,
    *,
    shapeScale: Ints,
    scale: Any,
    hasBias: bool = False,
    shapeBias: Ints = (),
    bias: Any = None,
) -> Val:
    y = x * _operand(b, "scale", scale, shapeScale)
    return y + _operand(b, "bias", bias, shapeBias) if hasBias else y

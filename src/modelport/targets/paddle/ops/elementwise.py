"""Arithmetic, comparisons, activations, casts and random numbers."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DataType, Val
from modelport.ir.types import type_name
from modelport.ops.powers import integer_power
from modelport.passes.matching import number as literal_number
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.layers import mended_sublayer
from modelport.targets.paddle.members import Weight
from modelport.targets.paddle.ops.definitions import by_definition
from modelport.targets.paddle.spelling import (
    NATIVE,
    call,
    held,
    is_narrow,
    literal,
    single,
    survives_export,
)

_PLAIN = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Expm1 Floor IsNaN Log Log1p"
_FUNCTIONS = {
    **{name: f"paddle.{name.lower()}" for name in _PLAIN.split()},
    **{name: f"paddle.{name.lower()}" for name in ("Reciprocal", "Round", "Sign", "Sin", "Sinh")},
    **{name: f"paddle.{name.lower()}" for name in ("Tan", "Tanh")},
    **{
        name: f"F.{name.lower()}"
        for name in ("HardSwish", "Mish", "Sigmoid", "Softplus", "Softsign")
    },
    "Exp": "exp",
    "Sqrt": "sqrt",
}
_SIGNS = {
    "Add": "+",
    "Sub": "-",
    "Mul": "*",
    "Div": "/",
    "Equal": "==",
    "Less": "<",
    "Greater": ">",
    "LessOrEqual": "<=",
    "GreaterOrEqual": ">=",
    "And": "&",
    "Or": "|",
    "Xor": "^",
    "BitwiseAnd": "&",
    "BitwiseOr": "|",
    "BitwiseXor": "^",
}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "=="}


def as_number(x: Operand, beside: Operand) -> str | None:
    """A literal as a Python number, where that broadcasts with `beside` in the same way."""
    if x.kind != "literal" or beside.kind == "literal" or x.held == "bool":
        return None
    if any(dim != 1 for dim in x.dims) or x.rank > len(beside.shape or ()):
        return None
    array = x.require_const("it")
    value = array.item()
    if not survives_export(array):
        return None
    # Paddle passes some numbers through a float.
    return x.number if math.isfinite(value) and (x.is_float or abs(value) < 2**24) else None


@op(*_FUNCTIONS)
def function(c: Code, x: Operand, *, op_type: str) -> str:
    return f"{_FUNCTIONS[op_type]}({x})"


@op("Neg", "Not", "BitwiseNot")
def negation(c: Code, x: Operand, *, op_type: str) -> str:
    return f"-{x}" if op_type == "Neg" else f"~{x}"


@op(*_SIGNS)
def binary(c: Code, x: Operand, y: Operand, *, op_type: str) -> str:
    sign = _SIGNS[op_type]
    if op_type == "Div" and not x.is_float:
        return f"divide_integers({x}, {y})"
    if op_type == "Equal" and x.is_float:
        return f"equal({x}, {y})"
    if sign in "&|^":
        return f"{x} {sign} {y}"
    if number := as_number(y, x):
        is_less = sign == "+" and number.startswith("-")
        return f"{x} - {number[1:]}" if is_less else f"{x} {sign} {number}"
    if number := as_number(x, y):
        return f"{y} {_MIRRORED[sign]} {number}" if sign in _MIRRORED else f"{number} {sign} {y}"
    return f"{x} {sign} {y}"


@op("Mod")
def mod(c: Code, x: Operand, y: Operand, *, fmod: int = 0) -> str:
    return f"fmod({x}, {y})" if fmod else f"{x} % {y}"


@op("Pow")
def power(c: Code, x: Operand, y: Operand) -> str | Val:
    if not x.is_float and not y.is_float:  # Paddle would take them through floats
        return integer_power(c.b, x, y)
    number = as_number(y, x) if x.held == "float32" else None
    if number and y.require_const("it").item() % 2 == 1:
        number = None  # with a Python number, Paddle drops the sign of -inf and of -0
    if number or (x.held == y.held and x.is_float):
        return f"{x} ** {number or y}"
    if x.is_float:
        return f"{x} ** {y.astype(x.held)}"
    return f"({x.astype('float64')} ** {y.astype('float64')}).astype({literal(x.held)})"


@op("BitShift")
def bit_shift(c: Code, x: Operand, y: Operand, *, direction: str) -> str:
    return call("shift_bits", x, y, bits=x.dtype.bitwidth, left=direction == "LEFT")


@op("Max", "Min")
def extreme(c: Code, first: Operand, *others: Operand, op_type: str) -> str:
    name = f"paddle.{op_type.lower()}imum"
    return reduce(lambda x, y: f"{name}({x}, {y})", others, str(first))


@op("Sum", "Mean")
def total(c: Code, *inputs: Operand, op_type: str) -> str:
    text = " + ".join(map(str, inputs))
    return text if op_type == "Sum" or len(inputs) == 1 else f"({text}) / {len(inputs)}"


@op("Clip")
def clip(c: Code, x: Operand, low: Operand | None = None, high: Operand | None = None) -> str:
    limits = [as_number(v, x) if v and x.held == "float32" else None for v in (low, high)]
    if limits[0] and limits[1] and float(limits[0]) <= float(limits[1]):
        is_six = (float(limits[0]), float(limits[1])) == (0, 6)
        return f"F.relu6({x})" if is_six else f"paddle.clip({x}, {limits[0]}, {limits[1]})"
    # With one limit, `paddle.clip` would make infinities finite.
    text = f"paddle.maximum({x}, {low})" if low else str(x)
    return f"paddle.minimum({text}, {high})" if high else text


@op("Where")
def where(c: Code, condition: Operand, x: Operand, y: Operand) -> str:
    if x.shape == y.shape == () and (literal_number(x), literal_number(y)) == (0, -math.inf):
        return f"{condition.astype(x.held)}.log()"  # a mask to be added to scores
    return f"paddle.where({condition}, {x}, {y})"


@op("IsInf")
def is_inf(c: Code, x: Operand, *, detect_negative: int = 1, detect_positive: int = 1) -> str:
    if detect_negative and detect_positive:
        return f"paddle.isinf({x})"
    if detect_negative or detect_positive:
        return f"paddle.isinf({x}) & ({x} {'>' if detect_positive else '<'} 0)"
    return f'paddle.zeros_like({x}, "bool")'


@op("Cast", "CastLike", harmless=["to", "saturate", "round_mode"])  # the last two are for float8
def cast(c: Code, x: Operand, like: Operand | None = None) -> str:
    to = c.result.dtype
    if x.value.dtype is None:  # the result of a custom operator
        return f"{x}.astype({literal(held(to))})"
    if to.is_floating_point() and is_narrow(to) and x.dtype != to:
        return f'{x.astype(type_name(to))}.astype("float32")'
    return x.astype(held(to))


@op("BitCast")
def bit_cast(c: Code, x: Operand, *, to: int) -> str:
    names = type_name(x.dtype), type_name(DataType(to))
    if not all(name in (*NATIVE, "float32", "float64") for name in names):
        raise Refusal(f"Paddle cannot view {names[0]} as {names[1]}")
    viewed = f"{x.astype(names[0])}.flatten().view({literal(names[1])}).reshape({x}.shape)"
    return f"{viewed}.astype({literal(held(DataType(to)))})"


@op("Relu")
def relu(c: Code, x: Operand) -> str:
    is_integer = x.value.dtype is not None and not x.is_float
    return f"paddle.maximum({x}, paddle.zeros_like({x}))" if is_integer else f"relu({x})"


@op("Swish")
def swish(c: Code, x: Operand, *, alpha: float = 1.0) -> str:
    # The gradient of `F.silu` is NaN from -89 down.
    gate = x if alpha == 1 else f"{x} * {literal(single(alpha))}"
    return f"{x} * F.sigmoid({gate})"


@op("LeakyRelu")
def leaky_relu(c: Code, x: Operand, *, alpha: float = 0.01) -> str:
    return call("F.leaky_relu", x, single(alpha))


@op("Elu")
def elu(c: Code, x: Operand, *, alpha: float = 1.0) -> str:
    return call("F.elu", x, single(alpha))


@op("Celu")
def celu(c: Code, x: Operand, *, alpha: float = 1.0) -> str:
    # The gradient of `F.celu` is NaN where the exponential overflows.
    return f"F.elu({x} / {literal(single(alpha))}) * {literal(single(alpha))}"


@op("ThresholdedRelu")
def thresholded_relu(c: Code, x: Operand, *, alpha: float = 1.0) -> str:
    # `F.thresholded_relu` makes NaN of minus infinity.
    return f"paddle.where({x} > {literal(single(alpha))}, {x}, paddle.zeros_like({x}))"


@op("Selu")
def selu(c: Code, x: Operand, *, alpha: float = 1.67326319, gamma: float = 1.05070102) -> str:
    if gamma > 1 and alpha >= 0:
        return call("F.selu", x, single(gamma), single(alpha))
    return f"{call('F.elu', x, single(alpha))} * {literal(single(gamma))}"


@op("HardSigmoid")
def hard_sigmoid(c: Code, x: Operand, *, alpha: float = 0.2, beta: float = 0.5) -> str:
    return call("F.hardsigmoid", x, single(alpha), single(beta))


@op("Gelu")
def gelu(c: Code, x: Operand, *, approximate: str = "none") -> str:
    return call("F.gelu", x, approximate=approximate == "tanh" or None)


@op("PRelu")
def prelu(c: Code, x: Operand, slope: Operand) -> Any:
    if slope.is_const and x.shape is not None and max(slope.rank, 2) <= x.rank <= 5:
        dims = (1,) * (x.rank - slope.rank) + slope.dims
        count = math.prod(map(int, dims))
        if dims[1] == count and (
            layer := mended_sublayer(c, f"PReLU({count})", _weight=Weight(slope, np.ravel))
        ):
            return f"{layer}({x})"
    return by_definition(c)


@op("Dropout", harmless=["seed"])
def dropout(
    c: Code, x: Operand, ratio: Operand | None = None, training: Operand | None = None
) -> Any:
    rate = ratio.number if ratio else "0.5"
    follows_mode = training is None or training.listed == [False]
    active = "self.training" if training is None or follows_mode else training.number
    if c.wants(1):
        return f"dropout_with_mask({x}, {rate}, {active})"
    if follows_mode and (ratio is None or ratio.setting is not None):
        return [f"{c.sublayer(f'nn.Dropout({rate})')}({x})"]
    return [f"F.dropout({x}, {rate}, training={active})"]


@op("RandomUniform", "RandomUniformLike", harmless=["dtype", "seed"])
def uniform(
    c: Code, like: Operand | None = None, *, shape: Any = (), low: float = 0.0, high: float = 1.0
) -> str:
    sizes = f"{like}.shape" if like else shape
    dtype = literal(held(c.result.dtype))
    return call("paddle.uniform", sizes, dtype, single(low), single(high))


@op("RandomNormal", "RandomNormalLike", harmless=["dtype", "seed"])
def normal(
    c: Code, like: Operand | None = None, *, shape: Any = (), mean: float = 0.0, scale: float = 1.0
) -> str:
    drawn = call("paddle.randn", f"{like}.shape" if like else shape, literal(held(c.result.dtype)))
    return f"{drawn} * {literal(single(scale))} + {literal(single(mean))}"


@op("Bernoulli", harmless=["dtype", "seed"])  # its definition in the standard draws 1 - p
def bernoulli(c: Code, x: Operand) -> str:
    return f"paddle.bernoulli({x}).astype({literal(held(c.result.dtype))})"


@op("Multinomial", harmless=["dtype", "seed"])
def multinomial(c: Code, x: Operand, *, sample_size: int = 1) -> str:
    drawn = f"paddle.multinomial(F.softmax({x}), {sample_size}, replacement=True)"
    return f"{drawn}.astype({literal(held(c.result.dtype))})"

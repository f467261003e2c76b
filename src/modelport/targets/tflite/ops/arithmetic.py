"""Arithmetic, comparison and logic on each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce

import ml_dtypes

from modelport.core.errors import Refusal
from modelport.ir import INT64, UINT32, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops import arithmetic, special
from modelport.ops.powers import integer_power
from modelport.passes.definitions import elementwise
from modelport.passes.matching import number, private
from modelport.targets.tflite.ops import integers
from modelport.targets.tflite.ops.broadcasting import broadcasting
from modelport.targets.tflite.selector import Selector, op

_UNARY = {
    "Ceil": "CEIL",
    "Cos": "COS",
    "Floor": "FLOOR",
    "Neg": "NEG",
    "Round": "ROUND",
    "Sin": "SIN",
    "Sqrt": "SQRT",
}
_BINARY = {
    "Add": "ADD",
    "And": "LOGICAL_AND",
    "Equal": "EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "Or": "LOGICAL_OR",
    "Sub": "SUB",
    "Xor": "NOT_EQUAL",
    special.arctan2.op_type: "ATAN2",
    arithmetic.REMAINDER.op_type: "FLOOR_MOD",
}
_VARIADIC = {"Max": "MAXIMUM", "Min": "MINIMUM"}
_FORMULAS: dict[str, Callable[..., Val]] = {
    **elementwise.HYPERBOLIC,
    "Acos": elementwise.arccos,
    "Asin": elementwise.arcsin,
    "Atan": lambda b, x: special.arctan2(b, x, b.const(1, x.dtype)),
    "Expm1": special.expm1,
    "Tan": elementwise.tan,
}

keeping_nan = Rules()


@op(*_UNARY)
def unary(b: Selector, x: Val, *, op_type: str) -> Val:
    return b.builtin(_UNARY[op_type], x)


@op("Exp", "Log")
def transcendental(b: Selector, x: Val, *, op_type: str) -> Val:
    """XNNPACK gives a number for NaN, and for the logarithm of infinity. Those two are added."""
    largest = float(ml_dtypes.finfo(x.dtype.numpy()).max)
    return b.builtin(op_type.upper(), x) + b.Relu(x - largest)


@op("Log1p", special.log1p.op_type)
def log1p(b: Selector, x: Val) -> Val:
    """Near 1, XNNPACK's logarithm has few digits, so a series takes over."""
    series = x * (1.0 - x * (0.5 - x * (1 / 3 - x * 0.25)))
    return b.Where(b.Abs(x) < 0.03, series, b.Log(x + 1.0))


@op(special.log_to_base.op_type)
def logarithm(b: Selector, x: Val, *, base: int) -> Val:
    """A power of the base gives a whole number, which a floor relies on."""
    y = b.Log(x) / math.log(base)
    whole = b.Round(y)
    return b.Where(b.Equal(b.Pow(b.const(base, x.dtype), whole), x), whole, y)


@op(*_BINARY)
def binary(b: Selector, x: Val, y: Val, *, op_type: str) -> Val:
    if _BINARY[op_type] == "ATAN2" and x.shape != y.shape:  # its kernel does not broadcast
        x, y = b.Expand(x, b.shape(y)), b.Expand(y, b.shape(x))
        return b.builtin("ATAN2", x, y)
    return broadcasting(b, _BINARY[op_type], x, y)


@op(*_FORMULAS)
def by_formula(b: Selector, x: Val, *, op_type: str) -> Val:
    return special.in_float32(b, x, partial(_FORMULAS[op_type], b))


@op(*_VARIADIC)
def extreme(b: Selector, *inputs: Val, op_type: str) -> Val:
    if len(inputs) == 2:
        return broadcasting(b, _VARIADIC[op_type], *inputs)
    return reduce(getattr(b, op_type), inputs)


@keeping_nan.on(*_VARIADIC)
def _extreme_of_nan(b: Builder, node: Node) -> Val | None:
    """The kernels lose a NaN in one of two tensors. This comes before other operators add more."""
    if (
        not node.outputs[0].dtype.is_floating_point()
        or sum(not x.is_const for x in node.inputs) < 2
    ):
        return None

    def winner(x: Val, y: Val) -> Val:
        return b.Where((x > y if node.op_type == "Max" else x < y) | b.IsNaN(x), x, y)

    operands: list[Val] = node.inputs
    return reduce(winner, operands)


@op("Mean", "Sum")
def total(b: Selector, *terms: Val, op_type: str) -> Val:
    y: Val = reduce(b.Add, terms)
    return y / len(terms) if op_type == "Mean" else y


@op("Mul")
def multiply(b: Selector, x: Val, y: Val) -> Val:
    if x == y and x.dtype.is_floating_point():
        return b.builtin("SQUARE", x)
    return broadcasting(b, "MUL", x, y)


@op("Div")
def divide(b: Selector, x: Val, y: Val) -> Val:
    if x.dtype in (INT64, UINT32):
        return b.cast(integers.long_quotient(b, b.cast(x, INT64), b.cast(y, INT64)), x.dtype)
    return broadcasting(b, "DIV", x, y)


@op(arithmetic.FLOOR_DIVIDE.op_type)
def floor_divide(b: Selector, x: Val, y: Val) -> Val:
    if x.dtype.is_integer() and x.dtype != INT64:
        return broadcasting(b, "FLOOR_DIV", x, y)
    return arithmetic.FLOOR_DIVIDE.decomposition(b, x, y)


@op("Mod")
def modulo(b: Selector, x: Val, y: Val, *, fmod: int = 0) -> Val:
    if not fmod:
        return broadcasting(b, "FLOOR_MOD", x, y)
    if x.dtype.is_floating_point():
        rest = arithmetic.remainder(b, b.Abs(x), b.Abs(y))
        return b.Where(x < 0, -rest, rest)
    rest = b.Mod(x, y)
    return b.Where(b.Xor(x < 0, y < 0) & ~b.Equal(rest, 0), rest - y, rest)


@op("Reciprocal")
def reciprocal(b: Selector, x: Val) -> Val:
    return 1.0 / x  # also of a root, since XNNPACK's RSQRT of 0 is NaN


@op("Pow")
def power(b: Selector, x: Val, exponent: Val) -> Val:
    whole = number(exponent) if exponent.shape == () else None
    if whole in (2, 3) or (x.dtype.is_integer() and exponent.dtype.is_integer()):
        return integer_power(b, x, exponent if whole is None else b.const(int(whole)))
    if x.dtype.is_integer():
        raise Refusal("LiteRT has no exact power of integers with a fractional exponent")
    if whole == 0.5:
        return b.Sqrt(x)
    return broadcasting(b, "POW", x, b.cast(exponent, x.dtype))


@op("Abs")
def absolute(b: Selector, x: Val) -> Val:
    if x.dtype.is_floating_point():
        return b.builtin("ABS", x)
    return b.Max(x, -x) if x.dtype.is_signed() else x


@op("Sign")
def sign(b: Selector, x: Val) -> Val:
    if x.dtype.is_floating_point():
        return b.Where(b.IsNaN(x), x, b.builtin("SIGN", x))
    return b.Min(b.Max(x, -1) if x.dtype.is_signed() else x, 1)


@op("Not")
def negation(b: Selector, x: Val) -> Val:
    equal = private(x, "Equal")
    return broadcasting(b, "NOT_EQUAL", *equal.inputs) if equal else b.builtin("LOGICAL_NOT", x)


@op("IsNaN")
def is_nan(b: Selector, x: Val) -> Val:
    return b.builtin("NOT_EQUAL", x, x)


@op("Where")
def where(b: Selector, condition: Val, x: Val, y: Val) -> Val:
    return broadcasting(b, "SELECT_V2", condition, x, y)

"""Operations on each element by itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, Builder, Val
from modelport.ops import arithmetic, bits, float_bits, special
from modelport.ops.arithmetic import is_float
from modelport.ops.powers import integer_power
from modelport.sources.jax.interpreter import Site, elementwise, op

_NODES = {
    "abs": "Abs",
    "ceil": "Ceil",
    "chlo.acos": "Acos",
    "chlo.asin": "Asin",
    "chlo.atan": "Atan",
    "chlo.erf": "Erf",
    "chlo.tan": "Tan",
    "cosine": "Cos",
    "exponential": "Exp",
    "floor": "Floor",
    "log": "Log",
    "logistic": "Sigmoid",
    "mhlo.erf": "Erf",
    "mhlo.tan": "Tan",
    "round_nearest_even": "Round",
    "sign": "Sign",
    "sine": "Sin",
    "sqrt": "Sqrt",
    "subtract": "Sub",
    "tan": "Tan",
    "tanh": "Tanh",
}
_FUNCTIONS: dict[str, Callable[..., Val]] = {
    "atan2": special.arctan2,
    "cbrt": arithmetic.cbrt,
    "chlo.acosh": special.arccosh,
    "chlo.asinh": special.arcsinh,
    "chlo.atanh": special.arctanh,
    "chlo.cosh": special.cosh,
    "chlo.erfc": special.erfc,
    "chlo.sinh": special.sinh,
    "chlo.square": arithmetic.square,
    "count_leading_zeros": bits.leading_zeros,
    "exponential_minus_one": special.expm1,
    "is_finite": arithmetic.isfinite,
    "log_plus_one": special.log1p,
    "rsqrt": arithmetic.rsqrt,
    "shift_left": bits.left_shift,
}
# The node for numbers, and that for booleans.
_COMMUTATIVE = {
    "add": ("Add", "Or"),
    "and": ("BitwiseAnd", "And"),
    "maximum": ("Max", "Or"),
    "minimum": ("Min", "And"),
    "multiply": ("Mul", "And"),
    "or": ("BitwiseOr", "Or"),
    "xor": ("BitwiseXor", "Xor"),
}
_COMPARISONS = {"GE": "GreaterOrEqual", "GT": "Greater", "LE": "LessOrEqual", "LT": "Less"}


@elementwise(*_NODES, harmless=["version"])
def node(b: Builder, *inputs: Val, op_type: str) -> Val:
    return b.node(_NODES[op_type], *inputs)[0]


@elementwise(*_FUNCTIONS)
def function(b: Builder, *inputs: Val, op_type: str) -> Val:
    return _FUNCTIONS[op_type](b, *inputs)


@elementwise(*_COMMUTATIVE)
def commutative(b: Builder, x: Val, y: Val, *, op_type: str) -> Val:
    x, y = (y, x) if x.is_const and not y.is_const else (x, y)  # as passes and runtimes expect
    return b.node(_COMMUTATIVE[op_type][x.dtype == BOOL], x, y)[0]


@elementwise("negate")
def negate(b: Builder, x: Val) -> Val:
    return -x if x.dtype.is_signed() else 0 - x


@elementwise("not")
def not_(b: Builder, x: Val) -> Val:
    return ~x if x.dtype == BOOL else b.BitwiseNot(x)


@elementwise("round_nearest_afz")
def round_away(b: Builder, x: Val) -> Val:
    return arithmetic.round_(b, x, halves="away")


@elementwise("popcnt")
def popcnt(b: Builder, x: Val) -> Val:
    return b.cast(bits.bitwise_count(b, x), x.dtype)


@elementwise("shift_right_arithmetic", "shift_right_logical")
def shift_right(b: Builder, x: Val, amount: Val, *, op_type: str) -> Val:
    kind = f"{'u' * op_type.endswith('logical')}int{x.dtype.bitwidth}"
    return b.cast(bits.right_shift(b, b.cast(x, kind), b.cast(amount, kind)), x.dtype)


def _is_safe_divisor(y: Val) -> bool:
    return is_float(y) or (y.is_const and not np.isin(y.require_const(""), (0, -1)).any())


def _without_traps(b: Builder, y: Val) -> Val:
    """Processors trap on a division by 0, and on that of the lowest integer by -1."""
    traps = b.Equal(y, 0) | b.Equal(y, -1) if y.dtype.is_signed() else b.Equal(y, 0)
    return b.Where(traps, 1, y)


@elementwise("divide")
def divide(b: Builder, x: Val, y: Val) -> Val:
    """An integer over 0 has all bits set."""
    if _is_safe_divisor(y):
        return x / y
    quotient = x / _without_traps(b, y)
    if y.dtype.is_signed():
        quotient = b.Where(b.Equal(y, -1), -x, quotient)
    return b.Where(b.Equal(y, 0), ~np.zeros((), y.dtype.numpy()), quotient)


@elementwise("remainder")
def remainder(b: Builder, x: Val, y: Val) -> Val:
    if _is_safe_divisor(y):
        return arithmetic.fmod(b, x, y)
    return b.Where(b.Equal(y, 0), x, arithmetic.fmod(b, x, _without_traps(b, y)))


@elementwise("power")
def power(b: Builder, x: Val, y: Val) -> Val:
    return b.Pow(x, y) if is_float(x) else integer_power(b, x, y)


@elementwise("clamp")
def clamp(b: Builder, low: Val, x: Val, high: Val) -> Val:
    return arithmetic.clip(b, x, low, high)


@elementwise("compare")
def compare(
    b: Builder, x: Val, y: Val, *, comparison_direction: str, compare_type: str = "NOTYPE"
) -> Val:
    if compare_type == "TOTALORDER":
        x, y = float_bits.total_order(b, x), float_bits.total_order(b, y)
    if comparison_direction == "EQ":
        return b.Equal(x, y)
    if comparison_direction == "NE":
        return b.IsNaN(x) if x == y and is_float(x) else arithmetic.not_equal(b, x, y)
    if comparison_direction not in _COMPARISONS:
        raise Refusal(f"{quoted(comparison_direction)} is no comparison")
    if x.dtype == BOOL:
        x, y = b.cast(x, "int32"), b.cast(y, "int32")
    return b.node(_COMPARISONS[comparison_direction], x, y)[0]


@elementwise("convert")
def convert(b: Builder, x: Val, *, site: Site) -> Val:
    """A float beyond an integer type gives its limit, and NaN gives 0."""
    if is_float(x) and site.dtype().is_integer():
        return arithmetic.saturating_cast(b, b.Where(b.IsNaN(x), 0, x), site.dtype())
    return arithmetic.overflowing_cast(b, x, site.dtype())


@op("bitcast_convert")
def bitcast_convert(b: Builder, x: Val, *, site: Site) -> Val:
    return float_bits.view(b, x, site.dtype())


@elementwise("reduce_precision")
def reduce_precision(b: Builder, x: Val, **widths: Any) -> Val:
    return float_bits.reduce_precision(b, x, widths["exponent_bits"], widths["mantissa_bits"])

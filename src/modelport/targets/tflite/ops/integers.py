"""The integer arithmetic that LiteRT has no kernel for."""

from __future__ import annotations

from functools import reduce

from modelport.ir import (
    FLOAT,
    INT32,
    INT64,
    Val,
)
from modelport.ops import bits, float_bits
from modelport.ops.arithmetic import floor_divide
from modelport.passes.definitions import elementwise
from modelport.targets.tflite.ops.broadcasting import broadcasting
from modelport.targets.tflite.selector import Selector, op

_REFINEMENTS = 4  # each gains about 22 bits of the quotient
_QUIET_NAN = 0x7FC00000


def long_quotient(b: Selector, x: Val, y: Val) -> Val:
    """int64 over int64, rounded towards zero.

    What is left once the remainder is taken off divides evenly, so float32 can close in on it.
    """
    are_natural = b.sizes.is_natural(x) and b.sizes.is_natural(y)
    left, divisor = x - b.Mod(x, y, fmod=None if are_natural else 1), b.cast(y, FLOAT)
    parts = []
    for index in range(_REFINEMENTS):
        guess = b.cast(left, FLOAT) / divisor
        if index == 0:
            guess *= 1 - 2.0**-22  # so that it cannot round up beyond int64
        parts.append(b.cast(b.Round(guess), INT64))
        left -= parts[-1] * y
    return reduce(b.Add, parts)


@op("BitwiseNot")
def bitwise_not(b: Selector, x: Val) -> Val:
    return (-1 if x.dtype.is_signed() else x.dtype.max) - x


@op("BitwiseAnd", "BitwiseOr", "BitwiseXor")
def bitwise(b: Selector, x: Val, y: Val, *, op_type: str) -> Val:
    dtype = x.dtype
    if dtype == INT64:
        return _by_halves(b, x, y, op_type)
    if dtype != INT32:
        return b.cast(b.node(op_type, b.cast(x, INT32), b.cast(y, INT32))[0], dtype)
    if op_type == "BitwiseXor":
        return broadcasting(b, "BITWISE_XOR", x, y)
    # A sum is the bits that differ plus twice those in common. Halving first keeps the top one.
    one, other = (floor_divide(b, operand, 2) for operand in (x, y))
    common = one + other - b.BitwiseXor(one, other) + b.Mod(x, 2) * b.Mod(y, 2)
    return common if op_type == "BitwiseAnd" else common + b.BitwiseXor(x, y)


def _by_halves(b: Selector, x: Val, y: Val, op_type: str) -> Val:
    one, other = (b.builtin("BITCAST", v, form=(INT32, [*v.dims, 2])) for v in (x, y))
    return b.builtin("BITCAST", b.node(op_type, one, other)[0])


@op(bits.LEFT_SHIFT.op_type, bits.RIGHT_SHIFT.op_type)
def shift(b: Selector, x: Val, amount: Val, *, op_type: str) -> Val:
    direction = "LEFT" if op_type == bits.LEFT_SHIFT.op_type else "RIGHT"
    return elementwise.shift(b, x, amount, direction=direction)


@op(float_bits.bits_of_float32.op_type)
def bits_of_float(b: Selector, x: Val) -> Val:
    return b.Where(b.IsNaN(x), _QUIET_NAN, b.builtin("BITCAST", x))


@op(float_bits.float32_of_bits.op_type)
def float_of_bits(b: Selector, x: Val) -> Val:
    return b.builtin("BITCAST", x)

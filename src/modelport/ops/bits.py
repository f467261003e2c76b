"""Operations on the bits of integers."""

from __future__ import annotations

from functools import reduce

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT64, UINT8, UINT64, Builder, DataType, Val
from modelport.ir.composites import composite
from modelport.ir.traits import Trait
from modelport.ops.arithmetic import floor_divide, not_equal


def left_shift(b: Builder, x: Val, amount: Val, *, clamp: bool = False) -> Val:
    """An amount below 0 or beyond the width gives 0. TensorFlow's `clamp` takes the nearest."""
    return LEFT_SHIFT(b, x, _in_range(b, amount) if clamp else amount)


def right_shift(b: Builder, x: Val, amount: Val, *, clamp: bool = False) -> Val:
    """The sign moves in from the left, and is all that an amount out of range leaves."""
    return RIGHT_SHIFT(b, x, _in_range(b, amount) if clamp else amount)


def _in_range(b: Builder, amount: Val) -> Val:
    return b.Clip(amount, 0, amount.dtype.bitwidth - 1)


def _shifted(b: Builder, x: Val, amount: Val, direction: str) -> Val:
    """ONNX shifts only unsigned integers, and only by less than their width."""
    limited = _in_range(b, amount)
    y = b.cast(b.BitShift(b.cast(x, UINT64), b.cast(limited, UINT64), direction=direction), x.dtype)
    fits = b.Equal(limited, amount)
    return y if fits.const is not None and fits.const.all() else y * b.cast(fits, x.dtype)


def _left_shift(b: Builder, x: Val, amount: Val) -> Val:
    return _shifted(b, x, amount, "LEFT")


def _right_shift(b: Builder, x: Val, amount: Val) -> Val:
    if not x.dtype.is_signed():
        return _shifted(b, x, amount, "RIGHT")
    sign = -b.cast(x < 0, x.dtype)
    return b.BitwiseXor(_shifted(b, b.BitwiseXor(x, sign), amount, "RIGHT"), sign)


def bitwise_count(b: Builder, x: Val) -> Val:
    """How many bits are set, a negative number's leading ones included."""
    masks = (1 << np.arange(x.dtype.bitwidth, dtype=np.uint64)).astype(x.dtype.numpy())
    bits = not_equal(b, b.BitwiseAnd(b.unsqueeze(x, [-1]), masks), 0)
    return b.cast(b.ReduceSum(b.cast(bits, INT64), [-1], keepdims=0), UINT8)


def leading_zeros(b: Builder, x: Val) -> Val:
    """How many bits lie above the highest one that is set."""
    width = x.dtype.bitwidth
    powers = (1 << np.arange(width, dtype=np.uint64)).astype(f"uint{width}")
    is_below = b.unsqueeze(b.cast(x, powers.dtype), [-1]) < powers
    return b.cast(b.ReduceSum(b.cast(is_below, INT64), [-1], keepdims=0), x.dtype)


def view(b: Builder, x: Val, dtype: DataType) -> Val:
    """The same bits as another type. The parts of a wider one lie along a last axis."""
    if x.dtype == dtype:
        return x
    if not (x.dtype.is_integer() and dtype.is_integer()):
        raise Refusal("only integers can be reinterpreted")
    if x.dtype.bitwidth == dtype.bitwidth:
        return b.cast(x, dtype)
    narrow, wide = sorted((x.dtype.bitwidth, dtype.bitwidth))
    worths = 2 ** np.arange(0, wide, narrow)  # in int64, since few targets have uint64
    if dtype.bitwidth == narrow:
        return b.cast(floor_divide(b, b.unsqueeze(b.cast(x, INT64), [-1]), b.const(worths)), dtype)
    parts = b.Mod(b.cast(x, INT64), 2**narrow) * worths
    return b.cast(reduce(b.Add, [parts[..., i] for i in range(len(worths))]), dtype)


LEFT_SHIFT = composite("LeftShift", Trait.BROADCASTING)(_left_shift)
RIGHT_SHIFT = composite("RightShift", Trait.BROADCASTING)(_right_shift)

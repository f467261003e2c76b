"""Functions of each element, from plainer ones."""

from __future__ import annotations

from functools import reduce

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import (
    DOUBLE,
    FLOAT,
    INT64,
    UINT64,
    Builder,
    Node,
    Val,
)
from modelport.ops import activations, special
from modelport.passes.definitions.rewriter import Rewriter

# erf(x) = tanh(x * p(x²)) on [-4, 4], as closely as float32 can tell. Beyond that, it is ±1.
_ERF = (
    1.12837927,
    0.102769054,
    -1.91824855e-4,
    -6.19791802e-4,
    8.76408533e-5,
    -5.66920949e-6,
    1.41905084e-7,
)


def erf(b: Rewriter, node: Node) -> Val:
    [x] = node.inputs
    if x.dtype == DOUBLE:
        raise Refusal("it can be computed here only as closely as float32")
    near = b.Clip(b.cast(x, FLOAT), -4.0, 4.0)
    square = near * near
    series = reduce(lambda total, c: total * square + c, _ERF[-2::-1], b.const(_ERF[-1]))
    return b.cast(b.Tanh(near * series), x.dtype)


def shift(b: Builder, x: Val, y: Val, *, direction: str) -> Val:
    """An amount below 0 or beyond the width shifts every bit out."""
    if x.dtype == UINT64:
        raise Refusal("a shift of uint64 has no other form")
    width, wide, amount = x.dtype.bitwidth, b.cast(x, INT64), b.cast(y, INT64)
    amount = b.Where(amount < 0, width, b.Min(amount, width))
    powers = np.left_shift(1, np.arange(width + 1))
    if direction == "LEFT":
        return b.cast(wide * b.Gather(powers, amount), x.dtype)
    if width == 64:  # which holds no power above 2**62
        wide = b.Where(amount > 62, -b.cast(wide < 0, INT64), wide)
        amount = b.Min(amount, 62)
    factor = b.Gather(powers, amount)
    return b.cast((wide - b.Mod(wide, factor)) / factor, x.dtype)


def is_inf(b: Rewriter, node: Node) -> Val:
    x: Val = node.inputs[0]
    attrs = node.attrs
    largest = np.finfo(x.dtype.numpy()).max
    above = x > (largest if attrs.get("detect_positive", 1) else np.inf)
    return above | (x < (-largest if attrs.get("detect_negative", 1) else -np.inf))


HYPERBOLIC = {
    "Acosh": special.arccosh,
    "Asinh": special.arcsinh,
    "Atanh": special.arctanh,
    "Cosh": special.cosh,
    "Sinh": special.sinh,
}


def _other_side(b: Builder, x: Val) -> Val:
    return b.Sqrt((1 - x) * (1 + x))


def arcsin(b: Builder, x: Val) -> Val:
    return special.arctan2(b, x, _other_side(b, x))


def arccos(b: Builder, x: Val) -> Val:
    return special.arctan2(b, _other_side(b, x), x)


def tan(b: Builder, x: Val) -> Val:
    return b.Sin(x) / b.Cos(x)


def selu(b: Builder, x: Val, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Val:
    return activations.elu(b, x, alpha) * gamma

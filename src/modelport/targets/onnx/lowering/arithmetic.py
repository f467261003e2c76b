"""Elementwise arithmetic that old opsets lack."""

from __future__ import annotations

from functools import partial, reduce

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64, UINT64, Node, Val
from modelport.ir.schemas import ML
from modelport.ops import activations, arithmetic, special
from modelport.passes.definitions import elementwise
from modelport.targets.onnx.lowering.table import OLD_RUNTIMES, Lowerer, Result, below, operands

MAX_MULTIPLICATIONS = 64
_WORD = 2**32


@below(8, "Mean", "Sum")
def _broadcast_sum(b: Lowerer, node: Node) -> Val:
    total: Val = reduce(b.Add, node.inputs)
    return total / len(node.inputs) if node.op_type == "Mean" else total


@below(12, "Pow")
def _power_of_one_type(b: Lowerer, node: Node) -> Result:
    x, y = operands(node)
    if x.dtype.is_floating_point():
        return None if y.dtype == x.dtype else b.Pow(x, b.cast(y, x.dtype))
    if y.shape == () and y.const is not None and y.const in range(1, MAX_MULTIPLICATIONS):
        return reduce(b.Mul, [x] * int(y.const))
    if x.dtype.bitwidth == 64:
        raise Refusal("this opset has no power of 64-bit integers")
    return b.cast(b.Pow(b.cast(x, DOUBLE), b.cast(y, DOUBLE)), x.dtype)


@below(28, "Mod")
def _modulo(b: Lowerer, node: Node) -> Result:
    x, y = node.inputs
    truncates = node.attrs.get("fmod")
    if x.dtype.is_floating_point():
        return None if truncates else arithmetic.remainder(b, x, y)
    if b.target >= 10 or x.dtype == UINT64:
        return None
    x, y = b.cast(x, INT64), b.cast(y, INT64)
    rest = x - x / y * y
    if not truncates:
        rest = b.Where(((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0)), rest + y, rest)
    return b.cast(rest, node.outputs[0].dtype)


@below(11, "Round")
def _round_half_to_even(b: Lowerer, node: Node) -> Val:
    [x] = node.inputs
    down = b.Floor(x)
    rest, is_odd = x - down, down * 0.5 > b.Floor(down * 0.5)
    return down + b.cast((rest > 0.5) | (is_odd & ~(rest < 0.5)), x.dtype)


@below(OLD_RUNTIMES, "Ceil", "Floor")
def _whole_part(b: Lowerer, node: Node) -> Result:
    """ONNX Runtime 1.8 has no kernel for doubles, and loses a NaN, which a tree must still see."""
    [x], near = node.inputs, list(node.node.successors())
    near += [reader for other in near for reader in other.successors()]
    if x.dtype != DOUBLE and not any(reader.domain == ML for reader in near):
        return None
    cut = b.cast(b.cast(x, INT64), x.dtype)
    whole = (
        cut - b.cast(cut > x, x.dtype)
        if node.op_type == "Floor"
        else cut + b.cast(cut < x, x.dtype)
    )
    return b.Where(b.Abs(x) < 2.0**52, whole, x)


below(9, "Erf")(elementwise.erf)


@below(9, *elementwise.HYPERBOLIC)
def _hyperbolic(b: Lowerer, node: Node) -> Val:
    [x] = node.inputs
    return special.in_float32(b, x, partial(elementwise.HYPERBOLIC[node.op_type], b))


@below(29, "Expm1", "Log1p")
def _near_one(b: Lowerer, node: Node) -> Val:
    return {"Expm1": special.expm1, "Log1p": special.log1p}[node.op_type](b, *node.inputs)


@below(20, "Gelu")
def _gelu(b: Lowerer, node: Node) -> Val:
    return activations.gelu(b, *node.inputs, **node.attrs)


@below(14, "HardSwish")
def _hard_swish(b: Lowerer, node: Node) -> Val:
    [x] = node.inputs
    return b.Mul(x, b.HardSigmoid(x, alpha=1 / 6, beta=0.5))


@below(10, "ThresholdedRelu")
def _thresholded_relu(b: Lowerer, node: Node) -> Val:
    [x] = node.inputs
    return b.Where(x > node.attrs.get("alpha", 1.0), x, 0.0)


@below(18, "BitwiseNot")
def _bitwise_not(b: Lowerer, node: Node) -> Val:
    [x] = node.inputs
    return b.cast(-1 - b.cast(x, INT64), x.dtype)


@below(18, "BitwiseAnd", "BitwiseOr", "BitwiseXor")
def _bitwise(b: Lowerer, node: Node) -> Val:
    dtype = node.outputs[0].dtype
    x, y = (b.cast(operand, INT64) for operand in node.inputs)
    low_x, low_y = b.Mod(x, _WORD), b.Mod(y, _WORD)
    both = _common_bits(b, low_x, low_y, min(dtype.bitwidth, 32))
    if dtype.bitwidth == 64:
        high = [b.Mod((whole - low) / _WORD, _WORD) for whole, low in ((x, low_x), (y, low_y))]
        both += _common_bits(b, high[0], high[1], 32) * _WORD
    if node.op_type != "BitwiseAnd":
        both = x + y - (both if node.op_type == "BitwiseOr" else both * 2)
    return b.cast(both, dtype)


def _common_bits(b: Lowerer, x: Val, y: Val, count: int) -> Val:
    places = 2 ** np.arange(count)
    one, other = (b.Mod(b.Unsqueeze(v, [-1]) / places, 2) for v in (x, y))
    return b.ReduceSum(one * other * places, [-1], keepdims=0)


@below(28, "BitShift")
def _shift(b: Lowerer, node: Node) -> Result:
    if b.target >= 11 and not node.inputs[0].dtype.is_signed():
        return None
    return elementwise.shift(b, *node.inputs, **node.attrs)

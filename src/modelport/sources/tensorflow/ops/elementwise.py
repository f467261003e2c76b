"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT64, UINT8, UINT64, Builder, DataType, Val
from modelport.ops import arithmetic
from modelport.ops.arithmetic import is_float, not_equal
from modelport.ops.fourier import Complex
from modelport.ops.layout import per_channel
from modelport.sources.tensorflow.interpreter import op

_SAME = "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor IsInf Log Neg Selu "
_SAME += "Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh Add Div Greater Less Mul Sub "
_SAME += "BitwiseAnd BitwiseOr BitwiseXor"
_DIRECT = {name: name for name in _SAME.split()} | {
    "AddV2": "Add",
    "BiasAddV1": "Add",
    "GreaterEqual": "GreaterOrEqual",
    "Invert": "BitwiseNot",
    "IsNan": "IsNaN",
    "LessEqual": "LessOrEqual",
    "LogicalAnd": "And",
    "LogicalNot": "Not",
    "LogicalOr": "Or",
    "Maximum": "Max",
    "Minimum": "Min",
    "RealDiv": "Div",
}


@op(*_DIRECT)
def direct(b: Builder, *inputs: Val, op_type: str) -> Val:
    if op_type.startswith("Add") and inputs[0].dtype == DataType.STRING:
        return b.StringConcat(*inputs)
    return b.emit(_DIRECT[op_type], inputs, {})[0]


def _unless_zero(b: Builder, factor: Val, result: Val) -> Val:
    return b.Where(b.Equal(factor, 0), 0, result)


_FORMULAS: dict[str, Callable[..., Val]] = {
    "Atan2": arithmetic.atan2,
    "DivNoNan": lambda b, x, y: _unless_zero(b, y, x / y),
    "Expm1": arithmetic.expm1,
    "FloorDiv": arithmetic.floor_div,
    "FloorMod": arithmetic.floor_mod,
    "Inv": lambda b, x: b.Reciprocal(x) if is_float(x) else 1 / x,
    "IsFinite": arithmetic.is_finite,
    "Lgamma": arithmetic.lgamma,
    "Log1p": arithmetic.log1p,
    "Mod": arithmetic.truncate_mod,
    "MulNoNan": lambda b, x, y: _unless_zero(b, y, x * y),
    "Pow": arithmetic.power,
    "Relu": lambda b, x: b.Relu(x) if is_float(x) else b.Max(x, 0),
    "Relu6": lambda b, x: b.Clip(x, 0, 6),
    "Rint": lambda b, x: b.Round(x),
    "Round": lambda b, x: b.Round(x) if is_float(x) else x,
    "Rsqrt": arithmetic.rsqrt,
    "SelectV2": lambda b, condition, x, y: b.Where(condition, x, y),
    "Square": lambda b, x: x * x,
    "SquaredDifference": arithmetic.squared_difference,
    "TruncateDiv": lambda b, x, y: arithmetic.truncate(b, x / y) if is_float(x) else x / y,
    "TruncateMod": arithmetic.truncate_mod,
    "Xdivy": lambda b, x, y: _unless_zero(b, x, x / y),
    "Xlog1py": lambda b, x, y: _unless_zero(b, x, x * arithmetic.log1p(b, y)),
    "Xlogy": lambda b, x, y: _unless_zero(b, x, x * b.Log(y)),
}
_FORMULAS["Reciprocal"] = _FORMULAS["Inv"]
for _name, _formula in _FORMULAS.items():
    op(_name)(_formula)


@op("Erfc")
def erfc(b: Builder, x: Val) -> Val:
    """Gelu takes erfc(-x / sqrt(2)) and needs no digits of the tail, so it keeps the short form."""
    scaling = x.producer
    factors = scaling.inputs if scaling and scaling.op_type in ("Mul", "Div") else []
    roots = [f.const for f in factors if f.kind == "literal" and f.shape == ()]
    if any(math.isclose(abs(math.log2(abs(float(r)) or 1)), 0.5, rel_tol=1e-2) for r in roots):
        return 1 - b.Erf(x)
    return arithmetic.erfc(b, x)


@op("AddN", "AccumulateNV2", harmless=["shape"])
def add_all(b: Builder, *inputs: Val) -> Val:
    return reduce(b.Add, inputs)


@op("BiasAdd")
def bias_add(b: Builder, x: Val, bias: Val, *, data_format: str = "NHWC") -> Val:
    return x + (per_channel(b, bias, x.rank) if data_format.startswith("NC") else bias)


@op("LeakyRelu")
def leaky_relu(b: Builder, x: Val, *, alpha: float = 0.2) -> Val:
    return b.LeakyRelu(x, alpha=alpha)


@op("Softmax", "LogSoftmax")
def softmax(b: Builder, x: Val, *, op_type: str) -> Val:
    return b.node(op_type, x, axis=-1)[0]


@op("Equal", "NotEqual")
def equal(
    b: Builder, x: Val, y: Val, *, incompatible_shape_error: bool = True, op_type: str
) -> Val:
    pairs = zip(reversed(x.shape or ()), reversed(y.shape or ()), strict=False)
    clash = any(isinstance(m, int) and isinstance(n, int) and 1 != m != n != 1 for m, n in pairs)
    if clash and not incompatible_shape_error:
        return b.const(op_type == "NotEqual")
    return b.Equal(x, y) if op_type == "Equal" else not_equal(b, x, y)


@op("ApproximateEqual")
def approximate_equal(b: Builder, x: Val, y: Val, *, tolerance: float = 1e-5) -> Val:
    return b.Abs(x - y) < tolerance


@op("ClipByValue")
def clip(b: Builder, x: Val, low: Val, high: Val) -> Val:
    limits = (low.const, high.const) if low.shape == high.shape == () else (None, None)
    if limits[0] is not None and limits[1] is not None and limits[0] <= limits[1]:
        return b.Clip(x, low, high)
    return b.Max(b.Min(x, high), low)


@op("Select")
def select(b: Builder, condition: Val, x: Val, y: Val) -> Val:
    """A vector as the condition picks whole rows."""
    if condition.shape == () or (condition.shape is not None and condition.rank > 1):
        return b.Where(condition, x, y)
    like = y if x.shape is None else x
    if condition.shape is not None and like.shape is not None:
        return b.Where(b.unsqueeze(condition, range(1, like.rank)), x, y)
    ones = b.full(b.Size(b.shape(like)) - b.Size(b.shape(condition)), 1, INT64)
    return b.Where(b.reshape(condition, b.shape(condition), ones), x, y)


@op("Cast")
def cast(b: Builder, x: Val, *, DstT: DataType, Truncate: bool = False) -> Any:
    if DstT in (DataType.COMPLEX64, DataType.COMPLEX128):
        real = b.cast(x, np.finfo(DstT.numpy()).dtype)
        return Complex(real, b.full(b.shape(real), 0, real.dtype))
    if Truncate and is_float(x) and DstT.is_floating_point() and DstT.bitwidth < x.dtype.bitwidth:
        raise Refusal("Truncate=True is not supported: ONNX rounds to the nearest value")
    return b.cast(x, DstT)


@op("Bitcast")
def bitcast(b: Builder, x: Val, *, type: DataType) -> Val:
    if x.dtype == type:
        return x
    if not (x.dtype.is_integer() and type.is_integer()):
        raise Refusal("only integers can be reinterpreted")
    if x.dtype.bitwidth == type.bitwidth:
        return b.cast(x, type)
    narrow, wide = sorted((x.dtype.bitwidth, type.bitwidth))
    shifts = np.arange(0, wide, narrow, dtype=np.uint64)
    bits = b.cast(b.cast(x, f"uint{x.dtype.bitwidth}"), UINT64)
    if type.bitwidth == narrow:
        return b.cast(b.BitShift(b.unsqueeze(bits, [-1]), shifts, direction="RIGHT"), type)
    parts = b.BitShift(bits, shifts, direction="LEFT")
    return b.cast(reduce(b.BitwiseOr, [parts[..., i] for i in range(len(shifts))]), type)


@op("LeftShift", "RightShift")
def shift(b: Builder, x: Val, amount: Val, *, op_type: str) -> Val:
    """ONNX shifts only unsigned integers. TensorFlow limits the amount to the width."""
    by = b.cast(b.Clip(amount, 0, x.dtype.bitwidth - 1), UINT64)
    if op_type == "LeftShift":
        return b.cast(b.BitShift(b.cast(x, UINT64), by, direction="LEFT"), x.dtype)
    sign = -b.cast(x < 0, x.dtype) if x.dtype.is_signed() else b.const(0, x.dtype)
    shifted = b.BitShift(b.cast(b.BitwiseXor(x, sign), UINT64), by, direction="RIGHT")
    return b.BitwiseXor(b.cast(shifted, x.dtype), sign)


@op("PopulationCount")
def population_count(b: Builder, x: Val) -> Val:
    masks = (1 << np.arange(x.dtype.bitwidth, dtype=np.uint64)).astype(x.dtype.numpy())
    bits = not_equal(b, b.BitwiseAnd(b.unsqueeze(x, [-1]), masks), 0)
    return b.cast(b.ReduceSum(b.cast(bits, INT64), [-1], keepdims=0), UINT8)

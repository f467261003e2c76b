"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from modelport.core.errors import Refusal
from modelport.ir import Builder, DataType, Val
from modelport.ops import activations, arithmetic, bits, complex_numbers, gathering, special
from modelport.ops.arithmetic import is_float, not_equal
from modelport.ops.fourier import Complex
from modelport.ops.layout import per_channel
from modelport.sources.tensorflow.interpreter import op

_SAME = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Div "
    "Elu Erf Exp Floor Greater IsInf Less Log Mul Neg Pow Relu Selu Sigmoid Sign Sin Sinh Softplus "
    "Softsign Sqrt Sub Tan Tanh"
)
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
    "SelectV2": "Where",
}


@op(*_DIRECT)
def direct(b: Builder, *inputs: Val, op_type: str) -> Val:
    if op_type.startswith("Add") and inputs[0].dtype == DataType.STRING:
        return b.StringConcat(*inputs)
    return b.emit(_DIRECT[op_type], inputs, {})[0]


_FUNCTIONS: dict[str, Callable[..., Val]] = {
    "Atan2": special.arctan2,
    "Digamma": lambda b, x: b.Where(b.Equal(x, 0), -math.inf, special.digamma(b, x)),
    "DivNoNan": arithmetic.divide_no_nan,
    "Erfc": special.erfc,
    "Erfinv": special.erfinv,
    "Expm1": special.expm1,
    "FloorDiv": partial(arithmetic.floor_divide, divide_first=True),
    "FloorMod": arithmetic.remainder,
    "Inv": arithmetic.reciprocal,
    "IsFinite": arithmetic.isfinite,
    "LeftShift": partial(bits.left_shift, clamp=True),
    "Lgamma": special.gammaln,
    "Log1p": special.log1p,
    "Mod": arithmetic.fmod,
    "MulNoNan": lambda b, x, y: arithmetic.zero_where_zero(b, y, x * y),
    "Ndtri": special.ndtri,
    "PopulationCount": bits.bitwise_count,
    "Reciprocal": arithmetic.reciprocal,
    "Relu6": activations.relu6,
    "RightShift": partial(bits.right_shift, clamp=True),
    "Rint": arithmetic.round_,
    "Round": arithmetic.round_,
    "Rsqrt": arithmetic.rsqrt,
    "Select": gathering.select_rows,
    "Square": arithmetic.square,
    "SquaredDifference": arithmetic.squared_difference,
    "TruncateDiv": arithmetic.truncate_divide,
    "TruncateMod": arithmetic.fmod,
    "Xdivy": lambda b, x, y: arithmetic.zero_where_zero(b, x, x / y),
    "Xlog1py": special.xlog1py,
    "Xlogy": special.xlogy,
}
for _name, _function in _FUNCTIONS.items():
    op(_name)(_function)


op("AddN", "AccumulateNV2", harmless=["shape"])(arithmetic.add_n)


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
    sizes = [pair for pair in pairs if all(isinstance(size, int) for size in pair)]
    clash = any(m != n and 1 not in (m, n) for m, n in sizes)
    if clash and not incompatible_shape_error:
        return b.const(op_type == "NotEqual")
    return b.Equal(x, y) if op_type == "Equal" else not_equal(b, x, y)


@op("ApproximateEqual")
def approximate_equal(b: Builder, x: Val, y: Val, *, tolerance: float = 1e-5) -> Val:
    return b.Abs(x - y) < tolerance


@op("ClipByValue")
def clip(b: Builder, x: Val, low: Val, high: Val) -> Val:
    return arithmetic.clip(b, x, low, high, low_wins=True)


@op("Cast")
def cast(b: Builder, x: Val, *, DstT: DataType, Truncate: bool = False) -> Val | Complex:
    if Truncate and is_float(x) and DstT.is_floating_point() and DstT.bitwidth < x.dtype.bitwidth:
        raise Refusal("Truncate=True is not supported: ONNX rounds to the nearest value")
    return complex_numbers.astype(b, x, DstT)


@op("Bitcast")
def bitcast(b: Builder, x: Val, *, type: DataType) -> Val:
    return bits.view(b, x, type)

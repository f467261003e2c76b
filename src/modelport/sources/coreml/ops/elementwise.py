"""Arithmetic, comparisons and activations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from modelport.ir import FLOAT, Builder, DataType, Val
from modelport.ir.types import data_type
from modelport.ops import activations, arithmetic, special
from modelport.ops.arithmetic import affine
from modelport.ops.layout import per_channel
from modelport.sources.coreml.common import MIL, mil, pick

_UNARY = {
    "abs": "Abs",
    "acos": "Acos",
    "asin": "Asin",
    "atan": "Atan",
    "atanh": "Atanh",
    "ceil": "Ceil",
    "cos": "Cos",
    "cosh": "Cosh",
    "erf": "Erf",
    "exp": "Exp",
    "floor": "Floor",
    "identity": "Identity",
    "logical_not": "Not",
    "relu": "Relu",
    "round": "Round",
    "sigmoid": "Sigmoid",
    "sign": "Sign",
    "sin": "Sin",
    "sinh": "Sinh",
    "softplus": "Softplus",
    "softsign": "Softsign",
    "sqrt": "Sqrt",
    "tan": "Tan",
    "tanh": "Tanh",
}
_BINARY = {
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "real_div": "Div",
    "pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "equal": "Equal",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_xor": "Xor",
}
_COMPOSED: dict[str, Callable[[Builder, Val, Val], Val]] = {
    "not_equal": arithmetic.not_equal,
    "floor_div": partial(arithmetic.floor_divide, divide_first=True),
    "mod": arithmetic.remainder,
}
_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "int64")
_TYPES = {"fp16": FLOAT, "fp32": FLOAT, "fp64": DataType.DOUBLE, "bool": DataType.BOOL}
_TYPES |= {name: data_type(name) for name in _INTEGERS}


def type_named(name: str) -> DataType:
    return pick(_TYPES, name, "type")


@mil(*_UNARY)
def unary(b: Builder, x: Val, *, op_type: str) -> Val:
    name = _UNARY[op_type.removeprefix(MIL)]
    return x if name == "Identity" else b.node(name, x)[0]


@mil(*_BINARY, *_COMPOSED)
def binary(b: Builder, x: Val, y: Val, *, op_type: str) -> Val:
    name = op_type.removeprefix(MIL)
    return _COMPOSED[name](b, x, y) if name in _COMPOSED else b.node(_BINARY[name], x, y)[0]


@mil("cast")
def cast(b: Builder, x: Val, *, dtype: str) -> Val:
    return b.cast(x, type_named(dtype))


@mil("select")
def select(builder: Builder, cond: Val, a: Val, b: Val) -> Val:
    return builder.Where(builder.cast(cond, DataType.BOOL), a, b)


@mil("clip")
def clip(b: Builder, x: Val, *, alpha: float, beta: float) -> Val:
    return b.Clip(x, alpha, beta)


@mil("threshold")
def threshold(b: Builder, x: Val, *, alpha: float) -> Val:
    return b.Clip(x, alpha)


mil("exp2")(special.exp2)
mil("square")(arithmetic.square)


@mil("inverse")
def inverse(b: Builder, x: Val, *, epsilon: float = 1e-4) -> Val:
    return b.Reciprocal(affine(x, 1, epsilon))


@mil("log")
def log(b: Builder, x: Val, *, epsilon: float = 1e-45) -> Val:
    return b.Log(affine(x, 1, epsilon))


@mil("rsqrt")
def rsqrt(b: Builder, x: Val, *, epsilon: float = 1e-12) -> Val:
    return arithmetic.rsqrt(b, affine(x, 1, epsilon))


@mil("relu6")
def relu6(b: Builder, x: Val) -> Val:
    return activations.relu6(b, x)


@mil("leaky_relu")
def leaky_relu(b: Builder, x: Val, *, alpha: float = 0.0) -> Val:
    return b.LeakyRelu(x, alpha=alpha)


@mil("clamped_relu")
def clamped_relu(b: Builder, x: Val, *, alpha: float = 0.0, beta: float = 0.0) -> Val:
    return activations.clamped_relu(b, x, alpha, beta)


@mil("thresholded_relu")
def thresholded_relu(b: Builder, x: Val, *, alpha: float = 0.0) -> Val:
    return b.Where(x >= alpha, x, 0.0)  # ONNX's own drops a value that equals alpha


@mil("elu")
def elu(b: Builder, x: Val, *, alpha: float = 0.0) -> Val:
    return b.Elu(x, alpha=alpha)


@mil("gelu")
def gelu(b: Builder, x: Val, *, mode: str = "EXACT") -> Val:
    if mode == "SIGMOID_APPROXIMATION":
        return activations.silu(b, x, 1.702)
    return b.Gelu(x, approximate=pick({"EXACT": None, "TANH_APPROXIMATION": "tanh"}, mode, "mode"))


@mil("silu")
def silu(b: Builder, x: Val) -> Val:
    return activations.silu(b, x)


@mil("linear_activation")
def linear_activation(b: Builder, x: Val, *, alpha: float = 0.0, beta: float = 0.0) -> Val:
    return affine(x, alpha, beta)


@mil("scaled_tanh")
def scaled_tanh(b: Builder, x: Val, *, alpha: float = 0.0, beta: float = 0.0) -> Val:
    return activations.scaled_tanh(b, x, alpha, beta)


@mil("sigmoid_hard")
def sigmoid_hard(b: Builder, x: Val, *, alpha: float = 0.0, beta: float = 0.0) -> Val:
    return b.HardSigmoid(x, alpha=alpha, beta=beta)


@mil("prelu")
def prelu(b: Builder, x: Val, alpha: Val) -> Val:
    return b.PRelu(x, per_channel(b, alpha, x.rank))


def scaled_softplus(b: Builder, x: Val, alpha: Val, beta: Val, axis: int) -> Val:
    return b.Softplus(x * per_channel(b, beta, x.rank, axis)) * per_channel(b, alpha, x.rank, axis)


@mil("softplus_parametric")
def softplus_parametric(b: Builder, x: Val, alpha: Val, beta: Val) -> Val:
    return scaled_softplus(b, x, alpha, beta, 1)


@mil("softmax")
def softmax(b: Builder, x: Val, *, axis: int = -1) -> Val:
    return b.Softmax(x, axis=axis)


@mil("quantize")
def quantize(
    b: Builder,
    input: Val,
    scale: Val,
    zero_point: Val | None = None,
    *,
    output_dtype: str,
    axis: int | None = None,
) -> Val:
    zero = zero_point or b.full(b.shape(scale), 0, type_named(output_dtype))
    return b.QuantizeLinear(input, *_alike(b, scale, zero), axis=axis)


@mil("dequantize")
def dequantize(
    b: Builder, input: Val, scale: Val, zero_point: Val | None = None, *, axis: int | None = None
) -> Val:
    zero = zero_point or b.full(b.shape(scale), 0, input.dtype)
    return b.DequantizeLinear(input, *_alike(b, scale, zero), axis=axis)


def _alike(b: Builder, scale: Val, zero: Val) -> list[Val]:
    """ONNX wants both as scalars, or both as vectors."""
    shape = b.shape(scale if scale.rank else zero)
    return [x if x.rank == shape.size(0) else b.Expand(x, shape) for x in (scale, zero)]

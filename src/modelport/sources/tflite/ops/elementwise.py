"""Operators on each element, activations, and reductions."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT, Builder, Val
from modelport.ops import arithmetic, bits, reduction, special
from modelport.ops.fake_quantization import marked_as_quantized, nudged_range
from modelport.ops.fourier import Complex
from modelport.sources.tflite.interpreter import Site, op

_ONNX = {
    "ABS": "Abs",
    "CEIL": "Ceil",
    "COS": "Cos",
    "ELU": "Elu",
    "EQUAL": "Equal",
    "EXP": "Exp",
    "FLOOR": "Floor",
    "GREATER": "Greater",
    "LESS": "Less",
    "LOG": "Log",
    "NEG": "Neg",
    "POW": "Pow",
    "PRELU": "PRelu",
    "RELU": "Relu",
    "ROUND": "Round",
    "SIGN": "Sign",
    "SIN": "Sin",
    "SQRT": "Sqrt",
    "TANH": "Tanh",
    "BITWISE_XOR": "BitwiseXor",
    "GREATER_EQUAL": "GreaterOrEqual",
    "HARD_SWISH": "HardSwish",
    "LESS_EQUAL": "LessOrEqual",
    "LOG_SOFTMAX": "LogSoftmax",
    "LOGICAL_AND": "And",
    "LOGICAL_NOT": "Not",
    "LOGICAL_OR": "Or",
    "LOGISTIC": "Sigmoid",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "SELECT_V2": "Where",
    "STABLEHLO_ADD": "Add",
    "STABLEHLO_MAXIMUM": "Max",
    "STABLEHLO_MINIMUM": "Min",
    "STABLEHLO_MULTIPLY": "Mul",
}
_COMPOSED: dict[str, Any] = {
    "ADD_N": lambda b, *xs: reduce(b.Add, xs),
    "ATAN2": special.arctan2,
    "DENSIFY": lambda b, x: x,  # constants are made dense as they are read
    "FLOOR_DIV": partial(arithmetic.floor_divide, divide_first=True),
    "FLOOR_MOD": arithmetic.remainder,
    "NOT_EQUAL": arithmetic.not_equal,
    "QUANTIZE": lambda b, x: x,  # every result is quantised as its tensor says
    "DEQUANTIZE": lambda b, x: b.cast(x, FLOAT),
    "RELU6": lambda b, x: b.Clip(x, 0, 6),
    "RELU_0_TO_1": lambda b, x: b.Clip(x, 0, 1),
    "RELU_N1_TO_1": lambda b, x: b.Clip(x, -1, 1),
    "RIGHT_SHIFT": partial(bits.right_shift, clamp=True),
    "RSQRT": arithmetic.rsqrt,
    "SQUARE": arithmetic.square,
    "SQUARED_DIFFERENCE": arithmetic.squared_difference,
}
for _name, _function in _COMPOSED.items():
    op(_name)(_function)


@op(*_ONNX)
def same_in_onnx(b: Builder, *inputs: Val, op_type: str) -> Val:
    return b.node(_ONNX[op_type], *inputs)[0]


def activate(b: Builder, x: Val, activation: str) -> Val:
    """The activation that a recurrent operator applies."""
    if activation in ("RELU6", "RELU_N1_TO_1"):
        return b.const(_COMPOSED[activation](b, x))
    if activation in ("RELU", "TANH"):
        return same_in_onnx(b, x, op_type=activation)
    if activation == "SIGN_BIT":
        return b.cast(x < 0, x.dtype)
    if activation != "NONE":
        raise Refusal(f"its {activation} is unknown")
    return x


def fused(b: Builder, x: Val, activation: str) -> Val:
    """The activation of any other operator, whose kernels can only clamp."""
    if activation in ("TANH", "SIGN_BIT"):
        raise Refusal(f"TFLite's own kernels do not agree on a fused {activation}")
    return activate(b, x, activation)


@op("ADD", "SUB", "MUL", "DIV")
def binary(
    b: Builder, x: Any, y: Any, *, op_type: str, node: Site, activation: str = "NONE"
) -> Any:
    if isinstance(x, Complex):
        return node.tensorflow(op_type.title(), x, y)
    return fused(b, b.node(op_type.title(), x, y)[0], activation)


@op("LEAKY_RELU")
def leaky_relu(b: Builder, x: Val, *, alpha: float = 0.0) -> Val:
    return b.LeakyRelu(x, alpha=alpha)


@op("GELU")
def gelu(b: Builder, x: Val, *, approximate: bool = False) -> Val:
    return b.Gelu(x, approximate="tanh" if approximate else None)


@op("SOFTMAX")
def softmax(b: Builder, x: Val, *, beta: float = 0.0) -> Val:
    return b.Softmax(x if beta == 1 else x * beta, axis=-1)


@op("FAKE_QUANT")
def fake_quantize(
    b: Builder,
    x: Val,
    *,
    min: float = 0.0,
    max: float = 0.0,
    num_bits: int = 0,
    narrow_range: bool = False,
) -> Val:
    """The kernel rounds in other steps than TensorFlow's, and so decides some ties otherwise."""
    if not min < max or not 2 <= num_bits <= 16:
        raise Refusal(f"it has {num_bits} bits for the range from {min} to {max}")
    levels = int(narrow_range), 2**num_bits - 1
    nudged = nudged_range(b, b.const(min, FLOAT), b.const(max, FLOAT), levels)
    steps = (b.Clip(x, nudged.low, nudged.high) - nudged.low) * (1 / nudged.step)
    y = arithmetic.round_(b, steps, halves="away") * nudged.step + nudged.low
    return marked_as_quantized(b, y, nudged.step, nudged.zero_point, levels)


@op("CAST")
def cast(b: Builder, x: Any, *, node: Site) -> Any:
    if node.operator.outputs[0].type.startswith("complex"):
        if isinstance(x, Complex):
            return x
        return Complex(b.cast(x, FLOAT), b.full(b.shape(x), 0, FLOAT))
    return b.cast(x.real if isinstance(x, Complex) else x, node.dtype())


@op("SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "MEAN", "REDUCE_ANY", "REDUCE_ALL")
def reduce_(b: Builder, x: Val, axes: Val, *, op_type: str, keep_dims: bool = False) -> Val:
    kind = op_type.removeprefix("REDUCE_").title()
    if special := {"Mean": reduction.mean, "Any": reduction.any_, "All": reduction.all_}.get(kind):
        return special(b, x, axes, keep_dims)
    return reduction.reduce(b, f"Reduce{kind}", x, axes, keep_dims)


@op("ARG_MAX", "ARG_MIN")
def arg_extreme(b: Builder, x: Val, axis: Val, *, op_type: str, node: Site) -> Val:
    function = b.ArgMax if op_type == "ARG_MAX" else b.ArgMin
    x = b.cast(x, FLOAT) if x.dtype == BOOL else x
    return b.cast(function(x, axis=axis.ints("its axis")[0], keepdims=0), node.dtype())


@op("CUMSUM")
def cumulative_sum(
    b: Builder, x: Val, axis: Val, *, exclusive: bool = False, reverse: bool = False
) -> Val:
    return b.CumSum(x, b.scalar(axis), exclusive=int(exclusive), reverse=int(reverse))

"""Operators on each element, and activations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, DataType, Val
from modelport.ops import activations, arithmetic, bits, complex_numbers, gathering, special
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
}
_COMPOSED: dict[str, Callable[..., Val]] = {
    "ADD_N": arithmetic.add_n,
    "ATAN2": special.arctan2,
    "COMPLEX_ABS": complex_numbers.absolute,
    "DENSIFY": lambda b, x: x,  # constants are made dense as they are read
    "FLOOR_DIV": partial(arithmetic.floor_divide, divide_first=True),
    "FLOOR_MOD": arithmetic.remainder,
    "IMAG": complex_numbers.imag,
    "NOT_EQUAL": arithmetic.not_equal,
    "QUANTIZE": lambda b, x: x,  # every result is quantised as its tensor says
    "DEQUANTIZE": lambda b, x: b.cast(x, FLOAT),
    "REAL": complex_numbers.real,
    "RELU6": activations.relu6,
    "RELU_0_TO_1": lambda b, x: b.Clip(x, 0, 1),
    "RELU_N1_TO_1": lambda b, x: b.Clip(x, -1, 1),
    "RIGHT_SHIFT": partial(bits.right_shift, clamp=True),
    "RSQRT": arithmetic.rsqrt,
    "SELECT": gathering.select_rows,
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


_ARITHMETIC = {
    "ADD": ("Add", complex_numbers.add),
    "DIV": ("Div", complex_numbers.divide),
    "MUL": ("Mul", complex_numbers.multiply),
    "SUB": ("Sub", complex_numbers.subtract),
}


@op(*_ARITHMETIC)
def binary(
    b: Builder, x: Val | Complex, y: Val | Complex, *, op_type: str, activation: str = "NONE"
) -> Val | Complex:
    name, on_complex = _ARITHMETIC[op_type]
    if isinstance(x, Complex) and isinstance(y, Complex):
        return on_complex(b, x, y)
    return fused(b, b.node(name, x, y)[0], activation)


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
def cast(b: Builder, x: Val | Complex, *, node: Site) -> Val | Complex:
    if node.operator.outputs[0].type.startswith("complex"):
        return x if isinstance(x, Complex) else complex_numbers.astype(b, x, DataType.COMPLEX64)
    return arithmetic.saturating_cast(b, x.real if isinstance(x, Complex) else x, node.dtype())


@op("BITCAST")
def bitcast(b: Builder, x: Val, *, node: Site) -> Val:
    return bits.view(b, x, node.dtype())

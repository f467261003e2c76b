"""Operations on each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT32, Builder, DataType, Val
from modelport.ops import arithmetic
from modelport.ops.arithmetic import is_float, not_equal
from modelport.sources.keras.context import WAYS_OUT, keras_type, op
from modelport.sources.keras.operands import floating, promoted, tensor

Function = str | Callable[..., Val]  # an ONNX operator, or `(b, *operands)`


def _if_float(function: Function, otherwise: bool | None = None) -> Function:
    """For integers the result is the input itself, or `otherwise` everywhere."""

    def apply(b: Builder, x: Val) -> Val:
        if is_float(x):
            return _apply(b, function, [x])
        return x if otherwise is None else b.full(b.shape(x), otherwise, BOOL)

    return apply


def _log_add_exp(b: Builder, x: Val, y: Val) -> Val:
    return b.Max(x, y) + b.Softplus(b.Where(b.Equal(x, y), 0, -b.Abs(x - y)))


def _shift_right(b: Builder, x: Val, y: Val) -> Val:
    return arithmetic.floor_div(b, x, arithmetic.power(b, b.const(2, x.dtype), y))


def _shift_left(b: Builder, x: Val, y: Val) -> Val:
    return x * arithmetic.power(b, b.const(2, x.dtype), y)


# Each key lists names of `keras.ops` classes, and of functions under `tf.`.
_KEEPING_THE_TYPE: dict[str, Function] = {
    "Absolute Abs math.abs": "Abs",
    "Negative math.negative": "Neg",
    "Sign math.sign": "Sign",
    "Square math.square": lambda b, x: b.cast(x, INT32) if x.dtype == BOOL else x * x,
    "Copy StopGradient Real identity stop_gradient": lambda b, x: x,
    "Trunc": _if_float(arithmetic.truncate),
    "math.round": _if_float("Round"),
    "Isnan math.is_nan": _if_float("IsNaN", False),
    "Isinf math.is_inf": _if_float("IsInf", False),
    "Isposinf": _if_float(lambda b, x: b.IsInf(x, detect_negative=0), False),
    "Isneginf": _if_float(lambda b, x: b.IsInf(x, detect_positive=0), False),
    "Isfinite math.is_finite": _if_float(arithmetic.is_finite, True),
    "LogicalNot math.logical_not": lambda b, x: ~b.cast(x, BOOL),
    "BitwiseNot BitwiseInvert": "BitwiseNot",
}
_ON_FLOATS: dict[str, Function] = {
    **{
        f"{name} math.{name.lower()}": name
        for name in ("Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor")
    },
    **{
        f"{name} math.{name.lower()}": name
        for name in ("Log", "Reciprocal", "Sin", "Sinh", "Sqrt", "Tan", "Tanh")
    },
    **{
        f"Arc{name} math.a{name}": f"A{name}"
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")
    },
    "Cbrt": lambda b, x: b.Sign(x) * b.Pow(b.Abs(x), 1 / 3),
    "Deg2rad": lambda b, x: x * (math.pi / 180),
    "Rad2deg": lambda b, x: x * (180 / math.pi),
    "Erfc math.erfc": arithmetic.erfc,
    "Exp2": lambda b, x: b.Pow(b.const(2, x.dtype), x),
    "Expm1 math.expm1": arithmetic.expm1,
    "Fabs": "Abs",
    "Lgamma math.lgamma": arithmetic.lgamma,
    "Log10": lambda b, x: b.Log(x) / math.log(10),
    "Log2": lambda b, x: b.Log(x) / math.log(2),
    "Log1p math.log1p": arithmetic.log1p,
    "Rsqrt math.rsqrt": arithmetic.rsqrt,
    "Sinc": lambda b, x: b.Where(b.Equal(x, 0), 1, b.Sin(x * math.pi) / (x * math.pi)),
}
_PAIRS: dict[str, Function] = {
    "Add math.add __operators__.add": lambda b, x, y: x | y if x.dtype == BOOL else x + y,
    "Subtract math.subtract": "Sub",
    "Multiply math.multiply": lambda b, x, y: x & y if x.dtype == BOOL else x * y,
    "FloorDivide floor_div": arithmetic.floor_div,
    "Mod math.floormod": arithmetic.floor_mod,
    "Fmod": arithmetic.truncate_mod,
    "Power math.pow": arithmetic.power,
    "Maximum math.maximum": "Max",
    "Minimum math.minimum": "Min",
    "math.squared_difference": lambda b, x, y: b.Pow(x - y, 2),
    "Equal math.equal": "Equal",
    "NotEqual math.not_equal": not_equal,
    "Greater math.greater": "Greater",
    "GreaterEqual math.greater_equal": "GreaterOrEqual",
    "Less math.less": "Less",
    "LessEqual math.less_equal": "LessOrEqual",
    "LogicalAnd math.logical_and": lambda b, x, y: b.cast(x, BOOL) & b.cast(y, BOOL),
    "LogicalOr math.logical_or": lambda b, x, y: b.cast(x, BOOL) | b.cast(y, BOOL),
    "LogicalXor": lambda b, x, y: b.Xor(b.cast(x, BOOL), b.cast(y, BOOL)),
    **{name: name for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")},
    "BitwiseLeftShift LeftShift": _shift_left,
    "BitwiseRightShift RightShift": _shift_right,
}
_FLOAT_PAIRS: dict[str, Function] = {
    "Divide TrueDivide": "Div",
    "DivideNoNan math.divide_no_nan": lambda b, x, y: b.Where(b.Equal(y, 0), 0, x / y),
    "Arctan2 math.atan2": arithmetic.atan2,
    "FloatPower": "Pow",
    "Heaviside": lambda b, x, y: b.Where(b.Equal(x, 0), y, b.cast(x > 0, x.dtype)),
    "Hypot": lambda b, x, y: b.Sqrt(x * x + y * y),
    "Logaddexp": _log_add_exp,
}


def names(key: str) -> list[str]:
    return [f"ops.{name}" if name[0].isupper() else f"tf.{name}" for name in key.split()]


def _apply(b: Builder, function: Function, operands: list[Val]) -> Val:
    return b.node(function, *operands)[0] if isinstance(function, str) else function(b, *operands)


def _unary(function: Function, convert: Callable[[Builder, Any], Val]) -> Callable[..., Val]:
    return lambda b, x: _apply(b, function, [convert(b, x)])


def _binary(function: Function, convert: Callable[[Builder, Any], Val]) -> Callable[..., Val]:
    def apply(b: Builder, first: Any, y: Any = None, *, x: Any = None) -> Val:
        """TensorFlow calls the second operand `y`, but `x` in atan2."""
        second = next(operand for operand in (y, x) if operand is not None)
        return _apply(b, function, [convert(b, v) for v in promoted(b, first, second)])

    return apply


for _table, _arity, _convert in (
    (_KEEPING_THE_TYPE, _unary, tensor),
    (_ON_FLOATS, _unary, floating),
    (_PAIRS, _binary, tensor),
    (_FLOAT_PAIRS, _binary, floating),
):
    for _key, _function in _table.items():
        op(*names(_key))(_arity(_function, _convert))


@op(*names("math.truediv realdiv"))
def true_divide(b: Builder, x: Any, y: Any) -> Val:
    x, y = promoted(b, x, y)
    dtype = x.dtype if is_float(x) else np.float64 if x.dtype.bitwidth > 16 else np.float32
    return b.cast(x, dtype) / b.cast(y, dtype)


@op("tf.math.add_n")
def add_n(b: Builder, inputs: list[Any]) -> Val:
    return reduce(b.Add, promoted(b, *inputs))


@op(*names("Cast cast"))
def cast(b: Builder, x: Any, dtype: str) -> Val:
    x = tensor(b, x)
    return b.cast(b.cast(x, DataType.BFLOAT16) if dtype == "bfloat16" else x, keras_type(dtype))


@op(*names("Array ConvertToTensor convert_to_tensor"), harmless=["sparse", "ragged", "dtype_hint"])
def convert_to_tensor(b: Builder, x: Any, dtype: str | None = None) -> Val:
    return tensor(b, x, keras_type(dtype) if dtype else None)


@op("ops.Round")
def round_(b: Builder, x: Val, *, decimals: int = 0) -> Val:
    factor = 10.0 ** abs(decimals)
    if not decimals or (decimals > 0 and not is_float(x)):
        return b.Round(x) if is_float(x) else x
    y = floating(b, x)
    return b.cast(
        b.Round(y * factor) / factor if decimals > 0 else b.Round(y / factor) * factor, x.dtype
    )


@op("ops.Clip")
def clip(b: Builder, x: Any, x_min: Any, x_max: Any) -> Val:
    x = b.cast(x, INT32) if x.dtype == BOOL else x
    low, high = (None if v is None else tensor(b, v, x.dtype) for v in (x_min, x_max))
    return arithmetic.clip(b, x, low, high)


@op("tf.clip_by_value")
def clip_by_value(b: Builder, x: Any, clip_value_min: Any, clip_value_max: Any) -> Val:
    return clip(b, x, clip_value_min, clip_value_max)


@op(*names("Where where"))
def where(b: Builder, condition: Any, x: Any = None, y: Any = None) -> Val:
    if x is None or y is None:
        raise Refusal("a list of the true places is not supported. " + WAYS_OUT)
    condition = b.cast(tensor(b, condition), BOOL)
    return b.Where(condition, *promoted(b, x, y))


@op("ops.Isclose")
def is_close(
    b: Builder, x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Val:
    x, y = promoted(b, x, y)
    if not is_float(x):
        return b.Equal(x, y)
    close = b.Abs(x - y) <= b.Abs(y) * rtol + atol
    return close | (b.IsNaN(x) & b.IsNaN(y)) if equal_nan else close


@op("ops.NanToNum")
def nan_to_num(
    b: Builder, x: Val, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Val:
    if not is_float(x):
        return x
    limits = np.finfo(x.dtype.numpy())
    top, bottom = (
        limit if v is None else v for v, limit in ((posinf, limits.max), (neginf, limits.min))
    )
    infinite = b.Where(x > 0, b.const(top, x.dtype), b.const(bottom, x.dtype))
    return b.Where(b.IsNaN(x), nan, b.Where(b.IsInf(x), infinite, x))

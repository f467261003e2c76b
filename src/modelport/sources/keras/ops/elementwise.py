"""Operations on each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT32, Builder, DataType, Val
from modelport.ops import arithmetic, bits, gathering, special
from modelport.ops.arithmetic import is_float, not_equal
from modelport.sources.keras.context import WAYS_OUT, keras_type, op
from modelport.sources.keras.operands import Operand, floating, promoted, tensor

Function = str | Callable[..., Val]  # an ONNX operator, or `(b, *operands)`


def _if_float(function: Function, otherwise: bool | None = None) -> Function:
    """For integers the result is the input itself, or `otherwise` everywhere."""

    def apply(b: Builder, x: Val) -> Val:
        if is_float(x):
            return _apply(b, function, [x])
        return x if otherwise is None else b.full(b.shape(x), otherwise, BOOL)

    return apply


# Each key lists names of `keras.ops` classes, and of functions under `tf.`.
_KEEPING_THE_TYPE: dict[str, Function] = {
    "Absolute Abs math.abs": "Abs",
    "Negative math.negative": "Neg",
    "Sign math.sign": "Sign",
    "Square math.square": lambda b, x: b.cast(x, INT32) if x.dtype == BOOL else x * x,
    "Copy StopGradient Real identity stop_gradient": lambda b, x: x,
    "Trunc": arithmetic.trunc,
    "math.round": arithmetic.round_,
    "Isnan math.is_nan": _if_float("IsNaN", False),
    "Isinf math.is_inf": _if_float("IsInf", False),
    "Isposinf": _if_float(lambda b, x: b.IsInf(x, detect_negative=0), False),
    "Isneginf": _if_float(lambda b, x: b.IsInf(x, detect_positive=0), False),
    "Isfinite math.is_finite": arithmetic.isfinite,
    "LogicalNot math.logical_not": lambda b, x: ~b.cast(x, BOOL),
    "BitwiseNot BitwiseInvert": "BitwiseNot",
}
_ON_FLOATS: dict[str, Function] = {
    "Ceil math.ceil": "Ceil",
    "Cos math.cos": "Cos",
    "Cosh math.cosh": "Cosh",
    "Erf math.erf": "Erf",
    "Exp math.exp": "Exp",
    "Floor math.floor": "Floor",
    "Log math.log": "Log",
    "Reciprocal math.reciprocal": "Reciprocal",
    "Sin math.sin": "Sin",
    "Sinh math.sinh": "Sinh",
    "Sqrt math.sqrt": "Sqrt",
    "Tan math.tan": "Tan",
    "Tanh math.tanh": "Tanh",
    "Arccos math.acos": "Acos",
    "Arccosh math.acosh": "Acosh",
    "Arcsin math.asin": "Asin",
    "Arcsinh math.asinh": "Asinh",
    "Arctan math.atan": "Atan",
    "Arctanh math.atanh": "Atanh",
    "Cbrt": arithmetic.cbrt,
    "Deg2rad": lambda b, x: x * (math.pi / 180),
    "Rad2deg": lambda b, x: x * (180 / math.pi),
    "Erfc math.erfc": special.erfc,
    "Exp2": special.exp2,
    "Expm1 math.expm1": special.expm1,
    "Fabs": "Abs",
    "Lgamma math.lgamma": special.gammaln,
    "Log10": special.log10,
    "Log2": special.log2,
    "Log1p math.log1p": special.log1p,
    "Rsqrt math.rsqrt": arithmetic.rsqrt,
    "Sinc": special.sinc,
}
_PAIRS: dict[str, Function] = {
    "Add math.add __operators__.add": lambda b, x, y: x | y if x.dtype == BOOL else x + y,
    "Subtract math.subtract": "Sub",
    "Multiply math.multiply": lambda b, x, y: x & y if x.dtype == BOOL else x * y,
    "FloorDivide floor_div": partial(arithmetic.floor_divide, divide_first=True),
    "Mod math.floormod": arithmetic.remainder,
    "Fmod": arithmetic.fmod,
    "Power math.pow": "Pow",
    "Maximum math.maximum": "Max",
    "Minimum math.minimum": "Min",
    "math.squared_difference": arithmetic.squared_difference,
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
    "BitwiseLeftShift LeftShift": partial(bits.left_shift, clamp=True),
    "BitwiseRightShift RightShift": partial(bits.right_shift, clamp=True),
}
_FLOAT_PAIRS: dict[str, Function] = {
    "Divide TrueDivide": "Div",
    "DivideNoNan math.divide_no_nan": arithmetic.divide_no_nan,
    "Arctan2 math.atan2": special.arctan2,
    "FloatPower": "Pow",
    "Heaviside": partial(arithmetic.heaviside, keeps_nan=False),
    "Hypot": arithmetic.hypot,
    "Logaddexp": special.logaddexp,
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


@op("tf.math.truediv", "tf.realdiv")
def true_divide(b: Builder, x: Any, y: Any) -> Val:
    x, y = promoted(b, x, y)
    dtype = x.dtype if is_float(x) else np.float64 if x.dtype.bitwidth > 16 else np.float32
    return b.cast(x, dtype) / b.cast(y, dtype)


@op("tf.math.add_n")
def add_n(b: Builder, inputs: list[Any]) -> Val:
    return arithmetic.add_n(b, *promoted(b, *inputs))


@op("ops.Cast", "tf.cast")
def cast(b: Builder, x: Any, dtype: str) -> Val:
    x = tensor(b, x)
    return b.cast(b.cast(x, DataType.BFLOAT16) if dtype == "bfloat16" else x, keras_type(dtype))


@op(
    "ops.Array",
    "ops.ConvertToTensor",
    "tf.convert_to_tensor",
    harmless=["sparse", "ragged", "dtype_hint"],
)
def convert_to_tensor(b: Builder, x: Any, dtype: str | None = None) -> Val:
    return tensor(b, x, keras_type(dtype) if dtype else None)


@op("ops.Round")
def round_(b: Builder, x: Val, *, decimals: int = 0) -> Val:
    return arithmetic.around(b, x, decimals)


@op("ops.Clip")
def clip(b: Builder, x: Any, x_min: Any, x_max: Any) -> Val:
    x = b.cast(x, INT32) if x.dtype == BOOL else x
    low, high = (None if v is None else tensor(b, v, x.dtype) for v in (x_min, x_max))
    return arithmetic.clip(b, x, low, high, low_wins=True)


@op("tf.clip_by_value")
def clip_by_value(b: Builder, x: Any, clip_value_min: Any, clip_value_max: Any) -> Val:
    return clip(b, x, clip_value_min, clip_value_max)


@op("ops.Where", "tf.where")
def where(b: Builder, condition: Any, x: Any = None, y: Any = None) -> Val:
    if x is None or y is None:
        raise Refusal("a list of the true places is not supported. " + WAYS_OUT)
    condition = b.cast(tensor(b, condition), BOOL)
    return b.Where(condition, *promoted(b, x, y))


@op("tf.compat.v1.where")
def select(b: Builder, condition: Operand, x: Operand, y: Operand) -> Val:
    return gathering.select_rows(b, tensor(b, condition), *promoted(b, x, y))


@op("ops.Isclose")
def is_close(
    b: Builder, x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Val:
    x, y = promoted(b, x, y)
    if not is_float(x):
        return b.Equal(x, y)
    return arithmetic.isclose(b, x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)


op("ops.NanToNum")(arithmetic.nan_to_num)

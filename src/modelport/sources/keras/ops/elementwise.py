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
from modelport.ops.training import stop_gradient
from modelport.sources.keras.context import WAYS_OUT, Context, keras_type, op
from modelport.sources.keras.operands import LIKE_NUMPY, Operand, floating, promoted, tensor

Function = str | Callable[..., Val]  # an ONNX operator, or `(b, *operands)`


def _if_float(function: Function, otherwise: bool | None = None) -> Function:
    """For integers the result is the input itself, or `otherwise` everywhere."""

    def apply(b: Builder, x: Val) -> Val:
        if is_float(x):
            return _apply(b, function, [x])
        return x if otherwise is None else b.full(b.shape(x), otherwise, BOOL)

    return apply


# Each key lists the names of one function.
_KEEPING_THE_TYPE: dict[str, Function] = {
    "ops.Absolute ops.Abs tf.math.abs": "Abs",
    "ops.Negative tf.math.negative": "Neg",
    "ops.Sign tf.math.sign": "Sign",
    "ops.Square tf.math.square": lambda b, x: b.cast(x, INT32) if x.dtype == BOOL else x * x,
    "ops.Copy ops.Real tf.identity": lambda b, x: x,
    "ops.StopGradient tf.stop_gradient": stop_gradient,
    "ops.Trunc": arithmetic.trunc,
    "tf.math.round": arithmetic.round_,
    "ops.Isnan tf.math.is_nan": _if_float("IsNaN", False),
    "ops.Isinf tf.math.is_inf": _if_float("IsInf", False),
    "ops.Isposinf": _if_float(lambda b, x: b.IsInf(x, detect_negative=0), False),
    "ops.Isneginf": _if_float(lambda b, x: b.IsInf(x, detect_positive=0), False),
    "ops.Isfinite tf.math.is_finite": arithmetic.isfinite,
    "ops.LogicalNot tf.math.logical_not": lambda b, x: ~b.cast(x, BOOL),
    "ops.BitwiseNot ops.BitwiseInvert": "BitwiseNot",
}
_ON_FLOATS: dict[str, Function] = {
    "ops.Ceil tf.math.ceil": "Ceil",
    "ops.Cos tf.math.cos": "Cos",
    "ops.Cosh tf.math.cosh": "Cosh",
    "ops.Erf tf.math.erf": "Erf",
    "ops.Exp tf.math.exp": "Exp",
    "ops.Floor tf.math.floor": "Floor",
    "ops.Log tf.math.log": "Log",
    "ops.Reciprocal tf.math.reciprocal": "Reciprocal",
    "ops.Sin tf.math.sin": "Sin",
    "ops.Sinh tf.math.sinh": "Sinh",
    "ops.Sqrt tf.math.sqrt": "Sqrt",
    "ops.Tan tf.math.tan": "Tan",
    "ops.Tanh tf.math.tanh": "Tanh",
    "ops.Arccos tf.math.acos": "Acos",
    "ops.Arccosh tf.math.acosh": "Acosh",
    "ops.Arcsin tf.math.asin": "Asin",
    "ops.Arcsinh tf.math.asinh": "Asinh",
    "ops.Arctan tf.math.atan": "Atan",
    "ops.Arctanh tf.math.atanh": "Atanh",
    "ops.Cbrt": arithmetic.cbrt,
    "ops.Deg2rad": lambda b, x: x * (math.pi / 180),
    "ops.Rad2deg": lambda b, x: x * (180 / math.pi),
    "ops.Erfc tf.math.erfc": special.erfc,
    "ops.Exp2": special.exp2,
    "ops.Expm1 tf.math.expm1": special.expm1,
    "ops.Fabs": "Abs",
    "ops.Erfinv tf.math.erfinv": special.erfinv,
    "ops.Lgamma tf.math.lgamma": special.gammaln,
    "ops.Log10": special.log10,
    "ops.Log2": special.log2,
    "ops.Log1p tf.math.log1p": special.log1p,
    "ops.Rsqrt tf.math.rsqrt": arithmetic.rsqrt,
    "ops.Sinc": special.sinc,
}
_PAIRS: dict[str, Function] = {
    "ops.Add tf.math.add tf.__operators__.add": lambda b, x, y: x | y if x.dtype == BOOL else x + y,
    "ops.Subtract tf.math.subtract": "Sub",
    "ops.Multiply tf.math.multiply": lambda b, x, y: x & y if x.dtype == BOOL else x * y,
    "ops.Mod tf.math.floormod": arithmetic.remainder,
    "ops.Fmod": arithmetic.fmod,
    "ops.Power tf.math.pow": "Pow",
    "ops.Maximum tf.math.maximum": "Max",
    "ops.Minimum tf.math.minimum": "Min",
    "tf.math.squared_difference": arithmetic.squared_difference,
    "ops.Equal tf.math.equal": "Equal",
    "ops.NotEqual tf.math.not_equal": not_equal,
    "ops.Greater tf.math.greater": "Greater",
    "ops.GreaterEqual tf.math.greater_equal": "GreaterOrEqual",
    "ops.Less tf.math.less": "Less",
    "ops.LessEqual tf.math.less_equal": "LessOrEqual",
    "ops.LogicalAnd tf.math.logical_and": lambda b, x, y: b.cast(x, BOOL) & b.cast(y, BOOL),
    "ops.LogicalOr tf.math.logical_or": lambda b, x, y: b.cast(x, BOOL) | b.cast(y, BOOL),
    "ops.LogicalXor": lambda b, x, y: b.Xor(b.cast(x, BOOL), b.cast(y, BOOL)),
    "ops.BitwiseAnd": "BitwiseAnd",
    "ops.BitwiseOr": "BitwiseOr",
    "ops.BitwiseXor": "BitwiseXor",
    "ops.BitwiseLeftShift ops.LeftShift": partial(bits.left_shift, clamp=True),
    "ops.BitwiseRightShift ops.RightShift": partial(bits.right_shift, clamp=True),
}
_FLOAT_PAIRS: dict[str, Function] = {
    "ops.Divide ops.TrueDivide": "Div",
    "ops.DivideNoNan tf.math.divide_no_nan": arithmetic.divide_no_nan,
    "ops.Arctan2 tf.math.atan2": special.arctan2,
    "ops.FloatPower": "Pow",
    "ops.Hypot": arithmetic.hypot,
    "ops.Logaddexp": special.logaddexp,
}


def _apply(b: Builder, function: Function, operands: list[Val]) -> Val:
    return b.node(function, *operands)[0] if isinstance(function, str) else function(b, *operands)


def _operand(b: Builder, x: Operand, as_floats: bool, layer: Context) -> Val:
    return floating(b, x, layer.version) if as_floats else tensor(b, x)


def _unary(function: Function, as_floats: bool) -> Callable[..., Val]:
    def apply(b: Builder, x: Operand, *, layer: Context) -> Val:
        return _apply(b, function, [_operand(b, x, as_floats, layer)])

    return apply


def _binary(function: Function, as_floats: bool) -> Callable[..., Val]:
    def apply(
        b: Builder,
        first: Operand,
        y: Operand | None = None,
        *,
        layer: Context,
        x: Operand | None = None,
    ) -> Val:
        """TensorFlow calls the second operand `y`, but `x` in atan2."""
        second = next(operand for operand in (y, x) if operand is not None)
        operands = [_operand(b, v, as_floats, layer) for v in promoted(b, first, second)]
        return _apply(b, function, operands)

    return apply


for _table, _arity, _as_floats in (
    (_KEEPING_THE_TYPE, _unary, False),
    (_ON_FLOATS, _unary, True),
    (_PAIRS, _binary, False),
    (_FLOAT_PAIRS, _binary, True),
):
    for _key, _function in _table.items():
        op(*_key.split())(_arity(_function, _as_floats))


@op("tf.math.truediv", "tf.realdiv")
def true_divide(b: Builder, x: Any, y: Any) -> Val:
    x, y = promoted(b, x, y)
    dtype = x.dtype if is_float(x) else np.float64 if x.dtype.bitwidth > 16 else np.float32
    return b.cast(x, dtype) / b.cast(y, dtype)


@op("ops.FloorDivide", "tf.floor_div")
def floor_divide(b: Builder, x: Operand, y: Operand, *, layer: Context) -> Val:
    dividend, divisor = promoted(b, x, y)
    return arithmetic.floor_divide(b, dividend, divisor, divide_first=layer.version < LIKE_NUMPY)


@op("ops.Heaviside")
def heaviside(b: Builder, x: Operand, y: Operand, *, layer: Context) -> Val:
    values, at_zero = (floating(b, v, LIKE_NUMPY) for v in promoted(b, x, y))
    return arithmetic.heaviside(b, values, at_zero, nan_is_zero=layer.version < LIKE_NUMPY)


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

"""Arithmetic, comparisons and logic. Operands are cast to the type that PyTorch recorded."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, UINT8, Builder, DataType, Val
from modelport.ops import arithmetic, bits, powers, special
from modelport.ops.arithmetic import is_float
from modelport.sources.pytorch.ops.common import Number, aten, cast, promoted

Function = Callable[..., Val]


def _node(op_type: str) -> Function:
    return lambda b, *operands: b.node(op_type, *operands)[0]


def _of_floats(op_type: str) -> Function:
    return lambda b, x: b.node(op_type, x)[0] if is_float(x) else x


def _logic_or(logical: str, numeric: str) -> Function:
    return lambda b, *operands: b.node(
        logical if operands[0].dtype == BOOL else numeric, *operands
    )[0]


def _negative(b: Builder, x: Val) -> Val:
    return -x if x.dtype.is_signed() else 0 - x


def _signbit(b: Builder, x: Val) -> Val:
    return (x + b.Reciprocal(x) if is_float(x) else x) < 0


def _sign(b: Builder, x: Val) -> Val:
    return b.Where(b.IsNaN(x), 0, b.Sign(x)) if is_float(x) else x if x.dtype == BOOL else b.Sign(x)


def _ignoring_nan(op_type: str) -> Function:
    def extreme(b: Builder, x: Val, y: Val) -> Val:
        [both] = b.node(op_type, x, y)
        return b.Where(b.IsNaN(x), y, b.Where(b.IsNaN(y), x, both)) if is_float(x) else both

    return extreme


def _xlog(function: Function) -> Function:
    return lambda b, x, y: b.Where(b.IsNaN(y), y, function(b, x, y))


# Functions whose operands and result all have one type.
UNIFORM: dict[str, Function] = {
    "abs": _node("Abs"),
    "acos": _node("Acos"),
    "acosh": _node("Acosh"),
    "asin": _node("Asin"),
    "asinh": _node("Asinh"),
    "atan": _node("Atan"),
    "atan2": special.arctan2,
    "atanh": _node("Atanh"),
    "bitwise_and": _logic_or("And", "BitwiseAnd"),
    "bitwise_left_shift": bits.left_shift,
    "bitwise_not": _logic_or("Not", "BitwiseNot"),
    "bitwise_or": _logic_or("Or", "BitwiseOr"),
    "bitwise_right_shift": bits.right_shift,
    "bitwise_xor": _logic_or("Xor", "BitwiseXor"),
    "ceil": _of_floats("Ceil"),
    "copysign": lambda b, x, y: b.Abs(x) * b.Where(_signbit(b, y), b.const(-1, x.dtype), 1),
    "cos": _node("Cos"),
    "cosh": _node("Cosh"),
    "deg2rad": lambda b, x: x * (math.pi / 180),
    "digamma": special.digamma,
    "erf": _node("Erf"),
    "erfc": special.erfc,
    "erfinv": special.erfinv,
    "exp": _node("Exp"),
    "exp2": special.exp2,
    "expm1": special.expm1,
    "floor": _of_floats("Floor"),
    "floor_divide": arithmetic.floor_divide,
    "fmax": _ignoring_nan("Max"),
    "fmin": _ignoring_nan("Min"),
    "fmod": arithmetic.fmod,
    "frac": lambda b, x: x - arithmetic.trunc(b, x),
    "heaviside": lambda b, x, y: arithmetic.heaviside(b, x, y, keeps_nan=False),
    "hypot": arithmetic.hypot,
    "ldexp": lambda b, x, exponent: x * special.exp2(b, exponent),
    "lerp": lambda b, x, end, weight: x + weight * (end - x),
    "lgamma": special.gammaln,
    "log": _node("Log"),
    "log10": special.log10,
    "log1p": special.log1p,
    "log2": special.log2,
    "logaddexp": special.logaddexp,
    "logical_and": _node("And"),
    "logical_not": _node("Not"),
    "logical_or": _node("Or"),
    "logical_xor": _node("Xor"),
    "maximum": _logic_or("Or", "Max"),
    "minimum": _logic_or("And", "Min"),
    "mul": _logic_or("And", "Mul"),
    "neg": _negative,
    "rad2deg": lambda b, x: x * (180 / math.pi),
    "reciprocal": _node("Reciprocal"),
    "remainder": arithmetic.remainder,
    "rsqrt": arithmetic.rsqrt,
    "sigmoid": _node("Sigmoid"),
    "sign": _sign,
    "sin": _node("Sin"),
    "sinc": special.sinc,
    "sinh": _node("Sinh"),
    "special_ndtr": special.ndtr,
    "special_ndtri": special.ndtri,
    "special_xlog1py": _xlog(special.xlog1py),
    "sqrt": _node("Sqrt"),
    "square": arithmetic.square,
    "tan": _node("Tan"),
    "tanh": _node("Tanh"),
    "true_divide": _node("Div"),
    "trunc": arithmetic.trunc,
    "xlogy": _xlog(special.xlogy),
}
_SYNONYMS = {
    "__and__": "bitwise_and",
    "__lshift__": "bitwise_left_shift",
    "__or__": "bitwise_or",
    "__rshift__": "bitwise_right_shift",
    "__xor__": "bitwise_xor",
    "absolute": "abs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "fix": "trunc",
    "max.other": "maximum",
    "min.other": "minimum",
    "multiply": "mul",
    "negative": "neg",
    "sgn": "sign",
    "special_digamma": "digamma",
    "special_erf": "erf",
    "special_erfc": "erfc",
    "special_erfinv": "erfinv",
    "special_exp2": "exp2",
    "special_expit": "sigmoid",
    "special_expm1": "expm1",
    "special_gammaln": "lgamma",
    "special_log1p": "log1p",
    "special_psi": "digamma",
    "special_sinc": "sinc",
    "special_xlogy": "xlogy",
}
UNIFORM |= {name: UNIFORM[usual] for name, usual in _SYNONYMS.items()}


@aten(*UNIFORM)
def uniform(b: Builder, *operands: Any, op_type: str, dtype: DataType) -> Val:
    return UNIFORM[op_type.removeprefix("aten::")](b, *(cast(b, x, dtype) for x in operands))


def _is_infinite(b: Builder, x: Val, **signs: int) -> Val:
    return b.IsInf(x, **signs) if is_float(x) else b.full(b.shape(x), False)


# Functions that give booleans. Their operands are promoted to one type.
PREDICATES: dict[str, Function] = {
    "eq": _node("Equal"),
    "ge": _node("GreaterOrEqual"),
    "gt": _node("Greater"),
    "isfinite": arithmetic.isfinite,
    "isinf": _is_infinite,
    "isnan": lambda b, x: b.IsNaN(x) if is_float(x) else b.full(b.shape(x), False),
    "isneginf": lambda b, x: _is_infinite(b, x, detect_positive=0),
    "isposinf": lambda b, x: _is_infinite(b, x, detect_negative=0),
    "le": _node("LessOrEqual"),
    "lt": _node("Less"),
    "ne": arithmetic.not_equal,
    "signbit": _signbit,
}
_SPELLED_OUT = {"greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le"}
PREDICATES |= {
    name: PREDICATES[usual] for name, usual in (_SPELLED_OUT | {"not_equal": "ne"}).items()
}


@aten(*PREDICATES)
def predicate(b: Builder, *operands: Any, op_type: str) -> Val:
    name, values = op_type.removeprefix("aten::"), promoted(b, *operands)
    if values[0].dtype == BOOL and name not in ("eq", "ne"):
        values = [b.cast(x, UINT8) for x in values]
    return PREDICATES[name](b, *values)


@aten("isclose")
def isclose(
    b: Builder, x: Val, y: Val, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Val:
    x, y = (v if is_float(v) else b.cast(v, "float32") for v in (x, y))
    return arithmetic.isclose(b, x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)


def scaled(b: Builder, x: Any, factor: Number, dtype: DataType) -> Val:
    return cast(b, x, dtype) if factor == 1 else cast(b, x, dtype) * cast(b, factor, dtype)


@aten("add")
def add(
    b: Builder, x: Any, y: Any, factor: Number = 1, *, alpha: Number = 1, dtype: DataType
) -> Val:
    """The overload for numbers has its `alpha` by position."""
    factor = alpha if factor == 1 else factor
    if dtype == BOOL:
        return cast(b, x, BOOL) | cast(b, y if factor else False, BOOL)
    return cast(b, x, dtype) + scaled(b, y, factor, dtype)


@aten("sub", "subtract")
def sub(
    b: Builder, x: Any, y: Any, factor: Number = 1, *, alpha: Number = 1, dtype: DataType
) -> Val:
    return cast(b, x, dtype) - scaled(b, y, alpha if factor == 1 else factor, dtype)


@aten("rsub")
def rsub(
    b: Builder, x: Any, y: Any, factor: Number = 1, *, alpha: Number = 1, dtype: DataType
) -> Val:
    return sub(b, y, x, factor, alpha=alpha, dtype=dtype)


@aten("div", "divide")
def div(b: Builder, x: Any, y: Any, *, rounding_mode: str | None = None, dtype: DataType) -> Val:
    x, y = cast(b, x, dtype), cast(b, y, dtype)
    match rounding_mode:
        case None:
            return b.Div(x, y)
        case "floor":
            return arithmetic.floor_divide(b, x, y)
        case "trunc":
            return arithmetic.truncate_divide(b, x, y)
    raise Refusal(f"the rounding mode {rounding_mode!r} is not supported")


@aten("addcmul")
def addcmul(b: Builder, x: Val, y: Val, z: Val, *, value: Number = 1, dtype: DataType) -> Val:
    return b.cast(x, dtype) + scaled(b, y, value, dtype) * b.cast(z, dtype)


@aten("addcdiv")
def addcdiv(b: Builder, x: Val, y: Val, z: Val, *, value: Number = 1, dtype: DataType) -> Val:
    return b.cast(x, dtype) + scaled(b, y, value, dtype) / b.cast(z, dtype)


@aten("pow", "float_power")
def power(b: Builder, x: Any, exponent: Any, *, dtype: DataType) -> Val:
    base = cast(b, x, dtype)
    if not is_float(base):
        return powers.integer_power(b, base, cast(b, exponent, dtype))
    if exponent in (0.5, -0.5):  # PyTorch takes the root, which differs at -0 and -inf
        return b.Sqrt(base) if exponent > 0 else arithmetic.rsqrt(b, base)
    return b.Pow(base, cast(b, exponent, dtype))


@aten("round")
def round_(b: Builder, x: Val, *, decimals: int = 0) -> Val:
    return arithmetic.around(b, x, decimals)


@aten("clamp", "clip", "clamp_min")
def clamp(b: Builder, x: Val, low: Any = None, high: Any = None, *, dtype: DataType) -> Val:
    if dtype.is_floating_point() and not any(isinstance(v, Val) and v.rank for v in (low, high)):
        # Without a bound, ONNX's Clip stops at the largest finite number.
        low, high = -math.inf if low is None else low, math.inf if high is None else high
    low, high = (None if bound is None else cast(b, bound, dtype) for bound in (low, high))
    return arithmetic.clip(b, b.cast(x, dtype), low, high)


@aten("clamp_max")
def clamp_max(b: Builder, x: Val, high: Any, *, dtype: DataType) -> Val:
    return clamp(b, x, None, high, dtype=dtype)


@aten("logit", "special_logit")
def logit(b: Builder, x: Val, eps: float | None = None, *, dtype: DataType) -> Val:
    x = b.cast(x, dtype) if eps is None else b.Clip(b.cast(x, dtype), eps, 1 - eps)
    return special.logit(b, x)


@aten("nan_to_num")
def nan_to_num(b: Builder, x: Val, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Val:
    return arithmetic.nan_to_num(b, x, nan=nan or 0.0, posinf=posinf, neginf=neginf)


@aten("where")
def where(b: Builder, condition: Val, x: Any, y: Any, *, dtype: DataType) -> Val:
    return b.Where(b.cast(condition, BOOL), cast(b, x, dtype), cast(b, y, dtype))


@aten("masked_fill")
def masked_fill(b: Builder, x: Val, mask: Val, value: Any) -> Val:
    return where(b, mask, value, x, dtype=x.dtype)

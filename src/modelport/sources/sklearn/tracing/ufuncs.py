"""NumPy's element-wise functions and Python's operators, with NumPy's types."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, DOUBLE, INT64, Builder, Val
from modelport.ops import arithmetic, special
from modelport.ops.arithmetic import is_float
from modelport.ops.powers import integer_power
from modelport.sources.sklearn.tracing import elements
from modelport.sources.sklearn.tracing.elements import IS_WHOLE, is_gap, is_text, marked, time_of
from modelport.tabular.csv_numbers import GAPS, is_numeric
from modelport.tabular.encoders import lookup
from modelport.tabular.missing import IS_SETTLED
from modelport.tabular.retyping import require_dates
from modelport.tabular.times import NOT_A_TIME, Time, timed

_OPERATORS = {
    "absolute": "Abs",
    "fabs": "Abs",
    "negative": "Neg",
    "sign": "Sign",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "sin": "Sin",
    "cos": "Cos",
    "tan": "Tan",
    "tanh": "Tanh",
    "arcsin": "Asin",
    "arccos": "Acos",
    "arctan": "Atan",
    "positive": "Identity",
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "maximum": "Max",
    "minimum": "Min",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_xor": "Xor",
    "logical_not": "Not",
    "bitwise_and": "BitwiseAnd",
    "bitwise_or": "BitwiseOr",
    "bitwise_xor": "BitwiseXor",
    "invert": "BitwiseNot",
}
# The functions of `ops` that have NumPy's or SciPy's name and meaning.
_ARITHMETIC = (
    *("cbrt", "floor_divide", "fmod", "heaviside", "hypot", "isfinite", "not_equal"),
    *("reciprocal", "remainder", "square", "trunc"),
)
_SPECIAL = (
    *("arccosh", "arcsinh", "arctan2", "arctanh", "cosh", "erf", "erfc", "exp2", "expit", "expm1"),
    *("gammaln", "log1p", "log2", "log10", "logaddexp", "logit", "sinh", "xlog1py", "xlogy"),
    *("erfinv", "ndtr", "ndtri"),
)
_ON_BOOLEANS = {
    **dict.fromkeys(("add", "maximum", "bitwise_or"), "logical_or"),
    **dict.fromkeys(("multiply", "minimum", "bitwise_and"), "logical_and"),
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_KEEPING_WHOLE = {"add", "subtract", "multiply", "floor_divide", "remainder", "negative"}
_KEEPING_WHOLE |= {"absolute", "maximum", "minimum", "square"}


def _operator(kind: str, b: Builder, *operands: Val) -> Val:
    return b.node(kind, *operands)[0]


def _for_floats(kind: str, b: Builder, x: Val) -> Val:
    if is_float(x):
        return _operator(kind, b, x)
    return b.full(b.shape(x), False) if kind.startswith("Is") else x


def _power(b: Builder, x: Val, y: Val) -> Val:
    if not is_float(x):
        return integer_power(b, x, y)
    exponent = y.const.item() if y.const is not None and y.const.size == 1 else None
    return x * x if exponent == 2 else b.Sqrt(x) if exponent == 0.5 else b.Pow(x, y)


def _ignoring_nan(kind: str, b: Builder, x: Val, y: Val) -> Val:
    either = _operator(kind, b, x, y)
    return b.Where(b.IsNaN(x), y, b.Where(b.IsNaN(y), x, either)) if is_float(x) else either


FUNCTIONS: dict[str, Callable[..., Val]] = {
    **{name: partial(_operator, kind) for name, kind in _OPERATORS.items()},
    **{
        name: partial(_for_floats, kind)
        for name, kind in zip(
            ("ceil", "floor", "rint", "isnan", "isinf"),
            ("Ceil", "Floor", "Round", "IsNaN", "IsInf"),
            strict=True,
        )
    },
    **{name: getattr(arithmetic, name) for name in _ARITHMETIC},
    **{name: getattr(special, name) for name in _SPECIAL},
    **dict.fromkeys(("deg2rad", "radians"), lambda b, x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda b, x: x * (180 / math.pi)),
    **dict.fromkeys(("power", "float_power"), _power),
    "fmax": partial(_ignoring_nan, "Max"),
    "fmin": partial(_ignoring_nan, "Min"),
    "boxcox": lambda b, x, power: _box_cox(b, b.Log(x), power),
    "boxcox1p": lambda b, x, power: _box_cox(b, special.log1p(b, x), power),
}


def _box_cox(b: Builder, logarithm: Val, power: Val) -> Val:
    return b.Where(b.Equal(power, 0), logarithm, special.expm1(b, logarithm * power) / power)


def compute(b: Builder, ufunc: np.ufunc, *operands: Any, as_pandas: bool = False) -> Val:
    """At least one operand is a value of the graph."""
    name = ufunc.__name__
    if any(map(time_of, operands)):
        return _of_times(b, name, *operands)
    if any(map(is_text, operands)):
        return _of_texts(b, name, *operands)
    if name not in FUNCTIONS:
        raise Refusal(f"the function {name} is not supported")
    if name.startswith("logical"):
        return FUNCTIONS[name](b, *(elements.truth(b, x) for x in operands))
    if name == "isnan":
        return elements.expected_gaps(b, operands[0])
    operands = tuple(np.nan if is_gap(x) else x for x in operands)
    are_whole = name in _KEEPING_WHOLE and all(map(elements.is_whole, operands))
    kinds = (type(k) if type(k) in (int, float) else k for k in map(elements.numpy_type, operands))
    *dtypes, _ = ufunc.resolve_dtypes((*kinds, None))
    if any(dtype.kind not in "biuf" for dtype in dtypes):
        raise Refusal(f"it computes {name} of values that are no plain numbers")
    values = [b.const(x, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    if values[0].dtype == BOOL:
        name = _ON_BOOLEANS.get(name, name)
        values = values if name.startswith("logical") else [b.cast(x, INT64) for x in values]
    if name in ("floor_divide", "remainder", "fmod") and not is_float(values[0]):
        y = _divided_integers(b, name, *values, as_pandas=as_pandas)
    else:
        y = FUNCTIONS[name](b, *values)
    return marked(y, IS_WHOLE, are_whole and is_float(y))


def _divided_integers(b: Builder, name: str, x: Val, y: Val, *, as_pandas: bool) -> Val:
    """For a divisor of 0, NumPy gives 0, and pandas what floats would."""
    if y.const is not None and y.const.all():
        return FUNCTIONS[name](b, x, y)
    if as_pandas:
        return FUNCTIONS[name](b, b.cast(x, DOUBLE), b.cast(y, DOUBLE))
    is_zero = b.Equal(y, 0)
    return b.Where(is_zero, 0, FUNCTIONS[name](b, x, b.Where(is_zero, 1, y)))


def _of_texts(b: Builder, name: str, *operands: Any) -> Val:
    if name in ("equal", "not_equal"):
        x, y = operands if isinstance(operands[0], Val) else operands[::-1]
        return _same_text(b, x, y) if name == "equal" else ~_same_text(b, x, y)
    if name == "add" and any(map(is_gap, operands)):
        raise TypeError("a missing value cannot be added to a text")
    if name != "add" or not all(map(is_text, operands)):
        for x in operands:
            if isinstance(x, Val) and name in ("subtract", *COMPARISONS):
                require_dates(x)
        raise Refusal(f"it computes {name} of text")
    joined = b.StringConcat(*(elements.as_text(b, x) for x in operands))
    gaps = [elements.isna(b, x) for x in operands if isinstance(x, Val)]
    return elements.where(b, gaps[0] | gaps[-1], np.nan, marked(joined, IS_SETTLED))


def _same_text(b: Builder, x: Val, y: Any) -> Val:
    if is_text(x) and isinstance(y, str):
        return lookup(b, elements.settled(b, x), [y]) > -1
    if is_text(x) and is_text(y):
        return b.Equal(elements.settled(b, x), elements.settled(b, y)) & ~elements.isna(b, x)
    require_no_number(y)
    return b.full(b.shape(x), False)


def require_no_number(key: Any) -> None:
    """A text never equals a number, but the sample may have lost the quotes around its 007."""
    if isinstance(key, str) and is_numeric(key) and key.lower() not in GAPS:
        raise Refusal(
            f"it looks for the text {quoted(key)} among numbers. "
            "Give a sample in which that column is text, such as a DataFrame"
        )


def _of_times(b: Builder, name: str, *operands: Any) -> Val:
    first = next(filter(None, map(time_of, operands)))
    if name == "isnat":
        return elements.isna(b, operands[0])
    values = [elements.as_time(b, x, first) for x in operands]
    kinds = [time_of(x) or first for x in operands]
    spans = [kind.is_duration for kind in kinds]
    gaps = b.Equal(values[0], NOT_A_TIME) | b.Equal(values[-1], NOT_A_TIME)
    if name in COMPARISONS and spans[0] == spans[1]:
        holds = FUNCTIONS[name](b, *values)
        return holds | gaps if name == "not_equal" else holds & ~gaps
    if name in ("divide", "floor_divide") and all(spans):
        quotient = FUNCTIONS[name](b, *(b.cast(x, DOUBLE) for x in values))
        return marked(b.Where(gaps, np.nan, quotient), IS_WHOLE, name == "floor_divide")
    if name == "subtract" and spans != [True, False]:
        result = kinds[0] if spans[1] else Time(is_duration=True)
    elif name == "add" and any(spans):
        result = kinds[spans[0]]
    elif name in ("maximum", "minimum") or (name in ("absolute", "negative") and spans[0]):
        result = first
    else:
        raise Refusal(f"it computes {name} of times")
    return timed(b.Where(gaps, NOT_A_TIME, FUNCTIONS[name](b, *values)), result)


def clip(b: Builder, x: Any, low: Any, high: Any, *, as_pandas: bool = False) -> Val:
    """pandas takes a bound of NaN for none."""
    for bound, beyond, ufunc in ((low, np.less, np.maximum), (high, np.greater, np.minimum)):
        if bound is not None and as_pandas:
            x = elements.where(b, compute(b, beyond, x, bound), bound, x)
        elif bound is not None:
            x = compute(b, ufunc, x, bound)
    return elements.column(b, x)


def python_round(b: Builder, x: Val, decimals: int) -> Val:
    """NumPy rounds the scaled number, and Python the number itself, which decides seeming ties."""
    if not is_float(x) or decimals == 0:
        return arithmetic.around(b, x, decimals)
    if not 0 < decimals <= 10:
        raise Refusal(f"rounding a single float to {decimals} decimals is not supported")
    x, factor = b.cast(x, DOUBLE), 10.0**decimals
    scaled, spread = x * factor, x * (2.0**27 + 1)
    upper = spread - (spread - x)  # Dekker's split, whose halves give exact products
    error = (upper * factor - scaled) + (x - upper) * factor
    is_seeming_tie = b.Equal(scaled - b.Floor(scaled), 0.5) & (b.Abs(error) > 0)
    return b.Where(is_seeming_tie, scaled + b.Sign(error) * 0.5, b.Round(scaled)) / factor

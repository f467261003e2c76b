"""Spark's arithmetic and its functions of numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64, Builder, Val
from modelport.ops import arithmetic, special
from modelport.sources.sparkml.sql.casts import fitted, rounded, saturated
from modelport.sources.sparkml.sql.values import (
    BITS,
    FLOATS,
    HELD_AS,
    MAX_DIGITS,
    Session,
    Value,
    derived,
    invalid_where,
    unit,
)

_LEAST_SCALE = 6  # that Spark keeps of a decimal result
_MOST_EXACT_SCALE = 9  # a quotient with more digits is held as a double


def _decimal(s: Session, value: Value, precision: int, scale: int) -> Value:
    """Beyond 38 digits, Spark gives up digits after the point."""
    if precision <= MAX_DIGITS:
        return replace(value, precision=precision, scale=scale)
    kept = _kept_scale(precision, scale)
    return replace(value, x=rounded(s.b, value.x, kept - scale), precision=MAX_DIGITS, scale=kept)


def _kept_scale(precision: int, scale: int) -> int:
    return min(scale, max(MAX_DIGITS - precision + scale, _LEAST_SCALE))


def _operation(compute: Callable[[Val, Val], Val], s: Session, left: Value, right: Value) -> Value:
    u, v = s.unified(s.number(left), s.number(right))
    if u.kind == "decimal" and compute is operator.mul:
        y = derived(s.b.cast(left.x, DOUBLE) * s.b.cast(right.x, DOUBLE), u.kind, u, v)
        return _decimal(s, y, left.digits + right.digits + 1, left.scale + right.scale)
    y = derived(compute(u.x, v.x), u.kind, u, v)
    if u.kind in BITS:
        return fitted(s, y, compute(s.double(u).x, s.double(v).x), raises=s.is_ansi)
    return _decimal(s, y, u.precision + 1, u.scale) if u.kind == "decimal" else y


def _by_nonzero(
    s: Session, compute: Callable[[Val, Val], Val], u: Value, v: Value, *, tries: bool = False
) -> Value:
    is_zero = s.b.Equal(v.x, 0)
    y = derived(compute(u.x, s.b.Where(is_zero, 1, v.x)), u.kind, u, v)
    y = replace(y, precision=u.precision, scale=u.scale)
    return invalid_where(y, is_zero, raises=s.is_ansi and not tries)


def divide(s: Session, left: Value, right: Value, *, tries: bool = False) -> Value:
    u, v = s.unified(s.number(left), s.number(right))
    if u.kind != "decimal":
        return _by_nonzero(s, operator.truediv, s.double(left), s.double(right), tries=tries)
    scale = max(_LEAST_SCALE, left.scale + right.digits + 1)
    precision = left.digits - left.scale + right.scale + scale
    scale, y = _kept_scale(precision, scale), _by_nonzero(s, operator.truediv, u, v, tries=tries)
    y = replace(y, x=rounded(s.b, y.x, scale), precision=min(precision, MAX_DIGITS), scale=scale)
    return y if scale <= _MOST_EXACT_SCALE else s.double(y)


def whole_quotient(s: Session, left: Value, right: Value) -> Value:
    u, v = s.unified(s.number(left), s.number(right))
    if u.kind in FLOATS:
        raise Refusal("DIV takes no floats. Show whole numbers with --sample")
    y = _by_nonzero(s, partial(arithmetic.truncate_divide, s.b), u, v)
    return Value(s.b.cast(y.x, INT64), "bigint", y.null, y.fails)


def remainder(s: Session, left: Value, right: Value, *, is_positive: bool = False) -> Value:
    def rest(x: Val, y: Val) -> Val:
        return arithmetic.fmod(s.b, x, y) if arithmetic.is_float(x) else x - x / y * y

    def positive(x: Val, y: Val) -> Val:
        first = rest(x, y)
        return s.b.Where(first < 0, rest(first + y, y), first)

    u, v = s.unified(s.number(left), s.number(right))
    return _by_nonzero(s, positive if is_positive else rest, u, v)


def _of_same_type(op_type: str, s: Session, value: Value) -> Value:
    value = s.number(value)
    y = replace(value, x=s.b.node(op_type, value.x)[0])
    if y.kind not in BITS:
        return y
    return fitted(s, y, s.b.node(op_type, s.double(value).x)[0], raises=s.is_ansi)


def _to_whole(op_type: str, s: Session, value: Value) -> Value:
    if value.kind in BITS:
        return s.widened(value, "bigint")
    [x] = s.b.node(op_type, s.double(value).x)
    if value.kind == "decimal":
        return replace(
            value, x=x, precision=value.precision - value.scale + bool(value.scale), scale=0
        )
    y = derived(saturated(s.b, x), "bigint", value)
    return invalid_where(y, s.b.Abs(x) > 2.0**63, raises=True) if s.is_ansi else y


def round_(
    s: Session, value: Value, places: Value | None = None, *, to_even: bool = False
) -> Value:
    b, value = s.b, s.number(value)
    digits = 0 if places is None else places.x.ints("the digits to round to")[0]
    if abs(digits) > 15 or (places is not None and places.kind not in BITS):
        raise Refusal("it rounds to no whole number of digits between -15 and 15")
    if value.kind not in FLOATS and digits >= value.scale:
        return value
    x = rounded(b, s.double(value).x, digits, to_even=to_even)
    x = x * unit(-digits) if digits < 0 else x
    if value.kind == "decimal":
        scale = max(digits, 0)
        return replace(value, x=x, precision=value.precision - value.scale + 1 + scale, scale=scale)
    y = replace(value, x=b.cast(x / unit(digits) if digits > 0 else x, HELD_AS[value.kind]))
    return fitted(s, y, x, raises=s.is_ansi) if y.kind in BITS else y


def _of_double(compute: Callable[[Builder, Val], Val], s: Session, value: Value) -> Value:
    return derived(compute(s.b, s.double(value).x), "double", value)


def _of_doubles(
    compute: Callable[[Builder, Val, Val], Val], s: Session, left: Value, right: Value
) -> Value:
    return derived(compute(s.b, s.double(left).x, s.double(right).x), "double", left, right)


def _logarithm(
    compute: Callable[[Builder, Val], Val], pole: float, s: Session, value: Value
) -> Value:
    return invalid_where(_of_double(compute, s, value), s.double(value).x <= pole, raises=False)


def log(s: Session, first: Value, second: Value | None = None) -> Value:
    """With two arguments, the first is the base."""
    y = _logarithm(_operator("Log"), 0.0, s, first)
    if second is None:
        return y
    above = log(s, second)
    return derived(above.x / y.x, "double", above, y)


def _operator(op_type: str) -> Callable[..., Val]:
    return lambda b, *inputs: b.node(op_type, *inputs)[0]


_PLAIN = ("Sqrt", "Exp", "Sin", "Cos", "Tan", "Tanh", "Asin", "Acos", "Atan")

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "+": partial(_operation, operator.add),
    "-": partial(_operation, operator.sub),
    "*": partial(_operation, operator.mul),
    "/": divide,
    "try_divide": partial(divide, tries=True),
    "div": whole_quotient,
    "mod": remainder,
    "pmod": partial(remainder, is_positive=True),
    "negative": partial(_of_same_type, "Neg"),
    "abs": partial(_of_same_type, "Abs"),
    "floor": partial(_to_whole, "Floor"),
    **dict.fromkeys(("ceil", "ceiling"), partial(_to_whole, "Ceil")),
    "round": round_,
    "bround": partial(round_, to_even=True),
    "rint": partial(_of_double, _operator("Round")),
    **{name.lower(): partial(_of_double, _operator(name)) for name in _PLAIN},
    **dict.fromkeys(("sign", "signum"), partial(_of_double, _operator("Sign"))),
    "cbrt": partial(_of_double, arithmetic.cbrt),
    "expm1": partial(_of_double, special.expm1),
    **dict.fromkeys(("pow", "power"), partial(_of_doubles, _operator("Pow"))),
    "hypot": partial(_of_doubles, arithmetic.hypot),
    **dict.fromkeys(("ln", "log"), log),
    "log2": partial(_logarithm, lambda b, x: b.Log(x) / b.Log(b.const(2, x.dtype)), 0.0),
    "log10": partial(_logarithm, lambda b, x: _exact_at_powers(b, special.log10(b, x), x), 0.0),
    "log1p": partial(_logarithm, special.log1p, -1.0),
}


def _exact_at_powers(b: Builder, y: Val, x: Val) -> Val:
    """Java's log10 of a power of ten is a whole number, which a floor relies on."""
    whole = b.Round(y)
    return b.Where(b.Equal(b.Pow(b.const(10, x.dtype), whole), x), whole, y)

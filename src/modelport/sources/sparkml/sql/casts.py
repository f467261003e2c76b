"""CAST, and the rounding and the overflow that arithmetic shares with it."""

from __future__ import annotations

from dataclasses import replace

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64, STRING, Builder, Val
from modelport.ops.arithmetic import trunc
from modelport.sources.sparkml.sql.values import (
    BITS,
    FLOATS,
    Session,
    Value,
    invalid_where,
    unit,
)

_ALL_WHOLE = 2.0**52  # from here on, a double has no fraction


def rounded(b: Builder, x: Val, digits: int, *, to_even: bool = False) -> Val:
    """`x` in whole units of 10^-digits. Spark rounds the decimal text, so 2.675 is a tie."""
    size = b.Abs(x)
    low = b.Floor(size * unit(digits) if digits >= 0 else size / unit(-digits))
    half = (low + 0.5) / unit(digits) if digits >= 0 else (low + 0.5) * unit(-digits)
    goes_up = size >= half
    if to_even:
        goes_up = (size > half) | (goes_up & (b.Floor(low / 2) * 2 < low))
    return b.Sign(x) * (low + b.cast(goes_up & (low < _ALL_WHOLE), x.dtype))


def fitted(s: Session, value: Value, exact: Val, *, raises: bool) -> Value:
    """A whole number within its type. `exact` is the same number as a double, before overflow."""
    limit = 2 ** (BITS[value.kind] - 1)
    if raises:
        return invalid_where(value, ~_is_within(exact, limit), raises=True)
    if value.kind == "bigint":
        return value
    return replace(value, x=s.b.Mod(value.x + limit, 2 * limit) - limit)


def _is_within(x: Val, limit: int) -> Val:
    return (x >= -float(limit)) & (x < float(limit))


def saturated(b: Builder, x: Val, bits: int = 64) -> Val:
    """Java's cast of a double without a fraction: NaN is 0, and the ends hold all beyond them."""
    limit = 2 ** (bits - 1)
    inside = b.cast(b.Where(_is_within(x, limit), x, 0), INT64)
    return b.Where(x >= float(limit), limit - 1, b.Where(x < -float(limit), -limit, inside))


def cast(
    s: Session, value: Value, kind: str, precision: int = 0, scale: int = 0, *, tries: bool = False
) -> Value:
    b, raises = s.b, s.is_ansi and not tries
    if value.kind == "void" or (value.kind == kind != "decimal"):
        return s.widened(value, kind, precision, scale)
    if value.kind == "string" or (kind == "string" and value.kind not in (*BITS, "boolean")):
        raise Refusal(f"ONNX cannot cast a {value.kind} to a {kind} as Java does")
    if kind in FLOATS:
        return s.widened(value, kind)
    if kind == "string":
        x = (
            b.Where(value.x, "true", "false")
            if value.kind == "boolean"
            else b.cast(value.x, STRING)
        )
        return Value(x, kind, value.null, value.fails)
    x = s.widened(value, "double").x
    if kind == "boolean":
        return Value(~b.Equal(x, 0), kind, value.null, value.fails)
    if kind == "decimal":
        y = Value(rounded(b, x, scale), kind, value.null, value.fails, precision, scale)
        y = invalid_where(y, ~(b.Abs(x) < float("inf")), raises=False)
        return invalid_where(y, b.Abs(y.x) >= unit(precision), raises=raises)
    if value.kind in (*BITS, "boolean"):
        y = Value(b.cast(value.x, INT64), kind, value.null, value.fails)
        if BITS.get(value.kind, 1) < BITS[kind]:
            return y
    else:
        x = trunc(b, x)
        # A float reaches the narrow types by way of int, and a decimal by way of bigint.
        bits = 32 if value.kind in FLOATS and kind != "bigint" else 64
        y = Value(saturated(b, x, bits), kind, value.null, value.fails)
    if tries:
        return invalid_where(y, ~_is_within(b.cast(x, DOUBLE), 2 ** (BITS[kind] - 1)), raises=False)
    return fitted(s, y, x, raises=raises)

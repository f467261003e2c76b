"""A column inside an SQL expression: its type in Spark, where it is null, and where Spark fails."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, STRING, Builder, Val

BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
NUMBERS = (*BITS, "decimal", "float", "double")  # each widens to those after it
FLOATS = ("float", "double")
HELD_AS = dict.fromkeys(BITS, INT64) | dict.fromkeys(("decimal", "double"), DOUBLE)
HELD_AS |= {"float": FLOAT, "boolean": BOOL, "void": BOOL, "string": STRING}
MAX_DIGITS = 38

_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}

Mask = Val | None  # None holds in no row


@dataclass(frozen=True)
class Value:
    """A decimal is held as a whole number of its last digit's units, which is exact up to 2⁵³."""

    x: Val
    kind: str
    null: Mask = None
    fails: Mask = None  # it counts only in rows that really evaluate this value
    precision: int = 0
    scale: int = 0
    may_be_nan: bool = False

    @property
    def digits(self) -> int:
        """The precision that it has as a decimal."""
        return self.precision or _DIGITS[self.kind]


def either(*masks: Mask) -> Mask:
    given = [mask for mask in masks if mask is not None]
    return reduce(Val.__or__, given) if given else None


def without(mask: Val, excluded: Mask) -> Val:
    return mask if excluded is None else mask & ~excluded


def only(mask: Mask, where: Val) -> Mask:
    return None if mask is None else mask & where


def derived(x: Val, kind: str, *operands: Value) -> Value:
    """The result of a function that is null wherever an operand is."""
    null, fails = either(*(v.null for v in operands)), either(*(v.fails for v in operands))
    return Value(x, kind, null, fails, may_be_nan=kind in FLOATS)


def invalid_where(value: Value, bad: Val, *, raises: bool) -> Value:
    if raises:
        return replace(value, fails=either(value.fails, without(bad, value.null)))
    return replace(value, null=either(value.null, bad))


def holds(value: Value) -> Val:
    """Where a condition is true, and not null."""
    if value.kind not in ("boolean", "void"):
        raise Refusal(f"a condition is of type {value.kind}")
    return without(value.x, value.null)


def unit(digits: int) -> float:
    return float(10**digits)


@dataclass(frozen=True)
class Session:
    """In ANSI mode, Spark raises errors where it otherwise gives null or wraps around."""

    b: Builder
    is_ansi: bool

    def is_null(self, value: Value) -> Val:
        return self.b.const(False) if value.null is None else value.null

    def unified(self, *values: Value) -> list[Value]:
        """The values in the type that Spark compares or chooses them in."""
        typed = [value for value in values if value.kind != "void"]
        kinds = {value.kind for value in typed}
        if len(kinds) > 1 and not kinds <= set(NUMBERS):
            raise Refusal(f"it mixes the types {' and '.join(sorted(kinds))}. Cast one of them")
        kind = max(kinds, key=NUMBERS.index) if len(kinds) > 1 else next(iter(kinds), "void")
        if kind == "float" and ("decimal" in kinds or (self.is_ansi and len(kinds) > 1)):
            kind = "double"
        precision = scale = 0
        if kind == "decimal":
            scale = max(value.scale for value in typed)
            precision = scale + max(value.digits - value.scale for value in typed)
        return [self.widened(value, kind, precision, scale) for value in values]

    def widened(self, value: Value, kind: str, precision: int = 0, scale: int = 0) -> Value:
        """A cast that cannot fail."""
        b, x = self.b, value.x
        if value.kind == "void":
            x = b.const("" if kind == "string" else 0, HELD_AS[kind])
        elif kind == "decimal":
            x = b.cast(x, DOUBLE)
            x = x * unit(scale - value.scale) if scale > value.scale else x
        elif value.scale:
            x = x / unit(value.scale)
        return replace(
            value, x=b.cast(x, HELD_AS[kind]), kind=kind, precision=precision, scale=scale
        )

    def number(self, value: Value) -> Value:
        if value.kind == "void":
            return self.widened(value, "double")
        if value.kind not in NUMBERS:
            raise Refusal(f"it computes with a {value.kind}. Cast that to a number")
        return value

    def double(self, value: Value) -> Value:
        return self.widened(self.number(value), "double")

    def chosen(self, condition: Val, then: Value, otherwise: Value) -> Value:
        """Of two values of one type, each row evaluates only one."""
        return replace(
            then,
            x=self.b.Where(condition, then.x, otherwise.x),
            null=either(only(then.null, condition), only(otherwise.null, ~condition)),
            fails=either(only(then.fails, condition), only(otherwise.fails, ~condition)),
            may_be_nan=then.may_be_nan or otherwise.may_be_nan,
        )

"""Comparisons, conditions with three truth values, and the functions that choose a value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.sources.sparkml.sql.values import (
    FLOATS,
    Session,
    Value,
    derived,
    either,
    holds,
    only,
    without,
)
from modelport.tabular.encoders import lookup


def equal(s: Session, left: Value, right: Value) -> Value:
    """To Spark, NaN equals NaN."""
    b, (u, v) = s.b, s.unified(*sorted((left, right), key=lambda value: value.x.is_const))
    if u.kind == "string" and (text := v.x.const) is not None:
        return derived(lookup(b, u.x, [text.item()]) > -1, "boolean", u, v)
    x = b.Equal(u.x, v.x)
    if u.may_be_nan and v.may_be_nan:
        x |= b.IsNaN(u.x) & b.IsNaN(v.x)
    return derived(x, "boolean", u, v)


def less(s: Session, left: Value, right: Value) -> Value:
    """To Spark, NaN lies above every other number."""
    b, (u, v) = s.b, s.unified(left, right)
    if u.kind == "string":
        raise Refusal("ONNX cannot tell the order of texts")
    x = ~u.x & v.x if u.kind in ("boolean", "void") else u.x < v.x
    if v.may_be_nan:
        x |= b.IsNaN(v.x) & ~b.IsNaN(u.x)
    return derived(x, "boolean", u, v)


def same(s: Session, left: Value, right: Value) -> Value:
    y = equal(s, left, right)
    return Value(holds(y) | (s.is_null(left) & s.is_null(right)), "boolean", fails=y.fails)


def not_(s: Session, value: Value) -> Value:
    holds(value)
    return derived(~value.x, "boolean", value)


def or_(s: Session, left: Value, right: Value) -> Value:
    x = holds(left) | holds(right)
    fails = either(left.fails, only(right.fails, ~holds(left)))
    return Value(x, "boolean", only(either(left.null, right.null), ~x), fails)


def and_(s: Session, left: Value, right: Value) -> Value:
    return not_(s, or_(s, not_(s, left), not_(s, right)))


def case(s: Session, *parts: Value) -> Value:
    """Conditions, each with its result, and last the result for all other rows."""
    *results, y = s.unified(*parts[1::2], parts[-1])
    for condition, result in reversed(list(zip(parts[:-1:2], results, strict=True))):
        y = s.chosen(holds(condition), result, y)
        y = replace(y, fails=either(condition.fails, y.fails))
    return y


def is_null(s: Session, value: Value) -> Value:
    return Value(s.is_null(value), "boolean", fails=value.fails)


def is_nan(s: Session, value: Value) -> Value:
    x = without(s.b.IsNaN(s.double(value).x), value.null)
    return Value(x, "boolean", fails=value.fails)


def coalesce(s: Session, first: Value, *others: Value) -> Value:
    def filled(u: Value, v: Value) -> Value:
        y = s.chosen(s.is_null(u), v, replace(u, null=None))
        return u if u.null is None else replace(y, fails=either(u.fails, y.fails))

    return reduce(filled, s.unified(first, *others))


def null_if(s: Session, left: Value, right: Value) -> Value:
    y = equal(s, left, right)
    return replace(left, null=either(left.null, holds(y)), fails=y.fails)


def nan_value(s: Session, left: Value, right: Value) -> Value:
    left, right = (v if v.kind in FLOATS else s.double(v) for v in (left, right))
    return case(s, is_nan(s, left), right, left)


def _extreme(is_greatest: bool, s: Session, first: Value, *others: Value) -> Value:
    """It passes over nulls."""

    def better(u: Value, v: Value) -> Value:
        wins: Val = holds(less(s, u, v) if is_greatest else less(s, v, u)) | s.is_null(u)
        return replace(s.chosen(wins, v, u), fails=either(u.fails, v.fails))

    return reduce(better, s.unified(first, *others))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "=": equal,
    "!=": lambda s, u, v: not_(s, equal(s, u, v)),
    "<": less,
    ">": lambda s, u, v: less(s, v, u),
    "<=": lambda s, u, v: not_(s, less(s, v, u)),
    ">=": lambda s, u, v: not_(s, less(s, u, v)),
    "<=>": same,
    "in": lambda s, u, *listed: reduce(partial(or_, s), (equal(s, u, v) for v in listed)),
    "not": not_,
    "and": and_,
    "or": or_,
    "case": case,
    "isnull": is_null,
    "isnotnull": lambda s, u: not_(s, is_null(s, u)),
    "isnan": is_nan,
    **dict.fromkeys(("coalesce", "nvl", "ifnull"), coalesce),
    "nvl2": lambda s, u, then, otherwise: case(s, is_null(s, u), otherwise, then),
    "nullif": null_if,
    "nanvl": nan_value,
    "greatest": partial(_extreme, True),
    "least": partial(_extreme, False),
}

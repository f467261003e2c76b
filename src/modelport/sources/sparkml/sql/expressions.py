"""Expressions as trees, and their values."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64
from modelport.sources.sparkml.sql import arithmetic, logic, texts
from modelport.sources.sparkml.sql.casts import cast
from modelport.sources.sparkml.sql.values import Session, Value

FUNCTIONS = arithmetic.FUNCTIONS | logic.FUNCTIONS | texts.FUNCTIONS


@dataclass(frozen=True)
class Name:
    column: str


@dataclass(frozen=True)
class Literal:
    value: bool | int | float | Decimal | str | None


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Cast:
    argument: Expression
    kind: str
    digits: tuple[int, ...] = ()  # the precision and the scale of a decimal
    tries: bool = False


Expression = Name | Literal | Call | Cast


def walk(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Cast):
        yield from walk(expression.argument)
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk(argument)


def columns_in(expression: Expression) -> list[str]:
    return list(dict.fromkeys(part.column for part in walk(expression) if isinstance(part, Name)))


def _calls(expression: Expression) -> list[Call]:
    return [part for part in walk(expression) if isinstance(part, Call)]


def _named(call: Call) -> set[str]:
    return {argument.column for argument in call.arguments if isinstance(argument, Name)}


def text_columns(expression: Expression) -> set[str]:
    """The columns that it treats as text."""

    def has_text(call: Call) -> bool:
        literals = (part.value for part in call.arguments if isinstance(part, Literal))
        return call.function in texts.FUNCTIONS or any(isinstance(v, str) for v in literals)

    return {name for call in _calls(expression) if has_text(call) for name in _named(call)}


def columns_with_nan(expression: Expression) -> set[str]:
    """The columns that it asks for NaN, in which NaN therefore stands for no null."""
    asking = (call for call in _calls(expression) if call.function in ("isnan", "nanvl"))
    return {name for call in asking for name in _named(call)}


def evaluate(s: Session, expression: Expression, columns: Mapping[str, Value]) -> Value:
    if isinstance(expression, Name):
        return columns[expression.column]
    if isinstance(expression, Literal):
        return _literal(s, expression)
    if isinstance(expression, Cast):
        value = evaluate(s, expression.argument, columns)
        return cast(s, value, expression.kind, *expression.digits, tries=expression.tries)
    function = FUNCTIONS[expression.function]
    arguments = [evaluate(s, argument, columns) for argument in expression.arguments]
    try:
        inspect.signature(function).bind(s, *arguments)
    except TypeError:
        raise Refusal(
            f"{expression.function} with {len(arguments)} arguments is not supported"
        ) from None
    return function(s, *arguments)


def _literal(s: Session, literal: Literal) -> Value:
    b = s.b
    match value := literal.value:
        case None:
            return Value(b.const(False), "void", b.const(True))
        case bool() | str():
            return Value(b.const(value), "boolean" if isinstance(value, bool) else "string")
        case float():
            return Value(b.const(value, DOUBLE), "double")
        case int() if -(2**63) <= value < 2**63:
            kind = "int" if -(2**31) <= value < 2**31 else "bigint"
            return Value(b.const(value, INT64), kind, precision=len(str(abs(value))))
    _, digits, exponent = Decimal(value).as_tuple()
    scale = -int(exponent)
    units = b.const(float(Decimal(value).scaleb(scale)), DOUBLE)
    return Value(units, "decimal", precision=max(len(digits), scale), scale=scale)

"""The formulas that exporters write as names of dimensions, such as `floor(height/2) + 1`."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

_OPERATIONS: dict[Any, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    **dict.fromkeys(("ceil", "ceiling"), math.ceil),
    "floor": math.floor,
}


def evaluate(formula: str, sizes: Mapping[str, int]) -> int | None:
    """The formula's value, or None if it has no whole one, or is only an odd name."""

    def value_of(term: ast.expr) -> Any:
        match term:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return sizes[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -value_of(operand)
            case ast.BinOp(left, sign, right):
                return _OPERATIONS[type(sign)](value_of(left), value_of(right))
            case ast.Call(ast.Name(name), [operand]):
                return _OPERATIONS[name](value_of(operand))
        raise SyntaxError(formula)

    try:
        value = value_of(ast.parse(formula.strip(), mode="eval").body)
    except (SyntaxError, KeyError, ZeroDivisionError):
        return None
    return int(value) if value == int(value) else None

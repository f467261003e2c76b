"""Python's builtins, `math` and `re`, mostly for single values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.sources.sklearn.tracing import elements, recoding, strings
from modelport.sources.sklearn.tracing.arrays import python_str
from modelport.sources.sklearn.tracing.cells import Cell, Parts, as_parts
from modelport.sources.sklearn.tracing.of_numpy import where
from modelport.sources.sklearn.tracing.session import current
from modelport.sources.sklearn.tracing.symbolic import (
    RowCount,
    Symbolic,
    holds_stand_in,
    traces,
)

Function = Callable[..., Any]


@traces(len)
def length(x: Any) -> Any:
    x = as_parts(x)
    if isinstance(x, Parts):
        return Cell(x.pieces_.counts)
    if isinstance(x, Cell):
        return Cell(strings.length(current().b, x.text_))
    return RowCount() if isinstance(x, Symbolic) else len(x)


def _converted(kind: type, x: Any) -> Cell:
    if not isinstance(x, Cell):
        raise Refusal(f"it turns a whole column into one {kind.__name__}")
    b = current().b
    return Cell(python_str(b, x.value_) if kind is str else recoding.astype(b, x.value_, kind))


for _kind in (bool, float, int, str):
    traces(_kind)(partial(_converted, _kind))


def _extreme(beats: np.ufunc, *values: Any) -> Any:
    """Python keeps the earlier value unless a later one beats it, which NaN never does."""
    values = values if len(values) > 1 else tuple(values[0])
    if len(values) < 2 or any(isinstance(x, Symbolic) and x.ndim for x in values):
        raise Refusal("it takes the largest or smallest of all rows, which depends on the batch")

    def better(best: Any, x: Any) -> Any:
        if holds_stand_in([x, best]):
            return where(beats(x, best), x, best)
        return x if beats(x, best) else best

    return reduce(better, values)


traces(max)(partial(_extreme, np.greater))
traces(min)(partial(_extreme, np.less))


def _checked(ufunc: np.ufunc, is_outside: Function, x: Any) -> Any:
    """Where NumPy gives NaN, `math` raises an error."""
    y = ufunc(_converted(float, x))
    return Cell(elements.guarded(current().b, y.value_, is_outside(x).value_, "math_domain_error"))


for _name in ("log", "log2", "log10"):
    traces(getattr(math, _name))(partial(_checked, getattr(np, _name), lambda x: x <= 0))
traces(math.log1p)(partial(_checked, np.log1p, lambda x: x <= -1))
traces(math.sqrt)(partial(_checked, np.sqrt, lambda x: x < 0))
traces(math.floor)(lambda x: _converted(int, np.floor(x)))
traces(math.ceil)(lambda x: _converted(int, np.ceil(x)))
for _name in (
    *("exp", "expm1", "sin", "cos", "tan", "tanh", "asin", "acos", "atan", "atan2", "hypot"),
    *("radians", "degrees", "fabs", "pow", "isnan", "isinf", "isfinite"),
):
    traces(getattr(math, _name))(getattr(np, _name))


class Match(Parts):
    real_ = re.Match

    def __init__(self, pattern: re.Pattern[str], text: Val) -> None:
        self.pattern_, self.text_ = pattern, text

    def __bool__(self) -> bool:
        return True

    def group(self, index: int = 0) -> Cell:
        if index not in (0, 1) or index != self.pattern_.groups:
            raise Refusal("only the one group of a pattern is supported")
        pattern = self.pattern_.pattern if index else f"({self.pattern_.pattern})"
        return Cell(strings.extract(current().b, self.text_, pattern, self.pattern_.flags)[0])

    __getitem__ = group


def _found(method: str, pattern: Any, string: Any, flags: int = 0) -> Match | None:
    compiled = re.compile(pattern, flags)
    is_found = strings.METHODS[method](current().b, string.text_, compiled)
    return Match(compiled, string.text_) if Cell(is_found) else None


traces(re.search)(partial(_found, "contains"))
traces(re.match)(partial(_found, "match"))


@traces(re.sub)
def substitute(pattern: Any, repl: str, string: Any, *, flags: int = 0) -> Cell:
    return Cell(strings.replace(current().b, string.text_, pattern, repl, True, flags))


@traces(re.findall)
def findall(pattern: Any, string: Any, flags: int = 0) -> Parts:
    return Parts(strings.findall(current().b, string.text_, pattern, flags))

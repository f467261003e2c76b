"""Open sizes. PyTorch writes each as a SymPy expression, which is parsed here and never run."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from modelport.ir.types import INT64_MAX, Dim, fresh_dim, is_anonymous

# A number, a symbol's name, or a function's name with its arguments. None if it is none of them.
Term = int | str | tuple[str, tuple["Term", ...]] | None

_FUNCTIONS: dict[str, Callable[..., int | None]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *terms: math.prod(terms),
    "Pow": lambda base, exponent: base**exponent if 0 <= exponent < 64 else None,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": max,
    "Min": min,
}
_INFIX = {"Add": " + ", "Mul": "*", "Pow": "**", "FloorDiv": "//", "CleanDiv": "//"}
_INFIX |= {"Mod": "%", "PythonMod": "%"}
MAX_TEXT = 80  # a longer formula helps no reader


@dataclass(frozen=True)
class Expression:
    source: str
    example: int | None  # its value for the inputs of the export, unless it depends on their values

    @property
    def term(self) -> Term:
        return _parsed(self.source)

    @property
    def symbol(self) -> str | None:
        return self.term if isinstance(self.term, str) else None


Size = int | Expression


@lru_cache(maxsize=1024)
def _parsed(source: str) -> Term:
    try:
        return _term(ast.parse(source, mode="eval").body)
    except SyntaxError:
        return None


def _term(node: ast.expr) -> Term:
    match node:
        case ast.Call(ast.Name("Symbol"), [ast.Constant(str(name))]):
            return name
        case ast.Call(ast.Name("Integer"), [ast.Constant(int(number))]):
            return number
        case ast.Call(ast.Name("Integer"), [ast.UnaryOp(ast.USub(), ast.Constant(int(number)))]):
            return -number
        case ast.Call(ast.Name(function), arguments) if function in _FUNCTIONS:
            return function, tuple(map(_term, arguments))
    return None


def evaluate(term: Term, symbols: Callable[[str], object]) -> int | None:
    """None unless each of its symbols is a number."""
    if not isinstance(term, tuple):
        value = symbols(term) if isinstance(term, str) else term
        return value if isinstance(value, int) else None
    values = [evaluate(part, symbols) for part in term[1]]
    try:
        result = None if None in values else _FUNCTIONS[term[0]](*values)
    except ZeroDivisionError:
        return None
    return result if result is not None and abs(result) <= INT64_MAX else None


def example_of(size: Size) -> int:
    """A size that the export could have seen, for questions about the order of axes in memory."""
    if isinstance(size, int):
        return size
    return size.example if size.example is not None else evaluate(size.term, lambda _: 7) or 7


def _text(term: Term, symbols: Mapping[str, Dim], is_inner: bool = False) -> str | None:
    if not isinstance(term, tuple):
        dim = symbols.get(term) if isinstance(term, str) else term
        return None if is_anonymous(dim) else str(dim)
    function, arguments = term
    if function == "Add":  # as people write it: the number last
        arguments = tuple(sorted(arguments, key=lambda part: isinstance(part, int)))
    texts = [_text(part, symbols, function in _INFIX and function != "Add") for part in arguments]
    parts = [text for text in texts if text is not None]
    if len(parts) < len(texts):
        return None
    if function not in _INFIX:
        return f"{function.lower()}({', '.join(parts)})"
    joined = _INFIX[function].join(parts).replace("+ -", "- ")
    return f"({joined})" if is_inner else joined


class Sizes:
    """The dimension that stands for each expression: a number, a name or a formula over names."""

    def __init__(self) -> None:
        self.symbols: dict[str, Dim] = {}
        self._dims: dict[str, Dim] = {}

    def bind(self, size: Expression, dim: Dim) -> None:
        self._dims[size.source] = dim
        if size.symbol is not None:
            self.symbols[size.symbol] = dim

    def known(self, size: Size) -> Dim | None:
        """Its dimension, if that follows from those of the inputs."""
        if isinstance(size, int):
            return size
        if size.source in self._dims:
            return self._dims[size.source]
        if (number := evaluate(size.term, self.symbols.get)) is not None:
            return number
        text = _text(size.term, self.symbols)
        return text if text is not None and len(text) <= MAX_TEXT else None

    def dim(self, size: Size) -> Dim:
        if isinstance(size, int):
            return size
        if size.source not in self._dims:
            known = self.known(size)
            self._dims[size.source] = fresh_dim() if known is None else known
        return self._dims[size.source]

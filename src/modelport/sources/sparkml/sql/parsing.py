"""A statement as a query of expressions. sqlglot parses it, and all that it finds is checked."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from modelport.core.errors import Refusal, missing_package, quoted
from modelport.sources.sparkml.sql.expressions import (
    FUNCTIONS,
    Call,
    Cast,
    Expression,
    Literal,
    Name,
)
from modelport.sources.sparkml.sql.values import BITS, FLOATS, MAX_DIGITS

_BINARY = {"add": "+", "sub": "-", "mul": "*", "div": "/", "intdiv": "div", "mod": "mod"}
_BINARY |= {"eq": "=", "neq": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_BINARY |= {"nullsafeeq": "<=>", "and": "and", "or": "or", "dpipe": "concat", "like": "like"}
_KINDS = (*BITS, *FLOATS, "boolean", "string", "decimal")
_NOTES = ("safe", "typed", "negate")  # that sqlglot adds to an operator


@dataclass(frozen=True)
class Query:
    columns: dict[str, Expression]  # those that it computes or renames
    condition: Expression | None
    keeps_all: bool


def parse(statement: str, spellings: dict[str, str]) -> Query:
    """`spellings` collects the columns by their names in lower case, since SQL ignores case."""
    try:
        from sqlglot.dialects.spark import Spark
        from sqlglot.errors import SqlglotError
    except ImportError as error:
        raise missing_package("sqlglot") from error
    # Functions keep their names: sqlglot would make one node of several that round differently.
    casts = {name: Spark.parser_class.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST")}
    parser = type("Parser", (Spark.parser_class,), {"FUNCTIONS": {}, "FUNCTION_PARSERS": casts})
    try:
        dialect = Spark()
        trees = parser(dialect=dialect).parse(dialect.tokenize(statement), statement)
        if len(trees) != 1 or trees[0] is None or trees[0].key != "select":
            raise Refusal("its SQL is no single SELECT")
        return _Reader(spellings).query(trees[0])
    except SqlglotError as error:
        raise Refusal(f"its SQL cannot be read: {quoted(str(error).splitlines()[0])}") from error
    except RecursionError as error:
        raise Refusal("its SQL is nested too deeply") from error


def _refused(node: Any) -> Refusal:
    return Refusal(f"the SQL {quoted(node.sql('spark'))} is not supported")


def _only(node: Any, *parts: str) -> None:
    for key, given in node.args.items():
        if given and key not in parts:
            first = given[0] if isinstance(given, list) else given
            raise _refused(first if hasattr(first, "sql") else node)


def _call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


@dataclass
class _Reader:
    spellings: dict[str, str]
    table: str = "__this__"

    def query(self, select: Any) -> Query:
        _only(select, "expressions", "from_", "where")
        source = select.args["from_"].this if select.args.get("from_") else select
        if source.key != "table" or source.name != "__THIS__" or source.alias_column_names:
            raise Refusal("its SQL must select straight from __THIS__")
        _only(source, "this", "alias")
        self.table = source.alias_or_name.lower()
        columns, keeps_all = {}, False
        for item in select.expressions:
            if item.is_star:
                _only(item.this if item.key == "column" else item)
                keeps_all = True
                continue
            expression = self.expression(item.unalias())
            if item.key != "alias" and isinstance(expression, Name):
                continue
            name = self._spelled(item.alias) if item.alias else item.sql("spark")
            if name in columns:
                raise Refusal(f"its SQL makes two columns named {quoted(name)}")
            if expression != Name(name):
                columns[name] = expression
        where = select.args.get("where")
        return Query(columns, where and self.expression(where.this), keeps_all)

    def _spelled(self, name: str) -> str:
        return self.spellings.setdefault(name.lower(), name)

    def expression(self, node: Any) -> Expression:
        read, args = self.expression, node.args
        if node.key in _BINARY:
            _only(node, "this", "expression", *_NOTES)
            call = _call(_BINARY[node.key], read(node.this), read(node.expression))
            return _call("not", call) if args.get("negate") else call
        match node.key:
            case "paren":
                return read(node.this)
            case "column" if not node.is_star and node.table.lower() in ("", self.table):
                _only(node, "this", "table")
                return Name(self._spelled(node.name))
            case "null" | "boolean":
                return Literal(node.this)
            case "literal":
                return Literal(node.this) if node.is_string else _number(node.this)
            case "neg" if node.this.key == "literal" and not node.this.is_string:
                return _number(f"-{node.this.this}")
            case "neg" | "not":
                return _call("negative" if node.key == "neg" else "not", read(node.this))
            case "is" | "nullsafeneq":
                _only(node, "this", "expression", *_NOTES)
                call = _call("<=>", read(node.this), read(node.expression))
                call = _call("isnull", call.arguments[0]) if node.expression.key == "null" else call
                return _call("not", call) if args.get("negate") or node.key != "is" else call
            case "in" if node.expressions:
                _only(node, "this", "expressions")
                return _call("in", read(node.this), *map(read, node.expressions))
            case "between":
                _only(node, "this", "low", "high")
                x, low, high = (read(args[key]) for key in ("this", "low", "high"))
                return _call("and", _call(">=", x, low), _call("<=", x, high))
            case "if" | "case":
                return self._case(node)
            case "cast" | "trycast":
                return self._cast(node)
            case "anonymous" if node.name.lower() in FUNCTIONS:
                return _call(node.name.lower(), *map(read, node.expressions))
            case "anonymous" if node.name.lower() in _KINDS[:-1] and len(node.expressions) == 1:
                return Cast(read(node.expressions[0]), node.name.lower())
        raise _refused(node)

    def _case(self, node: Any) -> Call:
        parts: list[Expression] = []
        for branch in node.args.get("ifs", [node]):
            test = self.expression(branch.this)
            if node.key == "case" and node.this is not None:
                test = _call("=", self.expression(node.this), test)
            parts += [test, self.expression(branch.args["true"])]
        rest = node.args.get("default") or node.args.get("false")
        return _call("case", *parts, Literal(None) if rest is None else self.expression(rest))

    def _cast(self, node: Any) -> Cast:
        _only(node, "this", "to", "safe")
        kind = node.to.this.name.lower().replace("text", "string")
        digits = tuple(
            int(parameter.name) for parameter in node.to.expressions if kind == "decimal"
        )
        if kind not in _KINDS or len(digits) != len(node.to.expressions) or len(digits) > 2:
            raise _refused(node)
        if kind == "decimal":
            digits = (*(digits or (10,)), 0)[:2]
            if not digits[1] <= digits[0] <= MAX_DIGITS:
                raise _refused(node)
        return Cast(self.expression(node.this), kind, digits, bool(node.args.get("safe")))


def _number(text: str) -> Literal:
    if "e" in text.lower():
        return Literal(float(text))
    if len(text) > MAX_DIGITS + 2:
        raise Refusal(f"the number {quoted(text)} has more digits than Spark allows")
    return Literal(Decimal(text) if "." in text else int(text))

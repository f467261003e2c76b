"""Spark's functions of text."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial, reduce

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.ops.letter_case import change_case
from modelport.sources.sparkml.sql.casts import cast
from modelport.sources.sparkml.sql.values import Session, Value, derived
from modelport.tabular.encoders import plain_text


def _characters(s: Session, value: Value) -> Val:
    x = cast(s, value, "string").x
    return x if x.is_const or value.kind != "string" else plain_text(s.b, x)


def _in_case(to_upper: bool, s: Session, value: Value) -> Value:
    x = change_case(s.b, _characters(s, value), to_upper=to_upper, ascii_only=False)
    return derived(s.b.declare(x, shape=value.x.shape), "string", value)


def concat(s: Session, first: Value, *others: Value) -> Value:
    parts = [_characters(s, value) for value in (first, *others)]
    return derived(reduce(s.b.StringConcat, parts), "string", first, *others)


def _matches(translate: Callable[[str], str], s: Session, value: Value, pattern: Value) -> Value:
    if pattern.kind != "string":
        raise Refusal("its pattern is no text")
    expression = translate(pattern.x.require_const("a pattern").item())
    x = s.b.RegexFullMatch(_characters(s, value), pattern=f"(?s){expression}")
    return derived(x, "boolean", value, pattern)


def _like(pattern: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if match[0] == "\\":
            raise Refusal("a backslash in LIKE stands before no %, _ or backslash")
        return {"%": ".*", "_": "."}.get(match[0]) or re.escape(match[0][-1])

    return re.sub(r"(?s)\\[%_\\]|.", translated, pattern)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("lower", "lcase"), partial(_in_case, False)),
    **dict.fromkeys(("upper", "ucase"), partial(_in_case, True)),
    "concat": concat,
    "like": partial(_matches, _like),
    "startswith": partial(_matches, lambda text: f"{re.escape(text)}.*"),
    "endswith": partial(_matches, lambda text: f".*{re.escape(text)}"),
    "contains": partial(_matches, lambda text: f".*{re.escape(text)}.*"),
}

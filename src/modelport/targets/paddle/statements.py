"""The lines of a method: dropping those that nothing reads, and wrapping the long ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

WIDTH, INDENT = 88, "    "

TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NAME = re.compile(rf"{TEXT}|#.*|(?<![\w.])([A-Za-z_]\w*)\b(?!=[^=])")
_MARK = re.compile(rf"{TEXT}|[][(){{}},]")
_OPERATOR = re.compile(rf"{TEXT}| ([-+*/%&|^<>]|//|\*\*|[<>=]=|for) ")


@dataclass(eq=False)
class Statement:
    """An assignment to `targets`, or without them any other line."""

    depth: int
    targets: Sequence[str]
    text: str
    scope: tuple[str, ...] = ()  # of the source


@dataclass
class Variable:
    """What helps to name a variable, once it is known in which method it stands."""

    role: str = ""  # a word for what it holds
    is_named: bool = False  # the role was given, and is no guess
    port: str = ""  # its name as an output of the model
    is_tensor: bool = False
    is_float: bool = False
    is_mask: bool = False
    dims: tuple[int | str, ...] | None = None


def names_in(code: str) -> list[str]:
    """The variables and functions that code reads."""
    return [name for name in _NAME.findall(code) if name]


def live(statements: Sequence[Statement]) -> list[Statement]:
    """Without the assignments that nothing reads. An unread one of several targets becomes `_`."""
    reads = Counter(name for statement in statements for name in names_in(statement.text))
    kept: list[Statement] = []
    for statement in reversed(statements):
        depth, text = statement.depth, statement.text
        if statement.targets and not any(reads[name] for name in statement.targets):
            reads.subtract(names_in(text))
            continue
        if (counted := re.fullmatch(r"for (\w+)( in .*)", text)) and reads[counted[1]] == 1:
            text = f"for _{counted[2]}"
        if text.endswith(":") and (not kept or kept[-1].depth <= depth):
            kept.append(Statement(depth + 1, (), "pass", statement.scope))
        targets = [x if reads[x] else "_" for x in statement.targets]
        kept.append(Statement(depth, targets, text, statement.scope))
    return kept[::-1]


def lines(statements: Sequence[Statement], depth: int) -> Iterator[str]:
    for statement in statements:
        left, indent = ", ".join(statement.targets), INDENT * (depth + statement.depth)
        text = statement.text
        if len(statement.targets) > 1 and len(indent + left) > WIDTH - 20:
            yield from [f"{indent}(", *(f"{indent}{INDENT}{x}," for x in statement.targets)]
            left = ")"
        head = f"{left} = " if left else ""
        if left and len(indent + head + text) > WIDTH and not _fits(indent + head, text):
            text = f"({text})"
        yield from wrapped(head + text, indent)


def is_one_term(text: str) -> bool:
    """Whether it is a name with calls, subscripts and attributes, to which more can be added."""
    for group in reversed(_groups(text)):
        text = text[: group[0]] + text[group[-1] + 1 :]
    return re.fullmatch(r"[A-Za-z_][\w.()]*", text) is not None


def _fits(head: str, text: str) -> bool:
    """Whether the line is short enough once it is broken at its brackets."""
    groups = _groups(text)
    is_short_sum = len(_terms(text)) > 1 and len(text) < WIDTH - 4 - (
        len(head) - len(head.lstrip())
    )
    return bool(groups) and len(head) + groups[0][0] < WIDTH and not is_short_sum


def _terms(text: str) -> list[str]:
    """An expression, cut before each operator that lies outside all brackets."""
    hidden = [range(group[0], group[-1]) for group in _groups(text)]
    cuts = [
        m.start()
        for m in _OPERATOR.finditer(text)
        if m[1] and not any(m.start() in r for r in hidden)
    ]
    return [text[start:end].strip() for start, end in pairwise([0, *cuts, len(text)])]


def _groups(text: str) -> list[list[int]]:
    """For each outermost pair of brackets that holds something, where it and its commas are."""
    groups: list[list[int]] = []
    depth = 0
    for mark in _MARK.finditer(text):
        sign = mark[0]
        if sign in "([{":
            depth += 1
            if depth == 1:
                groups.append([])
        if depth == 1 and len(sign) == 1:
            groups[-1].append(mark.start())
        depth -= sign in ")]}"
    return [group for group in groups if group[-1] - group[0] > 1]


def wrapped(text: str, indent: str = "") -> list[str]:
    """A line, broken at its brackets as Python's formatters do."""
    groups = _groups(text) if len(indent + text) > WIDTH else []
    if not groups:
        return [indent + text]
    fitting = [group for group in groups if len(indent) + group[0] < WIDTH] or groups[:1]
    marks = max(fitting, key=lambda group: group[-1] - group[0])
    head, tail, inner = text[: marks[0] + 1], text[marks[-1] :], indent + INDENT
    body = text[marks[0] + 1 : marks[-1]]
    is_list = head.endswith((" [", "([")) or head == "["
    if len(marks) == 2:
        terms = _terms(body) if len(inner + body) > WIDTH else [body]
        middle = [line for term in terms for line in wrapped(term, inner)]
    elif len(inner + body) <= WIDTH and not is_list:
        middle = [inner + body]
    else:
        items = [text[start + 1 : end].strip() for start, end in pairwise(marks)]
        middle = [line for item in items for line in wrapped(f"{item},", inner)]
    rest = wrapped(f"_{tail[1:]}", indent)  # a stand-in for the bracket that closes
    return [indent + head, *middle, indent + tail[0] + rest[0][len(indent) + 1 :], *rest[1:]]

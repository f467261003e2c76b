"""Says in one statement what a person would not spread over several."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import groupby

from modelport.targets.paddle.statements import INDENT, WIDTH, Statement, is_one_term, names_in

_ITEM_CALL = re.compile(r"(self[\w.\[\]]*)\[(\d+)\]\(([\w.\[\], ]*)\)")
_MIN_SLICE = 3


def rolled(statements: Sequence[Statement], lengths: Mapping[str, int]) -> list[Statement]:
    """Calls of a list's layers as a loop. `lengths` has each list's length, under its source.

    x = self.layers[0](x)     becomes     for layer in self.layers:
    x = self.layers[1](x)                     x = layer(x)
    """

    def pattern(numbered: tuple[int, Statement]) -> object:
        place, line = numbered
        found = _ITEM_CALL.fullmatch(line.text)
        if not found or found[1] not in lengths or not line.targets:
            return place
        return line.depth, tuple(line.targets), found[1], int(found[2]) - place, found[3]

    result: list[Statement] = []
    for _, group in groupby(enumerate(statements), pattern):
        lines = [line for _, line in group]
        first, found = lines[0], _ITEM_CALL.fullmatch(lines[0].text)
        if not found or found[1] not in lengths or not first.targets:
            result += lines
            continue
        layers, start, arguments = found[1], int(found[2]), found[3]
        end = start + len(lines)
        is_rest = start == 1 and end == lengths[layers]
        if is_rest and result and (entry := _entry(result[-1], first, layers, arguments)):
            result[-1], start = entry, 0
        if (start, end) != (0, lengths[layers]) or end == 1:
            if end - start < _MIN_SLICE or layers == "self":
                result += lines
                continue
            layers += f"[{start or ''}:{end if end < lengths[layers] else ''}]"
        result.append(Statement(first.depth, (), f"for layer in {layers}:"))
        result.append(Statement(first.depth + 1, first.targets, f"layer({arguments})"))
    return result


def _entry(before: Statement, line: Statement, layers: str, arguments: str) -> Statement | None:
    """`y = x`, if the line before is `y = self.layers[0](x)` and the others are of `y`."""
    found = _ITEM_CALL.fullmatch(before.text)
    if not found or (before.depth, before.targets) != (line.depth, line.targets):
        return None
    first, rest = found[3].split(", "), arguments.split(", ")
    if found.group(1, 2) != (layers, "0") or len(first) != len(rest):
        return None
    changed = [(one, other) for one, other in zip(first, rest, strict=True) if one != other]
    if len(changed) != 1 or [changed[0][1]] != list(line.targets) or changed[0][1] in first:
        return None
    return Statement(line.depth, line.targets, changed[0][0])


def joined(statements: Sequence[Statement]) -> list[Statement]:
    """Two steps on one variable become one, as in `x = relu(self.norm(x))`, if that is short."""
    result: list[Statement] = []
    for line in statements:
        head = "return " * line.text.startswith("return ")
        before = result[-1] if result else None
        if before and before.depth == line.depth and len(before.targets) == 1:
            is_spent = head or list(line.targets) == list(before.targets)
            text = _joined(before.targets[0], before.text, line.text.removeprefix(head))
            width = len(INDENT * (2 + line.depth)) + len(head or f"{before.targets[0]} = ")
            if is_spent and text and width + len(text) <= WIDTH:
                result[-1] = Statement(line.depth, line.targets, head + text)
                continue
        result.append(line)
    return result


def without_copies(statements: Sequence[Statement]) -> list[Statement]:
    """`y = f(x)` and `result = y` become `result = f(x)`, if no other block or line knows `y`."""
    places: dict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(statements):
        for name in (*line.targets, *names_in(line.text)):
            places[name].append(index)
    result: list[Statement] = []
    for index, line in enumerate(statements):
        own = places[line.text] if len(line.targets) == 1 and line.depth else []
        is_local = (
            own
            and own[-1] == index
            and all(x.depth == line.depth for x in statements[own[0] : index])
        )
        if is_local and own[0] < index and list(result[-1].targets) == [line.text]:
            result[-1] = Statement(line.depth, line.targets, result[-1].text)
        else:
            result.append(line)
    return result


def _joined(name: str, first: str, second: str) -> str | None:
    if names_in(second).count(name) != 1 or not is_one_term(second):
        return None
    if second.startswith(f"{name}.") and is_one_term(first):
        return first + second.removeprefix(name)
    function = second.removesuffix(f"({name})")
    if function == second or "(" in function:
        return None
    # A layer keeps a line of its own, unless it only takes a sum or a product.
    is_simple = (
        re.fullmatch(r"\w+ [+*] \w+", first)
        if function.startswith("self")
        else first.count("(") < 2
    )
    return f"{function}({first})" if is_simple else None


def returning(statements: Sequence[Statement], kept: Container[str]) -> list[Statement]:
    """`x = f(x)` and `return x` become `return f(x)`, unless the variable is to be `kept`."""
    *body, last = statements
    results = last.text.removeprefix("return ")
    is_direct = body and not body[-1].depth and ", ".join(body[-1].targets) == results
    if is_direct and not any(name in kept for name in body[-1].targets):
        results = body.pop().text
    if len(f"{INDENT * 2}return {results}") > WIDTH and not is_one_term(results):
        results = f"({results})"
    return [*body, Statement(0, (), last.text if last.text == "return" else f"return {results}")]

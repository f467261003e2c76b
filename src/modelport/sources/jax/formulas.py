"""Recognises the small functions that reductions, scatters and sorts are given."""

from __future__ import annotations

from typing import Any

from modelport.sources.jax.module import Block, Value

# An argument's position, a constant's text, or an operation's name followed by its operands.
Formula = Any
_MAX_DEPTH = 12
_ON_BOOLEANS = {"add": "or", "maximum": "or", "minimum": "and", "multiply": "and"}


def literal(value: Value) -> Any:
    """The number, if the value is a constant of one element."""
    source = value.producer
    is_number = source is not None and source.name == "constant" and source.attrs["value"].size == 1
    return source.attrs["value"].item() if source and is_number else None


def formula(block: Block, value: Value, depth: int = _MAX_DEPTH) -> Formula:
    if value in block.arguments:
        return block.arguments.index(value)
    if (number := literal(value)) is not None:
        return str(number)
    source = value.producer
    if source is None or source not in block.operations or not depth:
        return object()
    name = source.attrs.get("comparison_direction", source.name)
    name += " total" * (source.attrs.get("compare_type") == "TOTALORDER")
    return (name, *(formula(block, x, depth - 1) for x in source.operands))


def combiner(block: Block) -> str | None:
    """The one operation that joins two arguments, or "second" if that one is the result."""
    if len(block.arguments) != 2:
        return None
    found = formula(block, block.results[0], 1)
    if found == 1:
        return "second"
    if not isinstance(found, tuple):
        return None
    if block.results[0].quantization and found[0] not in ("maximum", "minimum"):
        return None  # only the order of the stored integers is that of the reals
    is_commutative = found[0] in (*_ON_BOOLEANS, "and", "or")
    if found[1:] != (0, 1) and not (is_commutative and found[1:] == (1, 0)):
        return None
    name: str = found[0]
    return _ON_BOOLEANS.get(name, name) if block.results[0].element == "bool" else name


def arg_extreme(block: Block) -> str | None:
    """ "GT" for JAX's argmax and "LT" for its argmin, in which the first NaN wins."""
    found = [formula(block, y) for y in block.results]
    for direction in ("GT", "LT"):
        wins = ("or", (direction, 0, 2), ("NE", 0, 0))
        is_first = ("and", ("EQ", 0, 2), ("LT", 1, 3))
        if found == [("select", wins, 0, 2), ("select", ("or", wins, is_first), 1, 3)]:
            return direction
    return None


def sort_keys(block: Block) -> list[tuple[int, bool]] | None:
    """The operands that decide the order, the weightiest first, and whether each descends."""

    def key(test: Formula, operand: int) -> tuple[int, bool] | None:
        pair = 2 * operand, 2 * operand + 1
        if pair[1] >= len(block.arguments):
            return None
        is_float = "float" in block.arguments[pair[0]].element
        sides = tuple(map(_canonical, pair)) if is_float else pair
        orders = {(name + " total" * is_float, *sides): name == "GT" for name in ("LT", "GT")}
        return (operand, orders[test]) if test in orders else None

    keys: list[tuple[int, bool]] = []
    rest = formula(block, block.results[0])
    while True:
        match rest:
            case ("or", test, ("and", ("EQ" | "EQ total", *tied), rest)) if (
                isinstance(test, tuple) and list(test[1:]) == tied
            ):
                pass
            case _:
                test, rest = rest, None
        if (found := key(test, len(keys))) is None:
            return None
        keys.append(found)
        if rest is None:
            return keys


def _canonical(x: int) -> Formula:
    """JAX gives all NaNs one sign, and both zeros too, before it compares."""
    return ("select", ("NE", x, x), "nan", ("select", ("EQ", x, "0.0"), "0.0", x))

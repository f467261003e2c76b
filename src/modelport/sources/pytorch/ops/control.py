"""Branches and loops. Each graph among their arguments comes as a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.ir import BOOL, Builder, Val
from modelport.sources.pytorch.ops.common import OPERATORS, cast

Function = Callable[..., list[Any]]
Step = tuple[Any, Sequence[Any], Sequence[Any]]


def _truth(b: Builder, x: Any) -> Val:
    return b.scalar(cast(b, x, BOOL))


@OPERATORS.op("higher_order::cond")
def cond(
    b: Builder, condition: Any, then: Function, otherwise: Function, operands: Sequence[Any]
) -> list[Val]:
    return b.if_(_truth(b, condition), lambda: then(*operands), lambda: otherwise(*operands))


@OPERATORS.op("higher_order::while_loop")
def while_loop(
    b: Builder, test: Function, body: Function, initial: Sequence[Any], shared: Sequence[Any]
) -> list[Val]:
    def holds(state: Sequence[Any]) -> Val:
        return _truth(b, test(*state, *shared)[0])

    def step(_: Val, *state: Val) -> Step:
        following = body(*state, *shared)
        return holds(following), following, []

    return b.loop(step, initial, condition=holds(initial))


@OPERATORS.op("higher_order::scan")
def scan(
    b: Builder, body: Function, initial: Sequence[Val], rows: Sequence[Val], shared: Sequence[Any]
) -> list[Val]:
    def step(index: Val, *state: Val) -> Step:
        results = body(*state, *(x[index] for x in rows), *shared)
        return None, results[: len(state)], results[len(state) :]

    return b.loop(step, initial, trips=b.dim(rows[0], 0))


@OPERATORS.op("higher_order::map_impl")
def map_rows(b: Builder, body: Function, rows: Sequence[Val], shared: Sequence[Any]) -> list[Val]:
    return scan(b, body, [], rows, shared)

"""The Builder's helpers for If and Loop, whose subgraphs are Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from modelport.core.errors import Refusal
from modelport.ir.traversal import detach
from modelport.ir.types import BOOL, INT64, Dim, common_shape, type_name
from modelport.ir.val import Val

if TYPE_CHECKING:
    from modelport.ir.builder import Builder

Assumed = tuple[Dim | None, ...] | None
Branch = Callable[[], Sequence[Any]]
Body = Callable[..., tuple[Any, Sequence[Any], Sequence[Any]]]


def if_(b: Builder, condition: Val, then: Branch, otherwise: Branch) -> list[Val]:
    """The results of one of two functions. A constant condition builds only its own branch."""
    if (known := condition.const) is not None:
        return [b.const(y) for y in (then if known.item() else otherwise)()]
    graphs, results = [], []
    for branch in (then, otherwise):
        with b.subgraph() as graph:
            results.append([b.output(y) for y in branch()])
        graphs.append(graph)
    if len(results[0]) != len(results[1]):
        raise Refusal("the two branches give different numbers of results")
    if not results[0] or any(y.is_poisoned for y in (*results[0], *results[1])):
        return [b.poison] * len(results[0])
    return b.node(
        "If", condition, outputs=len(results[0]), then_branch=graphs[0], else_branch=graphs[1]
    )


def loop(
    b: Builder, body: Body, initial: Sequence[Any] = (), *, trips: Any = None, condition: Any = None
) -> list[Val]:
    """Repeat `body` at most `trips` times, while the condition holds.

    `body(step, *state)` returns the next condition (None to keep it), the next state, and values
    to stack along a new first axis. The result is the last state, then the stacks. The body is
    built again whenever it turns out that a dimension of the state changes from step to step.
    """
    state = [b.const(x) for x in initial]
    shapes: list[Assumed] = [x.shape for x in state]
    while True:
        with b.subgraph() as graph:
            step, going = b.input("step", INT64, ()), b.input("going", BOOL, ())
            before = [
                x if x.is_poisoned else b.input("state", x.value.type, shape)
                for x, shape in zip(state, shapes, strict=True)
            ]
            go_on, following, scanned = body(step, *before)
            go_on = going if go_on is None else b.scalar(b.const(go_on))
            results = [b.output(y) for y in (go_on, *following, *scanned)]
        if any(y.is_poisoned for y in (*state, *results)):
            return [b.poison] * (len(results) - 1)
        relaxed = list(map(_invariant, shapes, before, results[1:]))
        if relaxed == shapes:
            break
        shapes = relaxed
        detach(graph)
    count = None if trips is None else b.scalar(b.cast(trips, INT64))
    first = None if condition is None else b.scalar(b.const(condition))
    if first is None and go_on != going:
        first = b.const(True)  # without one, a runtime ignores the body's condition
    if len(results) == 1:
        detach(graph)
        return []
    return b.node("Loop", count, first, *state, outputs=len(results) - 1, body=graph)


def _invariant(assumed: Assumed, before: Val, after: Val) -> Assumed:
    """What is left of the assumed shape once a step has been seen."""
    if after.value.dtype not in (None, before.value.dtype):
        change = f"{type_name(before.dtype)} to {type_name(after.dtype)}"
        raise Refusal(f"a variable of the loop changes its type from {change}")
    shared = common_shape(before.shape, after.shape)
    if assumed is None or shared is None:
        return None
    return tuple(None if old is None else new for old, new in zip(assumed, shared, strict=True))

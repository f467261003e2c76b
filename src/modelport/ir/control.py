"""The Builder's helpers for If and Loop, whose subgraphs are Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir.indexing import Indexing
from modelport.ir.traversal import detach
from modelport.ir.types import BOOL, INT64, Dim, common_shape, type_name
from modelport.ir.val import Val

Assumed = tuple[Dim | None, ...] | None
Branch = Callable[[], Sequence[Any]]
Body = Callable[..., tuple[Any, Sequence[Any], Sequence[Any]]]


def _invariant(assumed: Assumed, before: Val, after: Val) -> Assumed:
    """What is left of the assumed shape once a step has been seen."""
    if after.value.dtype not in (None, before.value.dtype):
        change = f"{type_name(before.dtype)} to {type_name(after.dtype)}"
        raise Refusal(f"a variable of the loop changes its type from {change}")
    shared = common_shape(before.shape, after.shape)
    if assumed is None or shared is None:
        return None
    return tuple(None if old is None else new for old, new in zip(assumed, shared, strict=True))


class Control(Indexing):
    """Branches and loops."""

    def if_(self, condition: Val, then: Branch, otherwise: Branch) -> list[Val]:
        """The results of one of two functions. A constant condition builds only one."""
        if (known := condition.const) is not None:
            return [self.const(y) for y in (then if known.item() else otherwise)()]
        graphs, results = [], []
        for branch in (then, otherwise):
            with self.subgraph() as graph:
                results.append([self.output(y) for y in branch()])
            graphs.append(graph)
        if len(results[0]) != len(results[1]):
            raise Refusal("the two branches give different numbers of results")
        if not results[0] or any(y.is_poisoned for y in (*results[0], *results[1])):
            return [self.poison] * len(results[0])
        return self.node(
            "If", condition, outputs=len(results[0]), then_branch=graphs[0], else_branch=graphs[1]
        )

    def loop(
        self, body: Body, initial: Sequence[Any] = (), *, trips: Any = None, condition: Any = None
    ) -> list[Val]:
        """Repeat `body` at most `trips` times, while the condition holds.

        `body(step, *state)` returns the next condition (None to keep it), the next state, and
        values to stack along a new first axis. The result is the last state, then the stacks.
        The body is built again whenever a dimension of the state turns out to change.
        """
        state = [self.const(x) for x in initial]
        shapes: list[Assumed] = [x.shape for x in state]
        while True:
            with self.subgraph() as graph:
                step, going = self.input("step", INT64, ()), self.input("going", BOOL, ())
                before = [
                    x if x.is_poisoned else self.input("state", x.value.type, shape)
                    for x, shape in zip(state, shapes, strict=True)
                ]
                go_on, following, scanned = body(step, *before)
                go_on = going if go_on is None else self.scalar(self.const(go_on))
                results = [self.output(y) for y in (go_on, *following, *scanned)]
            if any(y.is_poisoned for y in (*state, *results)):
                return [self.poison] * (len(results) - 1)
            relaxed = list(map(_invariant, shapes, before, results[1:]))
            if relaxed == shapes:
                break
            shapes = relaxed
            detach(graph)
        count = None if trips is None else self.scalar(self.cast(trips, INT64))
        first = None if condition is None else self.scalar(self.const(condition))
        if first is None and go_on != going:
            first = self.const(True)  # without one, a runtime ignores the body's condition
        if len(results) == 1:
            detach(graph)
            return []
        return self.node("Loop", count, first, *state, outputs=len(results) - 1, body=graph)

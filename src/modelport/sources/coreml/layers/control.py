"""Branches and loops. They give no outputs, and change the blobs of their scope."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.sources.coreml.common import integers, op
from modelport.sources.coreml.scope import BROKEN, SKIPPING, Scope, wiring_of
from modelport.sources.coreml.stage import lookup

_LOOP_DEPTH = 4  # a body may be built several times, so loops nest less deeply than branches


def _holds(b: Builder, x: Val) -> Val:
    return x if x.is_poisoned else b.Abs(b.scalar(x)) > 1e-6


@op("branch")
def branch(
    b: Builder, x: Val, *, scope: Scope, wanted: set[str], ifBranch: Any, elseBranch: Any = None
) -> list[Val]:
    scope.choose(_holds(b, x), ifBranch.layers, elseBranch.layers if elseBranch else [], wanted)
    return []


@op("loopBreak", "loopContinue")
def jump(b: Builder, *, op_type: str, scope: Scope) -> list[Val]:
    if SKIPPING not in scope.blobs:
        raise Refusal("it stands outside any loop")
    scope.blobs[SKIPPING] = b.const(True)
    if op_type == "loopBreak":
        scope.blobs[BROKEN] = b.const(True)
    return []


@op("loop")
def loop(
    b: Builder,
    trips: Val | None = None,
    *,
    scope: Scope,
    wanted: set[str],
    bodyNetwork: Any,
    maxLoopIterations: int = 0,
    conditionNetwork: Any = None,
    conditionVar: str = "",
) -> list[Val]:
    body, test = list(bodyNetwork.layers), list(conditionNetwork.layers) if conditionNetwork else []
    reads, writes = wiring_of([*body, *test])
    live = wanted | reads | {conditionVar, SKIPPING, BROKEN}

    def goes_on(inner: Scope) -> Val | None:
        inner.run(test, live)
        return _holds(b, lookup(inner.blobs, conditionVar, "a loop")) if conditionVar else None

    first = goes_on(scope)
    # A blob that the body makes, and that is read after the loop, starts out empty.
    names = sorted(writes & (live & scope.blobs.keys() | wanted) - {SKIPPING, BROKEN})
    ranks: dict[str, int] = {}

    def step(_: Val, *state: Val) -> tuple[Val | None, list[Val], list[Val]]:
        flags = dict.fromkeys((SKIPPING, BROKEN), b.const(False))
        inner = scope.within(dict(zip(names, state, strict=True)) | flags, _LOOP_DEPTH)
        inner.run(body, live)
        going, stopped = None, inner.blobs[BROKEN]
        if BROKEN not in writes:
            going = goes_on(inner)
        else:
            inner.choose(stopped, [], test, live)
            going = ~stopped & _holds(b, inner.blobs[conditionVar]) if conditionVar else ~stopped
        results = [inner.blobs[name] for name in names]
        ranks.update(
            {n: y.rank for n, y in zip(names, results, strict=True) if y.shape is not None}
        )
        return going, results, []

    limit = integers(b, trips) if trips else maxLoopIterations or (None if conditionVar else 0)
    initial = [scope.blobs.get(name) or b.const([], FLOAT) for name in names]
    for name, y in zip(names, b.loop(step, initial, trips=limit, condition=first), strict=True):
        is_new = name not in scope.blobs and name in ranks and y.shape is None
        scope.blobs[name] = b.declare(y, shape=[None] * ranks[name]) if is_new else y
    return []

"""Branches, loops, composites, and what only steers the compiler."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val, symbolic
from modelport.sources.jax.formulas import literal
from modelport.sources.jax.interpreter import REGISTRY, Site, is_poisoned, op, taking_anything
from modelport.sources.jax.module import Block, Operation, Value
from modelport.sources.jax.values import Spread, dense, flatten, sizes_of, unflatten


@taking_anything("composite", harmless=["version"])
def composite(
    b: Builder, *inputs: Any, site: Site, name: str, composite_attributes: dict[str, Any] = {}
) -> list[Any]:
    operation = site.operation
    is_real = not any(x.element.startswith("complex") for x in operation.operands)
    is_real &= not any(x.quantization for x in operation.operands)
    if name.startswith("chlo.") and REGISTRY.find(name) and is_real:
        results = [Value(y.element, y.shape) for y in operation.results]
        whole = Operation(name, operation.operands, results, composite_attributes)
        return site.interpreter.apply(whole, inputs)
    return site.interpreter.run(site.regions[0], inputs)


@taking_anything(
    "optimization_barrier",
    "sdy.sharding_constraint",
    "Sharding",
    "LayoutConstraint",
    "annotate_device_placement",
    harmless=["sharding"],
)
def unchanged(b: Builder, *inputs: Any) -> list[Any]:
    return list(inputs)


@op("shape_assertion")
def shape_assertion(b: Builder, holds: Val, *_: Val, site: Site, error_message: str) -> list[Any]:
    if holds.const == 0:
        raise Refusal(f"the function was not exported for these sizes. {error_message[:300]}")
    if not holds.is_const and not _is_implied(holds, site):
        site.interpreter.conditions.append(holds)
    return []


def _is_implied(holds: Val, site: Site) -> bool:
    """Whether the inputs' shapes say as much, or it only rules out an empty input."""
    test = holds.producer
    if test is None or test.op_type not in ("Equal", "GreaterOrEqual"):
        return False
    sides = [symbolic.elements(x) for x in test.inputs]
    size, other = (None if side is None else side.item() for side in sides)
    return size in site.interpreter.symbols and other == (size if test.op_type == "Equal" else 1)


@taking_anything("after_all", "create_token")
def token(b: Builder, *tokens: None) -> list[None]:
    return [None]


@taking_anything("tuple")
def tuple_(b: Builder, *items: Any) -> list[Any]:
    return [items]


@taking_anything("get_tuple_element")
def get_tuple_element(b: Builder, items: tuple[Any, ...], *, index: int) -> list[Any]:
    return [items[index]]


@taking_anything("case", "if")
def case(b: Builder, choice: Val, *, site: Site, op_type: str) -> Any:
    """An index out of range picks the last branch."""
    like: list[Any] = []

    def branch(index: int) -> list[Val]:
        like[:] = site.interpreter.run(site.regions[index], [])
        return flatten(b, like)

    def from_(index: int) -> list[Val]:
        if index == len(site.regions) - 1:
            return branch(index)
        is_chosen = choice if op_type == "if" else b.Equal(choice, index)
        return b.if_(is_chosen, lambda: branch(index), lambda: from_(index + 1))

    results = from_(0)
    return b.poison if any(map(is_poisoned, results)) else unflatten(like, iter(results))


@taking_anything("while")
def while_(b: Builder, *inputs: Any, site: Site) -> Any:
    run, (condition, body) = site.interpreter.run, site.regions
    # What the body hands on untouched is read from outside, so that weights stay constants.
    varying = [i for i, x in enumerate(body.arguments) if body.results[i] is not x]
    counted = _trip_count(b, inputs, site, varying)
    stacks = _stacks(b, inputs, body, *counted) if counted else {}
    carried = [i for i in varying if i not in stacks]
    like = [inputs[i] for i in carried]

    def merged(changed: Sequence[Any]) -> list[Any]:
        by_place = dict(zip(carried, changed, strict=True))
        return [by_place.get(index, x) for index, x in enumerate(inputs)]

    def step(_: Val, *state: Val) -> tuple[Val | None, list[Val], list[Val]]:
        wanted = [*(body.results[i] for i in carried), *stacks.values()]
        results = run(body, merged(unflatten(like, iter(state))), wanted)
        following, rows = results[: len(carried)], flatten(b, results[len(carried) :])
        if any(map(is_poisoned, results)):
            return None, [b.poison] * len(state), [b.poison] * len(stacks)
        go_on = None if counted else run(condition, merged(following))[0]
        return go_on, flatten(b, following), [b.squeeze(row, [0]) for row in rows]

    first = None if counted else run(condition, inputs)[0]
    initial = flatten(b, like)
    results = b.loop(step, initial, trips=counted and counted[1], condition=first)
    if any(map(is_poisoned, results)):
        return b.poison
    # No size changes in StableHLO's loops, which inference cannot see.
    starts = [*initial, *(dense(b, inputs[i]) for i in stacks)]
    flat = (b.declare(y, shape=x.shape) for x, y in zip(starts, results, strict=True))
    final = merged(unflatten(like, flat))
    return [next(flat) if index in stacks else y for index, y in enumerate(final)]


def _trip_count(
    b: Builder, inputs: Sequence[Any], site: Site, varying: list[int]
) -> tuple[int, Val] | None:
    """The place of the counter and its limit, if the loop counts up from 0."""
    condition, body = site.regions
    test = condition.results[0].producer
    if test is None or test.attrs.get("comparison_direction") != "LT":
        return None
    counter, limit = test.operands
    if counter not in condition.arguments or "int" not in counter.element:
        return None
    place = condition.arguments.index(counter)
    step = body.results[place].producer
    if step is None or step.name != "add" or step.operands[0] is not body.arguments[place]:
        return None
    if literal(step.operands[1]) != 1 or inputs[place].const != 0:
        return None
    changing = {condition.arguments[i] for i in varying}
    for operation in condition.operations:
        if not changing.isdisjoint(operation.reads):
            changing.update(operation.results)
    if limit in changing:
        return None
    return place, b.cast(site.interpreter.run(condition, inputs, [limit])[0], INT64)


def _stacks(
    b: Builder, inputs: Sequence[Any], body: Block, counter: int, trips: Val
) -> dict[int, Value]:
    """The states that only collect a row at each step, as in `scan`. Copying them is quadratic."""
    reads = Counter([*body.results, *(x for o in body.operations for x in o.reads)])
    count, rows = symbolic.elements(b.vector(trips)), {}
    for place, (before, after) in enumerate(zip(body.arguments, body.results, strict=True)):
        write = after.producer
        if write is None or write.name != "dynamic_update_slice" or not before.shape:
            continue
        target, row, index, *others = write.operands
        if (
            target is before
            and reads[before] == reads[after] == 1
            and index is body.arguments[counter]
            and row.shape == (1, *before.shape[1:])
            and isinstance(inputs[place], Spread)
            and count is not None
            and count[0] not in (None, 0)
            and count == symbolic.elements(b.vector(sizes_of(b, inputs[place])[0]))
            and all(literal(start) == 0 for start in others)
        ):
            rows[place] = row
    return rows

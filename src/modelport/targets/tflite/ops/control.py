"""Branches and loops."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from modelport.core.errors import Refusal
from modelport.ir import (
    INT64,
    Val,
)
from modelport.ir import graph as ir
from modelport.ir.traversal import all_nodes, captured
from modelport.ir.types import is_static
from modelport.targets.tflite.selector import Selector, op, require_type


def _taken(b: Selector, name: str) -> ir.Graph:
    """A subgraph of the current node, which the node's successor owns from now on."""
    graph: ir.Graph = b.current.node.attributes.pop(name).value
    return graph


def _require_tensors(graph: ir.Graph) -> None:
    for value in (*graph.inputs, *graph.outputs, *captured(graph)):
        require_type(value)


@op("If")
def branch(
    b: Selector, condition: Val, *, then_branch: ir.Graph, else_branch: ir.Graph
) -> list[Val]:
    forms = [(y.dtype, y.shape) for y in b.current.outputs]
    for graph in (then_branch, else_branch):
        _require_tensors(graph)
    graphs = {"then_subgraph": _taken(b, "then_branch"), "else_subgraph": _taken(b, "else_branch")}
    for graph in graphs.values():
        _prepare_on_entry(b, graph)
    return b.exactly("IF", [condition], forms, **graphs)


def _prepare_on_entry(b: Selector, graph: ir.Graph) -> None:
    """LiteRT checks both branches against the sizes at hand, though one may be meant for others.

    It stops at a tensor whose shape comes from outside, until that branch is really taken.
    """
    nodes = set(all_nodes(graph))
    for x in (Val(b, value) for value in captured(graph)):
        if not is_static(x.shape):
            sizes = b.int32(b.shape(x))
            uses = [use for use in x.value.uses() if use[0] in nodes]
            with b.at(graph.first_node):
                [late] = b.exactly("RESHAPE", [x, sizes], [(x.dtype, x.shape)])
            for reader, index in uses:
                reader.replace_input_with(index, late.value)


@op("Loop")
def loop(
    b: Selector,
    trips: Val | None = None,
    condition: Val | None = None,
    *initial: Val,
    body: ir.Graph,
) -> list[Val]:
    """The step, the condition and what has been stacked so far are variables like the others."""
    if trips is None and condition is None:
        raise Refusal("it never ends")
    _require_tensors(body)
    trips = trips and b.scalar(trips)
    step, count = Val(b, body.inputs[0]), len(initial)
    b.sizes.counters.add(step)
    results = b.current.outputs[count:]
    known = [*initial, *(Val(b, x) for x in captured(body))]
    going, *following = (Val(b, y) for y in body.outputs)
    stacks = [
        _stack_for(b, item, y, trips if condition is None else None, known)
        for item, y in zip(following[count:], results, strict=True)
    ]
    first = [b.const(0, INT64), b.const(True) if condition is None else b.scalar(condition)]
    first += [*initial, *(x for stack in stacks for x in stack.initial)]
    with b.inside(_taken(b, "body")):
        grown = [y for stack in stacks for y in stack.grown(step)]
        body.outputs.clear()
        for y in (step + 1, b.scalar(going), *following[:count], *grown):
            b.output(y)
    forms = [(x.dtype, x.shape) for x in (Val(b, value) for value in body.inputs)]
    with b.subgraph() as test:
        now, is_going, *_ = [b.input("variable", *form) for form in forms]
        tests = [is_going] * (condition is not None) + ([] if trips is None else [now < trips])
        b.output(reduce(b.And, tests))
    finals = b.exactly("WHILE", first, forms, cond_subgraph=test, body_subgraph=body)
    rest = iter(finals[2 + count :])
    return [*finals[2 : 2 + count], *(stack.finished(rest) for stack in stacks)]


def _stack_for(b: Selector, item: Val, result: Val, trips: Val | None, known: list[Val]) -> Stack:
    places = {size: (x, axis) for x in known for axis, size in enumerate(x.shape or ())}
    dims = result.shape[1:] if result.shape else item.dims
    sizes = [d if isinstance(d, int) else b.dim(*places[d]) if d in places else None for d in dims]
    if trips is None or any(size is None for size in sizes):
        return GrowingStack(b, item, b.vector([size or 0 for size in sizes]))
    return FixedStack(b, item, b.vector(b.Max(trips, 0), sizes))


class FixedStack:
    """Room for all steps, of which each fills its own."""

    def __init__(self, b: Selector, item: Val, sizes: Val) -> None:
        self._b, self._item = b, item
        self.initial = [b.full(sizes, 0, item.dtype)]

    def grown(self, step: Val) -> list[Val]:
        b, [first] = self._b, self.initial
        stack = b.input("stack", first.dtype, first.shape)
        start = b.int32(b.vector(step, [0] * (first.rank - 1)))
        form = first.dtype, first.shape
        return [b.builtin("DYNAMIC_UPDATE_SLICE", stack, self._item[None], start, form=form)]

    def finished(self, finals: Iterator[Val]) -> Val:
        return next(finals)


class GrowingStack:
    """Where the steps or their size are not known ahead: all values in a row, and their shape."""

    def __init__(self, b: Selector, item: Val, sizes: Val) -> None:
        self._b, self._item = b, item
        # LiteRT passes no empty tensor into a loop, so each starts with a value to drop.
        self.initial = [b.const([0], item.dtype), b.vector(0, sizes)]

    def grown(self, step: Val) -> list[Val]:
        b, item = self._b, self._item
        row = b.input("stack", item.dtype, [None])
        b.input("sizes", INT64, [item.rank + 1])
        return [b.concat([row, b.reshape(item, -1)]), b.vector(step + 1, b.shape(item))]

    def finished(self, finals: Iterator[Val]) -> Val:
        return self._b.reshape(next(finals)[1:], next(finals))


Stack = FixedStack | GrowingStack

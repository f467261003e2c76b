"""Scan and the running reductions, as Loops."""

from __future__ import annotations

from typing import Any

from modelport.ir import (
    Node,
    Val,
)
from modelport.ir import graph as ir
from modelport.ir.replay import Replay, Scope
from modelport.ir.traversal import captured
from modelport.ops.cumulative import one_by_one
from modelport.passes.definitions.rewriter import Rewriter


def running(b: Rewriter, node: Node) -> Val:
    axis = node.inputs[1].require_const("its axis").item()
    combine, neutral = (b.Add, 0) if node.op_type == "CumSum" else (b.Mul, 1)
    flags = {name: bool(node.attrs.get(name)) for name in ("exclusive", "reverse")}
    return one_by_one(b, node.inputs[0], axis, combine, neutral, **flags)


def inline(b: Rewriter, body: ir.Graph, arguments: list[Val]) -> list[Val]:
    scope = Scope(b.opsets[""], values={value: Val(b, value) for value in captured(body)})
    return Replay(b).graph(body, scope, arguments)


def scan(b: Rewriter, node: Node) -> list[Val]:
    attrs = node.attrs
    states = len(node.inputs) - attrs["num_scan_inputs"]

    def settings(side: str, count: int) -> list[tuple[int, int]]:
        lists = (attrs.get(f"scan_{side}_{key}") or [0] * count for key in ("axes", "directions"))
        return list(zip(*lists, strict=True))

    sources = [
        (b.flipped(x, axis) if backwards else x, axis)
        for x, (axis, backwards) in zip(
            node.inputs[states:], settings("input", attrs["num_scan_inputs"]), strict=True
        )
    ]

    def advance(step: Val, *state: Val) -> Any:
        items = [b.Gather(x, step, axis=axis) for x, axis in sources]
        results = inline(b, attrs["body"], [*state, *items])
        return None, results[:states], results[states:]

    results = b.loop(advance, node.inputs[:states], trips=b.dim(*sources[0]))
    for index, (axis, backwards) in enumerate(settings("output", len(results) - states), states):
        y = results[index]
        results[index] = b.move_axis(b.flipped(y, 0) if backwards else y, 0, axis)
    return results

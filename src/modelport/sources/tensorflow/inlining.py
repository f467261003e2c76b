"""Copies called functions into the main graph, so that it can be cut at their tensors."""

from __future__ import annotations

from modelport.core.errors import ModelportError
from modelport.sources.tensorflow.functions import Function, Operation, Ref, in_order
from modelport.sources.tensorflow.planning import CALLS, Planner


def inline_calls(graph: Function, planner: Planner, results: list[Ref]) -> None:
    """Inline the calls that `results` need. An operation keeps its name unless that is taken."""
    whole = Function(graph.name, graph.operations, results=results)
    pending = [step.operation for step in planner.plan(whole, results).steps]
    while pending:
        call = pending.pop()
        if call.op in CALLS:
            [callee] = planner.callees(call)
            pending += _inline(graph, call, callee)


def _inline(graph: Function, call: Operation, callee: Function) -> list[Operation]:
    if any(
        isinstance(v, Function)
        for o in callee.operations.values()
        if not o.raw
        for v in o.attrs.values()
    ):
        raise ModelportError("a function that holds TensorFlow 1 control flow cannot be cut")
    bound = callee.param_index
    reached = in_order(
        [ref[0] for ref in callee.results if ref not in bound] + callee.effects,
        lambda name: [
            *(ref[0] for ref in callee.operation(name).inputs if ref not in bound),
            *(
                control
                for control in callee.operation(name).controls
                if control in callee.operations
            ),
        ],
    )
    names = {name: f"{call.name}/{name}" if name in graph.operations else name for name in reached}

    def moved(ref: Ref) -> Ref:
        return call.inputs[bound[ref]] if ref in bound else (names[ref[0]], ref[1])

    copies = []
    for old in map(callee.operation, reached):
        controls = [names[control] for control in old.controls if control in names] + call.controls
        copies.append(
            Operation(names[old.name], old.op, list(map(moved, old.inputs)), controls, old.raw)
        )
    graph.operations.update({copy.name: copy for copy in copies})
    effects = [names[name] for name in callee.effects]
    graph.operations[call.name] = Operation(
        call.name, "IdentityN", list(map(moved, callee.results)), effects
    )
    return copies

"""Rewrites TensorFlow 1's dataflow control into the While and If of TensorFlow 2.

The bodies share the graph's own operations: a `Function` only marks where they start and end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from modelport.core.errors import ModelportError, quoted
from modelport.sources.tensorflow.functions import Function, Operation, Ref, in_order

Operations = dict[str, Operation]
Guard = tuple[Ref, int]  # a predicate, and the output of its Switch
_STRUCTURAL = ("Enter", "Exit", "Merge", "NextIteration", "Switch")


def structure(operations: Operations) -> None:
    if not any(o.op in ("Merge", "RefMerge") for o in operations.values()):
        return
    graph = Function("", operations)
    for operation in operations.values():
        if operation.op.removeprefix("Ref") in _STRUCTURAL:
            operation.op = operation.op.removeprefix("Ref")
        counts = {"Switch": 2, "Enter": 1, "Exit": 1, "LoopCond": 1, "NextIteration": 1}
        if len(operation.inputs) != counts.get(operation.op, len(operation.inputs)):
            raise _damaged(operation)
    _structure_loops(graph)
    _structure_conditionals(graph)


def _damaged(operation: Operation) -> ModelportError:
    return ModelportError(f"the control flow around {quoted(operation.name)} is damaged")


def _add(graph: Function, name: str, op: str, inputs: list[Ref], **attrs: object) -> Operation:
    while name in graph.operations:
        name += "_"
    operation = graph.operations[name] = Operation(name, op, inputs)
    operation.attrs.update(attrs)
    return operation


def _forward(graph: Function, name: str, sources: list[Ref]) -> None:
    graph.operations[name] = Operation(name, "IdentityN", sources)


def _reach(
    graph: Function, start: Iterable[Ref], is_edge: Callable[[Ref], bool]
) -> tuple[list[str], list[Ref]]:
    """The operations upstream of `start`, and the tensors at which `is_edge` stopped the walk."""
    inner: dict[str, None] = {}
    edges: dict[Ref, None] = {}
    pending = list(start)
    while pending:
        ref = pending.pop()
        if is_edge(ref):
            edges[ref] = None
        elif ref[0] not in inner and ref[0] in graph.operations:
            inner[ref[0]] = None
            operation = graph.operations[ref[0]]
            pending += [*operation.inputs, *((name, -1) for name in operation.controls)]
    return list(inner), [ref for ref in edges if ref[1] >= 0]


def _structure_loops(graph: Function) -> None:
    switches: dict[str, list[Operation]] = {}
    for operation in graph.operations.values():
        predicate = (
            graph.operations.get(operation.inputs[1][0]) if operation.op == "Switch" else None
        )
        if predicate is not None and predicate.op == "LoopCond":
            switches.setdefault(predicate.name, []).append(operation)
    ports: dict[Ref, Ref] = {}
    for name, variables in switches.items():
        loop = _loop(graph, graph.operations[name], variables)
        ports.update({(switch.name, 0): (loop.name, i) for i, switch in enumerate(variables)})
    for operation in list(graph.operations.values()):
        if operation.op == "Exit" and operation.inputs[0] in ports:
            _forward(graph, operation.name, [ports[operation.inputs[0]]])


def _loop(graph: Function, condition: Operation, switches: list[Operation]) -> Operation:
    merges = [graph.operation(switch.inputs[0][0]) for switch in switches]
    enters, following = [], []
    for merge in merges:
        sources = {graph.operation(name).op: graph.operation(name) for name, _ in merge.inputs}
        if merge.op != "Merge" or set(sources) != {"Enter", "NextIteration"}:
            raise _damaged(merge)
        enters.append(sources["Enter"])
        following.append((sources["NextIteration"].name, 0))
    frame = enters[0].attrs.get("frame_name")

    def enters_frame(ref: Ref) -> bool:
        operation = graph.operations.get(ref[0])
        return (
            operation is not None
            and operation.op == "Enter"
            and operation.attrs.get("frame_name") == frame
        )

    _, edges = _reach(graph, [*following, *condition.inputs], enters_frame)
    constants = [ref for ref in edges if graph.operation(ref[0]).attrs.get("is_constant")]
    params: list[tuple[Ref, ...]] = [
        ((m.name, 0), (s.name, 1)) for m, s in zip(merges, switches, strict=True)
    ]
    params += [(ref,) for ref in constants]
    enters += [graph.operation(name) for name, _ in constants]
    name = condition.name.rpartition("/")[0] or "while"
    loop = _add(
        graph,
        name,
        "While",
        [enter.inputs[0] for enter in enters],
        cond=Function(f"{name}/cond", graph.operations, params, list(condition.inputs)),
        body=Function(f"{name}/body", graph.operations, params, following + constants),
    )
    loop.controls = [control for enter in enters for control in enter.controls]
    return loop


def _guards(graph: Function) -> dict[str, frozenset[Guard]]:
    """For each operation, the branches that it lies in. A loop's body starts with none."""
    operations = graph.operations

    def needs(name: str) -> list[str]:
        operation = operations[name]
        if operation.op in ("Enter", "NextIteration") or _is_loop_switch(graph, operation):
            return []
        return [
            n
            for n in (*(ref[0] for ref in operation.inputs), *operation.controls)
            if n in operations
        ]

    guards: dict[str, frozenset[Guard]] = {}
    for name in in_order(list(operations), needs):
        operation = operations[name]
        refs = (
            [*operation.inputs, *((control, -1) for control in operation.controls)]
            if needs(name)
            else []
        )
        sets = [_guards_of(graph, guards, ref) for ref in refs]
        if operation.op == "Merge" and sets:
            guards[name] = frozenset.intersection(*sets[: len(operation.inputs)] or sets)
        else:
            guards[name] = frozenset().union(*sets)
    return guards


def _is_loop_switch(graph: Function, operation: Operation) -> bool:
    predicate = graph.operations.get(operation.inputs[1][0]) if operation.op == "Switch" else None
    return predicate is not None and predicate.op == "LoopCond"


def _guards_of(graph: Function, guards: dict[str, frozenset[Guard]], ref: Ref) -> frozenset[Guard]:
    operation, known = graph.operations.get(ref[0]), guards.get(ref[0], frozenset())
    if (
        operation is None
        or operation.op != "Switch"
        or ref[1] < 0
        or _is_loop_switch(graph, operation)
    ):
        return known
    return known | {(graph.source(operation.inputs[1]), ref[1])}


def _structure_conditionals(graph: Function) -> None:
    """Merges that share work in a branch become one If."""
    guards = _guards(graph)
    groups: list[tuple[Ref, list[Operation]]] = []
    group_of: dict[tuple[Ref, str], int] = {}
    sides: dict[str, list[Ref]] = {}
    for merge in [o for o in graph.operations.values() if o.op == "Merge" and len(o.inputs) == 2]:
        one, other = (_guards_of(graph, guards, ref) for ref in merge.inputs)
        opposed = sorted((p, port) for p, port in one if (p, 1 - port) in other)
        if not opposed:
            continue  # a loop's Merge, or one that the converter will refuse
        predicate, port = opposed[0]
        sides[merge.name] = merge.inputs[::-1] if port else merge.inputs
        inner = [
            n
            for side in (0, 1)
            for n in _branch(graph, guards, predicate, side, [sides[merge.name][side]])[0]
        ]
        work = [
            (predicate, n) for n in inner if graph.operations[n].op not in ("Switch", "Identity")
        ]
        members = [merge]
        for index in {group_of[key] for key in work if key in group_of}:
            members += groups[index][1]
            groups[index] = (predicate, [])
            group_of.update({key: len(groups) for key, old in group_of.items() if old == index})
        group_of.update(dict.fromkeys(work, len(groups)))
        groups.append((predicate, members))
    replacements = [
        _conditional(graph, guards, p, members, sides) for p, members in groups if members
    ]
    for conditional, merges in replacements:
        for port, merge in enumerate(merges):
            _forward(graph, merge.name, [(conditional.name, port)])


def _branch(
    graph: Function,
    guards: dict[str, frozenset[Guard]],
    predicate: Ref,
    side: int,
    results: list[Ref],
) -> tuple[list[str], list[Ref]]:
    return _reach(
        graph, results, lambda ref: (predicate, side) not in _guards_of(graph, guards, ref)
    )


def _conditional(
    graph: Function,
    guards: dict[str, frozenset[Guard]],
    predicate: Ref,
    merges: list[Operation],
    sides: dict[str, list[Ref]],
) -> tuple[Operation, list[Operation]]:
    results = [[sides[merge.name][side] for merge in merges] for side in (0, 1)]
    outer = list(
        dict.fromkeys(
            r for s in (0, 1) for r in _branch(graph, guards, predicate, s, results[s])[1]
        )
    )
    name = merges[0].name.rpartition("/")[0] or "cond"
    branches = [
        Function(f"{name}/{side}", graph.operations, [(r,) for r in outer], results[side])
        for side in (0, 1)
    ]
    return _add(
        graph, name, "If", [predicate, *outer], else_branch=branches[0], then_branch=branches[1]
    ), merges

"""Works out which operations and inputs some results of a function need, and in what order."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from modelport.core.errors import ModelportError, quoted
from modelport.sources.tensorflow.functions import Function, Operation, Ref, in_order
from modelport.sources.tensorflow.library import Library

MAX_DEPTH = 48  # of calls, branches and loops within each other
MAX_OPERATIONS = 2_000_000  # once every call is inlined

CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
LOOPS = frozenset({"While", "StatelessWhile"})
NESTING = CALLS | BRANCHES | LOOPS
# These have no results. Of all that feeds them, only an Assert's condition can be needed.
SILENT = frozenset({"Assert", "NoOp", "PrintV2", "ControlTrigger"})
# Their outputs are inputs of the model.
FEEDS = frozenset({"IteratorGetNext", "QueueDequeueV2", "QueueDequeueManyV2", "QueueDequeueUpToV2"})
_WITHOUT_DATA = SILENT | FEEDS
_WRITES: tuple[str, ...] = (
    "Assign",
    "Apply",
    "ResourceApply",
    "ResourceScatter",
    "RngReadAndSkip",
    "ResourceStridedSliceAssign",
)
_WRITES += ("ScatterAdd", "ScatterSub", "ScatterUpdate", "ScatterMul", "ScatterDiv", "ScatterM")
_WRITES += ("ScatterNdAdd", "ScatterNdSub", "ScatterNdUpdate", "ScatterNdM", "StridedSliceAssign")
_WRITES += ("InitializeTable", "LookupTableImport", "LookupTableInsert", "LookupTableRemove")
_WRITES += ("CountUpTo", "ResourceCountUpTo", "ResourceSparseApply", "SparseApply")


@lru_cache(maxsize=2048)
def is_write(op: str) -> bool:
    return op.startswith(_WRITES)


def _ends(function: Function) -> list[str]:
    """The operations that a call waits for. An effect may hang on a result that nothing reads."""
    results = [ref[0] for ref in function.results if ref not in function.param_index]
    return [*results, *function.effects]


@dataclass(slots=True)
class Step:
    operation: Operation
    inputs: frozenset[int]
    outputs: frozenset[int]


@dataclass
class Plan:
    steps: list[Step]
    params: frozenset[int]
    size: int


class Planner:
    def __init__(self, library: Library, *, keeps_asserts: bool = False) -> None:
        self.library, self.keeps_asserts = library, keeps_asserts
        self._plans: dict[tuple[Function, tuple[Ref, ...], bool], Plan] = {}
        self._writes: dict[Function, bool] = {}
        self._depth = 0
        self.has_met_asserts = False

    def callees(self, operation: Operation) -> list[Function]:
        """What an operation runs: the called function, the branches, or condition and body."""
        if operation.op in self.library:
            return [self.library.function(operation.op)]
        if operation.op not in NESTING:
            return []
        attrs = operation.attrs
        names = [
            attrs[key]
            for key in ("f", "then_branch", "else_branch", "cond", "body")
            if key in attrs
        ]
        names += attrs["branches"] if isinstance(attrs.get("branches"), list) else []
        expected = {"If": 2, "While": 2}.get(
            operation.op.removeprefix("Stateless"), max(len(names), 1)
        )
        if len(names) != expected or not all(isinstance(name, (str, Function)) for name in names):
            raise ModelportError(
                f"the graph is damaged: {quoted(operation.name)} lacks its functions"
            )
        functions = [self.library.function(name) for name in names]
        if any(
            len(f.params) != len(operation.inputs) - (operation.op in BRANCHES) for f in functions
        ):
            raise ModelportError(
                f"the graph is damaged: {quoted(operation.name)} does not fit its function"
            )
        return functions

    def _enter(self, function: Function) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ModelportError(
                f"{quoted(function.name)} calls itself, or lies over {MAX_DEPTH} calls deep"
            )

    def _order(self, function: Function, roots: Iterable[str], with_controls: bool) -> list[str]:
        bound = function.param_index
        cut = {name for name, _ in bound}

        def needs(name: str) -> list[str]:
            operation = function.operation(name)
            data = operation.inputs
            if operation.op in _WITHOUT_DATA:
                data = data[:1] if self._is_kept_assert(operation) else []
            elif operation.op == "Switch":  # inside its branch, it only passes the data on
                data = data[:1]
            names = [ref[0] for ref in data if ref not in bound]
            if with_controls and operation.controls:
                return [name for name in operation.controls if name not in cut] + names
            return names

        return in_order(roots, needs)

    def writes(self, function: Function) -> bool:
        """Whether running the function changes a variable or a table, or may fail an Assert."""
        if function not in self._writes:
            self._enter(function)
            kinds = {operation.op for operation in function.operations.values()}
            self.has_met_asserts |= "Assert" in kinds
            roots = _ends(function) if any(map(self._may_have_effect, kinds)) else []
            reached = map(function.operation, self._order(function, roots, True))
            self._writes[function] = any([self.has_effect(operation) for operation in reached])  # noqa: C419
            self._depth -= 1
        return self._writes[function]

    def _may_have_effect(self, op: str) -> bool:
        return is_write(op) or op == "Assert" or op in NESTING or op in self.library

    def _is_kept_assert(self, operation: Operation) -> bool:
        return self.keeps_asserts and operation.op == "Assert"

    def has_effect(self, operation: Operation) -> bool:
        is_direct = is_write(operation.op) or self._is_kept_assert(operation)
        return is_direct or any(map(self.writes, self.callees(operation)))

    def plan(self, function: Function, results: Iterable[Ref], effects: bool = True) -> Plan:
        key = (function, tuple(results), effects and self.writes(function))
        if key not in self._plans:
            self._enter(function)
            self._plans[key] = self._plan(*key)
            self._depth -= 1
        return self._plans[key]

    def plan_outputs(self, function: Function, outputs: Iterable[int]) -> Plan:
        if any(index >= len(function.results) for index in outputs):
            raise ModelportError(
                f"the graph is damaged: {quoted(function.name)} has too few results"
            )
        return self.plan(function, [function.results[index] for index in sorted(outputs)])

    def _plan(self, function: Function, results: tuple[Ref, ...], effects: bool) -> Plan:
        bound, wanted, params = function.param_index, dict[str, set[int]](), set[int]()

        def want(ref: Ref) -> None:
            if ref in bound:
                params.add(bound[ref])
            else:
                wanted.setdefault(ref[0], set()).add(ref[1])

        for ref in results:
            want(ref)
        steps, size = [], 0
        # Control edges matter only for the order of reads and writes.
        order = self._order(function, [*wanted, *(_ends(function) if effects else ())], effects)
        for operation in map(function.operation, reversed(order)):
            if operation.name in wanted or (effects and self.has_effect(operation)):
                outputs = frozenset(wanted.get(operation.name, ()))
                step, inner = self._step(operation, outputs)
                for index in step.inputs:
                    want(operation.inputs[index])
                steps.append(step)
                size += 1 + inner
        if size > MAX_OPERATIONS:
            raise ModelportError(
                f"with its calls inlined, the graph has over {MAX_OPERATIONS:,} operations"
            )
        return Plan(steps[::-1], frozenset(params), size)

    def _step(self, operation: Operation, outputs: frozenset[int]) -> tuple[Step, int]:
        functions, op = self.callees(operation), operation.op
        inputs = frozenset(range(len(operation.inputs)))
        plans: list[Plan] = []
        if self._is_kept_assert(operation):
            inputs &= {0}
        elif op in _WITHOUT_DATA:
            inputs = frozenset()
        elif op == "IdentityN":
            inputs &= outputs
        elif op in ("Switch", "Print"):
            inputs &= {0}
        elif op in LOOPS:
            # A variable is needed if the condition or the next value of a needed one reads it.
            inputs, found = frozenset(), outputs | self.plan_outputs(functions[0], [0]).params
            while not plans or found != inputs:
                inputs, plans = found, [self.plan_outputs(functions[1], found)]
                found = inputs | plans[0].params
        elif functions:
            plans = [self.plan_outputs(function, outputs) for function in functions]
            inputs = frozenset().union(*(plan.params for plan in plans))
            inputs = frozenset({0, *(index + 1 for index in inputs)}) if op in BRANCHES else inputs
        if inputs and max(inputs) >= len(operation.inputs):
            raise ModelportError(
                f"the graph is damaged: {quoted(operation.name)} has too few inputs"
            )
        return Step(operation, inputs, outputs), sum(plan.size for plan in plans) if plans else 0

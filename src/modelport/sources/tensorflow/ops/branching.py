"""Calls, which are inlined, and conditionals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, STRING, Builder, Val
from modelport.ops.fourier import Complex
from modelport.sources.tensorflow.functions import Function
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op
from modelport.sources.tensorflow.lists import TensorList
from modelport.sources.tensorflow.planning import BRANCHES, CALLS, SILENT, Step


@op(*CALLS, harmless=("f", "Tout", "config", "config_proto", "executor_type"))
def call(b: Builder, *, graph: Interpreter, step: Step, args: list[Any]) -> list[Any]:
    [function] = graph.planner.callees(step.operation)
    return graph.call(function, args, step.outputs)


@handle_op("DisableCopyOnRead")
@op(*(SILENT - {"Assert"}), harmless=("output_stream", "end"))
def nothing(b: Builder, *unread: None) -> list[Any]:
    return []


@op("Assert", harmless=["summarize"])
def assert_(b: Builder, condition: Val | None, *unread: None, graph: Interpreter) -> list[Any]:
    if condition is not None:
        graph.resources.require(condition)
    return []


@handle_op("Switch")
def switch(b: Builder, data: Any, predicate: None) -> list[Any]:
    """By now the Switch lies inside the branch that it leads to."""
    return [data, data]


@handle_op("NextIteration", "LoopCond")
def mark_loop(b: Builder, x: Any) -> Any:
    return x


def flatten(graph: Interpreter, values: Sequence[Any]) -> list[Val]:
    """The ONNX values that carry tensors, complex tensors and lists through a subgraph."""
    flat = []
    for value in values:
        if isinstance(value, Complex):
            flat += [value.real, value.imag]
        else:
            flat.append(
                value.sequence(graph.b) if isinstance(value, TensorList) else graph.tensor(value)
            )
    return flat


def unflatten(like: Sequence[Any], flat: Iterator[Val]) -> list[Any]:
    """The inverse of `flatten`, which takes as many values from `flat` as it needs."""
    values: list[Any] = []
    for model in like:
        first = next(flat)
        if isinstance(model, Complex):
            values.append(Complex(first, next(flat)))
        else:
            is_list = isinstance(model, TensorList) and not first.is_poisoned
            values.append(model.with_sequence(first) if is_list else first)
    return values


def passed_through(function: Function, result: int) -> int | None:
    """The input that a result merely repeats."""
    return function.param_index.get(function.source(function.results[result]))


def truth(b: Builder, x: Val) -> Val:
    """TensorFlow's condition: a scalar that is not zero, or another tensor that is not empty."""
    if x.is_poisoned:
        return x
    if x.shape:
        return b.Size(x) > 0
    return ~b.Equal(x, "") if x.dtype == STRING else b.cast(x, BOOL)


def _guards_assert(graph: Interpreter, branches: Sequence[Function], args: Sequence[Any]) -> bool:
    """TensorFlow wraps an Assert in an If on the same condition, to put off making its message."""
    (holds, fails), (selector, *operands) = branches, args
    steps = [step.operation for step in graph.planner.plan_outputs(fails, []).steps]
    if graph.planner.writes(holds) or not steps or steps[-1].op != "Assert":
        return False
    condition = steps[0].inputs[:1]
    return (
        all(operation.op in ("Identity", "Switch") for operation in steps[:-1])
        and [operands[fails.param_index[ref]] for ref in condition if ref in fails.param_index]
        == [selector]
        and not selector.is_poisoned
    )


@op(*BRANCHES, harmless=("Tout", "then_branch", "else_branch", "branches", "output_shapes"))
def branch(
    b: Builder, *, graph: Interpreter, step: Step, args: list[Any], op_type: str
) -> list[Any]:
    functions, resources = graph.planner.callees(step.operation), graph.resources
    selector, *operands = args
    selector, results, computed = graph.tensor(selector), dict[int, Any](), list[int]()
    for port in sorted(step.outputs):
        sources = {passed_through(function, port) for function in functions}
        if len(sources) == 1 and (source := sources.pop()) is not None:
            results[port] = operands[source]
        else:
            computed.append(port)
    if not computed and op_type.endswith("If") and _guards_assert(graph, functions, args):
        resources.require(selector)
        return [results.get(port) for port in range(len(functions[0].results))]
    before = dict(resources.state)
    changing = list(before) if graph.planner.has_effect(step.operation) else []
    forms: list[list[Any]] = []

    def taken(index: int) -> list[Val]:
        resources.state = dict(before)
        values = graph.call(functions[index], operands, computed)
        forms.append([values[port] for port in computed])
        return flatten(graph, forms[-1]) + [resources.state[name] for name in changing]

    def from_on(index: int) -> list[Val]:
        """An index out of range takes the last branch."""
        if index == len(functions) - 1:
            return taken(index)
        chosen = truth(b, selector) if op_type.endswith("If") else b.Equal(selector, index)
        return b.if_(chosen, lambda: taken(index), lambda: from_on(index + 1))

    if len(functions) > 128:
        raise Refusal("it has more than 128 branches")
    flat = iter(from_on(0))
    results.update(zip(computed, unflatten(forms[0], flat), strict=True))
    resources.state = before | dict(zip(changing, flat, strict=True))
    return [results.get(port) for port in range(len(functions[0].results))]

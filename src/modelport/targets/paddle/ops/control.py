"""If, Loop and Scan as Python's own control flow. A sequence is a list, and no value is None."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import Val
from modelport.ir import graph as ir
from modelport.passes.matching import made_by
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.spelling import Source, call, literal


def _truth(x: Operand) -> str:
    return x.sizes[0] if x.sizes else str(x)


def _assign_all(c: Code, variables: Sequence[str], values: Sequence[Any]) -> None:
    """Assign as if at once, since a value may read another of the variables."""
    pairs = [(a, str(z)) for a, z in zip(variables, values, strict=True) if a != str(z)]
    crossed = any(a in z for i, (a, _) in enumerate(pairs) for _, z in pairs[i + 1 :])
    if crossed:
        pairs = [(a, c.let("following", z)) for a, z in pairs]
    for variable, value in pairs:
        c.assign([variable], value)


@op("If")
def if_(c: Code, condition: Operand, *, then_branch: ir.Graph, else_branch: ir.Graph) -> Any:
    results = [c.variable(y) for y in c.node.outputs]
    for header, branch in (f"if {_truth(condition)}", then_branch), ("else", else_branch):
        with c.block(header):
            _assign_all(c, results, c.run(branch))
    return results


def _states(c: Code, formals: Sequence[ir.Value], initial: Sequence[Operand]) -> list[Source]:
    variables = [c.variable(y) for y in c.node.outputs[: len(initial)]]
    for variable, formal, x in zip(variables, formals, initial, strict=True):
        c.assign([variable], str(x))
        c.bind(c.operand(formal), variable)
    return variables


def _counter(c: Code) -> Source:
    step = c.variable("step")
    c.natural.add(step)
    return step


def _stacked(items: str, y: Operand) -> str:
    shape = [dim if isinstance(dim, int) else 0 for dim in y.shape or ()]
    return call("stack_steps", items, shape, literal(y.held))


def _stays_true(body: ir.Graph, c: Code) -> bool:
    following: Val = c.operand(body.outputs[0])
    while copied := made_by(following, "Identity"):
        following = copied.inputs[0]
    return following.value is body.inputs[1] or c.operand(following).listed == [True]


@op("Loop")
def loop(
    c: Code,
    trips: Operand | None = None,
    condition: Operand | None = None,
    *initial: Operand,
    body: ir.Graph,
) -> Any:
    states, step = _states(c, body.inputs[2:], initial), _counter(c)
    stacks = [c.let("steps", "[]") for _ in body.outputs[1 + len(states) :]]
    c.bind(c.operand(body.inputs[0]), [step])
    c.bind(c.operand(body.inputs[1]), ["True"])
    is_counted = condition is None or (condition.listed == [True] and _stays_true(body, c))
    going = None if condition is None or is_counted else c.let("going", str(condition))
    if going is None:
        header = f"for {step} in {f'range({trips.number})' if trips else 'itertools.count()'}"
    else:
        c.assign([step], "0")
        is_limited = trips is not None and (trips.listed or [0])[0] < 2**62
        limit = f" and {step} < {trips.number}" if trips and is_limited else ""
        header = f"while {going}{limit}"
    with c.block(header):
        go_on, *results = c.run(body)
        for stack, y in zip(stacks, results[len(states) :], strict=True):
            c.line(f"{stack}.append({y})")
        if going is None:
            _assign_all(c, states, results[: len(states)])
        else:
            _assign_all(c, [going, *states, step], [go_on, *results[: len(states)], f"{step} + 1"])
    return [*states, *map(_stacked, stacks, results[len(states) :])]


@op("Scan")
def scan(
    c: Code,
    *inputs: Operand,
    body: ir.Graph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> Any:
    count = len(inputs) - num_scan_inputs
    states, step = _states(c, body.inputs[:count], inputs[:count]), _counter(c)
    sources = []
    for i, x in enumerate(inputs[count:]):
        text = f"{x}.moveaxis({scan_input_axes[i]}, 0)" if any(scan_input_axes[i : i + 1]) else x
        sources.append(
            c.let("scanned", f"{text}{'.flip(0)' * any(scan_input_directions[i : i + 1])}")
        )
    stacks = [c.let("steps", "[]") for _ in body.outputs[count:]]
    with c.block(f"for {step} in range({sources[0]}.shape[0])"):
        for formal, source in zip(body.inputs[count:], sources, strict=True):
            c.give(c.operand(formal), f"{source}[{step}]")
        results = c.run(body)
        for stack, y in zip(stacks, results[count:], strict=True):
            c.line(f"{stack}.append({y})")
        _assign_all(c, states, results[:count])
    scanned = []
    for i, text in enumerate(map(_stacked, stacks, results[count:])):
        text += ".flip(0)" * any(scan_output_directions[i : i + 1])
        moves = any(scan_output_axes[i : i + 1])
        scanned.append(f"{text}.moveaxis(0, {scan_output_axes[i]})" if moves else text)
    return [*states, *scanned]


@op("SequenceEmpty", "SequenceConstruct", harmless=["dtype"])
def sequence(c: Code, *items: Operand) -> str:
    return literal(items)


@op("SequenceAt")
def sequence_at(c: Code, items: Operand, position: Operand) -> str:
    return f"{items}[{position.number}]"


@op("SequenceLength")
def sequence_length(c: Code, items: Operand) -> str:
    return f'paddle.to_tensor(len({items}), "int64")'


@op("SequenceInsert")
def sequence_insert(c: Code, items: Operand, x: Operand, position: Operand | None = None) -> str:
    if position is None:
        return f"[*{items}, {x}]"
    return f"[*{items}[: {position.number}], {x}, *{items}[{position.number} :]]"


@op("SequenceErase")
def sequence_erase(c: Code, items: Operand, position: Operand | None = None) -> str:
    if position is None:
        return f"{items}[:-1]"
    return f"{items}[: {position.number}] + {items}[{position.number} :][1:]"


@op("ConcatFromSequence")
def sequence_join(c: Code, items: Operand, *, axis: int, new_axis: int = 0) -> str:
    return call("paddle.stack" if new_axis else "paddle.concat", items, axis=axis)


@op("SplitToSequence")
def split_to_sequence(
    c: Code, x: Operand, sizes: Operand | None = None, *, axis: int = 0, keepdims: int = 1
) -> str:
    if sizes is None:
        return call("split_to_list", x, 1, axis) if keepdims else call("paddle.unbind", x, axis)
    return call("split_to_list", x, sizes.vector if sizes.rank else sizes.number, axis)


@op("Optional", "OptionalGetElement", harmless=["type"])
def optional(c: Code, x: Operand | None = None) -> str:
    return c.let("nothing", "None") if x is None else str(x)


@op("OptionalHasElement")
def has_element(c: Code, x: Operand | None = None) -> str:
    return f"paddle.to_tensor({f'{x} is not None' if x else False})"

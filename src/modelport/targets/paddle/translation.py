"""Walks the graph, and has each operator's function write its line."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, INT32, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.functions import expand
from modelport.ir.program import Program
from modelport.ir.registry import registry
from modelport.ir.traversal import is_used
from modelport.ir.types import MapType, type_name
from modelport.tabular.metadata import classes_in
from modelport.targets.paddle import naming
from modelport.targets.paddle.code import Code, Operand
from modelport.targets.paddle.members import Members
from modelport.targets.paddle.narrow import rounded, wrapped_around
from modelport.targets.paddle.ops.sizes import follow_sizes
from modelport.targets.paddle.scopes import Scopes
from modelport.targets.paddle.spelling import NATIVE, call, held, is_narrow, literal, outward
from modelport.targets.paddle.statements import Statement, Variable

_SHIFT = re.compile(r"[\w.]+ [+-] \d[\d.e+-]*|-?\d[\d.e+-]* \+ [\w.]+")
_COUNTED = re.compile(r"(\w*_)?\d\d+|output(_\d+)?|\w*PartitionedCall.*|Identity.*")
_NOT_FOR_BOOL = {"GatherElements", "Pad", "ScatterElements", "ScatterND", "Unique"}
_NOT_FOR_INTEGERS = {"Einsum", "Erf", "Gemm", "MaxPool", "Shrink"}


@dataclass(frozen=True)
class Listing:
    """All that `model.py` says."""

    arguments: dict[str, Val]
    optional: set[str]  # the inputs that may be left out
    outputs: list[str]
    members: Members
    forward: list[Statement]
    variables: dict[str, Variable]
    definitions: list[str]
    classes: list[Any]


def translate(model: Program) -> Listing:
    """The model as Paddle code, or an `UnsupportedError`. Nodes may be replaced by others."""
    editor = Editor(model)
    c, graph = Code(editor, Scopes(model), _write_graph), model.graph
    inputs = [x for x in editor.model_inputs if not x.value.is_initializer()]
    arguments: dict[str, Val] = {c.argument(x): x for x in inputs}
    optional = _left_out(model, inputs)
    for name, x in arguments.items():
        c.bind(x, name)
        if x.name in optional:
            zeros = call("paddle.zeros", list(x.dims), literal(outward(x.dtype)))
            c.assign([name], f"{zeros} if {name} is None else {name}")
        if _is_cast_at_the_edge(editor, x, "input"):
            c.assign([name], f"{name}.astype({literal(held(x.dtype))})")
    names = [value.name or "" for value in graph.outputs]
    outputs = c.run(graph)
    casts = [_is_cast_at_the_edge(editor, y, "output", len(outputs) > 1) for y in outputs]
    editor.finish()
    results = [
        y.astype(outward(y.dtype)) if cast else str(y)
        for y, cast in zip(outputs, casts, strict=True)
    ]
    # An export would merge two outputs that are one tensor, and can return `x` for `x + 2`.
    shifted = [s.targets[0] for s in c.statements if s.targets and _SHIFT.fullmatch(s.text)]
    seen = {*shifted, *arguments}
    for index, (text, y) in enumerate(zip(results, outputs, strict=True)):
        results[index] = f"{text}.clone()" if text in seen and is_tensor(y) else text
        seen.add(text)
    for name, text in zip(names, results, strict=True):
        if text in c.variables and not naming.is_made_up(name) and not _COUNTED.fullmatch(name):
            c.variables[text].port = naming.identifier(name, "output")
    c.line(f"return {', '.join(results)}")
    definitions, classes = list(c.definitions), classes_in(model)
    return Listing(
        arguments, optional, names, c.members, c.statements, c.variables, definitions, classes
    )


def _left_out(model: Program, inputs: list[Val]) -> set[str]:
    """The last inputs, as far as they are states that start from zeros of a fixed shape."""
    states = {state.input: state for state in model.states if state.is_optional}

    def has_default(x: Val) -> bool:
        first = states[x.name].first_value(x.value) if x.name in states else None
        return first is not None and not first.any()

    return {x.name for x in takewhile(has_default, reversed(inputs))}


def is_tensor(x: Val) -> bool:
    return isinstance(x.value.type, ir.TensorType)


def _is_cast_at_the_edge(editor: Editor, x: Val, role: str, has_others: bool = False) -> bool:
    try:
        _check_type(x)
    except Refusal as refusal:
        with editor.layer(x.name):
            advice = ". Name the others in --outputs" * (role == "output" and has_others)
            editor.refuse(role, f"{refusal}{advice}")
        return False
    if not is_tensor(x) or not is_narrow(x.dtype):
        return False
    if type_name(x.dtype) not in NATIVE:
        editor.note(f"Paddle has no {type_name(x.dtype)}, so such an {role} is {held(x.dtype)}.")
    return type_name(x.dtype) in NATIVE


def _check_type(x: Val) -> None:
    kind: Any = x.value.type
    while isinstance(kind, (ir.SequenceType, ir.OptionalType)):
        kind = kind.elem_type
    if isinstance(kind, MapType):
        raise Refusal("Paddle has no maps")
    if kind is not None:
        held(kind.dtype)


def _write_graph(c: Code, graph: ir.Graph) -> None:
    outer, scope = getattr(c, "node", None), c.scope
    for first in list(graph):
        c.scope = c.members.scopes.of.get(first, scope)
        pending = [first]
        while pending:
            node = pending.pop()
            if node.graph is graph:
                pending += reversed(_write_node(c, Node(c.b, node)))
    c.scope = scope
    if outer is not None:
        c.node = outer


def _write_node(c: Code, node: Node) -> list[ir.Node]:
    """Write a node, or return the nodes that have taken its place."""
    used = [y for y in node.outputs if is_used(y.value)]
    if all(c.has(y) for y in used):
        return []
    c.node = node
    with c.b.at(node.node) as made:
        try:
            results = _apply(c, node)
        except Refusal as refusal:
            results = c.b.refuse(node.op_type, str(refusal))
        if isinstance(results, str) and len(node.outputs) > 1:
            results = c.unpack(node.outputs, results)
        results = results if isinstance(results, (list, tuple)) else [results]
        built = [y for y in results if isinstance(y, Val)]
        if any(y.is_poisoned for y in built):
            for y in node.outputs:
                c.bind(y, "refused")
        elif built:
            c.unrounded.update(y for step in made for y in step.outputs)
            c.unrounded.difference_update(
                new.value
                for old, new in zip(node.outputs, results, strict=False)
                if new and old.value not in c.unrounded
            )
            c.b.replace(node.node, results)
            c.b.prune(made)
            return list(made)
        else:
            for y, expression in zip(node.outputs, results, strict=False):
                if expression is not None and y in used:
                    if y.value not in c.unrounded:
                        expression = rounded(node.op_type, y, expression)
                    c.give(y, wrapped_around(node.op_type, y, expression))
    return []


def _apply(c: Code, node: Node) -> Any:
    operators, name = registry("paddle"), node.op_type
    if not operators.is_added(name) and operators.is_added(node.node.op_type) and node.node.domain:
        name = node.node.op_type
    inputs = [x and c.operand(x) for x in node.inputs]
    if not operators.is_added(name):
        for x in (*inputs, *node.outputs):
            if x is not None:
                _check_type(x)
        if follow_sizes(c, node, inputs):
            return None
        if (results := _in_another_type(c, node, inputs)) is not None:
            return results
    if operators.find(name) is None and (defined := expand(c.b, node)) is not None:
        return defined
    unknown = 'Paddle has no such operator. modelport.register("paddle", ...) can give code for it'
    return operators.apply(c.b, name, inputs, node.attrs, unknown=unknown, first=c)


def _in_another_type(c: Code, node: Node, inputs: list[Operand]) -> list[Val] | None:
    """Casts around an operator that Paddle has only for other types."""
    dtype = inputs[0].value.dtype if inputs and inputs[0] else None
    if node.op_type in _NOT_FOR_BOOL and dtype == BOOL:
        wide = INT32
    elif node.op_type in _NOT_FOR_INTEGERS and dtype is not None and dtype.is_integer():
        wide = DOUBLE
    else:
        return None
    b = c.b
    given = [b.cast(x, wide) if x and x.dtype == dtype else x for x in inputs]
    first, *rest = b.emit(node.op_type, given, node.attrs, len(node.outputs))
    return [b.cast(first, dtype), *rest]

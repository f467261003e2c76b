"""Operators that call subgraphs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.fourier import Complex
from modelport.sources.tflite.interpreter import Site, op


def _flatten(b: Builder, values: Sequence[Any]) -> list[Val]:
    """The tensors and sequences that carry these values into or out of a subgraph."""
    flat: list[Val] = []
    for x in values:
        if isinstance(x, Complex):
            flat += [x.real, x.imag]
        elif isinstance(x, Val):
            flat.append(x)
        elif hasattr(x, "sequence"):  # a list that Flex operators made
            flat.append(x.sequence(b))
        else:
            raise Refusal("its choice of a resource depends on the data")
    return flat


def _unflatten(like: Sequence[Any], flat: Iterator[Val]) -> list[Any]:
    def rebuilt(x: Any) -> Any:
        if isinstance(x, Complex):
            return Complex(next(flat), next(flat))
        return next(flat) if isinstance(x, Val) else x.with_sequence(next(flat))

    return list(map(rebuilt, like))


def _changing_variables(node: Site) -> list[str]:
    session = node.session
    reached = session.program.reached_from([node.operator])
    writes = any(o.name == "ASSIGN_VARIABLE" or o.cell_states for o in reached)
    return [name for name in session.states if writes and name in session.variables]


def _is_poisoned(values: Sequence[Any]) -> bool:
    return any(isinstance(x, Val) and x.is_poisoned for x in values)


@op("STABLEHLO_COMPOSITE")
def composite(b: Builder, *, node: Site, args: list[Any], decomposition_subgraph: int) -> list[Any]:
    return node.session.call(decomposition_subgraph, args)


@op("IF")
def if_(b: Builder, *, node: Site, args: list[Any], then_subgraph: int, else_subgraph: int) -> Any:
    session, names = node.session, _changing_variables(node)
    before = dict(session.variables)
    like: list[Any] = []
    if _is_poisoned(args):
        for index in (then_subgraph, else_subgraph):
            session.call(index, [b.poison] * (len(args) - 1))
        return b.poison

    def branch(index: int) -> list[Val]:
        session.variables = dict(before)
        like[:] = session.call(index, args[1:])
        return _flatten(b, like) + [session.variables[name] for name in names]

    results = b.if_(b.scalar(args[0]), lambda: branch(then_subgraph), lambda: branch(else_subgraph))
    if _is_poisoned(results):
        return b.poison
    flat = iter(results)
    outputs = _unflatten(like, flat)
    session.variables = before | dict(zip(names, flat, strict=True))
    return outputs


@op("WHILE", "STABLEHLO_WHILE")
def while_(
    b: Builder, *, node: Site, args: list[Any], cond_subgraph: int, body_subgraph: int
) -> Any:
    session, names = node.session, _changing_variables(node)
    if _is_poisoned(args):
        for index in (cond_subgraph, body_subgraph):
            session.call(index, [b.poison] * len(args))
        return b.poison
    body, before = session.program.subgraphs[body_subgraph], dict(session.variables)
    # What the body hands on untouched is read from outside, so that weights stay constants.
    pairs = enumerate(zip(body.inputs, body.outputs, strict=True))
    varying = [index for index, (given, result) in pairs if given is not result]

    def enter(flat: Iterator[Val]) -> list[Any]:
        changed = dict(zip(varying, _unflatten([args[i] for i in varying], flat), strict=True))
        session.variables = before | dict(zip(names, flat, strict=True))
        return [changed.get(index, x) for index, x in enumerate(args)]

    def leave(values: Sequence[Any]) -> tuple[Val, list[Val]]:
        go_on = session.call(cond_subgraph, values)[0]
        state = _flatten(b, [values[i] for i in varying])
        return go_on, state + [session.variables[name] for name in names]

    def step(_: Val, *state: Val) -> tuple[Val, list[Val], list[Val]]:
        return *leave(session.call(body_subgraph, enter(iter(state)))), []

    go_on, initial = leave(args)
    results = b.loop(step, initial, condition=go_on)
    return b.poison if _is_poisoned(results) else enter(iter(results))

"""Runs an exported graph node by node, with PyTorch's own kernels.

PyTorch's loader unpickles parts of the file and evaluates others as Python, so `verify` cannot use
it on a file that is not trusted.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # registers the kernels of quantised models

from modelport.sources.pytorch.graph import Graph, Node, Placement, Ref, ScalarType, leaves, mapped
from modelport.sources.pytorch.interpreter import out_of_place
from modelport.sources.pytorch.ops.common import OPERATORS

Values = dict[str, Any]
Function = Callable[..., list[Any]]

_MEMORY_FORMATS = {
    1: torch.contiguous_format,
    2: torch.channels_last,
    3: torch.channels_last_3d,
    4: torch.preserve_format,
}


def run(
    nodes: Sequence[Node], values: Values, after: Callable[[str], None] = lambda _: None
) -> None:
    """Adds each result to `values`."""
    for node in nodes:
        arguments = mapped(partial(resolved, values), node.arguments)
        keywords = {key: mapped(partial(resolved, values), x) for key, x in node.keywords.items()}
        narrow = node.autocast if isinstance(node.autocast, ScalarType) else None
        with torch.autocast("cpu", getattr(torch, narrow.name)) if narrow else nullcontext():
            results = _kernel(node)(*arguments, **keywords)
        for name, y in zip(node.results, leaves(results), strict=False):
            if name is not None:
                values[name] = y
                after(name)


def resolved(values: Values, given: Any) -> Any:
    match given:
        case Ref(name):
            return values[name]
        case ScalarType(name):
            return getattr(torch, name)
        case Placement("memory_format", code):
            return _MEMORY_FORMATS[code]
        case Placement(kind):
            return torch.device("cpu") if kind == "device" else torch.strided
        case Graph():
            return partial(_call, given)
    return given


def _call(graph: Graph, *operands: Any) -> list[Any]:
    values = {x.name: y for x, y in zip(graph.inputs, operands, strict=True) if isinstance(x, Ref)}
    run([node for node in graph.nodes if node.results], values)
    return [resolved(values, y) for y in leaves(graph.outputs)]


def _kernel(node: Node) -> Any:
    """Only an operator that converts can run. Others, such as `aten::save`, write files."""
    namespace, _, name = node.operator.partition("::")
    forms = (node.operator, f"{node.operator}.{node.overload}", out_of_place(node.operator) or "")
    if not any(map(OPERATORS.find, forms)):
        raise NotImplementedError(f"{node.operator} is not supported")
    if node.operator == "aten::alias":
        return lambda x: x
    if namespace == "higher_order":
        return {"cond": _cond, "while_loop": _while_loop, "scan": _scan, "map_impl": _map}[name]
    if namespace == "python":
        return next(getattr(home, name) for home in (operator, math, torch) if hasattr(home, name))
    return getattr(getattr(getattr(torch.ops, namespace), name), node.overload)


def _cond(condition: Any, then: Function, otherwise: Function, operands: list[Any]) -> list[Any]:
    return (then if condition else otherwise)(*operands)


def _while_loop(test: Function, body: Function, state: list[Any], shared: list[Any]) -> list[Any]:
    while test(*state, *shared)[0]:
        state = body(*state, *shared)
    return state


def _scan(body: Function, state: list[Any], rows: list[Any], shared: list[Any]) -> list[Any]:
    steps = []
    for row in zip(*rows, strict=True):
        results = body(*state, *row, *shared)
        state = results[: len(state)]
        steps.append(results[len(state) :])
    return state + [torch.stack(column) for column in zip(*steps, strict=True)]


def _map(body: Function, rows: list[Any], shared: list[Any]) -> list[Any]:
    return _scan(body, [], rows, shared)

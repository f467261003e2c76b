"""A TensorFlow graph or function as operations that refer to each other's tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.sources.tensorflow.values import attribute_of

Ref = tuple[str, int]  # an operation's name, and the number of one of its outputs


@dataclass(eq=False)
class Operation:
    name: str
    op: str
    inputs: list[Ref]
    controls: list[str] = field(default_factory=list)
    raw: Any = field(default_factory=dict)  # the NodeDef's attributes

    @cached_property
    def attrs(self) -> dict[str, Any]:
        """Attributes with a leading underscore are hints for TensorFlow's own runtime."""
        raw = self.raw
        return {key: attribute_of(raw[key]) for key in sorted(raw) if key[:1] != "_"}


@dataclass(eq=False)
class Function:
    """Operations with inputs and outputs. An input may be known by more than one tensor."""

    name: str
    operations: dict[str, Operation]
    params: list[tuple[Ref, ...]] = field(default_factory=list)
    results: list[Ref] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)

    def operation(self, name: str) -> Operation:
        if name not in self.operations:
            raise ModelportError(
                f"the graph is damaged: it refers to {quoted(name)}, which it lacks"
            )
        return self.operations[name]

    @cached_property
    def param_index(self) -> dict[Ref, int]:
        return {ref: index for index, refs in enumerate(self.params) for ref in refs}

    def source(self, ref: Ref) -> Ref:
        """The tensor that `ref` is a mere copy of."""
        for _ in range(len(self.operations)):
            operation = None if ref in self.param_index else self.operations.get(ref[0])
            if operation is None or operation.op not in COPIES or len(operation.inputs) <= ref[1]:
                break
            ref = operation.inputs[ref[1]]
        return ref

    def producer(self, ref: Ref) -> Operation | None:
        """The operation that computes a tensor, or None for an input."""
        ref = self.source(ref)
        return None if ref in self.param_index else self.operation(ref[0])


COPIES = frozenset({"Identity", "IdentityN", "Snapshot", "StopGradient", "NextIteration"})


def ref_of(text: str) -> Ref:
    name, _, port = text.rpartition(":")
    return (name, int(port)) if name and port.isdecimal() and len(port) < 10 else (text, 0)


def ref_text(ref: Ref) -> str:
    return f"{ref[0]}:{ref[1]}"


def operations_of(
    node_defs: Iterable[Any], resolve: Callable[[str], Ref] = ref_of
) -> dict[str, Operation]:
    operations = {}
    for node in node_defs:
        name, op, texts = node.name, node.op, node.input[:]
        if bytes in map(type, (name, op, *texts)):
            raise ModelportError("the graph is damaged: a name in it is not text")
        if name in operations:
            raise ModelportError(
                f"the graph is damaged: it has two operations named {quoted(name)}"
            )
        inputs = [resolve(text) for text in texts if text[:1] != "^"]
        controls = [text[1:] for text in texts if text[:1] == "^"]
        operations[name] = Operation(name, op, inputs, controls, node.attr)
    return operations


def in_order(roots: Iterable[str], needs: Callable[[str], Iterable[str]]) -> list[str]:
    """The roots and all that they need, each after its needs."""
    finished: dict[str, bool] = {}
    order = []
    stack: list[tuple[str | None, Iterator[str]]] = [(None, iter(roots))]
    while stack:
        name, remaining = stack[-1]
        following = next(remaining, None)
        if following is None:
            stack.pop()
            if name is not None:
                finished[name] = True
                order.append(name)
        elif following not in finished:
            finished[following] = False
            stack.append((following, iter(needs(following))))
        elif not finished[following]:
            raise ModelportError(f"the graph is damaged: {quoted(following)} is part of a cycle")
    return order

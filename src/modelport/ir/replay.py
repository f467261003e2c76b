"""Builds a finished graph again, node by node, so that every value is inferred afresh."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import graph as ir
from modelport.ir.attributes import python_value
from modelport.ir.builder import Builder
from modelport.ir.program import Program
from modelport.ir.schemas import IR_VERSION
from modelport.ir.tensors import Tensor, from_array, to_array
from modelport.ir.val import Val, operator_name

Attrs = dict[str, Any]


@dataclass
class Scope:
    """The main graph with its subgraphs, or one call of a function."""

    opset: int
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the attributes of the call
    values: dict[ir.Value, Any] = field(default_factory=dict)


def constant_tensor(attrs: Attrs) -> Tensor:
    """What a Constant node with these attributes holds."""
    if len(attrs) != 1:
        raise Refusal("it must hold exactly one value")
    [(name, value)] = attrs.items()
    if name == "value":
        return value if isinstance(value, Tensor) else from_array(np.asarray(value))
    dtype = np.float32 if "float" in name else np.int64 if "int" in name else object
    return from_array(np.array(value, dtype))


def blank_like(source: Program, opsets: dict[str, int]) -> Program:
    """A model without nodes that describes itself as `source` does."""
    graph = ir.Graph(name=source.graph.name, opset_imports=opsets)
    graph.doc_string = source.graph.doc_string
    model = Program(graph, ir_version=IR_VERSION, producer_name="modelport")
    for name in ("domain", "model_version", "doc_string"):
        setattr(model, name, getattr(source, name))
    model.metadata_props.update(source.metadata_props)
    model.take_facts(source)
    return model


class Replay:
    """Subclasses change what is built by overriding `constant`, `step` or `node`."""

    def __init__(self, b: Builder) -> None:
        self.b = b

    def graph(
        self, graph: ir.Graph, scope: Scope, arguments: Sequence[Val | None] = ()
    ) -> list[Any]:
        """Build a graph on these inputs, and return its outputs."""
        if len(arguments) > len(graph.inputs):
            raise Refusal(f"it gives {len(arguments)} inputs to a graph of {len(graph.inputs)}")
        padded = [*arguments, *[None] * (len(graph.inputs) - len(arguments))]
        scope.values.update(zip(graph.inputs, padded, strict=True))
        for node in graph:
            results = self.step(node, [self.value(v, scope) for v in node.inputs], scope)
            scope.values.update(zip(node.outputs, results, strict=False))
        return [self.value(v, scope) for v in graph.outputs]

    def value(self, value: ir.Value | None, scope: Scope) -> Any:
        if value is None:
            return None
        if value not in scope.values:
            if value.const_value is None:
                raise Refusal("it reads a result that its operator does not give")
            scope.values[value] = self.constant(value, value.const_value)
        return scope.values[value]

    def constant(self, value: ir.Value, tensor: Tensor) -> Val:
        return self.b.const(to_array(tensor))

    def step(self, node: ir.Node, inputs: list[Any], scope: Scope) -> Sequence[Any]:
        attrs = {}
        for name, attr in node.attributes.items():
            if attr.ref_attr_name:
                attrs[name] = scope.arguments.get(attr.ref_attr_name)
            else:  # the value of a Constant may be a weight, which stays unread
                attrs[name] = attr.value if node.op_type == "Constant" else python_value(attr)
            if attrs[name] is None:
                del attrs[name]
        return self.node(node, inputs, attrs, scope)

    def node(self, node: ir.Node, inputs: list[Any], attrs: Attrs, scope: Scope) -> Sequence[Any]:
        b, name = self.b, operator_name(node)
        if name == "Constant":
            return [self.constant(node.outputs[0], constant_tensor(attrs))]
        if name == "CastLike" and inputs[1].value.type is not None:
            same = inputs[0].value.dtype == inputs[1].dtype
            return [inputs[0] if same else b.Cast(inputs[0], to=inputs[1].dtype, **attrs)]
        if name == "Range":  # runtimes also take vectors of one element
            inputs = [b.scalar(x) if x.shape == (1,) else x for x in inputs]
        if name == "If":
            return b.if_(
                inputs[0],
                lambda: self.graph(attrs["then_branch"], scope),
                lambda: self.graph(attrs["else_branch"], scope),
            )
        if name == "Loop":
            return self._loop(inputs, attrs["body"], scope)
        for key, inner in attrs.items():
            if isinstance(inner, ir.Graph):
                attrs[key] = self._body(inner, _body_inputs(name, inner, inputs, attrs), scope)
        return b.emit(node.op_type, inputs, attrs, count_outputs(node), node.domain)

    def _loop(self, inputs: list[Any], graph: ir.Graph, scope: Scope) -> list[Val]:
        trips, condition = [*inputs, None, None][:2]
        states = inputs[2:]

        def body(step: Val, *state: Val) -> tuple[Any, Sequence[Any], Sequence[Any]]:
            going = self.b.const(True)  # or the body would not run
            # A runtime gives these two as vectors to a body that declares them so.
            given = [
                self.b.Reshape(x, [1]) if formal.shape == (1,) else x
                for x, formal in zip((step, going), graph.inputs, strict=False)
            ]
            go_on, *results = self.graph(graph, scope, [*given, *state])
            endless = go_on.is_const and go_on.const.all()
            return None if endless else go_on, results[: len(state)], results[len(state) :]

        return self.b.loop(body, states, trips=trips, condition=condition)

    def _body(self, graph: ir.Graph, inputs: list[tuple[Any, Any]], scope: Scope) -> ir.Graph:
        with self.b.subgraph() as built:
            given = [self.b.input("item", type_, shape) for type_, shape in inputs]
            for y in self.graph(graph, scope, given):
                if self.b.output(y).is_poisoned:
                    raise Refusal("its body cannot be converted")
        return built


def count_outputs(node: ir.Node) -> int:
    """The number of outputs, without the omitted ones at the end."""
    count = len(node.outputs)
    while count > 1 and not node.outputs[count - 1].name:
        count -= 1
    return count


def _body_inputs(
    name: str, graph: ir.Graph, inputs: list[Any], attrs: Attrs
) -> list[tuple[Any, Any]]:
    """The type and shape of each input of an operator's subgraph."""
    if name == "Scan":
        count = attrs["num_scan_inputs"]
        found = [(x.value.type, x.shape) for x in inputs[:-count]]
        for x, axis in zip(inputs[-count:], attrs.get("scan_input_axes", [0] * count), strict=True):
            rest = x.shape and [d for i, d in enumerate(x.shape) if i != axis % x.rank]
            found.append((x.value.type, rest))
        return found
    if name == "SequenceMap":
        return [(x.dtype, x.shape and [None] * x.rank) for x in inputs]
    if any(value.type is None for value in graph.inputs):
        raise Refusal("the inputs of its subgraph have no types")
    return [(v.type, None if v.shape is None else [None] * len(v.shape)) for v in graph.inputs]

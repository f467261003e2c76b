"""Frees a fixed batch size.

The graph is built again on inputs with a symbolic first dimension. Each value that depends on the
batch has one axis along which the samples follow each other, and each operator must keep them
apart: `rules` says how. Sizes that were baked into constants are worked out anew.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, Unsupported, UnsupportedError
from modelport.ir import Node, Val
from modelport.ir import graph as ir
from modelport.ir.annotations import KIND, LAYER
from modelport.ir.attributes import subgraphs
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.replay import Attrs, Replay, Scope, blank_like
from modelport.ir.tensors import Tensor, to_array
from modelport.ir.traversal import captured
from modelport.ir.types import is_anonymous, to_ir_shape
from modelport.ir.val import operator_name
from modelport.passes import dilation
from modelport.passes.dynamic_batch.rules import rule_for
from modelport.passes.dynamic_batch.step import MIXES, Step
from modelport.passes.pipeline import optimize_for_training

SYMBOL = "N"


def free_batch(source: Program) -> Program:
    """The batch is the first axis of the first input, and of the others that share its size."""
    shapes = {value: value.shape for value in source.graph.inputs}
    size = next((shape[_input_axis(value)] for value, shape in shapes.items() if shape), None)
    if not isinstance(size, int):
        source.note("The batch size was dynamic already.")
        return source
    if size == 0:
        raise ModelportError("the batch size is 0, so the model does not show what a batch does")
    dilation.fuse(source)  # which would mix the pixels into the batch
    try:
        return _Freer(source, size).build()
    except UnsupportedError:
        # Clean-up makes loops into layers, but also hides Transposes of a batch of one: second try.
        with suppress(UnsupportedError):
            optimize_for_training(cleaned := source.copy(), lambda node: True)
            return _Freer(cleaned, size).build()
        raise


def _input_axis(value: ir.Value) -> int:
    """Recurrent layers take their steps and their states with the batch second."""
    for node, index in value.uses():
        if node.op_type in ("GRU", "LSTM", "RNN") and index in (0, 5, 6):
            return 0 if node.attributes.get_int("layout") else 1
    return 0


class _Freer(Replay):
    b: Editor

    def __init__(self, source: Program, size: int) -> None:
        super().__init__(Editor(blank_like(source, dict(source.opset_imports))))
        self._source, self._size = source, size
        self._axes: dict[ir.Value, int | None] = {}  # for values of the source
        self._batched: list[tuple[Val, int]] = []
        # Within a loop, an obstacle may vanish once a variable is known to hold the batch.
        self._doubts: list[str] = []

    def build(self) -> Program:
        b, graph = self.b, self._source.graph
        taken = {dim for value in graph.inputs for dim in value.shape or ()}
        symbol, given = SYMBOL if SYMBOL not in taken else "batch_size", []
        for value in graph.inputs:
            shape, first = value.shape, _input_axis(value)
            if shape and shape[first] == self._size:
                self._axes[value], shape = first, (*shape[:first], symbol, *shape[first + 1 :])
            given.append(b.input(value.name or "", value.type, shape))
            if value in self._axes:
                self._batched.append((given[-1], first))
        results = self.graph(graph, Scope(b.opsets[""]), given)
        for value, y in zip(graph.outputs, results, strict=True):
            y, axis, shape = (
                b.output(y, value.name),
                self._axes.get(value),
                value.shape,
            )
            if y.is_poisoned or shape is None:
                continue
            if axis and shape[axis] != self._size:
                with b.layer(value.name or ""):
                    b.refuse("output", "the batch is merged with one of its inner axes")
            dims = [None if i == axis or is_anonymous(d) else d for i, d in enumerate(shape)]
            if axis is not None and shape[axis] == self._size:
                dims[axis] = symbol
            if not y.value.is_graph_input():
                b.declare(y, shape=dims)
        try:
            return b.finish()
        except UnsupportedError as error:
            raise UnsupportedError(
                [
                    Unsupported(r.operator, r.layer, f"it prevents a dynamic batch: {r.reason}")
                    for r in error.refusals
                ]
            ) from error

    def constant(self, value: ir.Value, tensor: Tensor) -> Val:
        kind = KIND.of(value)
        if kind == "literal":
            return self.b.const(to_array(tensor))
        with self.b.layer(LAYER.of(value)):
            return getattr(self.b, kind)(value.name or "", tensor)  # type: ignore[no-any-return]

    def step(self, node: ir.Node, inputs: list[Any], scope: Scope) -> Sequence[Any]:
        b = self.b
        with b.layer(LAYER.of(node)):
            if any(x is not None and x.is_poisoned for x in inputs):
                return [b.poison] * len(node.outputs)
            try:
                results = super().step(node, inputs, scope)
                if self._doubts and node.graph is self._source.graph:
                    reason, self._doubts = self._doubts[0], []
                    raise Refusal(reason)
            except Refusal as refusal:
                return [b.refuse(operator_name(node), str(refusal))] * len(node.outputs)
        for value, y in zip(node.outputs, results, strict=False):
            if y.producer is not None and y not in inputs and not y.value.is_graph_output():
                y.value.type = y.value.type or value.type
                if y.shape is None and (shape := value.shape) is not None:
                    axis = self._axes.get(value)
                    y.value.shape = to_ir_shape(
                        d if isinstance(d, int) and i != axis else None for i, d in enumerate(shape)
                    )
                b.rename(y.value, value.name or "")
        return results

    def node(self, node: ir.Node, inputs: list[Any], attrs: Attrs, scope: Scope) -> Sequence[Any]:
        name, axes = operator_name(node), [x and self._axes.get(x) for x in node.inputs]
        read = [*node.inputs, *(x for inner in subgraphs(node) for x in captured(inner))]
        if all(x is None or self._axes.get(x) is None for x in read):
            return super().node(node, inputs, attrs, scope)
        step = Step(
            self.b, Node(self.b, node), inputs, axes, attrs, self._size, self._count, self._repeated
        )
        if name in ("If", "Loop", "Scan"):
            return self._control(step, scope)
        if (rule := rule_for(name)) is None:
            raise Refusal("it is not known to treat each sample by itself")
        found = rule(step)
        results = step.results or super().node(node, step.inputs, step.attrs, scope)
        per_output = found if isinstance(found, list) else [found] * len(node.outputs)
        self._axes.update(zip(node.outputs, per_output, strict=False))
        return results

    def _count(self) -> Val:
        return self.b.dim(*self._batched[0])

    def _repeated(self, x: Val, axis: int, broadcasts: bool = False) -> Val:
        """A value that was laid out for the fixed batch, for the batch at hand."""
        b = self.b
        if isinstance(x.value.type, ir.SequenceType):
            if x.producer is None or x.producer.op_type != "SequenceEmpty":
                self._doubts.append("one of its sequences is made for the fixed batch")
            return x
        if self._size > 1:
            maker = x.producer
            samples = None if x.const is None else np.array_split(x.const, self._size, axis)
            if samples is not None and all(np.array_equal(s, samples[0]) for s in samples):
                x = (
                    b.const(samples[0])
                    if x.kind == "literal"
                    else b.derived(x, samples[0], "buffer")
                )
            else:
                if maker is None or maker.op_type != "ConstantOfShape":
                    self._doubts.append("it has other values for each place in the batch")
                x = b.slice(x, 0, b.dim(x, axis) / self._size, axis)
        if broadcasts and x.dims[axis] == 1:
            return x
        counts = [self._count() if i == axis else 1 for i in range(x.rank)]
        if x.dims[axis] == 1:
            return b.Expand(x, b.vector(counts))
        return b.Tile(x, b.vector(counts))

    def _control(self, step: Step, scope: Scope) -> Sequence[Any]:
        node, graphs = step.node.node, list(subgraphs(step.node.node))
        skipped = {"If": 1, "Loop": 2, "Scan": 0}[node.op_type]
        if any(axis is not None for axis in step.axes[:skipped]):
            raise Refusal("each sample would take a course of its own")
        if node.op_type == "If":
            results = super().node(node, step.inputs, step.attrs, scope)
            for y, *pair in zip(node.outputs, *(graph.outputs for graph in graphs), strict=False):
                if len({self._axes.get(end) for end in pair}) > 1:
                    raise Refusal("its branches do not hold the batch on the same axis")
                self._axes[y] = self._axes.get(pair[0])
            return results
        [body], scanned = graphs, step.attrs.get("num_scan_inputs", 0)
        states = range(skipped, len(step.inputs) - scanned)
        ends = body.outputs[skipped // 2 :]
        for place in range(scanned):
            index, along = (
                states.stop + place,
                step.attrs.get("scan_input_axes", [0] * scanned)[place],
            )
            self._axes[body.inputs[index]] = step.without([along], index)
        while True:  # a variable that starts the same for all samples may come to differ
            doubts = len(self._doubts)
            self._axes.update((body.inputs[index], step.axes[index]) for index in states)
            results = super().node(node, step.inputs, dict(step.attrs), scope)
            if results[0].is_poisoned:
                return results
            after = {index: self._axes.get(end) for index, end in zip(states, ends, strict=False)}
            changed = [index for index in states if after[index] != step.axes[index]]
            if not changed:
                break
            del self._doubts[doubts:]
            for index in changed:
                if step.axes[index] is not None or (axis := after[index]) is None:
                    raise Refusal(MIXES)
                step.inputs[index], step.axes[index] = (
                    self._repeated(step.inputs[index], axis),
                    axis,
                )
        if skipped and self._axes.get(body.outputs[0]) is not None:
            raise Refusal("each sample would take a course of its own")
        stacked = step.attrs.get("scan_output_axes", [0] * len(ends))
        for index, (y, end) in enumerate(zip(node.outputs, ends, strict=False)):
            axis = self._axes.get(end)
            if axis is not None and index >= len(states):
                along = stacked[index - len(states)]
                axis += (along if along >= 0 else along + Val(self.b, y).rank) <= axis
            self._axes[y] = axis
        return results

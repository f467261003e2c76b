"""Weights and arithmetic in float16, with Casts only at the borders of what stays float32."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from modelport.core.errors import listing
from modelport.ir import FLOAT, FLOAT16, DataType, Val
from modelport.ir import graph as ir
from modelport.ir.attributes import subgraphs
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.schemas import find_schema
from modelport.ir.traversal import all_graphs, all_nodes
from modelport.ir.types import is_float
from modelport.ir.val import operator_name
from modelport.precision import measuring
from modelport.precision.chunks import mapped
from modelport.precision.halves import LARGEST
from modelport.precision.samples import Feed
from modelport.targets.onnx.precision.overflow import Analysis, carried

HEADROOM = 4  # other data may reach this much further than the user's


def convert(
    model: Program, kept: Collection[ir.Node], feeds: Sequence[Feed], with_ports: bool
) -> None:
    """Change the model in place. With `feeds`, tensors that come near the limit stay float32."""
    graph = model.graph
    computed = [*graph.inputs, *(y for node in graph for y in node.outputs)]
    names = {x.name or "" for x in computed if is_float(x) and x.const_value is None}
    seen = measuring.ranges(model, names, feeds) if feeds else {}
    too_large = {name for name, r in seen.items() if max(-r.low, r.high) * HEADROOM > LARGEST}
    analysis = Analysis(graph, kept, too_large)
    b = _Retyper(model, analysis)
    # With data, the check of the result shows whether an output really overflows.
    wide = [y for y in graph.outputs if with_ports and not feeds and analysis.overflows(y)]
    if wide:
        b.note(
            f"These outputs stay float32, since they may overflow: {listing(y.name for y in wide)}."
        )
    for value in filter(is_float, graph.inputs if with_ports else ()):
        value.type = ir.TensorType(FLOAT16)
    b.retype(graph, [FLOAT16 if with_ports and y not in wide else FLOAT for y in graph.outputs])
    b.finish()
    if not any(y.dtype == FLOAT16 for node in all_nodes(graph) for y in node.outputs):
        b.note("No operator of this model can compute in float16.")


class _Retyper(Editor):
    def __init__(self, model: Program, analysis: Analysis) -> None:
        super().__init__(model)
        self._analysis = analysis
        self._floats = {
            value
            for graph in all_graphs(model.graph)
            for value in (
                *graph.inputs,
                *graph.initializers.values(),
                *(y for n in graph for y in n.outputs),
            )
            if is_float(value)
        }
        self._twins: dict[tuple[ir.Value, ir.Graph], ir.Value] = {}

    def retype(self, graph: ir.Graph, output_types: Sequence[DataType]) -> None:
        """`output_types` is the type that each output must have, if it was float32."""
        for node in list(graph):
            with self.at(node):
                if operator_name(node) in ("If", "Loop", "Scan"):
                    self._control(node)
                else:
                    self._node(node)
        outer, self._graph = self._graph, graph
        for index, (value, dtype) in enumerate(zip(list(graph.outputs), output_types, strict=True)):
            if value in self._floats and value.dtype != dtype:
                name = value.name or ""
                [cast] = self._append(
                    "", "Cast", [Val(self, value)], [ir.Attr("to", ir.AttributeType.INT, dtype)], 1
                )
                cast.type, cast.shape = ir.TensorType(dtype), value.shape
                graph.outputs[index] = cast
                if graph is self._model.graph:
                    self.rename(cast, name)
        self._graph = outer

    def _as(self, value: ir.Value, dtype: DataType) -> ir.Value:
        if value not in self._floats or value.dtype == dtype:
            return value
        x, tensor = Val(self, value), value.const_value
        is_stored = tensor is not None and value.producer() is None
        key = value, self._model.graph if is_stored else self._graph
        if key not in self._twins:
            if tensor is not None and is_stored:
                half = mapped(tensor, lambda _, rows: rows, dtype)
                twin = self.derived(x, half, x.kind or "literal").value
            else:
                [twin] = self._append(
                    "", "Cast", [x], [ir.Attr("to", ir.AttributeType.INT, dtype)], 1
                )
                twin.type, twin.shape = ir.TensorType(dtype), value.shape
            self._twins[key] = self._adopt(twin)
        return self._twins[key]

    def _node(self, node: ir.Node) -> None:
        for inner in subgraphs(node):
            self.retype(inner, [FLOAT] * len(inner.outputs))
        schema = find_schema(node.op_type, node.domain, self.opsets.get(node.domain, 1))
        halved: set[str] = set()
        if schema is not None and node in self._analysis.halved:
            bound = {
                schema.input_variable(i) for i, x in enumerate(node.inputs) if x in self._floats
            }
            halved = {variable for variable in bound if FLOAT16 in schema.allowed.get(variable, ())}
            if node.op_type == "Cast" and node.outputs[0] in self._floats:
                node.attributes["to"] = ir.Attr("to", ir.AttributeType.INT, FLOAT16)
                halved.add(schema.output_variable(0))
        for index, x in enumerate(node.inputs):
            if x is not None and operator_name(node) not in ("Cast", "Shape", "Size"):
                is_half = schema is not None and schema.input_variable(index) in halved
                node.replace_input_with(index, self._as(x, FLOAT16 if is_half else FLOAT))
        for index, y in enumerate(node.outputs):
            if schema is not None and y in self._floats and schema.output_variable(index) in halved:
                y.type, y.const_value = ir.TensorType(FLOAT16), None

    def _control(self, node: ir.Node) -> None:
        """What flows together has one type on both sides of a subgraph's border."""
        wanted: dict[ir.Value, DataType] = {}
        for sources, targets in carried(node):
            dtype = FLOAT16 if self._analysis.fits(targets[0]) else FLOAT
            wanted.update(dict.fromkeys(sources, dtype))
            for target in self._floats.intersection(targets):
                target.type = ir.TensorType(dtype)
        body = subgraphs(node)[0]
        for index, (x, formal) in enumerate(zip(node.inputs, body.inputs, strict=False)):
            if x is not None and formal.dtype is not None:
                node.replace_input_with(index, self._as(x, formal.dtype))
        for inner in subgraphs(node):
            self.retype(inner, [wanted.get(y, FLOAT) for y in inner.outputs])

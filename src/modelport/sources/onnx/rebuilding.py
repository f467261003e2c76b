"""Builds an ONNX model again at opset 21 or later, with functions inlined and values inferred."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import Val
from modelport.ir import graph as ir
from modelport.ir.attributes import python_value
from modelport.ir.editing import Editor
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.program import Program
from modelport.ir.replay import Attrs, Replay, Scope, blank_like, count_outputs
from modelport.ir.schemas import OPSET, find_schema
from modelport.ir.tensors import Tensor, to_array
from modelport.ir.traversal import all_graphs
from modelport.ir.types import to_ir_shape
from modelport.ir.val import any_poisoned, operator_name
from modelport.sources.onnx import roles
from modelport.sources.onnx.loading import MAX_INLINED
from modelport.sources.onnx.old_operators import OLD_FORMS, RETIRED

MAX_REBUILDS = 200  # of one node; each enclosing loop whose shapes change doubles the count


class Rebuilder(Replay):
    b: Editor

    def __init__(self, source: Program) -> None:
        opsets = source.opset_imports | {"": max(source.opset_imports[""], OPSET)}
        for function in source.functions.values():
            opsets = function.graph.opset_imports | opsets
        super().__init__(Editor(blank_like(source, opsets)))
        self._source, self._main = source, Scope(source.opset_imports[""])
        self._constants: dict[tuple[ir.Value, int], tuple[Val, Tensor]] = {}
        self._calls: list[str] = []
        graphs = all_graphs(source.graph)
        self._budget = MAX_INLINED if source.functions else MAX_REBUILDS * sum(map(len, graphs))
        self._has_initializers = any(
            value.dtype is not None and value.dtype.is_floating_point()
            for known in graphs
            for value in known.initializers.values()
        )
        self.met_retired = False

    def explore(self) -> dict[ir.Value, Val]:
        """What each value of the source becomes, which is poison behind a refusal."""
        inputs = self._source.graph.inputs
        untrusted, given = roles.untrusted_symbols(inputs), []
        for value in inputs:
            shape = value.shape
            dims = shape and [None if dim in untrusted else dim for dim in shape]
            given.append(self.b.input(value.name or "", value.type, dims))
        self.graph(self._source.graph, self._main, given)
        return self._main.values

    def build(self) -> Program:
        values = self.explore()
        for value in self._source.graph.outputs:
            y = self.b.output(values[value], value.name)
            if y.shape is None and value.shape is not None and not y.value.uses():
                self._declare(y, value)
        return self.b.finish()

    def constant(self, value: ir.Value, tensor: Tensor) -> Val:
        # A loop's body may be built several times, and must not make its weights anew each time.
        key = value, id(tensor)
        if key not in self._constants:
            kind = roles.kind_of(
                value, tensor, value.is_initializer() or not self._has_initializers
            )
            if kind == "literal" and tensor.size <= MAX_IMMEDIATE and not _is_narrow(tensor):
                y = self.b.const(to_array(tensor))
            else:
                make = self.b.parameter if kind == "parameter" else self.b.buffer
                y = make(value.name or "", tensor)
            self._constants[key] = y, tensor
        return self._constants[key][0]

    def step(self, node: ir.Node, inputs: list[Any], scope: Scope) -> Sequence[Any]:
        b = self.b
        self._budget -= 1
        if self._budget < 0:
            raise ModelportError("the model's loops are nested too deeply")
        layer = "/".join([*self._calls, node.name or ""])
        with b.layer(layer):
            if any_poisoned(inputs):
                return [b.poison] * len(node.outputs)
            try:
                results = list(super().step(node, inputs, scope))
                if len(results) < count_outputs(node):
                    raise Refusal("it has more outputs than its operator gives")
            except Refusal as refusal:
                return [b.refuse(operator_name(node), str(refusal))] * len(node.outputs)
            except Exception as error:
                error.add_note(f"while converting {quoted(operator_name(node))} at {quoted(layer)}")
                raise
        for value, y in zip(node.outputs, results, strict=False):
            producer = y and y.value.producer()
            if producer is not None and f"{y.layer}/".startswith(f"{layer}/") and y not in inputs:
                if y.value.type is None:
                    self._declare(y, value)
                if scope is self._main and value.name and not y.value.is_graph_output():
                    b.rename(y.value, value.name)
                    producer.name = node.name
        return results

    def _declare(self, y: Val, stated: ir.Value) -> None:
        """Only types and ranks are believed: stated sizes go stale when a model is edited."""
        if not y.is_poisoned:
            y.value.type = y.value.type or stated.type
            if stated.shape is not None:
                y.value.shape = to_ir_shape([None] * len(stated.shape))

    def node(self, node: ir.Node, inputs: list[Any], attrs: Attrs, scope: Scope) -> Sequence[Any]:
        if (function := self._source.functions.get(node.op_identifier())) is not None:
            return self._call(node, function, inputs, attrs)
        name = operator_name(node)
        if name in RETIRED and find_schema(name, "", scope.opset) is None:
            self.met_retired = True
            return [RETIRED[name](self.b, *inputs, **attrs)]
        if name == "Scan" and scope.opset < 9:
            return self._batched_scan(node, inputs, attrs, scope)
        if name == "STFT" and len(inputs[0].shape or ()) == 2:
            # PyTorch leaves out the last axis of a real signal, and ONNX Runtime lets it.
            inputs = [self.b.unsqueeze(inputs[0], [2]), *inputs[1:]]
        changed, convert = OLD_FORMS.get(name, (0, None))
        if convert is not None and scope.opset < changed:
            results = convert(self.b, name, count_outputs(node), scope.opset, *inputs, **attrs)
            return [results] if isinstance(results, Val) else results
        return super().node(node, inputs, attrs, scope)

    def _call(
        self, node: ir.Node, function: ir.Function, inputs: list[Any], attrs: Attrs
    ) -> list[Any]:
        defaults = {a.name: python_value(a) for a in function.attributes if a.value is not None}
        self._calls.append(node.name or function.name)
        try:
            scope = Scope(function.graph.opset_imports[""], defaults | attrs)
            return self.graph(function.graph, scope, inputs)
        finally:
            self._calls.pop()

    def _batched_scan(
        self, node: ir.Node, inputs: list[Any], attrs: Attrs, scope: Scope
    ) -> list[Val]:
        """At opset 8, every input and output of Scan has a batch axis in front."""
        b, (lengths, *batched) = self.b, inputs
        if lengths is not None:
            raise Refusal("later opsets have no Scan with sequence lengths")
        attrs["scan_input_directions"] = attrs.pop("directions", None)
        with b.subgraph() as body:
            items = [b.input("item", x.dtype, x.shape and x.shape[1:]) for x in batched]
            for y in super().node(node, items, attrs, scope):
                b.output(y)
        count = len(node.outputs)
        return b.node("Scan", *batched, outputs=count, body=body, num_scan_inputs=len(batched))


def _is_narrow(tensor: Tensor) -> bool:
    """Types below a byte are best left packed, as the file has them."""
    return tensor.dtype != ir.DataType.STRING and tensor.dtype.bitwidth < 8

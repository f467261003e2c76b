"""A graph of built-in operators as the tables of a file."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.formats import tflite as schema
from modelport.ir import BOOL, attributes
from modelport.ir import graph as ir
from modelport.ir.attributes import subgraphs
from modelport.ir.tensors import Tensor, from_array
from modelport.ir.traversal import captured
from modelport.ir.types import type_name
from modelport.targets.tflite.grids import GRID
from modelport.targets.tflite.kernels import KERNELS
from modelport.targets.tflite.versions import version_of

Table = dict[str, Any]

SIGNATURE = "serving_default"
# The inputs that a recurrent operator changes in place.
_STATES = {"UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19), "UNIDIRECTIONAL_SEQUENCE_RNN": (4,)}
_CODES = {name: code for code, name in enumerate(schema.OPERATORS)}
_LAST_SHORT_CODE = 127


class Tables:
    """`model` is the root, all but its buffers. `weights` are their contents, from the second."""

    def __init__(self, graph: ir.Graph) -> None:
        self.weights: list[Tensor] = []
        self._buffers: dict[int, int] = {}
        self._codes: dict[tuple[str, int], int] = {}
        self._subgraphs: list[Table] = []
        self.add_subgraph(graph, [], [])
        main = self._subgraphs[0]
        inputs, outputs = (
            [{"name": x.name, "tensor": index} for x, index in zip(ports, main[key], strict=True)]
            for ports, key in ((graph.inputs, "inputs"), (graph.outputs, "outputs"))
        )
        self.model: Table = {
            "version": 3,
            "description": "modelport",
            "operator_codes": [
                {"short_code": min(_CODES[name], _LAST_SHORT_CODE), "code": _CODES[name]}
                | {"version": version}
                for name, version in self._codes
            ],
            "subgraphs": self._subgraphs,
            "signatures": [{"inputs": inputs, "outputs": outputs, "key": SIGNATURE}],
        }

    def add_subgraph(self, graph: ir.Graph, outer: list[ir.Value], kept: list[ir.Value]) -> int:
        """A subgraph sees nothing around it, so it takes the `outer` values as further inputs."""
        index, own = len(self._subgraphs), _Subgraph(self)
        table: Table = {"name": graph.name if index else "main"}
        self._subgraphs.append(table)
        table["inputs"] = [own.index(x) for x in (*graph.inputs, *outer)]
        for node in graph:
            own.add(node)
        table["outputs"] = [own.index(y) for y in (*graph.outputs, *kept)]
        table |= {"tensors": own.tensors, "operators": own.operators}
        return index

    def buffer(self, tensor: Tensor) -> int:
        if id(tensor) not in self._buffers:
            self.weights.append(tensor)
            self._buffers[id(tensor)] = len(self.weights)
        return self._buffers[id(tensor)]

    def code(self, name: str, version: int) -> int:
        return self._codes.setdefault((name, version), len(self._codes))


class _Subgraph:
    def __init__(self, file: Tables) -> None:
        self.tensors: list[Table] = []
        self.operators: list[Table] = []
        self._file, self._indices = file, dict[ir.Value, int]()

    def index(self, value: ir.Value) -> int:
        if value not in self._indices:
            self._indices[value] = self._new(self._tensor(value))
        return self._indices[value]

    def _new(self, tensor: Table) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def _tensor(self, value: ir.Value) -> Table:
        assert value.dtype is not None
        shape, stored = value.shape, value.const_value
        signature = [size if isinstance(size, int) else -1 for size in shape or ()]
        tensor: Table = {
            "name": value.name,
            "type": type_name(value.dtype),
            "shape": [abs(size) for size in signature],
            "shape_signature": signature if -1 in signature else None,
            "has_rank": shape is not None,
        }
        if (maker := value.producer()) is not None and maker.op_type == "VAR_HANDLE":
            tensor["type"] = "resource"  # which the graph has no type for
        if stored is not None and value.producer() is None and stored.size:
            tensor["buffer"] = self._file.buffer(stored)
        if grid := GRID.of(value):
            scales = {"scale": grid.scales, "zero_point": grid.zero_points, "axis": grid.axis}
            tensor["quantization"] = scales
        return tensor

    def add(self, node: ir.Node) -> None:
        name, options = node.op_type, attributes.to_python(node)
        inputs = [-1 if x is None else self.index(x) for x in node.inputs]
        outputs = [self.index(y) for y in node.outputs]
        if name == "FULLY_CONNECTED" and len(inputs) == 2:
            inputs.append(-1)  # which needs no newer version
        for place in _STATES.get(name, ()):
            inputs[place] = self._fresh_state(inputs[place])
        if subgraphs(node):
            read = dict.fromkeys(x for inner in subgraphs(node) for x in captured(inner))
            outer = [x for x in read if not x.is_initializer()]
            for key, inner in options.items():
                kept = outer if key == "body_subgraph" else []
                options[key] = self._file.add_subgraph(inner, outer, kept)
            inputs += map(self.index, outer)
            if name == "WHILE":  # it gives back all that it takes
                outputs += [self._new(self._tensor(x) | {"name": f"{x.name}_kept"}) for x in outer]
        operator: Table = {"code": self._file.code(name, version_of(node))}
        if number := KERNELS[name].options:
            operator |= {"options_type": number, "options": (schema.OPTIONS[number], options)}
        self.operators.append(operator | {"inputs": inputs, "outputs": outputs})

    def _fresh_state(self, first: int) -> int:
        """The interpreter keeps a cell's state from run to run, so each run sets it anew.

        SELECT_V2 copies it, since that is neither folded nor done in place.
        """
        source = self.tensors[first]
        state = source | {"name": f"{source['name']}_{len(self.tensors)}", "buffer": 0}
        variable = self._new(state | {"is_variable": True})
        self.operators.append(
            {
                "code": self._file.code("SELECT_V2", 1),
                "inputs": [self.index(_TRUE), first, first],
                "outputs": [variable],
            }
        )
        return variable


_TRUE = ir.Value(
    name="true",
    type=ir.TensorType(BOOL),
    shape=(),
    const_value=from_array(np.array(True)),
)

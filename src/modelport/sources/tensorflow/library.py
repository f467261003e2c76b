"""The functions that a graph may call, each parsed when it is first needed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.sources.tensorflow import ports
from modelport.sources.tensorflow.frames import structure
from modelport.sources.tensorflow.functions import Function, Operation, Ref, operations_of, ref_of


class Library:
    """A graph's functions, each parsed when it is first called, and its operators' definitions."""

    def __init__(self, graph_def: Any, op_defs: Iterable[Any] = ()) -> None:
        self._protos = {proto.signature.name: proto for proto in graph_def.library.function}
        self._functions: dict[str, Function] = {}
        self._outputs: dict[str, list[str] | None] = dict(ports.OUTPUTS)
        self.op_defs = {op_def.name: op_def for op_def in op_defs}

    def __contains__(self, name: str) -> bool:
        return name in self._protos

    def outputs_of(self, op: str) -> list[str] | None:
        """The outputs of an operator as `ports` spells them, if they are known."""
        if op not in self._outputs:
            op_def = self._protos[op].signature if op in self._protos else self.op_defs.get(op)
            self._outputs[op] = None if op_def is None else ports.declared_outputs(op_def)
        return self._outputs[op]

    def port_count(self, operation: Operation) -> int | None:
        if (outputs := self.outputs_of(operation.op)) is not None:
            return ports.first_ports(outputs, operation.raw)[1]
        hinted = "_output_shapes" in operation.raw
        return len(operation.raw["_output_shapes"].list.shape) if hinted else None

    def function(self, name: str | Function) -> Function:
        if isinstance(name, Function):
            return name
        if name not in self._functions:
            if name not in self._protos:
                raise ModelportError(f"the graph is damaged: it lacks the function {quoted(name)}")
            self._functions[name] = self._parse(self._protos[name])
        return self._functions[name]

    def _parse(self, proto: Any) -> Function:
        node_defs = {node.name: node for node in proto.node_def}

        def resolve(text: str) -> Ref:
            parts = str(text).split(":")
            if len(parts) != 3 or not parts[2].isdecimal() or parts[0] not in node_defs:
                return ref_of(str(text))
            node = node_defs[parts[0]]
            outputs = self.outputs_of(node.op)
            if outputs is None or len(outputs) < 2:
                return parts[0], int(parts[2])
            first = ports.first_ports(outputs, node.attr)[0].get(parts[1], 0)
            return parts[0], first + int(parts[2])

        signature = proto.signature
        function = Function(
            signature.name,
            operations_of(proto.node_def, resolve),
            [((arg.name, 0),) for arg in signature.input_arg],
            [resolve(proto.ret.get(arg.name, arg.name)) for arg in signature.output_arg],
            sorted(proto.control_ret.values()),
        )
        structure(function.operations)
        return function

"""Unique names across a graph and its subgraphs."""

from __future__ import annotations

from modelport.core.errors import ModelportError, quoted
from modelport.ir import graph as ir
from modelport.ir.traversal import all_graphs


class Names:
    def __init__(self, graph: ir.Graph) -> None:
        self._main = graph
        self._owners: dict[str, ir.Value] = {}
        self._suffixes: dict[str, int] = {}
        for known in all_graphs(graph):
            produced = [value for node in known for value in node.outputs]
            values = (*known.inputs, *known.initializers.values(), *produced)
            self._owners |= {value.name: value for value in values}
        self._owners.pop("", None)  # omitted outputs

    def give(self, value: ir.Value, wanted: str) -> None:
        """Name the value `wanted`, with a number behind it if that is taken."""
        name = wanted = wanted or "value"
        owners, former = self._owners, value.name
        while owners.setdefault(name, value) is not value:
            self._suffixes[wanted] = suffix = self._suffixes.get(wanted, 0) + 1
            name = f"{wanted}_{suffix}"
        if name != former:
            if owners.get(former) is value:
                del owners[former]
            value.name = name

    def give_result(self, value: ir.Value, wanted: str) -> None:
        """As `give`, but a constant with that name makes way."""
        owner = self._owners.get(wanted)
        is_constant = (
            owner is not None and owner.producer() is None and owner.const_value is not None
        )
        (self.claim if is_constant else self.give)(value, wanted)

    def claim(self, value: ir.Value, name: str) -> None:
        """Give the value exactly this name. An inner value that has it makes way."""
        owner = self._owners.get(name, value)
        if owner is not value:
            if self.is_public(owner):
                raise ModelportError(f"two inputs or outputs would be named {quoted(name)}")
            self._owners[name] = value
            self.give(owner, name)
        self.give(value, name)

    def is_public(self, value: ir.Value) -> bool:
        """Whether the value is an input or output of the model, whose name users rely on."""
        return value.graph is self._main and (value.is_graph_input() or value.is_graph_output())

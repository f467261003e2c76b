"""Walking a graph together with its subgraphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import onnx_ir as ir

from modelport.ir.attributes import subgraphs


def all_graphs(graph: ir.Graph) -> list[ir.Graph]:
    """The graph and all graphs within it, each before its own subgraphs."""
    graphs = [graph]
    for known in graphs:
        graphs += [inner for node in known for inner in subgraphs(node)]
    return graphs


def all_nodes(graph: ir.Graph) -> Iterator[ir.Node]:
    for known in all_graphs(graph):
        yield from known


def captured(graph: ir.Graph) -> list[ir.Value]:
    """The values of outer graphs that a subgraph reads."""
    own = all_graphs(graph)
    inner = set(map(id, own))
    read = (value for known in own for node in known for value in node.inputs)
    return list(dict.fromkeys(v for v in read if v is not None and id(v.graph) not in inner))


def inputs_behind(values: Iterable[ir.Value]) -> set[ir.Value]:
    """The graph's inputs that these values depend on."""
    pending = list(values)
    seen = set(pending)
    while pending:
        if (node := pending.pop().producer()) is not None:
            read = [*node.inputs, *(v for inner in subgraphs(node) for v in captured(inner))]
            pending += (fresh := {value for value in read if value is not None} - seen)
            seen |= fresh
    return {value for value in seen if value.is_graph_input()}


def detach(graph: ir.Graph) -> None:
    """Make a subgraph that is thrown away stop counting as a user of outer values."""
    for node in all_nodes(graph):
        node.resize_inputs(0)


def remove_node(node: ir.Node) -> None:
    for inner in subgraphs(node):
        detach(inner)
    node.resize_inputs(0)
    if node.graph is not None:
        node.graph.remove(node)


def is_used(value: ir.Value) -> bool:
    return value.is_graph_output() or bool(value.uses())


def remove_dead(graph: ir.Graph) -> None:
    """Drop the nodes and initializers that no output depends on."""
    for node in reversed(graph):
        if not any(map(is_used, node.outputs)):
            remove_node(node)
        else:
            for inner in subgraphs(node):
                remove_dead(inner)
    for name, value in list(graph.initializers.items()):
        if not is_used(value) and not value.is_graph_input():
            del graph.initializers[name]

"""Walking a graph together with its subgraphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from modelport.ir import graph as ir
from modelport.ir.attributes import subgraphs


def all_graphs(graph: ir.Graph) -> list[ir.Graph]:
    """The graph and all graphs within it, each before its own subgraphs."""
    graphs = [graph]
    for known in graphs:
        for node in known.nesting_nodes:
            graphs += subgraphs(node)
    return graphs


def all_nodes(graph: ir.Graph) -> Iterator[ir.Node]:
    return chain.from_iterable(all_graphs(graph))


def uses_domain(graph: ir.Graph, domain: str) -> bool:
    """Whether there is an operator of this domain, which is not the standard one."""
    return any(node.domain == domain for known in all_graphs(graph) for node in known.nesting_nodes)


def captured(graph: ir.Graph) -> list[ir.Value]:
    """The values of outer graphs that a subgraph reads."""
    own = all_graphs(graph)
    inner = set(map(id, own))
    read = (value for known in own for node in known for value in node.inputs)
    return list(dict.fromkeys(v for v in read if v is not None and id(v.graph) not in inner))


def read_by(node: ir.Node) -> list[ir.Value]:
    """The node's inputs, and what its subgraphs read from outside."""
    read = [value for value in node.inputs if value is not None]
    for inner in subgraphs(node):
        read += captured(inner)
    return read


def inputs_behind(values: Iterable[ir.Value]) -> set[ir.Value]:
    """The graph's inputs that these values depend on."""
    pending = list(values)
    seen = set(pending)
    while pending:
        if (node := pending.pop().producer()) is not None:
            pending += (fresh := set(read_by(node)) - seen)
            seen |= fresh
    return {value for value in seen if value.is_graph_input()}


def sort(graph: ir.Graph) -> None:
    """Move each node before its first reader, in the graph and in those within it."""
    for known in all_graphs(graph):
        waiting, stack, met = set(known), list(reversed(known)), set()
        while stack:
            node = stack[-1]
            makers = [value.producer() for value in read_by(node)] if node in waiting else []
            if first := [maker for maker in makers if maker is not None and maker in waiting]:
                if node in met:
                    raise RuntimeError(f"{node} depends on itself")
                met.add(node)
                stack += reversed(first)
            elif stack.pop() in waiting:
                waiting.remove(node)
                known.remove(node)
                known.append(node)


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
    return value.is_used()


def remove_dead(graph: ir.Graph) -> None:
    """Drop the nodes and initializers that no output depends on."""
    for node in reversed(graph):
        if not node.is_used():
            remove_node(node)
        elif node in graph.nesting_nodes:
            for inner in subgraphs(node):
                remove_dead(inner)
    for value in list(graph.initializers.values()):
        if not value.is_used() and not value.is_graph_input():
            del graph.initializers[value.name]

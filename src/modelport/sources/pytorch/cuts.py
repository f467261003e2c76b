"""The part of a graph between the tensors that `--inputs` and `--outputs` name."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from modelport.ops.cutting import needed
from modelport.sources.pytorch.graph import Graph, Node
from modelport.sources.pytorch.interpreter import layer_of, out_of_place


def inner_tensors(graph: Graph) -> dict[str, str]:
    """The graph's name for the result of each layer, and for the last result of each module."""
    found, module = {}, ""
    for node in graph.nodes:
        layer = layer_of(node, module)
        module = layer.rpartition("/")[0]
        for index, name in enumerate(node.results):
            if name in graph.types and not graph.types[name].is_number:
                found[f"{layer}:{index}" if index else layer] = name
                found |= {path: name for path in node.modules if path and not index}
    return found


def nodes_between(
    graph: Graph, starts: Collection[str], ends: Iterable[str], is_whole: bool
) -> list[Node]:
    """Unless the model `is_whole`, it stops at the last of the `ends`."""
    wanted, nodes = set(ends), graph.nodes
    if not is_whole:
        last = max((i for i, n in enumerate(nodes) if wanted & set(n.results)), default=-1)
        nodes = nodes[: last + 1]
    earlier = {id(node) for node in needed(nodes, _wiring, starts, ())}
    return needed(nodes, _wiring, wanted, starts, lambda n: id(n) not in earlier and _may_write(n))


def _wiring(node: Node) -> tuple[list[str], list[str]]:
    return node.reads, [name for name in node.results if name]


def _may_write(node: Node) -> bool:
    if not node.operator.startswith(("aten::", "python::")):
        return not node.results
    return out_of_place(node.operator) is not None or "out" in node.keywords

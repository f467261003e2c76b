"""The nodes that stay in float32, whatever precision is asked for."""

from __future__ import annotations

from collections.abc import Callable, Collection

import onnx

from modelport.core.errors import no_such
from modelport.ir import graph as ir
from modelport.ir import traits
from modelport.ir.annotations import LAYER
from modelport.ir.attributes import subgraphs
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes, read_by

_LOGARITHMS = ("Log", "Log1p", "LogToBase")
_IN_FILTER_BANKS = {"Abs", "Add", "Cast", "Clip", "Div", "Max", "Mul", "Pow", "Sqrt"}
_IN_FILTER_BANKS |= {"Conv", "DFT", "Gemm", "MatMul", "ReduceL2", "ReduceSum", "STFT"}
_IN_FILTER_BANKS |= {"Concat", "Gather", "Identity", "Slice", "Split", "Transpose"}
_IN_FILTER_BANKS |= {*traits.standard(traits.Trait.RESHAPING)}


def kept_in_float32(
    model: Program,
    names: tuple[str, ...],
    is_operator: Callable[[str], bool] = onnx.defs.has,
    tests: Collection[str] = (),
) -> set[ir.Node]:
    """`is_operator` knows the target's operators, which the model need not have.

    `tests` are the operators that stand for thresholds, where trees and lookups are spelled out.
    """
    named = _named_nodes(model, names, is_operator)
    return named | _before_thresholds(model.graph, tests) | filter_banks(model.graph)


def _named_nodes(
    model: Program, names: tuple[str, ...], is_operator: Callable[[str], bool]
) -> set[ir.Node]:
    """A name is that of an operator, a node, a tensor, a layer, or a scope that holds layers."""
    known: dict[str, set[ir.Node]] = {}
    for node in all_nodes(model.graph) if names else ():
        # A fused node is named after the first of its layers, and belongs to the last.
        scopes = [*_scopes(str(LAYER.of(node))), *_scopes(node.name or "")]
        for name in (node.op_type, *(y.name for y in node.outputs), *scopes):
            if name:
                known.setdefault(name, set()).add(node)
    for name in names:
        if name not in known and not is_operator(name):
            raise no_such("operator or layer", name, known)
    return {node for name in names for node in known.get(name, ())}


def _scopes(path: str) -> list[str]:
    """Each part of the path, and each beginning of it, up to the whole."""
    parts = path.split("/")
    return [*parts, *("/".join(parts[:end]) for end in range(1, len(parts) + 1))]


def has_thresholds(node: ir.Node) -> bool:
    """Rounding what a tree or a lookup reads would send rows to other leaves and keys."""
    return "Tree" in node.op_type or "Encoder" in node.op_type


def _before_thresholds(graph: ir.Graph, tests: Collection[str]) -> set[ir.Node]:
    pending = [node for node in all_nodes(graph) if has_thresholds(node) or node.op_type in tests]
    found: set[ir.Node] = set()
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += [maker for value in read_by(node) if (maker := value.producer())]
            pending += [inner for body in subgraphs(node) for inner in body]
    return found


def filter_banks(graph: ir.Graph) -> set[ir.Node]:
    """What leads to a logarithm with no activation between, as in a mel spectrogram.

    Rounding wipes out the quiet frequencies, which the logarithm would make the largest values.
    """
    pending = [node for node in all_nodes(graph) if node.op_type in _LOGARITHMS]
    found: set[ir.Node] = set()
    while pending:
        for value in read_by(pending.pop()):
            maker = value.producer()
            if maker and maker.op_type in _IN_FILTER_BANKS and maker not in found:
                found.add(maker)
                pending.append(maker)
    return found

"""What the tabular readers say of a node, for the passes that make it smaller or faster."""

from __future__ import annotations

from modelport.ir import Val
from modelport.ir import graph as ir
from modelport.ir.annotations import Annotation

MOSTLY_ZERO = Annotation("mostly_zero", False)  # its result is a sparse matrix in the source
IS_CHECK = Annotation("is_check", False)  # the Add with which `fail_where` adds 0
IS_LINEAR = Annotation("is_linear", False)  # the Gemm of a `Linear`
IS_PAIR = Annotation("is_pair", False)  # the Concat that `both_classes` ends with


def marked(mark: Annotation[bool], y: Val) -> Val:
    """`y`, with the mark on its node."""
    if (node := y.value.producer()) is not None:
        mark.set(node, True)
    return y


def has_marks(graph: ir.Graph, *marks: Annotation[bool]) -> bool:
    return any(mark.of(node) for node in graph for mark in marks)

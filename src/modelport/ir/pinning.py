"""Pins the inputs of a program that has been read."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from modelport.core.errors import no_such
from modelport.core.options import Pinned
from modelport.core.pinning import pin_together, resolved
from modelport.ir.program import Program
from modelport.ir.traversal import all_graphs
from modelport.ir.types import is_anonymous, to_ir_shape


def pin_inputs(
    program: Program, pins: Mapping[str, Pinned | None], loose: Collection[str] = ()
) -> None:
    """Every tensor with a dimension of that name follows, but for the `loose` names."""
    inputs = {x.name or "": x for x in program.graph.inputs}
    if unknown := [name for name in pins if name not in inputs]:
        raise no_such("input", unknown[0], inputs)
    declared = {
        name: x.shape and [None if is_anonymous(dim) else dim for dim in x.shape]
        for name, x in inputs.items()
    }
    shapes, sizes = pin_together(declared, pins, loose)
    for graph in all_graphs(program.graph) if sizes else ():
        for value in (*graph.inputs, *(y for node in graph for y in node.outputs)):
            if value.shape and inputs.get(value.name or "") is not value:
                value.shape = to_ir_shape([resolved(dim, sizes) for dim in value.shape])
    for name, x in inputs.items():
        if list(shapes[name] or ()) != list(declared[name] or ()) or x.shape is None:
            x.shape = to_ir_shape(shapes[name])

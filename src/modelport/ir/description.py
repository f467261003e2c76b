"""Plain descriptions of a model: its inputs, outputs and operators."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.ir.types import MapType, is_anonymous, shape_text, type_name
from modelport.ir.val import operator_name


@dataclass(frozen=True)
class Port:
    """An input or an output of a model.

    Attributes:
        name: The name under which you feed or read it.
        dtype: The type of its elements, such as "float32" or "string".
        shape: For each axis a fixed size, the name of a dynamic size, or None for an unknown one.
            The shape itself is None if the number of axes is unknown.
    """

    name: str
    dtype: str
    shape: tuple[int | str | None, ...] | None


def ports(values: Sequence[ir.Value]) -> tuple[Port, ...]:
    def port(value: ir.Value) -> Port:
        shape = value.shape
        dims = None if shape is None else tuple(None if is_anonymous(d) else d for d in shape)
        return Port(value.name or "", _type_text(value.type), dims)

    return tuple(port(v) for v in values if not (v.is_initializer() and v.is_graph_input()))


def port_text(port: Port) -> str:
    return f"{port.dtype} {shape_text(port.shape)}" if port.shape is not None else port.dtype


def _type_text(type_: object) -> str:
    if isinstance(type_, ir.TensorType):
        return type_name(type_.dtype)
    if isinstance(type_, MapType):
        return f"map of {type_name(type_.key)} to {type_name(type_.dtype)}"
    if isinstance(type_, (ir.SequenceType, ir.OptionalType)):
        kind = "sequence of" if isinstance(type_, ir.SequenceType) else "optional"
        return f"{kind} {_type_text(type_.elem_type)}"
    return "unknown"


def operator_counts(model: Program) -> dict[str, int]:
    return dict(Counter(map(operator_name, all_nodes(model.graph))).most_common())


def source_operator_counts(model: Program) -> dict[str, int]:
    """The source's own operators. A format that has none is described by the nodes made from it."""
    counts = Counter(name for _, name in model.source_operators)
    return dict(counts.most_common()) or operator_counts(model.as_stated)

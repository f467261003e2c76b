"""Typed facts that a value or a node carries through the passes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from modelport.ir import graph as ir
from modelport.ir.tensors import Array

T = TypeVar("T")
Kind = Literal["literal", "buffer", "parameter"]


@dataclass(frozen=True)
class Annotation(Generic[T]):
    name: str
    default: T

    def of(self, holder: ir.Value | ir.Node) -> T:
        found: T = holder.meta.get(self.name, self.default)
        return found

    def is_set(self, holder: ir.Value | ir.Node) -> bool:
        return self.name in holder.meta

    def set(self, holder: ir.Value | ir.Node, fact: T) -> None:
        holder.meta = {**holder.meta, self.name: fact}  # copies of the holder share the old one


KIND = Annotation[Kind]("kind", "literal")  # of a constant
LAYER = Annotation("layer", "")  # of the source, that a node or a weight came from
ELEMENTS = Annotation[Array | None]("elements", None)  # the sizes and symbols in a small tensor
POISON = Annotation("poison", False)  # it stands for the result of a refused operator

"""Operations that stay one node, because some target has them whole.

Each has one decomposition into simpler nodes, which serves every other target.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from modelport.ir import traits
from modelport.ir.traits import Trait
from modelport.ir.types import DataType, Dim
from modelport.ir.val import Emitter, Val

DOMAIN = "ai.modelport"

ShapeRule = Callable[[Sequence[Any]], Sequence[Dim | None] | None]


@dataclass(frozen=True)
class Composite:
    """Calling it builds its node. The result has `dtype`, or the type of the first input."""

    name: str
    decomposition: Callable[..., Val]
    trait: Trait
    shape: ShapeRule | None  # from the inputs, if it neither broadcasts nor keeps the first's
    dtype: DataType | None = None

    @property
    def op_type(self) -> str:
        """The name that rules and `Node.op_type` know it by."""
        return f"{DOMAIN}::{self.name}"

    @property
    def __signature__(self) -> inspect.Signature:
        """So that a registry knows which attributes it takes."""
        return inspect.signature(self.decomposition)

    def __call__(self, b: Emitter, *inputs: Any, **attrs: Any) -> Val:
        return b.emit(self.name, inputs, attrs, domain=DOMAIN)[0]


COMPOSITES: dict[str, Composite] = {}


def composite(
    name: str,
    trait: Trait = Trait.NONE,
    shape: ShapeRule | None = None,
    dtype: DataType | None = None,
) -> Callable[[Callable[..., Val]], Composite]:
    """Defines a composite by its decomposition, a function `(b, *inputs, **attributes)`."""

    def define(decomposition: Callable[..., Val]) -> Composite:
        defined = COMPOSITES[name] = Composite(name, decomposition, trait, shape, dtype)
        traits.declare(defined.op_type, trait)
        return defined

    return define

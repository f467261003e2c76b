"""`Stage`: what the reader needs of any kind of model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Builder
from modelport.ir.types import Dim
from modelport.sources.coreml.features import Declared, Feature, declared

Features = Mapping[str, Feature]
BATCH = "N"


class Stage:
    """A model, alone or as a part of a pipeline."""

    takes_batch = True  # if not, its inputs have exactly their declared shapes

    def __init__(self, description: Any) -> None:
        self.description = description
        self.inputs = {entry.name: entry for entry in map(declared, description.input)}
        self.outputs = {entry.name: entry for entry in map(declared, description.output)}

    def leading(self, name: str) -> Dim | None:
        """The axis that an input has before its declared shape, if any."""
        return BATCH if self.takes_batch else None

    def inner(self) -> dict[str, Declared]:
        """The tensors within the model, at which it can be cut."""
        return {}

    def convert(self, b: Builder, given: Features, wanted: Sequence[str]) -> dict[str, Feature]:
        """The wanted outputs or inner tensors. `given` holds the inputs, and the cuts."""
        raise NotImplementedError


def lookup(values: Mapping[str, Any], name: str, reader: str) -> Any:
    if name not in values:
        raise ModelportError(
            f"the model is damaged: {reader} reads {quoted(name)}, which nothing before it gives"
        )
    return values[name]

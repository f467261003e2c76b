"""Chooses the `Stage` for a model, and chains those of a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.ir import Builder
from modelport.ir.types import Dim
from modelport.ops.cutting import needed
from modelport.sources.coreml.classical.stage import Classical
from modelport.sources.coreml.container import Container
from modelport.sources.coreml.features import Declared, Feature, conform
from modelport.sources.coreml.network import Network
from modelport.sources.coreml.program import ProgramStage
from modelport.sources.coreml.schema import chosen, text
from modelport.sources.coreml.stage import Features, Stage, lookup


def stage_of(container: Container, spec: Any, description: Any, function: str = "main") -> Stage:
    kind, body = chosen(spec)
    if kind.startswith("pipeline"):
        return Pipeline(container, description, body if kind == "pipeline" else body.pipeline)
    if kind.startswith("neuralNetwork"):
        return Network(description, body)
    if kind == "mlProgram":
        return ProgramStage(container, description, body, function)
    return Classical(description, kind, body)


class Pipeline(Stage):
    def __init__(self, container: Container, description: Any, pipeline: Any) -> None:
        super().__init__(description)
        names = dict(enumerate(map(text, pipeline.names)))
        self._parts = [
            (names.get(index) or f"model{index}", stage_of(container, spec, spec.description))
            for index, spec in enumerate(pipeline.models)
        ]
        self.takes_batch = all(part.takes_batch for _, part in self._parts)

    def leading(self, name: str) -> Dim | None:
        reader = next((part for _, part in self._parts if name in part.inputs), None)
        return super().leading(name) if reader is None else reader.leading(name)

    def inner(self) -> dict[str, Declared]:
        return {name: entry for _, part in self._parts for name, entry in part.outputs.items()}

    def convert(self, b: Builder, given: Features, wanted: Sequence[str]) -> dict[str, Feature]:
        values, cuts = dict(given), given.keys() - self.inputs.keys()
        parts = needed(self._parts, lambda part: (part[1].inputs, part[1].outputs), wanted, cuts)
        used = {*wanted, *(name for _, part in parts for name in part.inputs)} - cuts
        for title, part in parts:
            fed = {
                name: lookup(values, name, "a part of its pipeline")
                for name, entry in part.inputs.items()
                if name in values or not entry.is_optional
            }
            with b.layer(b.scoped(title)):
                values |= part.convert(b, fed, [name for name in part.outputs if name in used])
        results = {name: lookup(values, name, "an output") for name in wanted}
        return {
            name: conform(b, feature, self.outputs[name]) if name in self.outputs else feature
            for name, feature in results.items()
        }

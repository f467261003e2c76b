"""A classical model: one function of its inputs, each of which is a row for each sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, STRING, Builder, Val
from modelport.ir.types import MapType
from modelport.sources.coreml.common import coreml, merge_last
from modelport.sources.coreml.features import Feature, conform
from modelport.sources.coreml.schema import fields
from modelport.sources.coreml.stage import Features, Stage
from modelport.tabular.encoders import from_map
from modelport.tabular.heads import Prediction, as_columns

MAX_WIDTH = 2**24
_IN_THE_SYSTEM = (
    "visionFeaturePrint audioFeaturePrint soundAnalysisPreprocessing textClassifier wordTagger "
    "wordEmbedding gazetteer"
)
_REASONS = {
    **dict.fromkeys(
        _IN_THE_SYSTEM.split(), "its weights or its code are part of Apple's operating systems"
    ),
    "customModel": "a custom model's code is in its app",
    "linkedModel": "it only names another model. Convert that one",
    "": "the file holds no model of a known type",
}


def numbers(b: Builder, x: Val, width: int | None = None) -> Val:
    """A feature as doubles, `[N, width]`. A dictionary of integers is a sparse row."""
    if isinstance(x.value.type, MapType):
        if x.value.type.key == STRING or width is None or width > MAX_WIDTH:
            raise Refusal("it cannot take this dictionary")
        x = from_map(b, x, range(width))
    if x.dtype == STRING:
        raise Refusal("it cannot take a string")
    return b.cast(merge_last(b, x, x.rank - 1), DOUBLE)


def matrix(b: Builder, inputs: Sequence[Val], width: int | None = None) -> Val:
    """All the inputs side by side."""
    return b.concat([numbers(b, x, width) for x in inputs], 1)


class Classical(Stage):
    def __init__(self, description: Any, kind: str, params: Any) -> None:
        super().__init__(description)
        self._kind, self._params = kind, params
        self.takes_batch = kind != "nonMaximumSuppression"  # its rows are the boxes of one image

    def convert(self, b: Builder, given: Features, wanted: Sequence[str]) -> dict[str, Feature]:
        inputs = [x.batched(b) if self.takes_batch else x.value for x in given.values()]
        context = {"names": list(given), "description": self.description}
        unknown = _REASONS.get(self._kind, "this type of model is not supported")
        kind = self._kind or "model"
        result = coreml.apply(b, kind, inputs, fields(self._params), context, unknown)
        results: dict[str, Feature] = {}
        if isinstance(result, Prediction):
            results[self.description.predictedFeatureName] = Feature(
                as_columns(b, result.value), True
            )
            if result.probabilities is not None:
                name = self.description.predictedProbabilitiesName
                results[name] = Feature(result.probabilities, True, result.classes)
        elif result is not b.poison:
            by_name = result if isinstance(result, dict) else dict.fromkeys(self.outputs, result)
            results = {name: Feature(y, self.takes_batch) for name, y in by_name.items()}
        for name in set(wanted) - results.keys():
            failed = result is b.poison
            results[name] = Feature(
                result if failed else b.refuse(kind, f"it gives no '{name}'"), True
            )
        return {name: conform(b, results[name], self.outputs[name]) for name in wanted}

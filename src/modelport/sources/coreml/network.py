"""A neural network: how its inputs become blobs, and its blobs outputs.

Under the rank-5 mapping a blob is `[sequence, batch, C, H, W]`. Layers count axes from the end, so
a blob whose sequence has one step is held as `[batch, C, H, W]`, which is what ONNX expects.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import FLOAT, Builder, Val
from modelport.ir.types import Dim
from modelport.ops.axes import fixed_count
from modelport.ops.cutting import needed
from modelport.sources.coreml.common import Blob, merge_last
from modelport.sources.coreml.features import Declared, Feature, as_pixels, class_labels, conform
from modelport.sources.coreml.schema import chosen, fields, label, text
from modelport.sources.coreml.scope import Scope, wiring
from modelport.sources.coreml.stage import BATCH, Features, Stage, lookup
from modelport.tabular.heads import labels

_RECURRENT = ("simpleRecurrent", "gru", "uniDirectionalLSTM", "biDirectionalLSTM")
_FIRST_GENERAL_LAYER = 600  # by field number: those from here on take tensors of any rank


def _uses_sequence(layer: Any) -> bool:
    kind, params = chosen(layer)
    return bool(
        kind in (*_RECURRENT, "sequenceRepeat", "cropResize")
        or (kind == "concat" and params.sequenceConcat)
        or (kind == "permute" and any(params.axis[:1]))
        or (kind == "reshape" and len(params.targetShape) == 4 and params.targetShape[0] != 1)
    )


class Network(Stage):
    def __init__(self, description: Any, network: Any) -> None:
        super().__init__(description)
        self._network, self._layers = network, list(network.layers)
        self._classes = class_labels(fields(network))
        kinds = {chosen(layer)[0]: layer for layer in self._layers if chosen(layer)[0]}
        self.takes_batch = all(map(self._is_rank5, (self.inputs or self.outputs).values())) and all(
            layer.DESCRIPTOR.fields_by_name[kind].number < _FIRST_GENERAL_LAYER
            for kind, layer in kinds.items()
        )
        self._is_sequence = self.takes_batch and any(map(_uses_sequence, self._layers))
        recurrent = [layer for layer in self._layers if chosen(layer)[0] in _RECURRENT]
        self._states = {name for layer in recurrent for name in layer.input[1:]}

    def _is_rank5(self, entry: Declared) -> bool:
        mapping = "imageInputShapeMapping" if entry.kind == "image" else "arrayInputShapeMapping"
        return label(self._network, mapping).startswith("RANK5")

    def leading(self, name: str) -> Dim | None:
        entry = self.inputs[name]
        if not self._is_rank5(entry) or len(entry.dims or ()) == 5:
            return None
        if not self.takes_batch or name in self._states:
            return 1
        return f"{name}_steps" if self._is_sequence else BATCH

    def inner(self) -> dict[str, Declared]:
        names = [name for layer in self._layers for name in map(text, layer.output)]
        return {name: Declared(name, "tensor", FLOAT) for name in names}

    def convert(self, b: Builder, given: Features, wanted: Sequence[str]) -> dict[str, Feature]:
        blobs = {}
        for name, feature in given.items():
            with b.layer(b.scoped(name)):
                try:
                    blobs[name] = self._blob(b, name, feature)
                except Refusal as refusal:
                    blobs[name] = b.refuse("input", str(refusal))
        if self._is_sequence:
            b.note("The first axis of the inputs and outputs is the sequence, not a batch.")
        sources = {name: self._source(name) for name in wanted}
        cuts = given.keys() - self.inputs.keys()
        scope = Scope(b, blobs, frozenset(cuts), self.takes_batch, prefix=b.scoped(""))
        scope.run(needed(self._layers, wiring, sources.values(), cuts), set(sources.values()))
        results = {}
        for name, source in sources.items():
            y = lookup(blobs, source, "an output")
            try:
                results[name] = Feature(y, False) if y.is_poisoned else self._output(b, name, y)
            except Refusal as refusal:
                results[name] = Feature(b.refuse(f"the output {name}", str(refusal)), False)
        return results

    def _blob(self, b: Builder, name: str, feature: Feature) -> Val:
        entry = self.inputs.get(name)
        if feature.value.is_poisoned:
            return feature.value
        if entry is None:  # a cut
            x = feature.value
            return self._mapped(b, x) if self.takes_batch and x.rank != 5 else x
        if entry.kind not in ("array", "image", "scalar"):
            raise Refusal(f"a neural network cannot take a {entry.kind}")
        if self.leading(name) is None and entry.kind != "image":
            return Blob(b, feature.exact(b))
        x = Blob(b, feature.batched(b))
        if entry.kind == "image":
            x = self._preprocessed(b, x, entry)
            if not self._is_rank5(entry):
                return x
        return self._mapped(b, x)

    def _mapped(self, b: Builder, x: Val) -> Val:
        """The blob for `[N, C]` or `[N, C, H, W]` under the rank-5 mapping."""
        if x.rank not in (2, 4):
            raise Refusal("the rank-5 mapping takes arrays of one axis or three")
        y = b.unsqueeze(x, [1]) if self._is_sequence or not self.takes_batch else x
        return b.unsqueeze(y, [y.rank, y.rank + 1]) if x.rank == 2 else y

    def _preprocessed(self, b: Builder, x: Val, image: Declared) -> Val:
        steps = self._network.preprocessing
        # Old converters name no feature when there is only one.
        for step in (step for step in steps if step.featureName in (image.name, "")):
            kind, params = chosen(step)
            if kind == "scaler":
                colours = {"RGB": "red green blue", "BGR": "blue green red"}.get(image.colours)
                biases = [getattr(params, f"{name}Bias") for name in (colours or "gray").split()]
                x = x if params.channelScale == 1 else x * params.channelScale
                x = x + np.array(biases, np.float32)[:, None, None] if any(biases) else x
            elif kind == "meanImage":
                data, dims = b"".join(params.meanImage), [x.size(axis) for axis in (1, 2, 3)]
                if len(data) != 4 * np.prod(dims):
                    raise Refusal(f"its mean image does not have the shape {dims}")
                x -= b.buffer(b.scoped("mean"), np.frombuffer(data, "<f4").reshape(dims))
        return x

    def _is_prediction(self, name: str) -> bool:
        described = self.description
        names = (described.predictedFeatureName, described.predictedProbabilitiesName)
        return bool(self._classes) and name in names

    def _source(self, name: str) -> str:
        """The blob that an output is made from."""
        if not self._is_prediction(name):
            return name
        last = [output for layer in self._layers[-1:] for output in layer.output[:1]]
        if not (source := self._network.labelProbabilityLayerName or "".join(map(text, last))):
            raise ModelportError(f"the model is damaged: no layer gives {quoted(name)}")
        return text(source)

    def _output(self, b: Builder, name: str, y: Val) -> Feature:
        entry = self.outputs.get(name, Declared(name, "tensor"))
        if self.takes_batch and y.rank == 5 and 1 in y.dims[:2]:
            spare = int(y.dims[1] == 1)
            y = merge_last(b, y, 3) if y.dims[3:] == (1, 1) else y
            y = b.squeeze(y, [spare])
        if self._is_prediction(name):
            y = merge_last(b, y, 3) if self.takes_batch and y.rank == 4 else y
            if fixed_count(y.dims[1:]) == 1 and len(self._classes) > 1:
                y = b.reshape(y, 1, len(self._classes))
            scores = b.declare(b.reshape(y, -1, len(self._classes)), shape=self._rows(y))
            if name == self.description.predictedProbabilitiesName:
                return Feature(scores, True, self._classes)
            return Feature(labels(b, self._classes, b.ArgMax(scores, axis=1)), True)
        if entry.kind == "image":
            y = b.reshape(y, -1, b.shape(y, -3)) if y.rank != 4 else y
            return Feature(as_pixels(b, y, entry), True)
        if self.takes_batch and y.rank == 4 and y.dims[2:] == (1, 1) and len(entry.dims or ()) < 2:
            y = merge_last(b, y, 3)
        return conform(b, Feature(y, self.takes_batch and y.rank < 5), entry)

    def _rows(self, scores: Val) -> list[Dim | None]:
        """Under the rank-5 mapping, each row must hold one score for each class."""
        if self.takes_batch and scores.rank == 2:
            if isinstance(scores.dims[1], int) and scores.dims[1] != len(self._classes):
                raise Refusal(f"it has {scores.dims[1]} scores for {len(self._classes)} labels")
            return [scores.dims[0], None]
        return [None, None]

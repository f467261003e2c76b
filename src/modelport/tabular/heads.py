"""What a predictor computes, and the outputs that this becomes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, no_such
from modelport.core.options import Options
from modelport.ir import FLOAT, INT64, Array, Builder, Val
from modelport.ir.annotations import Annotation
from modelport.ir.schemas import ML
from modelport.tabular.encoders import is_text
from modelport.tabular.marks import IS_PAIR, marked
from modelport.tabular.numerics import argmax

Further = Mapping[str, Callable[[], Val]]  # outputs by name, each built only if it is asked for
CLASSES = Annotation[list[Any]]("classes", [])  # of a classifier's output


@dataclass(frozen=True)
class Prediction:
    """`value` is the label or the prediction. A classifier also has `classes`."""

    value: Val
    probabilities: Val | None = None
    scores: Val | None = None  # a decision function, or the value before the link
    distances: Val | None = None
    classes: Any = None
    index: Val | None = None  # the place of the label in `classes`
    by_target: tuple[Val | None, ...] = ()  # probabilities, if each target has its own classes
    is_detector: bool = False  # an outlier detector always gives its scores
    further: Further = field(default_factory=dict)  # what the source's other methods give
    usual: tuple[str, ...] = ()  # those of them that stand in the place of `value`

    def offering(self, **further: Callable[[], Val]) -> Prediction:
        return replace(self, further={**self.further, **further})

    def relabelled(self, b: Builder, classes: Any) -> Prediction:
        """The same classifier, with other names for its classes."""
        if self.index is None:
            raise Refusal("it is no classifier with one label for each row")
        return replace(self, value=labels(b, classes, self.index), classes=classes)


def class_array(classes: Any) -> Array:
    """Classes as strings, int64, float64 or booleans."""
    listed = classes.tolist() if isinstance(classes, np.ndarray) else list(classes)
    if is_text(listed):
        return np.array([str(label) for label in listed], object)
    array = np.array(listed)
    if array.dtype.kind not in "ifb":
        raise Refusal(f"labels of type {type(listed[0]).__name__} have no ONNX form")
    return array


def labels(b: Builder, classes: Any, index: Val) -> Val:
    array = class_array(classes)
    if array.dtype.kind == "i" and np.array_equal(array, np.arange(len(array))):
        return index
    return b.Gather(b.const(array), index)


def flat(b: Builder, y: Val) -> Val:
    """A single column as a vector. Wider matrices stay."""
    return b.squeeze(y, [1]) if y.rank == 2 and y.dims[1] == 1 else y


def as_columns(b: Builder, y: Val) -> Val:
    """A vector as a single column. Matrices stay."""
    return b.unsqueeze(y, [1]) if y.rank == 1 else y


def both_classes(b: Builder, positive: Val) -> Val:
    """`[1 - p, p]` from the probability of the second class."""
    positive = as_columns(b, positive)
    return marked(IS_PAIR, b.concat([1 - positive, positive], 1))


def classify(
    b: Builder,
    classes: Any,
    *,
    probabilities: Val | None = None,
    scores: Val | None = None,
    index: Val | None = None,
) -> Prediction:
    """A classifier. Without an `index`, the largest score wins, or else the largest probability.

    A single score stands for the second class when it is above 0.
    """
    scores = None if scores is None else flat(b, scores)
    if index is None:
        basis = probabilities if scores is None else scores
        assert basis is not None
        index = basis > 0 if basis.rank == 1 else argmax(b, basis)
    index = b.cast(flat(b, index), INT64)
    return Prediction(labels(b, classes, index), probabilities, scores, None, classes, index)


def regress(b: Builder, value: Val, raw: Val | None = None) -> Prediction:
    """A regressor. `raw` is its value before the link."""
    return Prediction(flat(b, value), scores=None if raw is None else flat(b, raw))


def zip_map(b: Builder, probabilities: Val, classes: Any) -> Val:
    """For each row, a map from class to probability. ONNX keys them by int64 or string."""
    array = class_array(classes)
    if array.dtype != object and np.array_equal(array, np.round(array.astype(float))):
        attrs: dict[str, Any] = {"classlabels_int64s": array.astype(np.int64)}
    else:
        attrs = {"classlabels_strings": [str(label) for label in array.tolist()]}
    return b.emit("ZipMap", [b.cast(probabilities, FLOAT)], attrs, domain=ML)[0]


def outputs_of(b: Builder, result: Prediction, options: Options) -> Further:
    """All that a predictor can give, in the form that `zipmap` and `raw_scores` ask for."""
    value, probabilities, scores = result.value, result.probabilities, result.scores
    is_classifier = result.classes is not None
    if options.raw_scores and scores is None and (is_classifier or probabilities is not None):
        raise ModelportError("--raw-scores needs a decision function, and this model has none")
    if options.raw_scores and scores is not None and not (is_classifier or result.is_detector):
        value = scores
    if options.zipmap:
        if probabilities is None or result.index is None or options.raw_scores:
            raise ModelportError("--zipmap needs a classifier that gives probabilities")
        probabilities = zip_map(b, probabilities, result.classes)
    built = {
        "label" if is_classifier else "prediction": None if result.usual else value,
        "probabilities": probabilities,
        "scores": scores,
        "distances": result.distances,
    }
    return {name: partial(b.const, y) for name, y in built.items() if y} | dict(result.further)


def _usual(result: Prediction, options: Options) -> list[str]:
    is_classifier = result.classes is not None
    names = list(result.usual) or ["label" if is_classifier else "prediction"]
    if result.probabilities is not None and not options.raw_scores:
        names.append("probabilities")
    elif result.scores is not None and (is_classifier or result.is_detector):
        names.append("scores")
    return names + ["distances"] * (result.distances is not None)


def declare_outputs(b: Builder, result: Prediction, options: Options) -> None:
    """Give the model the outputs of a predictor: those of the option `outputs`, or the usual."""
    if result.value.is_poisoned:
        return
    outputs, names = outputs_of(b, result, options), options.outputs or _usual(result, options)
    for name in names:
        if name not in outputs:
            raise no_such("output", name, outputs)
    declare_chosen(b, {name: outputs[name] for name in names}, result)


def declare_chosen(b: Builder, outputs: Further, result: Prediction | None) -> None:
    for name, build in outputs.items():
        try:
            y = declare_output(b, build(), name)
        except Refusal as refusal:
            b.refuse(name, str(refusal))
        else:
            if result is not None and result.index is not None and not y.is_poisoned:
                CLASSES.set(y.value, class_array(result.classes).tolist())


def declare_output(b: Builder, y: Val, name: str) -> Val:
    """An output under `name`, or with underscores after it if an input column has that name."""
    graph = y.value.graph
    while graph is not None and any(value.name == name for value in graph.inputs):
        name += "_"
    return b.output(y, name)

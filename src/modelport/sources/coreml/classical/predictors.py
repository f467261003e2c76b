"""Linear models, support vector machines and trees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Array, Builder, Val
from modelport.ops import special
from modelport.sources.coreml.classical.stage import matrix
from modelport.sources.coreml.classical.trees import MAX_CELLS, forest_of
from modelport.sources.coreml.common import op
from modelport.sources.coreml.features import class_labels
from modelport.sources.coreml.schema import chosen, fields
from modelport.tabular import numerics, svm
from modelport.tabular.heads import Prediction, both_classes, classify
from modelport.tabular.linear import Linear
from modelport.tabular.pairwise import Kernel

Floats = Sequence[float]


def _transformed(b: Builder, scores: Val, transform: str) -> Val:
    if transform in ("Logit", "Regression_Logistic"):
        return special.expit(b, scores)
    if transform == "Probit":
        return (b.Erf(scores * math.sqrt(0.5)) + 1) * 0.5
    if transform.endswith("ZeroClassReference"):
        scores = b.pad(scores, [0, 1], [0, 0])
    return b.Softmax(scores, axis=1) if "SoftMax" in transform else scores


def _classifier(b: Builder, probabilities: Val, labels: dict[str, Any]) -> Prediction:
    """A single column is the probability of the second of two classes."""
    classes = class_labels(labels)
    if probabilities.size(1) == 1 and len(classes) == 2:
        probabilities = both_classes(b, probabilities)
    if probabilities.size(1) != len(classes):
        raise Refusal(f"it gives {probabilities.size(1)} scores for {len(classes)} labels")
    return classify(b, classes, probabilities=probabilities)


def _rows(rows: Sequence[Floats]) -> Array:
    if len({len(row) for row in rows}) != 1:
        raise Refusal("its rows of weights are missing, or differ in length")
    return np.array(rows, float)


@op("glmRegressor")
def glm_regressor(
    b: Builder,
    *inputs: Val,
    weights: Sequence[Any],
    offset: Floats = (0.0,),
    postEvaluationTransform: str = "NoTransform",
) -> Val:
    rows = _rows([row.value for row in weights])
    scores = Linear(rows, offset).scores(b, matrix(b, inputs, rows.shape[1]))
    return _transformed(b, scores, postEvaluationTransform)


@op("glmClassifier")
def glm_classifier(
    b: Builder,
    *inputs: Val,
    weights: Sequence[Any],
    offset: Floats = (0.0,),
    postEvaluationTransform: str = "Logit",
    classEncoding: str = "ReferenceClass",
    **labels: Any,
) -> Prediction:
    scores = glm_regressor(b, *inputs, weights=weights, offset=offset)
    if len(weights) == 1:
        return _classifier(b, _transformed(b, scores, postEvaluationTransform), labels)
    if postEvaluationTransform != "Logit":
        raise Refusal("Core ML defines Probit only for two classes")
    if classEncoding == "ReferenceClass":
        return _classifier(b, _transformed(b, scores, "SoftMaxWithZeroClassReference"), labels)
    # The sigmoids over their sum, in a form that survives when all of them are tiny.
    return _classifier(b, b.Softmax(-special.softplus(b, -scores), axis=1), labels)


@op("treeEnsembleRegressor")
def tree_regressor(
    b: Builder, *inputs: Val, treeEnsemble: Any, postEvaluationTransform: str = "NoTransform"
) -> Val:
    forest = forest_of(treeEnsemble)
    x = matrix(b, inputs, int(forest.feature.max(initial=0)) + 1)
    scores = forest.scores(b, x, list(treeEnsemble.basePredictionValue) or 0.0)
    return _transformed(b, scores, postEvaluationTransform)


@op("treeEnsembleClassifier")
def tree_classifier(
    b: Builder,
    *inputs: Val,
    treeEnsemble: Any,
    postEvaluationTransform: str = "NoTransform",
    **labels: Any,
) -> Prediction:
    if treeEnsemble.numPredictionDimensions == 1 and postEvaluationTransform.endswith("SoftMax"):
        raise Refusal("the softmax of a single score tells no classes apart")
    y = tree_regressor(
        b, *inputs, treeEnsemble=treeEnsemble, postEvaluationTransform=postEvaluationTransform
    )
    return _classifier(b, y, labels)


def _decisions(
    b: Builder,
    inputs: Sequence[Val],
    given: dict[str, Any],
    coefficients: Sequence[Any],
    rho: Floats,
    counts: Sequence[int] = (),
) -> Val:
    kind, params = chosen(given["kernel"]) if "kernel" in given else ("", None)
    if not kind:
        raise Refusal("it has no kernel")
    settings = {"gamma": 0.0, "c": 0.0, "degree": 0} | fields(params)
    kernel = Kernel(
        kind.removesuffix("Kernel"), settings["gamma"], settings["c"], settings["degree"]
    )
    if "sparseSupportVectors" in given:
        listed = given["sparseSupportVectors"].vectors
        cells = [(i, node.index - 1, node.value) for i, v in enumerate(listed) for node in v.nodes]
        x = matrix(b, inputs)
        if len(listed) * x.size(1) > MAX_CELLS or any(not 0 <= c[1] < x.size(1) for c in cells):
            raise Refusal(f"its support vectors do not fit {x.size(1)} features, or are too many")
        vectors = np.zeros((len(listed), x.size(1)))
        for row, column, value in cells:
            vectors[row, column] = value
    else:
        vectors = _rows(
            [v.values for v in getattr(given.get("denseSupportVectors"), "vectors", ())]
        )
        x = matrix(b, inputs, vectors.shape[1])
    alphas = _rows([row.alpha for row in coefficients])
    return svm.SVM(kernel, vectors, alphas, -np.array(rho), counts).decisions(b, x)


@op("supportVectorRegressor")
def support_vector_regressor(
    b: Builder, *inputs: Val, coefficients: Any, rho: float = 0.0, **given: Any
) -> Val:
    """`given` holds the kernel, and the vectors in their sparse or dense form."""
    return _decisions(b, inputs, given, [coefficients], [rho])


@op("supportVectorClassifier")
def support_vector_classifier(
    b: Builder,
    *inputs: Val,
    numberOfSupportVectorsPerClass: Sequence[int],
    coefficients: Sequence[Any],
    rho: Floats,
    probA: Floats = (),
    probB: Floats = (),
    **given: Any,
) -> Prediction:
    classes = class_labels(given)
    count = len(classes)
    if count != len(numberOfSupportVectorsPerClass) or len(rho) != count * (count - 1) // 2:
        raise Refusal(f"its support vectors do not fit {count} labels")
    decisions = _decisions(b, inputs, given, coefficients, rho, numberOfSupportVectorsPerClass)
    if not probA:
        votes = svm.votes(b, decisions > 0, count, decisions)
        return classify(b, classes, index=numerics.argmax(b, votes))
    first = svm.platt(b, decisions, np.array(probA), np.array(probB))
    probabilities = b.concat([first, 1 - first], 1) if count == 2 else svm.couple(b, first, count)
    return classify(b, classes, probabilities=probabilities)

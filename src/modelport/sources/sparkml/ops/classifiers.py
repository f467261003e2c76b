"""Linear classifiers, naive Bayes, the perceptron, factorization machines and one-vs-rest."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ops.special import expit
from modelport.sources.sparkml.columns import Column, Outcome, Rows
from modelport.sources.sparkml.ops.regressors import factorized_margin, margin
from modelport.sources.sparkml.outcomes import classified, first_and_rest, opposed
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.stages import Step, op
from modelport.tabular.heads import both_classes
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import row_any
from modelport.tabular.predictor import output_count


@op("LogisticRegressionModel", harmless=["family"])
def logistic_regression(
    b: Builder, x: Column, *, stage: Stage, threshold: float, thresholds: Sequence[float] = ()
) -> Outcome:
    weights = stage.data["coefficientMatrix"]
    raw = Linear(weights, stage.data["interceptVector"]).scores(b, x.vector(b, weights.shape[1]))
    if stage.data["isMultinomial"]:
        return classified(b, raw, b.Softmax(raw, axis=1), thresholds)
    with np.errstate(divide="ignore"):
        limit = np.float64(threshold)
        if thresholds:
            limit = 1 / (1 + np.divide(thresholds[0], thresholds[1]))
        is_second = raw > float(np.log(limit / (1 - limit)))
    return classified(b, opposed(b, raw), first_and_rest(b, raw), index=is_second)


@op("LinearSVCModel")
def support_vector_classifier(b: Builder, x: Column, *, stage: Stage, threshold: float) -> Outcome:
    raw = margin(b, x, stage)
    return classified(b, opposed(b, raw), index=raw > float(threshold))


@op("FMClassificationModel")
def factorization_classifier(
    b: Builder, x: Column, *, stage: Stage, thresholds: Sequence[float] = ()
) -> Outcome:
    raw = factorized_margin(b, x, stage)
    return classified(b, opposed(b, raw), both_classes(b, expit(b, raw)), thresholds)


@op("NaiveBayesModel")
def naive_bayes(
    b: Builder,
    x: Column,
    *,
    stage: Stage,
    rows: Rows,
    modelType: str,
    thresholds: Sequence[float] = (),
) -> Outcome:
    priors, theta = stage.data["pi"], stage.data["theta"]
    y = x.vector(b, theta.shape[1])
    if modelType == "gaussian":
        variances, gaps = stage.data["sigma"], b.unsqueeze(y, [1]) - theta
        distances = b.ReduceSum(gaps * gaps / variances, [2], keepdims=0)
        raw = (distances + np.log(variances).sum(1)) * -0.5 + priors
    elif modelType == "bernoulli":
        absent = np.log1p(-np.exp(theta))
        raw = Linear(theta - absent, priors + absent.sum(1)).scores(b, y)
        raw = rows.fail(raw, row_any(b, ~(b.Equal(y, 0) | b.Equal(y, 1))), "not_0_or_1")
    elif modelType in ("multinomial", "complement"):
        raw = Linear(theta, priors if modelType == "multinomial" else 0).scores(b, y)
        raw = raw if modelType == "multinomial" else b.LogSoftmax(raw, axis=1)
        raw = rows.fail(raw, row_any(b, ~(y >= 0)), "negative_feature")
    else:
        raise Refusal(f"the modelType {quoted(modelType)} is not supported")
    return classified(b, raw, b.Softmax(raw, axis=1), thresholds)


@op("MultilayerPerceptronClassificationModel")
def perceptron(
    b: Builder, x: Column, *, stage: Stage, layers: Sequence[int], thresholds: Sequence[float] = ()
) -> Outcome:
    y, rest = x.vector(b, layers[0]), stage.data["weights"]
    for index, (before, after) in enumerate(pairwise(layers)):
        weights, bias, rest = np.split(rest, [before * after, (before + 1) * after])
        with b.layer(b.scoped(f"layer{index}")):
            layer = Linear(weights.reshape(before, after).T, bias.reshape(after))
            y = layer.scores(b, expit(b, y) if index else y)
    return classified(b, y, b.Softmax(y, axis=1), thresholds)


@op("OneVsRestModel")
def one_vs_rest(b: Builder, x: Column, *, stage: Stage, rows: Rows) -> Outcome | Val:
    scores = []
    for index in range(output_count(stage.metadata["numClasses"])):
        with b.layer(b.scoped(f"model_{index}")):
            result = Step(stage.child(f"model_{index}"), [x.name], {}).apply(b, [x], rows)
        if not isinstance(result, Outcome):
            return b.poison
        scores.append(result.columns["rawPredictionCol"].vector(b)[:, 1:2])
    return classified(b, b.concat(scores, 1))

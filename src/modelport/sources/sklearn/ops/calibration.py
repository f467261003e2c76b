"""Calibrated probabilities, tuned thresholds and isotonic regression."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, Builder, Val
from modelport.ops.special import expit
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.ops.ensembles import average
from modelport.sources.sklearn.ops.linear import one_against_rest
from modelport.sources.sklearn.steps import first_method, op
from modelport.sources.sklearn.upgrades import release_behind
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import fail_where, interpolate
from modelport.tabular.table import Table


@op("IsotonicRegression")
def isotonic(b: Builder, model: Any, x: Val) -> Val:
    knots, heights = model.X_thresholds_, model.y_thresholds_
    x = b.cast(b.cast(x, knots.dtype), DOUBLE)
    y = interpolate(b, x, knots[None], heights[None])
    if model.out_of_bounds == "clip" or len(knots) == 1:
        return y
    is_outside = (x < knots[0]) | (x > knots[-1])
    if model.out_of_bounds == "raise":
        return fail_where(b, y, is_outside, "out_of_bounds")
    return b.Where(is_outside, np.nan, y)


@op("CalibratedClassifierCV")
def calibrated(b: Builder, model: Any, *, table: Table) -> Prediction:
    folds = model.calibrated_classifiers_
    results = steps.predict_each(b, [fold.estimator for fold in folds], table)
    respond = _logits if release_behind(model) >= (1, 10) else _confidences
    each = [
        _calibrated(b, fold, respond(b, fold, result))
        for fold, result in zip(folds, results, strict=True)
    ]
    return heads.classify(b, model.classes_, probabilities=average(b, each))


def _confidences(b: Builder, fold: Any, result: Prediction) -> Val:
    """What a calibrator is given before release 1.10: scores, or else probabilities."""
    method = first_method(fold.estimator, "decision_function", "predict_proba")
    x = b.cast(steps.positive_response(b, result, method), DOUBLE)
    if fold.method == "temperature" and method == "predict_proba":
        return b.Log((heads.both_classes(b, x) if x.size(1) == 1 else x) + 1e-12)
    return x


def _logits(b: Builder, fold: Any, result: Prediction) -> Val:
    """Later releases prefer probabilities, and give all but an isotonic curve their logits."""
    method = first_method(fold.estimator, "predict_proba", "decision_function")
    x = steps.positive_response(b, result, method)
    tiny, x = float(np.finfo(x.dtype.numpy()).eps), b.cast(x, DOUBLE)
    if method == "decision_function" or fold.method == "isotonic":
        return x
    x = b.Clip(x, tiny, 1 - tiny)
    if fold.method == "sigmoid":
        return b.Log(x / (1 - x))
    return b.Log(heads.both_classes(b, x) if x.size(1) == 1 else x)


def _calibrated(b: Builder, fold: Any, x: Val) -> Val:
    if fold.method == "temperature":
        x = b.concat([-x, x], 1) if x.size(1) == 1 else x
        return b.Softmax(x * float(fold.calibrators[0].beta_), axis=1)
    if fold.method == "sigmoid":
        slopes, offsets = np.array([(each.a_, each.b_) for each in fold.calibrators], float).T
        shares = expit(b, x[:, : len(slopes)] * -slopes - offsets)
    else:
        curves = enumerate(fold.calibrators)
        shares = b.concat([isotonic(b, curve, x[:, i : i + 1]) for i, curve in curves], 1)
    if 2 < len(fold.classes) != shares.size(1):  # the fold lacked a class
        seen = np.searchsorted(fold.classes, fold.estimator.classes_)[: shares.size(1)]
        shares = shares @ np.eye(len(fold.classes))[seen]
    return one_against_rest(b, shares)


@op("FixedThresholdClassifier", "TunedThresholdClassifierCV")
def thresholded(b: Builder, model: Any, *, table: Table) -> Prediction:
    inner = getattr(model, "estimator_", model.estimator)
    result, method = steps.predict(b, inner, table), model.response_method
    if method == "auto":
        method = first_method(inner, "predict_proba", "decision_function")
    if hasattr(model, "best_threshold_"):
        threshold, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        usual = 0.5 if method == "predict_proba" else 0.0
        threshold = usual if model.threshold == "auto" else model.threshold
        positive = model.pos_label
    is_first = positive is not None and positive == inner.classes_[0]
    y = steps.response(b, result, method)
    if method == "predict_proba":
        y = y[:, :1] if is_first else y[:, 1:]
    elif is_first:
        y = -y
    reached = y >= float(threshold)
    decided = heads.classify(b, inner.classes_, index=~reached if is_first else reached)
    return replace(result, value=decided.value, index=decided.index)

"""Support vector machines."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.sources.sklearn.ops.multiclass import pair_scores
from modelport.sources.sklearn.steps import dense, detected, not_callable, op
from modelport.tabular import heads, svm
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import argmax
from modelport.tabular.pairwise import Kernel


def _decisions(b: Builder, model: Any, x: Val) -> Val:
    """The private attributes keep LIBSVM's signs, which the public ones flip for two classes."""
    kernel = Kernel(not_callable("kernel", model.kernel), model._gamma, model.coef0, model.degree)
    vectors = model.support_ if model.kernel == "precomputed" else dense(model.support_vectors_)
    counts = model._n_support.tolist() if hasattr(model, "classes_") else []
    machine = svm.SVM(kernel, vectors, dense(model._dual_coef_), model._intercept_, counts)
    return machine.decisions(b, x)


@op("SVR", "NuSVR")
def regressor(b: Builder, model: Any, x: Val) -> Val:
    return _decisions(b, model, x)


@op("OneClassSVM")
def one_class(b: Builder, model: Any, x: Val) -> Prediction:
    return detected(b, _decisions(b, model, x), strict=True)


@op("SVC", "NuSVC")
def classifier(b: Builder, model: Any, x: Val) -> Prediction:
    decisions, count, probabilities = _decisions(b, model, x), len(model.classes_), None
    if count == 2:
        scores, index = -decisions, decisions <= 0
    else:
        scores, index = decisions, argmax(b, svm.votes(b, decisions > 0, count, x))
        if model.decision_function_shape == "ovr":
            scores = pair_scores(b, decisions >= 0, decisions, count)
            index = argmax(b, scores) if model.break_ties else index
    if hasattr(model, "predict_proba"):
        probabilities = svm.couple(b, svm.platt(b, decisions, model._probA, model._probB), count)
    return heads.classify(
        b, model.classes_, probabilities=probabilities, scores=scores, index=index
    )

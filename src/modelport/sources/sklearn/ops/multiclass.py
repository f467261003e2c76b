"""Estimators that split a problem by class or by target, and those that ignore their input."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, INT64, Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.steps import PARTS, first_method, op, positive_response
from modelport.tabular import heads, pairwise, svm
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import argmax, normalize
from modelport.tabular.table import Table


def _confidences(b: Builder, members: Any, results: list[Prediction], *methods: str) -> Val:
    """One column for each binary estimator, from the first of the methods that it has."""
    methods = methods or ("decision_function", "predict_proba", "predict")
    columns = [
        positive_response(b, result, first_method(member, *methods))
        for member, result in zip(members, results, strict=True)
    ]
    return Table(columns).matrix(b)


def _threshold(member: Any) -> float:
    return 0.0 if hasattr(member, "decision_function") and hasattr(member, "classes_") else 0.5


def pair_scores(b: Builder, first_wins: Val, margins: Val, classes: int) -> Val:
    """The votes of the pairs, with a share of their margins for the first that breaks ties."""
    leads = margins @ svm.pair_signs(classes)
    return svm.votes(b, first_wins, classes, margins) + leads / ((b.Abs(leads) + 1) * 3)


@op("OneVsRestClassifier")
def one_vs_rest(b: Builder, model: Any, *, table: Table) -> Prediction:
    members = model.estimators_
    results, probabilities = steps.predict_each(b, members, table), None
    confidences = _confidences(b, members, results)
    scores = confidences if hasattr(model, "decision_function") else None
    if hasattr(model, "predict_proba"):
        probabilities = _confidences(b, members, results, "predict_proba")
        if len(members) == 1:
            probabilities = heads.both_classes(b, probabilities)
        elif not model.multilabel_:
            probabilities = normalize(b, probabilities)
    is_set = confidences > _threshold(members[0])
    if model.multilabel_:
        return steps.indicators(b, is_set, probabilities=probabilities, scores=scores)
    index = is_set if len(members) == 1 else argmax(b, confidences)
    return heads.classify(
        b, model.classes_, probabilities=probabilities, scores=scores, index=index
    )


@op("OneVsOneClassifier")
def one_vs_one(b: Builder, model: Any, *, table: Table) -> Prediction:
    members, subsets = model.estimators_, model.pairwise_indices_
    inputs = [table.select(b, s) for s in subsets] if subsets else [table] * len(members)
    results = steps.predict_all(b, [(m, inputs[i], str(i)) for i, m in enumerate(members)])
    second_wins = b.cast(_confidences(b, members, results, "predict"), BOOL)
    scores = pair_scores(b, ~second_wins, -_confidences(b, members, results), len(model.classes_))
    if len(model.classes_) > 2:
        return heads.classify(b, model.classes_, scores=scores)
    second = scores[:, 1]
    return heads.classify(b, model.classes_, scores=second, index=second > _threshold(members[0]))


@op("OutputCodeClassifier")
def output_code(b: Builder, model: Any, *, table: Table) -> Prediction:
    code = _confidences(b, model.estimators_, steps.predict_each(b, model.estimators_, table))
    index = b.ArgMin(pairwise.squared_distances(b, code, model.code_book_), axis=1)
    return heads.classify(b, model.classes_, index=index)


@op("MultiOutputRegressor", "MultiOutputClassifier")
def multi_output(b: Builder, model: Any, *, table: Table) -> Prediction:
    results = steps.predict_each(b, model.estimators_, table)
    if hasattr(model, "classes_"):
        return steps.several_labels(b, results)
    return Prediction(b.stack([result.value for result in results], 1))


@op("RegressorChain", "ClassifierChain")
def chain(b: Builder, model: Any, *, table: Table) -> Prediction:
    results, link = [], getattr(model, "chain_method_", "predict")
    for index, member in enumerate(model.estimators_):
        results.append(steps.predict(b, member, table, str(index)))
        column = b.cast(positive_response(b, results[-1], link), DOUBLE)
        table = table.beside(Table([column]))
    ordered = [results[place] for place in np.argsort(model.order_)]

    def outputs(method: str) -> Any:
        return _confidences(b, ordered, ordered, method) if hasattr(model, method) else None

    if not hasattr(model, "classes_"):
        return Prediction(outputs("predict"))
    return Prediction(
        outputs("predict"), outputs("predict_proba"), outputs("decision_function"), classes=(0, 1)
    )


def _for_each_row(b: Builder, table: Table, values: Any) -> Val:
    row = b.const(values)
    return b.Expand(row, b.vector(b.dim(table.blocks[0], 0), row.dims))


@op("DummyRegressor")
def dummy_regressor(b: Builder, model: Any, *, table: Table) -> Val:
    return _for_each_row(b, table, np.ravel(model.constant_).astype(float))


@op("DummyClassifier")
def dummy_classifier(b: Builder, model: Any, *, table: Table) -> Prediction:
    if model.strategy in ("stratified", "uniform"):
        raise Refusal(f"the strategy '{model.strategy}' draws from NumPy's random numbers")
    label, shares = model.predict([[0]])[0], model.predict_proba([[0]])
    if model.n_outputs_ > 1:
        return Prediction(_for_each_row(b, table, heads.class_array(label)), classes=())
    index = _for_each_row(b, table, np.flatnonzero(model.classes_ == label)[0])
    probabilities = _for_each_row(b, table, shares[0].astype(float))
    return heads.classify(b, model.classes_, probabilities=probabilities, index=index)


@PARTS.op("_ConstantPredictor")
def constant_predictor(b: Builder, model: Any, *, table: Table) -> Prediction:
    """Stands in for a class that all rows of training had, or none."""
    value = _for_each_row(b, table, np.float64(model.y_[0]))
    return Prediction(b.cast(value, INT64), heads.both_classes(b, value), value)

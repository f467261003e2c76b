"""Estimators and functions that the user wrote, which are converted by tracing them."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, missing_package
from modelport.ir import Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.builder import EstimatorBuilder
from modelport.sources.sklearn.steps import OWN_CODE, PARTS
from modelport.tabular import heads
from modelport.tabular.table import Table

Call = Callable[[Any, Callable[[Any], Any]], Any]
_OUTPUTS = {"predict_proba": "probabilities", "decision_function": "scores"}


def traced(b: Builder, call: Call, table: Table, given: Callable[[EstimatorBuilder], Any]) -> Table:
    """`given` finds what the real call gets for the sample."""
    if not isinstance(b, EstimatorBuilder) or not b.may_run_code:
        raise Refusal("it is converted by running it, which needs --trust")
    try:
        from modelport.sources.sklearn.tracing import step
    except ModuleNotFoundError as error:
        raise missing_package("pandas") from error
    if b.is_surveying:
        step.checked(b, call, given(b), _inner)
        raise steps.Abandoned
    return step.traced(b, call, table, given(b), _inner)


def _inner(b: Builder, estimator: Any, method: str, table: Table, kind: type | None) -> Table:
    """A library's estimator that the user's code calls, or with `kind` derives from."""
    if kind is not None:
        estimator = copy.copy(estimator)
        estimator.__class__ = kind
    name = type(estimator).__name__.lower()
    if method == "transform":
        return steps.transform(b, estimator, table, name)
    result = steps.predict(b, estimator, table, name)
    if method == "score_samples" and method in result.further:
        return Table([heads.as_columns(b, result.further[method]())])
    if method == "score_samples":
        raise Refusal(f"score_samples of {type(estimator).__name__} is not supported")
    return Table([steps.response(b, result, method)])


@PARTS.op(OWN_CODE)
def own_estimator(b: Builder, model: Any, *, table: Table, transforming: bool) -> Any:
    found: list[Any] = []

    def given(builder: EstimatorBuilder) -> Any:
        found.extend([] if found else [builder.given_to(model)])
        return found[0]

    def result(method: str) -> Table:
        if not hasattr(model, method):
            raise Refusal(f"it has no method {method}")
        return traced(b, lambda x, adapted: getattr(adapted(model), method)(x), table, given)

    def matrix(method: str) -> Val:
        own = result(method)
        return heads.flat(b, own.blocks[0] if own.width == 1 else own.matrix(b, own.dtype))

    try:
        if transforming:
            return result("transform")
        outputs = {
            name: matrix(method) for method, name in _OUTPUTS.items() if hasattr(model, method)
        }
        is_classifier = np.size(getattr(model, "classes_", ())) > 0
        return outputs | {"label" if is_classifier else "prediction": matrix("predict")}
    except Refusal as refusal:
        return b.refuse(type(model).__name__, f"{refusal}. {steps.REGISTER}")

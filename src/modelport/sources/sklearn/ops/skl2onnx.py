"""The estimators of `skl2onnx.sklapi`, which pipelines that were made for that converter hold."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.ops.text import vectorizer
from modelport.sources.sklearn.steps import op
from modelport.tabular import heads
from modelport.tabular.heads import Prediction
from modelport.tabular.numerics import row_sum
from modelport.tabular.table import Table


def _number_type(model: Any) -> Any:
    if (dtype := np.dtype(model.dtype)).kind not in "biuf":
        raise Refusal(f"it casts to {quoted(dtype)}, which is no type of number")
    return dtype


@op("skl2onnx.CastTransformer")
def cast_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    return Table([table.matrix(b, _number_type(model))], is_sparse=table.is_sparse)


@op("skl2onnx.CastRegressor")
def cast_regressor(b: Builder, model: Any, *, table: Table) -> Prediction:
    value = steps.predict(b, model.estimator, table).value
    return heads.regress(b, b.cast(value, _number_type(model)))


@op("skl2onnx.ReplaceTransformer")
def replace_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    if table.is_sparse:
        return table  # it only takes one whose gaps are to mean NaN, and passes that on as it is
    x = table.matrix(b, table.dtype if table.dtype.is_floating_point() else np.float64)
    return Table([b.Where(b.Equal(x, float(model.from_value)), float(model.to_value), x)])


@op("skl2onnx.WOETransformer")
def woe_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    if not hasattr(model, "intervals_"):
        raise Refusal("it is not fitted")
    x, blocks = table.matrix(b, table.dtype), []
    for place, (intervals, weights) in enumerate(
        zip(model.intervals_, model.weights_, strict=True)
    ):
        y = x[:, place : place + 1]
        if intervals is not None:
            is_inside = b.concat([_is_inside(b, y, *interval) for interval in intervals], 1)
            y = b.cast(is_inside, x.dtype) * b.const(np.array(weights).astype(x.dtype.numpy()))
        blocks.append(y if model.onehot else row_sum(b, y))
    return Table(blocks)


def _is_inside(b: Builder, x: Val, low: float, high: float, has_low: bool, has_high: bool) -> Val:
    x = x if x.dtype.is_floating_point() else b.cast(x, np.float64)
    return (x >= low if has_low else x > low) & (x <= high if has_high else x < high)


@op("skl2onnx.TraceableCountVectorizer", "skl2onnx.TraceableTfidfVectorizer")
def traceable_vectorizer(b: Builder, model: Any, *, table: Table, op_type: str) -> Table:
    """Its terms are tuples of words, where scikit-learn joins them with spaces."""
    if not hasattr(model, "vocabulary_"):
        raise Refusal("it is not fitted")
    usual = copy(model)
    if model.analyzer == "word":
        if model.ngram_range[1] > 1 and any(" " in "".join(term) for term in model.vocabulary_):
            raise Refusal("its n-grams hold words with spaces in them")
        usual.vocabulary_ = {" ".join(term): place for term, place in model.vocabulary_.items()}
    return vectorizer(b, usual, table=table, op_type=op_type.removeprefix("skl2onnx.Traceable"))

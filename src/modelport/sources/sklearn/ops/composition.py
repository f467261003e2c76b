"""Pipelines, unions, searches and the other estimators that pass their input on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, listing
from modelport.ir import DOUBLE, Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.features import column_parts, is_skipped
from modelport.sources.sklearn.ops.functions import applied
from modelport.sources.sklearn.ops.scaling import INVERSES, floats
from modelport.sources.sklearn.steps import Member, op
from modelport.tabular.heads import Prediction
from modelport.tabular.table import Table

Result = Table | Prediction


def _delegated(b: Builder, inner: Any, table: Table, transforming: bool) -> Result:
    return steps.transform(b, inner, table) if transforming else steps.predict(b, inner, table)


@op("Pipeline")
def pipeline(b: Builder, model: Any, *, table: Table, transforming: bool) -> Any:
    result: Any = table
    for place, (name, step) in enumerate(model.steps, 1):
        if not is_skipped(step):
            result = steps.attempt(b, step, result, name, transforming or place < len(model.steps))
    return b.poison if result is None else result


def _side_by_side(
    b: Builder, members: Sequence[Member], weights: Mapping[str, Any] | None
) -> Table:
    """The outputs of transformers. One that is a string passes its input through."""
    outputs = iter(steps.transform_all(b, [m for m in members if not is_skipped(m[0])]))
    tables = []
    for member, table, name in members:
        table = table if is_skipped(member) else next(outputs)
        if weights and weights.get(name) is not None and table.blocks:
            table = replace(table, blocks=[floats(b, table) * float(weights[name])])
        tables.append(table)
    return Table([]).beside(*tables)


@op("FeatureUnion")
def feature_union(b: Builder, model: Any, *, table: Table) -> Table:
    parts = [(name, part) for name, part in model.transformer_list if part != "drop"]
    shared = replace(table, is_shared=table.is_shared or len(parts) > 1)
    members = [(part, shared, name) for name, part in parts]
    return _side_by_side(b, members, model.transformer_weights)


@op("ColumnTransformer")
def column_transformer(b: Builder, model: Any, *, table: Table) -> Table:
    names = list(getattr(model, "feature_names_in_", ()))
    places = {name: place for place, name in enumerate(table.names or ())}
    by_name = bool(places) and set(places) <= set(names)
    members = []
    for name, part, columns in column_parts(model):
        if by_name and (missing := [names[i] for i in columns if names[i] not in places]):
            raise Refusal(f"its part '{name}' needs the columns {listing(missing)}")
        chosen = table.select(b, [places[names[i]] for i in columns] if by_name else columns)
        members.append((part, replace(chosen, is_array=False), name))
    joined = _side_by_side(b, members, model.transformer_weights)
    return replace(joined, is_sparse=model.sparse_output_)


@op("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
def search(b: Builder, model: Any, *, table: Table, transforming: bool) -> Result:
    if not hasattr(model, "best_estimator_"):
        raise Refusal("it was fitted with refit=False, so it holds no model")
    return _delegated(b, model.best_estimator_, table, transforming)


@op("FrozenEstimator")
def frozen(b: Builder, model: Any, *, table: Table, transforming: bool) -> Result:
    return _delegated(b, model.estimator, table, transforming)


@op("SelfTrainingClassifier", "RANSACRegressor")
def refitted(b: Builder, model: Any, *, table: Table) -> Prediction:
    return steps.predict(b, model.estimator_, table)


@op("SelectKBest", "SelectPercentile", "SelectFdr", "SelectFpr", "SelectFwe", "SelectFromModel")
@op("GenericUnivariateSelect", "VarianceThreshold", "SequentialFeatureSelector", "RFE", "RFECV")
def selector(b: Builder, model: Any, *, table: Table, transforming: bool) -> Result:
    chosen = replace(table.select(b, np.flatnonzero(model.get_support())), is_array=False)
    return chosen if transforming else steps.predict(b, model.estimator_, chosen)


@op("TransformedTargetRegressor")
def transformed_target(b: Builder, model: Any, *, table: Table) -> Val:
    y = steps.response(b, steps.predict(b, model.regressor_, table), "predict")
    return _undone(b, model.transformer_, b.cast(y, DOUBLE))


def _undone(b: Builder, transformer: Any, y: Val) -> Val:
    kind = type(transformer)
    name = kind.__name__ if kind.__module__.startswith("sklearn.") else ""
    if name == "Pipeline":
        for _, step in reversed(transformer.steps):
            y = y if is_skipped(step) else _undone(b, step, y)
        return y
    if name == "FunctionTransformer":
        made_up = np.linspace(0.1, 3, 16 * y.size(1)).reshape(16, -1)
        return applied(b, transformer, Table([y]), lambda _: made_up, inverse=True).matrix(b)
    if name not in INVERSES:
        raise Refusal(f"the inverse of {kind.__name__} is not supported")
    return INVERSES[name](b, transformer, y)

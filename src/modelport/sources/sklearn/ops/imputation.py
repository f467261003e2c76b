"""Imputers."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, STRING, Builder, Val
from modelport.sources.sklearn import steps
from modelport.sources.sklearn.distances import nan_euclidean
from modelport.sources.sklearn.ops.neighbors import weights_of
from modelport.sources.sklearn.ops.scaling import floats
from modelport.sources.sklearn.steps import not_callable, op
from modelport.tabular.encoders import find_gaps
from modelport.tabular.missing import EMPTY, IS_FILLED, is_missing, is_na, spelled
from modelport.tabular.numerics import fail_where, nonzero, row_any, row_sum
from modelport.tabular.retyping import allow_gaps
from modelport.tabular.table import EVIDENCE, SEEN, Table


def _gaps(b: Builder, x: Val, marker: Any) -> Val:
    """Where `x` holds the value that stands for a missing one."""
    if x.dtype == STRING and (is_missing(marker) or isinstance(marker, str)):
        return find_gaps(b, x, [np.nan, None] if is_na(marker) else [marker])
    if x.dtype == STRING or isinstance(marker, str):
        return b.full(b.shape(x), False)
    if is_missing(marker):
        allow_gaps(x)
    x = x if x.dtype.is_floating_point() else b.cast(x, DOUBLE)
    return b.IsNaN(x) if is_missing(marker) else b.Equal(x, float(marker))


def _indicator(b: Builder, model: Any, table: Table, marker: Any) -> list[Val]:
    if model is None:
        return []
    gaps = b.concat([_gaps(b, block, marker) for block in table.blocks], 1)
    return list(Table([gaps]).select(b, model.features_).blocks)


@op("MissingIndicator")
def missing_indicator(b: Builder, model: Any, *, table: Table) -> Table:
    blocks = _indicator(b, model, table, model.missing_values)
    others = np.setdiff1d(np.arange(table.width), model.features_)
    if model.error_on_new and blocks and len(others):
        new = [_gaps(b, x, model.missing_values) for x in table.select(b, others).blocks]
        is_new = row_any(b, b.concat(new, 1))
        blocks = [fail_where(b, b.cast(blocks[0], np.int64), is_new, "new_gap") > 0]
    return Table(blocks, is_sparse=model.sparse is True or table.is_sparse)


@op("SimpleImputer")
def simple_imputer(b: Builder, model: Any, *, table: Table) -> Table:
    fills = model.statistics_.tolist()
    kept = [i for i, fill in enumerate(fills) if model.keep_empty_features or fill == fill]
    is_whole = model.strategy in ("constant", "most_frequent") and model._fit_dtype.kind in "iubO"
    source = table if is_whole or table.dtype == STRING else Table([floats(b, table)])
    blocks, start = [], 0
    for x in source.select(b, kept).blocks:
        own, start = kept[start : start + x.size(1)], start + x.size(1)
        blocks.append(_filled(b, model, x, [fills[i] for i in own], table.title(own[0])))
    blocks += _indicator(b, model.indicator_, table, model.missing_values)
    return Table(blocks, is_sparse=table.is_sparse, stores_zeros=0 in fills)


def _filled(b: Builder, model: Any, x: Val, fills: list[Any], title: str) -> Val:
    if x.dtype != STRING and not x.dtype.is_floating_point() and is_missing(model.missing_values):
        if not any(isinstance(fill, str) for fill in fills):
            allow_gaps(x)
        return x
    fills = [spelled(fill) if is_missing(fill) and x.dtype == STRING else fill for fill in fills]
    if any(isinstance(fill, str) != (x.dtype == STRING) for fill in fills):
        why = EVIDENCE.of(x.value)
        raise Refusal(
            f"it would mix text and numbers in {title}{why}, which one tensor cannot hold"
        )
    values = np.array(fills, object if x.dtype == STRING else getattr(model, "_fill_dtype", None))
    written = [EMPTY if fill == "" else fill for fill in values.tolist()]
    y = b.Where(_gaps(b, x, model.missing_values), b.const(written, x.dtype), x)
    if x.dtype == STRING or not (model.missing_values is None or is_na(model.missing_values)):
        IS_FILLED.set(y.value, True)
    if SEEN.is_set(x.value):
        SEEN.set(y.value, np.vstack([SEEN.of(x.value), values]))
    return y


@op("KNNImputer")
def knn_imputer(b: Builder, model: Any, *, table: Table) -> Table:
    not_callable("metric", model.metric)
    x = table.matrix(b)
    is_gap, is_known = _gaps(b, x, model.missing_values), ~model._mask_fit_X
    gaps = nan_euclidean(b, b.Where(is_gap, np.nan, x), np.where(is_known, model._fit_X, np.nan))
    donors = np.where(is_known, model._fit_X, 0).T.astype(float)
    means = b.const(donors.sum(1) / is_known.sum(0).clip(1))
    barred, values = b.const(np.where(is_known.T, 0, np.inf)), b.const(donors)
    count = min(model.n_neighbors, len(is_known))

    def estimate(column: Val) -> tuple[None, list[Val], list[Val]]:
        near, indices = b.node("TopK", gaps + barred[column], [count], outputs=2, axis=1, largest=0)
        weights = weights_of(b, model.weights, near, near < np.inf)
        total = row_sum(b, weights)
        mean = row_sum(b, b.Gather(values[column], indices) * weights) / nonzero(b, total)
        return None, [], [b.squeeze(b.Where(total > 0, mean, means[column]), [1])]

    [estimates] = b.loop(estimate, trips=x.size(1))
    y = b.Where(is_gap, b.declare(b.transpose(estimates, [1, 0]), None, x.dims), x)
    if model.keep_empty_features:
        filled = Table([b.Where(model._valid_mask, y, 0)])
    else:
        filled = Table([y]).select(b, np.flatnonzero(model._valid_mask))
    return Table([*filled.blocks, *_indicator(b, model.indicator_, table, model.missing_values)])


@op("IterativeImputer")
def iterative_imputer(b: Builder, model: Any, *, table: Table) -> Table:
    if model.sample_posterior:
        raise Refusal("with sample_posterior=True, it draws from NumPy's random numbers")
    y = steps.transform(b, model.initial_imputer_, table).matrix(b)
    is_gap, is_empty = _gaps(b, table.matrix(b), model.missing_values), model._is_empty_feature
    if model.keep_empty_features:
        is_gap = is_gap & b.const(~is_empty)
    else:
        [is_gap] = Table([is_gap]).select(b, np.flatnonzero(~is_empty)).blocks
    for turn, (column, others, estimator) in enumerate(model.imputation_sequence_):
        result = steps.predict(b, estimator, Table([y]).select(b, others), str(turn))
        guess = b.cast(steps.response(b, result, "predict"), DOUBLE)
        limits = float(model._min_value[column]), float(model._max_value[column])
        guess = b.Clip(guess, *limits) if np.isfinite(limits).any() else guess
        y = b.Where(is_gap & b.const(np.arange(y.size(1)) == column), guess, y)
    return Table([y, *_indicator(b, model.indicator_, table, model.missing_values)])

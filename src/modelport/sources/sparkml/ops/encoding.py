"""Stages that turn a column's values into indices, indicators or other values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, INT64, STRING, Builder, Val
from modelport.sources.sparkml.columns import Column, Rows, nominal, vector
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.sql.values import BITS
from modelport.sources.sparkml.stages import doubles, op
from modelport.tabular.encoders import lookup, lookup_spelled, one_hot
from modelport.tabular.numerics import count_below
from modelport.tabular.predictor import output_count
from modelport.tabular.table import Table

_NULL_CATEGORY, _ALL_CATEGORIES = -1, 2**31 - 1


@op("StringIndexerModel")
def string_indexer(
    b: Builder, x: Column, *, stage: Stage, place: int, rows: Rows, handleInvalid: str
) -> Column:
    labels = list(stage.data["labelsArray"][place])
    codes = lookup_spelled(b, x.scalar(b, STRING), labels)
    is_unseen = codes < 0
    if handleInvalid == "keep":
        codes, labels = b.Where(is_unseen, len(labels), codes), [*labels, "__unknown"]
    codes = rows.handle(codes, is_unseen, handleInvalid, "unseen_label")
    return nominal(b, codes, len(labels), labels)


@op("IndexToString")
def index_to_string(b: Builder, x: Column, *, rows: Rows, labels: Sequence[str] = ()) -> Column:
    names = labels or x.labels
    if not names:
        raise Refusal("it has no labels, and its column comes from no StringIndexer")
    index = x.numbers(b)
    is_known = (index > -1) & (index < len(names))
    places = rows.fail(b.cast(b.Where(is_known, index, 0), INT64), ~is_known, "unseen_index")
    return Column(b.Gather(b.const(np.array(names, object)), places), labels=names)


@op("OneHotEncoderModel")
def one_hot_encoder(
    b: Builder,
    x: Column,
    *,
    stage: Stage,
    place: int,
    rows: Rows,
    handleInvalid: str,
    dropLast: bool,
) -> Column:
    count, index = output_count(stage.data["categorySizes"][place]), x.numbers(b)
    is_known = (index >= 0) & (index < count)
    codes = b.cast(b.Where(is_known, index, count), INT64)
    codes = rows.handle(codes, ~is_known, handleInvalid, "unseen_category")
    width = count + (handleInvalid == "keep") - dropLast
    slots = {label: i for i, label in enumerate((x.labels or ())[:width])}
    return Column(one_hot(b, codes, range(width), DOUBLE), is_vector=True, slots=slots)


@op("VectorIndexerModel")
def vector_indexer(
    b: Builder, x: Column, *, stage: Stage, rows: Rows, handleInvalid: str
) -> Column:
    table = Table([x.vector(b, stage.data["numFeatures"])])
    indexed, levels = {}, {}
    for feature, pairs in stage.data["categoryMaps"]:
        values, codes = zip(*pairs, strict=True)
        column = table.column(b, feature)
        found = lookup(b, column, values, codes, len(values))
        if x.is_sparse is not None and 0 not in values:  # Spark visits only what a vector stores
            found = b.Where(x.is_sparse & b.Equal(column, 0), 0, found)
        found = rows.handle(found, found >= len(values), handleInvalid, "unseen_category")
        indexed[feature] = b.cast(found, DOUBLE)
        if (count := len(values) + (handleInvalid == "keep")) != 2:  # two values are binary
            levels[feature] = count
    y = table.replaced(b, indexed).matrix(b)
    return Column(y, is_vector=True, levels=levels, slots=x.slots)


@op("TargetEncoderModel")
def target_encoder(
    b: Builder,
    x: Column,
    *,
    stage: Stage,
    place: int,
    rows: Rows,
    handleInvalid: str,
    targetType: str,
    smoothing: float,
) -> Column:
    [row] = (row for row in stage.table().to_pylist() if row["index"] == place)
    keys, counts, means = (np.array(row[key]) for key in ("categories", "counts", "stats"))
    means = means / counts if targetType == "binary" else means
    [overall] = means[keys == _ALL_CATEGORIES]
    weights = counts / (counts + smoothing)
    values = np.append(weights * means + (1 - weights) * overall, overall)
    codes = lookup(b, x.numbers(b), np.where(keys == _NULL_CATEGORY, np.nan, keys))
    y = b.Gather(b.const(values), codes)
    return Column(rows.handle(y, codes < 0, handleInvalid, "unseen_category"))


@op("Bucketizer")
def bucketizer(
    b: Builder,
    x: Column,
    *,
    place: int,
    rows: Rows,
    handleInvalid: str,
    splits: Sequence[Any] = (),
    splitsArray: Sequence[Any] = (),
) -> Column:
    edges, value = doubles(splitsArray[place] if splitsArray else splits), x.numbers(b)
    if 0 in edges[:-1] and x.scalar(b).dtype.is_floating_point():
        # Java's binary search puts -0.0 below 0.0.
        tiny = float(np.finfo(value.dtype.numpy()).tiny)
        value = b.Where(b.Equal(value, 0) & (1 / value < 0), -tiny, value)
    index, count = count_below(b, value, edges[None, 1:-1]), len(edges) - 1
    if np.isfinite(edges[[0, -1]]).any():
        index = rows.fail(index, (value < edges[0]) | (value > edges[-1]), "out_of_bounds")
    if handleInvalid == "keep":
        index = b.Where(b.IsNaN(value), count, index)
    return nominal(b, rows.handle(index, b.IsNaN(value), handleInvalid, "missing_value"), count)


@op("Binarizer")
def binarizer(
    b: Builder, x: Column, *, place: int, threshold: Any = 0.0, thresholds: Sequence[Any] = ()
) -> Column:
    y = b.cast(x.numbers(b) > float(thresholds[place] if thresholds else threshold), DOUBLE)
    return vector(y) if x.is_vector else Column(y)


@op("ImputerModel")
def imputer(b: Builder, x: Column, *, stage: Stage, missingValue: Any) -> Column:
    value, missing = x.numbers(b), float(missingValue)
    is_missing: Val = b.IsNaN(value) if np.isnan(missing) else b.Equal(value, missing)
    filled = b.Where(is_missing, float(stage.data[x.name]), value)
    is_whole = x.sql is not None and x.sql.kind in BITS
    return Column(b.cast(filled, INT64 if is_whole else x.scalar(b).dtype))

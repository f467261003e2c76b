"""How Spark's predictors decide, and the columns that they add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.special import expit
from modelport.sources.sparkml.columns import Column, Outcome, nominal, vector
from modelport.sources.sparkml.stages import doubles
from modelport.tabular import heads
from modelport.tabular.numerics import argmax


def classified(
    b: Builder,
    raw: Val,
    probabilities: Val | None = None,
    thresholds: Sequence[Any] = (),
    index: Val | None = None,
    **more: Column,
) -> Outcome:
    """Without an `index`, the largest probability over its threshold wins, or the largest `raw`."""
    count = raw.size(1)
    if index is None and thresholds and probabilities is not None:
        if len(thresholds) != count:
            raise Refusal(f"it has {len(thresholds)} thresholds for {count} classes")
        index = argmax(b, b.Where(probabilities > 0, probabilities / doubles(thresholds), 0))
    index = argmax(b, raw) if index is None else index
    result = heads.classify(b, range(count), probabilities=probabilities, index=index)
    columns = {"predictionCol": nominal(b, heads.as_columns(b, index), count), **more}
    columns["rawPredictionCol"] = vector(raw)
    if probabilities is not None:
        columns["probabilityCol"] = vector(probabilities)
    return Outcome(replace(result, scores=raw), columns)


def opposed(b: Builder, margin: Val) -> Val:
    """The raw prediction of a model with two classes."""
    return b.concat([-margin, margin], 1)


def first_and_rest(b: Builder, margin: Val) -> Val:
    """Two probabilities, of which Spark computes the first and takes the second as the rest."""
    first = expit(b, -margin)
    return b.concat([first, 1 - first], 1)


def regressed(b: Builder, value: Val, raw: Val | None = None, **more: Column) -> Outcome:
    return Outcome(heads.regress(b, value, raw), {"predictionCol": Column(value), **more})

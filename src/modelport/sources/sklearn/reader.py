"""Reads scikit-learn models into a program."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir import Builder
from modelport.ir.program import Program
from modelport.sources.sklearn import boosters, features, loading, ops, steps
from modelport.sources.sklearn.upgrades import release_behind
from modelport.tabular import heads, predictor
from modelport.tabular.builder import TabularBuilder
from modelport.tabular.inputs import declare_inputs
from modelport.tabular.table import Table

__all__ = ["ops", "read"]  # importing the first ones registers their operators


def read(source: Any, options: Options) -> Program:
    b = TabularBuilder(float32=options.float32)
    is_file = isinstance(source, Path)
    estimator, release = loading.load(source, options.trust) if is_file else (source, None)
    if reader := boosters.reader_of(estimator):
        model: Program = reader.read(estimator, options)
        return model
    with predictor.well_formed("scikit-learn"):
        known = features.features_of(estimator)
        sample = features.implied_sample(estimator) if options.sample is None else options.sample
    table = declare_inputs(b, known, sample)
    with suppress(steps.Abandoned):
        if hasattr(estimator, "predict") or not hasattr(estimator, "transform"):
            heads.declare_outputs(b, steps.predict(b, estimator, table), options)
        else:
            result = steps.transform(b, estimator, table)
            if type(estimator).__name__ == "LabelEncoder":  # it alone gives no matrix
                result = Table([heads.flat(b, result.blocks[0])])
            _declare_output(b, result, options)
    return note_release(b.finish(), "scikit-learn", release or release_behind(estimator))


def _declare_output(b: Builder, table: Table, options: Options) -> None:
    if options.zipmap or options.raw_scores:
        b.refuse("transformer", "--zipmap and --raw-scores have a meaning only for predictors")
    elif len({block.dtype.is_string() for block in table.blocks}) > 1:
        b.refuse("transformer", "its output mixes text and numbers, which one tensor cannot hold")
    elif not table.blocks:
        b.refuse("transformer", "its output has no columns")
    elif table.dtype.is_string() or len(table.blocks) == 1:
        heads.declare_output(b, b.concat(steps.texts(b, table), 1), "output")
    else:
        heads.declare_output(b, table.matrix(b, table.dtype), "output")

"""Reads scikit-learn models into a program."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modelport.core.errors import Refusal, no_such
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir import Builder, Val
from modelport.ir.program import Program
from modelport.sources.sklearn import boosters, examples, features, inner, loading, ops, steps
from modelport.sources.sklearn.builder import EstimatorBuilder
from modelport.sources.sklearn.upgrades import release_behind
from modelport.tabular import heads, predictor
from modelport.tabular.heads import Prediction
from modelport.tabular.inputs import Features, declare_inputs
from modelport.tabular.retyping import Retyped
from modelport.tabular.table import Table

__all__ = ["ops", "read"]  # importing the first ones registers their operators


def read(source: Any, options: Options) -> Program:
    is_file = isinstance(source, Path)
    estimator, release = loading.load(source, options.trust) if is_file else (source, None)
    if reader := boosters.reader_of(estimator):
        model: Program = reader.read(estimator, options)
        return model
    with predictor.well_formed("scikit-learn"):
        known = features.features_of(estimator)
        given = features.implied_sample(estimator) if options.sample is None else options.sample
    sample = known.load(given)
    while True:
        try:
            real = partial(examples.real_input, known, given, sample, options.sample is None)
            run = partial(_run, estimator, real) if options.trust or not is_file else None
            model = _built(
                EstimatorBuilder(float32=options.float32, run=run),
                estimator,
                known,
                sample,
                options,
            )
        except Retyped as retyped:
            with_gaps, dates = known.with_gaps | retyped.with_gaps, known.dates | retyped.dates
            known = replace(known, with_gaps=with_gaps, dates=dates)
        else:
            return note_release(model, "scikit-learn", release or release_behind(estimator))


def _run(estimator: Any, real_input: Callable[[], Any]) -> Any:
    return inner.main_method(estimator)(real_input())


def _built(
    b: EstimatorBuilder, estimator: Any, known: Features, sample: Any, options: Options
) -> Program:
    table = declare_inputs(b, known, sample)
    result: Table | Prediction | None = None
    with suppress(steps.Abandoned):
        if hasattr(estimator, "predict") or not hasattr(estimator, "transform"):
            result = steps.predict(b, estimator, table)
        else:
            result = steps.transform(b, estimator, table)
            if type(estimator).__name__ == "LabelEncoder":  # it alone gives no matrix
                result = Table([heads.flat(b, result.blocks[0])])
    if isinstance(result, Table) and (options.zipmap or options.raw_scores):
        b.refuse("transformer", "--zipmap and --raw-scores have a meaning only for predictors")
    elif options.outputs:
        _declare_chosen(b, estimator, result, options)
    elif isinstance(result, Prediction):
        heads.declare_outputs(b, result, options)
    elif result is not None:
        heads.declare_output(b, _joined(b, result), "output")
    return b.finish()


def _declare_chosen(
    b: EstimatorBuilder, estimator: Any, result: Table | Prediction | None, options: Options
) -> None:
    """The estimator's own outputs and those of its steps. A step that follows may be refused."""
    paths = inner.steps_in(estimator)
    own, chosen = _outputs_of(b, result, options), {}
    for name in options.outputs:
        outputs, wanted = own, name
        if name not in own and (found := inner.locate(name, paths)):
            outputs = _outputs_of(b, b.results.get(found[0]), replace(options, zipmap=False))
            wanted = found[1] or next(iter(outputs), "")
        if not outputs:
            return  # it was refused
        if wanted not in outputs:
            raise no_such("output", name, [*own, *paths] if outputs is own else outputs)
        chosen[name] = outputs[wanted]
    b.forget_refusals()
    heads.declare_chosen(b, chosen, result if isinstance(result, Prediction) else None)


def _outputs_of(b: Builder, result: Table | Prediction | None, options: Options) -> heads.Further:
    if isinstance(result, Table):
        return {"output": lambda: _joined(b, result), **result.further}
    return {} if result is None else heads.outputs_of(b, result, options)


def _joined(b: Builder, table: Table) -> Val:
    if len({block.dtype.is_string() for block in table.blocks}) > 1:
        why = "its output mixes text and numbers, which one tensor cannot hold"
        return b.refuse("transformer", why)
    if not table.blocks:
        return b.refuse("transformer", "its output has no columns")
    if table.dtype.is_string() or len(table.blocks) == 1:
        return b.concat(steps.texts(b, table), 1)
    try:
        return table.matrix(b, table.dtype)
    except Refusal as refusal:
        return b.refuse("transformer", str(refusal))

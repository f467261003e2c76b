"""Runs the stages that the outputs need, over a frame of named columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelport.core.errors import ModelportError, Refusal, no_such
from modelport.core.options import Options
from modelport.ir import Builder, Val
from modelport.ir.program import Program
from modelport.sources.sparkml.columns import Column, Outcome, Rows
from modelport.sources.sparkml.inputs import raw_columns
from modelport.sources.sparkml.ops import sql
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.stages import STAGES, Step, steps_of
from modelport.tabular import heads, text
from modelport.tabular.builder import TabularBuilder
from modelport.tabular.heads import Prediction

_READS_TEXT = ("StringIndexerModel", "Tokenizer", "RegexTokenizer")


def build(stages: Sequence[Stage], options: Options) -> Program:
    b = TabularBuilder(float32=options.float32)
    rows = Rows(b)
    # Such a stage may change any column, so nothing can be said about those after it.
    if unknown := [stage for stage in stages if STAGES.find(stage.kind) is None]:
        for stage in unknown:
            with b.layer(stage.uid):
                Step(stage, [], {}).apply(b, [], rows)
        return b.finish()
    if (steps := _steps(b, stages)) is None:
        return b.finish()
    ending = [] if options.outputs else _ending(steps)
    if not ending and (options.zipmap or options.raw_scores):
        raise ModelportError("--zipmap and --raw-scores are for the outputs of a final predictor")
    wanted = [] if ending else options.outputs or _unread(steps)
    made = [name for step in steps for name in step.outputs.values()]
    for name in wanted:
        if name not in made:
            raise no_such("column", name, made)
    steps, raw = _needed(steps, wanted, ending)
    numeric = {name for s in steps if s.stage.kind not in _READS_TEXT for name in s.inputs}
    numeric -= {name for step in steps for name in step.texts}
    frame = raw_columns(b, raw, set(raw) - numeric, options.sample)
    results = [_run(b, step, frame, rows, numeric) for step in steps]
    if any(isinstance(result, Val) for result in results):
        return b.finish()
    if ending:
        outcome, last = results[steps.index(ending[0])], results[-1]
        assert isinstance(outcome, Outcome)
        prediction = outcome.prediction
        if isinstance(last, Column) and len(ending) > 1:
            prediction = _renamed(b, prediction, last)
        heads.declare_outputs(b, _remaining(prediction, rows), options)
    for name in wanted:
        title = "output" if len(wanted) == 1 and not options.outputs else name
        heads.declare_output(b, rows.remaining(_output(b, frame[name])), title)
    return b.finish()


def _steps(b: Builder, stages: Sequence[Stage]) -> list[Step] | None:
    """The steps of all stages, or None if some SQL is refused."""
    usual = [steps_of(stage) for stage in stages]
    names = (name for own in usual for s in own for name in (*s.inputs, *s.outputs.values()))
    spellings, steps, is_refused = {name.lower(): name for name in names}, [], False
    for stage, own in zip(stages, usual, strict=True):
        try:
            steps += sql.steps_of(stage, spellings) if stage.kind == sql.KIND else own
        except Refusal as refusal:
            with b.layer(stage.uid):
                b.refuse(stage.kind, str(refusal))
            is_refused = True
    return None if is_refused else steps


def _ending(steps: Sequence[Step]) -> list[Step]:
    """The final predictor, and the stage that names its labels, if the pipeline ends so."""
    if steps and "predictionCol" in steps[-1].stage.params:
        return [steps[-1]]
    if steps and steps[-1].stage.kind == "IndexToString":
        for step in steps:
            if [step.outputs.get("predictionCol")] == steps[-1].inputs:
                return [step, steps[-1]]
    return []


def _labels(steps: Sequence[Step]) -> set[str]:
    return {step.stage.params.get("labelCol", "") for step in steps}


def _unread(steps: Sequence[Step]) -> list[str]:
    """The columns that no later stage reads, without the labels of training."""
    unread: dict[str, None] = {}
    for step in steps:
        for name in step.inputs:
            unread.pop(name, None)
        if name := step.outputs.get("outputCol") or step.outputs.get("predictionCol", ""):
            unread[name] = None
    return [name for name in unread if name not in _labels(steps)]


def _needed(
    steps: Sequence[Step], wanted: Sequence[str], ending: Sequence[Step]
) -> tuple[list[Step], list[str]]:
    """The steps that compute what is wanted or drop rows, and the raw columns that they read."""
    needed, labels, kept = set(wanted), _labels(steps), []
    for step in reversed(steps):
        made = set(step.outputs.values())
        drops_rows = step.stage.params.get("handleInvalid") == "skip" and not made & labels
        if made & needed or drops_rows or step.drops_rows or step in ending:
            needed = needed - made | set(step.inputs)
            kept.append(step)
    kept.reverse()
    return kept, list(dict.fromkeys(n for step in kept for n in step.inputs if n in needed))


def _run(
    b: Builder, step: Step, frame: dict[str, Column], rows: Rows, numeric: set[str]
) -> Column | Outcome | Val:
    """Add a step's columns to the frame. If it is refused, the result is the poison."""
    result: Column | Outcome | Val = b.poison
    if all(name in frame for name in step.inputs):
        if step.stage.kind == "StringIndexerModel" and step.inputs[0] in numeric:
            frame[step.inputs[0]].scalar(b)  # another stage shows that it is no text
        with b.layer(step.stage.uid):
            result = step.apply(b, [frame[name] for name in step.inputs], rows)
    if isinstance(result, Val):
        if result.is_poisoned:
            return result
        result = Column(result, is_vector=True)
    columns = result.columns if isinstance(result, Outcome) else {"outputCol": result}
    for key, name in step.outputs.items():
        if key in columns:
            frame[name] = replace(columns[key], name=name)
    return result


def _renamed(b: Builder, prediction: Prediction, names: Column) -> Prediction:
    label = heads.flat(b, names.scalar(b))
    if prediction.classes is None or names.labels is None:
        return replace(prediction, value=label)
    return replace(prediction, value=label, classes=names.labels[: len(prediction.classes)])


def _remaining(prediction: Prediction, rows: Rows) -> Prediction:
    parts = ("value", "probabilities", "scores", "distances")
    kept: dict[str, Any] = {p: rows.remaining(y) for p in parts if (y := getattr(prediction, p))}
    return replace(prediction, **kept)


def _output(b: Builder, column: Column) -> Val:
    x = column.scalar(b)
    if column.present is not None:
        return text.without(b, x, ~column.present)
    return x if column.is_vector else heads.flat(b, x)

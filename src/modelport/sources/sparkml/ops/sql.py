"""SQLTransformer: a step for its condition, and one for each column that it computes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, STRING, Builder, Val
from modelport.sources.sparkml.columns import Column, Rows
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.sql import expressions
from modelport.sources.sparkml.sql.expressions import Expression, Name
from modelport.sources.sparkml.sql.parsing import parse
from modelport.sources.sparkml.sql.values import BITS, Session, Value, holds
from modelport.sources.sparkml.stages import Step, op
from modelport.tabular.encoders import find_gaps
from modelport.tabular.missing import NONE

KIND = "SQLTransformer"


def steps_of(stage: Stage, spellings: dict[str, str]) -> list[Step]:
    query = parse(stage.params["statement"], spellings)
    every = [*query.columns.values(), *filter(None, [query.condition])]
    texts = {name for each in every for name in expressions.text_columns(each)}
    with_nan = {name for each in every for name in expressions.columns_with_nan(each)}

    def step(expression: Expression, name: str | None) -> Step:
        context = {
            "expression": expression,
            "with_nan": with_nan,
            "texts": texts,
            "filters": not name,
        }
        inputs, outputs = expressions.columns_in(expression), {"outputCol": name} if name else {}
        return Step(stage, inputs, outputs, context=context, texts=texts, drops_rows=not name)

    steps = [] if query.condition is None else [step(query.condition, None)]
    renamings: list[Step] = []
    new: set[str] = set()
    for name, expression in query.columns.items():
        read = expressions.columns_in(expression)
        # Spark takes a name for an earlier result only if the frame has no such column.
        if not query.keeps_all and (unclear := new.intersection(read)):
            raise Refusal(
                f"in its SQL, {quoted(min(unclear))} may be a result or a column of the frame. "
                "Select * too, or use two stages"
            )
        if name in read:  # the other expressions still read the old column
            steps.append(step(expression, f"{stage.uid}/{name}"))
            renamings.append(step(Name(f"{stage.uid}/{name}"), name))
        else:
            steps.append(step(expression, name))
            new.add(name)
    return steps + renamings


@op(KIND, harmless=["statement"])
def sql_transformer(
    b: Builder,
    *columns: Column,
    stage: Stage,
    rows: Rows,
    expression: Expression,
    with_nan: Collection[str],
    texts: Collection[str],
    filters: bool,
) -> Column:
    for column in columns:
        column.scalar(b, STRING if column.name in texts else DOUBLE)
    if isinstance(expression, Name) and not filters:
        return columns[0]
    s = Session(b, is_ansi=int(stage.metadata["sparkVersion"].partition(".")[0]) >= 4)
    b.note(
        f"SQL is computed {'in' if s.is_ansi else 'without'} ANSI mode, as its Spark's default is."
    )
    given = {column.name: _value(b, column, column.name in with_nan) for column in columns}
    value = expressions.evaluate(s, expression, given)
    x = holds(value) if filters else _with_nulls(s, value)
    if x.rank < 2:
        x = b.Expand(x, b.vector(rows.count(), 1))
    if value.fails is not None:
        # Each row takes its own first column, unless it fails.
        first = rows.fail(b.full(b.shape(x), 0, INT64), value.fails, "arithmetic_error")
        x = b.declare(b.GatherElements(x, first, axis=1), shape=x.dims)
    if filters:
        return Column(rows.handle(x, ~x, "skip", "condition"))
    precision = value.precision if value.kind == "decimal" else 0  # a column is no literal
    return Column(x, sql=replace(value, precision=precision))


def _value(b: Builder, column: Column, has_nan: bool) -> Value:
    x = column.scalar(b)
    if column.is_vector or column.present is not None:
        raise Refusal(f"it computes with {quoted(column.name)}, which holds no single values")
    if column.sql is not None:
        return column.sql
    if x.dtype == STRING:
        return Value(x, "string", find_gaps(b, x, [None, np.nan]))
    if x.dtype == BOOL:
        return Value(x, "boolean")
    if x.dtype.is_integer():
        bits = x.dtype.bitwidth + (not x.dtype.is_signed())
        return Value(b.cast(x, INT64), next((k for k in BITS if BITS[k] >= bits), "bigint"))
    kind = "float" if x.dtype == FLOAT else "double"
    if has_nan or column.levels:
        return Value(x, kind, may_be_nan=has_nan)
    b.note("In SQL, NaN stands for null, except in a column that is given to isnan or nanvl.")
    return Value(x, kind, b.IsNaN(x))


def _with_nulls(s: Session, value: Value) -> Val:
    """The value as other stages take it, where a null number is NaN."""
    if value.kind == "decimal" or (
        value.null is not None and value.kind not in ("float", "string")
    ):
        value = s.widened(value, "double")
    if value.null is None:
        return value.x
    return s.b.Where(value.null, NONE if value.kind == "string" else np.nan, value.x)

"""Stages that put columns together into a vector, or take slots out of one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, INT64, Builder
from modelport.sources.sparkml.columns import Column, Rows, vector
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.stages import op
from modelport.tabular.encoders import one_hot
from modelport.tabular.numerics import row_any, row_sum
from modelport.tabular.predictor import output_count
from modelport.tabular.table import Table


@op("VectorAssembler")
def assembler(b: Builder, *columns: Column, rows: Rows, handleInvalid: str) -> Column:
    parts = [column.numbers(b) for column in columns]
    joined = Column(is_vector=True)
    start, checked = 0, []
    for column, part in zip(columns, parts, strict=True):
        joined.levels |= {start + slot: count for slot, count in column.levels.items()}
        if column.is_vector:
            joined.slots |= {f"{column.name}_{name}": start + i for name, i in column.slots.items()}
        else:
            joined.slots[column.name] = start
            # Spark does not look inside vectors, and only floats can be NaN.
            if column.scalar(b).dtype.is_floating_point() and not column.levels:
                checked.append(part)
        start += part.size(1)
    y = b.concat(parts, 1)
    joined.is_sparse = (row_sum(b, b.cast(~b.Equal(y, 0), INT64)) + 1) * 3 < 2 * start
    if checked and handleInvalid != "keep":
        scalars = y if len(checked) == len(parts) else b.concat(checked, 1)
        y = rows.handle(y, row_any(b, b.IsNaN(scalars)), handleInvalid, "missing_value")
    joined.value = y
    return joined


@op("VectorSizeHint", harmless=["handleInvalid"])
def size_hint(b: Builder, x: Column, *, size: int) -> Column:
    return Column(x.vector(b, size), is_vector=True, levels=x.levels, slots=x.slots)


def _selected(b: Builder, x: Column, indices: Sequence[int]) -> Column:
    places = {old: new for new, old in enumerate(indices)}
    return Column(
        Table([x.vector(b)]).select(b, indices).matrix(b),
        is_vector=True,
        levels={places[slot]: count for slot, count in x.levels.items() if slot in places},
        slots={name: places[slot] for name, slot in x.slots.items() if slot in places},
    )


@op("VectorSlicer")
def slicer(
    b: Builder, x: Column, *, indices: Sequence[int] = (), names: Sequence[str] = ()
) -> Column:
    for name in names:
        if name not in x.slots:
            raise Refusal(f"the saved model does not say which slot is named {quoted(name)}")
    return _selected(b, x, [*indices, *(x.slots[name] for name in names)])


@op("ChiSqSelectorModel", "UnivariateFeatureSelectorModel", "VarianceThresholdSelectorModel")
def selector(b: Builder, x: Column, *, stage: Stage) -> Column:
    return _selected(b, x, sorted(stage.data["selectedFeatures"]))


@op("Interaction")
def interaction(b: Builder, *columns: Column, rows: Rows) -> Column:
    factors = []
    for column in columns:
        table, encoded = Table([column.numbers(b)]), {}
        for slot, count in column.levels.items():
            if count > 1:
                index = table.column(b, slot)
                hot = one_hot(b, b.cast(index, INT64), np.arange(count), DOUBLE)
                encoded[slot] = rows.fail(hot, index >= count, "unseen_category")
        factors.append(table.replaced(b, encoded).matrix(b))
    output_count(math.prod(factor.size(1) for factor in factors))
    product = factors.pop()
    for factor in reversed(factors):
        outer = b.unsqueeze(factor, [2]) * b.unsqueeze(product, [1])
        product = b.Flatten(outer, axis=1)
    return vector(product)

"""A sparse matrix times weights, as a sum of the rows of weights that its entries name."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from modelport.ir import Array, Builder, Val
from modelport.passes.matching import number
from modelport.passes.sparsity.blocks import PADDING, Entries, Matrix
from modelport.passes.sparsity.origins import mapped
from modelport.tabular.linear import Linear
from modelport.tabular.numerics import row_sum

MAX_OUTPUTS_AT_ONCE = 8  # with more, the gathered weights would outgrow the tokens
MIN_THINNED = 2**14  # rows of weights


def product(b: Builder, x: Matrix, weights: Array, bias: Array | None) -> Val:
    """`x @ weights + bias`."""
    offsets = np.zeros(weights.shape[1], weights.dtype) + (0 if bias is None else bias)
    dense, parts = [], []
    for block, span in x.spans():
        if isinstance(block, Val):
            dense.append((block, weights[span]))
            continue
        if (moved := np.flatnonzero(block.background)).size:
            offsets += block.background[moved] @ weights[span][moved]
        parts.append(_gathered(b, block, weights[span]))
    at_once = len(parts) > 2 and len(offsets) <= MAX_OUTPUTS_AT_ONCE
    total: Val = b.Sum(*parts) if at_once else reduce(b.Add, parts)
    if total.rank == 3:
        total = b.squeeze(total, [1])
    if not dense:
        return total + b.parameter(b.scoped("bias"), offsets) if offsets.any() else total
    columns, rows = zip(*dense, strict=True)
    return Linear(np.concatenate(rows).T, offsets).scores(b, b.concat(columns, 1)) + total


def _gathered(b: Builder, block: Entries, weights: Array) -> Val:
    """The block's share, as `[N, 1, outputs]`, or as `[N, 1]` for one output."""
    if block.occurrences:  # adding a weight once for each spares the counting
        block = replace(block, columns=block.occurrences, values=b.const(1, block.values.dtype))
    outputs, is_single = weights.shape[1], block.columns.dims[1] == 1
    is_plain = is_single and number(block.values) == 1 and not block.background.any()
    columns, factors = block.columns, block.values if is_plain else block.excess(b)
    # Hashing leaves most columns without a weight.
    used = np.flatnonzero(weights.any(1))
    if len(weights) >= max(MIN_THINNED, 4 * len(used)) and used.size:
        places = {column: place for place, column in enumerate(used.tolist())}
        columns, weights = mapped(b, columns, places, PADDING), weights[used]
    padded = np.pad(weights, [(0, 1), (0, 0)])
    table = b.parameter(b.scoped("weight"), padded.ravel() if outputs == 1 else padded.copy("C"))
    if is_plain:
        return b.Gather(table, columns)
    if outputs == 1:
        terms = b.Gather(table, columns) * factors
        return terms if is_single else row_sum(b, terms)
    if is_single:
        return b.Gather(table, columns) * b.unsqueeze(factors, [2])

    def weighted(part: Entries) -> Val:
        return b.unsqueeze(part.values, [1]) @ b.Gather(table, part.columns)

    whole = replace(block, columns=columns, values=factors)
    if outputs <= MAX_OUTPUTS_AT_ONCE:
        return weighted(whole)
    y = Matrix([whole]).in_chunks(
        b, b.dim(columns, 1) * outputs, lambda rows: b.squeeze(weighted(rows.entries[0]), [1])
    )
    return b.unsqueeze(y, [1])

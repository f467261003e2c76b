"""The entries of the matrices that `tabular` makes: counts, scattered values and one-hot codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.ir import INT64, Array, Builder, Node, Val
from modelport.ir.schemas import ML
from modelport.ops.lookup import label_table
from modelport.passes.matching import made_by
from modelport.passes.sparsity import blocks
from modelport.passes.sparsity.blocks import PADDING, Entries, Matrix
from modelport.tabular.numerics import unchecked


def entries_of(b: Builder, node: Node) -> Matrix | None:
    y, occurrences = node.outputs[0], None
    if node.op_type == "Equal":
        columns = _hot_column(b, node.inputs[0], node.inputs[1].require_const("the codes"))
        if columns is None:
            return None
        values = b.const(True)
    elif y.size(1) <= blocks.WIDE:
        return None
    elif node.op_type == "TfIdfVectorizer":
        occurrences = _term_columns(b, node.inputs[0], node.attrs)
        columns, counts = _merged(b, occurrences)
        values = b.cast(counts, y.dtype)
    elif node.attrs.get("reduction") == "add":
        columns, values = _merged(b, *node.inputs[1:])
    else:
        columns, values = node.inputs[1:]
    zeros = np.zeros(y.size(1), y.dtype.numpy())
    return Matrix([Entries(columns, values, zeros, len(zeros) > blocks.WIDE, occurrences)])


def mapped(b: Builder, x: Val, table: dict[Any, int], default: int) -> Val:
    keys = "keys_int64s" if x.dtype == INT64 else "keys_strings"
    attrs = {keys: list(table), "values_int64s": list(table.values()), "default_int64": default}
    return b.emit("LabelEncoder", [x], attrs, domain=ML)[0]


def _hot_column(b: Builder, codes: Val, wanted: Array) -> Val | None:
    """The place of each code among the wanted ones."""
    if codes.dims[1:] != (1,) or not 0 < len(wanted) == len(np.unique(wanted)):
        return None
    top = int(wanted.max())
    if wanted.min() < 0 or top > 2 * len(wanted):
        return None
    encoder = made_by(unchecked(codes), f"{ML}::LabelEncoder")
    possible = np.concatenate(label_table(encoder.attrs)[1:]) if encoder else None
    if possible is None or possible.min() < PADDING or possible.max() > top:
        codes = b.Where((codes > PADDING) & (codes < top + 1), codes, PADDING)
    if np.array_equal(wanted, np.arange(top + 1)):
        return codes
    places = np.full(top + 2, PADDING)
    places[wanted] = np.arange(len(wanted))
    return b.Gather(places, codes)


def _term_columns(b: Builder, tokens: Val, attrs: dict[str, Any]) -> Val:
    """The column of every run of tokens that is a term, in no order and with repeats.

    Words get numbers, and each longer run is looked up by the numbers of its start and last word.
    """
    pool, columns = attrs["pool_strings"], iter(attrs["ngram_indexes"])
    ends = [*attrs["ngram_counts"], len(pool)]
    terms = {
        tuple(pool[place : place + length]): next(columns)
        for length in range(1, len(ends))
        for place in range(ends[length - 1], ends[length], length)
    }
    longest = attrs["max_gram_length"]
    if longest == 1:
        return mapped(b, tokens, {word: column for (word,), column in terms.items()}, PADDING)
    words = {word: number for number, word in enumerate(dict.fromkeys(pool), 1)}
    numbers: dict[tuple[str, ...], int] = {(word,): number for word, number in words.items()}
    runs = word_numbers = mapped(b, tokens, words, 0)
    base, found = len(words) + 1, []
    for length in range(1, longest + 1):
        if length > 1:
            starts = dict.fromkeys(term[:length] for term in terms if len(term) >= length)
            keys = [numbers[run[:-1]] * base + words[run[-1]] for run in starts]
            numbers = {run: number for number, run in enumerate(starts, 1)}
            before = b.pad(runs, [0, 1], [0, 0])[:, :-1]
            table = dict(zip(keys, numbers.values(), strict=True))
            runs = mapped(b, b.declare(before, shape=runs.dims) * base + word_numbers, table, 0)
        if length >= attrs["min_gram_length"]:
            places = np.array([PADDING, *(terms.get(run, PADDING) for run in numbers)])
            found.append(b.Gather(places, runs))
    return b.concat(found, 1)


def _merged(b: Builder, columns: Val, weights: Val | None = None) -> tuple[Val, Val]:
    """Each row's distinct columns, with the sum of their weights, or else with their counts."""
    rows, length = b.dim(columns, 0), b.dim(columns, 1)
    ordered, order = b.node("TopK", columns, length, outputs=2, axis=1)
    following = b.pad(ordered, [0, 0], [0, 1], value=PADDING)[:, 1:]
    is_last = b.cast(ordered > b.declare(following, shape=ordered.dims), INT64)
    seen = b.CumSum(is_last, 1)
    most = b.ReduceMax(b.vector(1, seen[:, -1:]))
    shape = b.vector(rows, most + 1)

    def packed(x: Val, blank: int) -> Val:
        """Of each run of equal columns, the last element. The others all go to place 0."""
        return b.ScatterElements(b.full(shape, blank, INT64), seen * is_last, x, axis=1)

    distinct = packed(ordered, PADDING)[:, 1:]
    if weights is None:  # without a scatter that adds, which needs opset 16
        ends = packed(is_last * (b.arange(length) + 1), 0)
        totals = ends[:, 1:] - ends[:, :-1]
    else:
        zeros, terms = b.full(shape, 0, weights.dtype), b.GatherElements(weights, order, axis=1)
        totals = b.ScatterElements(zeros, seen - is_last, terms, axis=1, reduction="add")[:, :-1]
    distinct = b.declare(distinct, shape=(columns.dims[0], None))
    return distinct, b.declare(totals, shape=distinct.dims)

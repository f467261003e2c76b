"""What CatBoost's trees test: floats, features of text, one-hot values and target statistics."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import FLOAT, INT64, UINT64, Array, Builder, Val
from modelport.sources.catboost import words
from modelport.sources.catboost.categories import MULTIPLIER, resolve
from modelport.sources.catboost.document import STATISTICS, Document, Projection, Statistic
from modelport.tabular.encoders import lookup, one_hot
from modelport.tabular.table import Table

_UNKNOWN = 2**32  # the hash of no category


@dataclass(frozen=True)
class Columns:
    """A float32 matrix, and for each split its column, its border, and whether NaN is above it."""

    matrix: Val
    column: Array
    border: Array
    nan_is_largest: Array


def columns_of(b: Builder, document: Document, table: Table) -> Columns:
    hashes = {
        feature: lookup(
            b,
            table.column(b, document.categoricals[feature].column),
            list(known),
            known.values(),
            _UNKNOWN,
        )
        for feature, known in sorted(resolve(b, document, table).items())
    }
    blocks = []
    if document.floats:
        blocks.append(table.select(b, [f.column for f in document.floats]).matrix(b, FLOAT))
    borders = [feature.borders for feature in document.floats]
    for calcer, group in groupby(document.estimates, lambda estimate: estimate.calcer):
        estimates, column = list(group), document.texts[calcer.feature].column
        places = [estimate.place for estimate in estimates]
        blocks.append(
            words.computed(b, calcer, table.column(b, column), table.title(column), places)
        )
        borders += [estimate.borders for estimate in estimates]
    for feature, values in document.one_hots:
        blocks.append(one_hot(b, hashes[feature], values, FLOAT))
        borders += [np.array([0.5], np.float32)] * len(values)
    keys: dict[Projection, Val] = {}
    for (projection, counts), run in groupby(
        document.statistics, lambda statistic: (statistic.projection, statistic.counts)
    ):
        statistics = list(run)
        if projection not in keys:
            keys[projection] = _key(b, document, projection, hashes, blocks[:1])
        rows = lookup(b, keys[projection], counts.keys.view(np.int64), default=len(counts.keys))
        values_by_row = np.stack([_values(statistic) for statistic in statistics], 1)
        blocks.append(b.Gather(b.buffer("statistics", values_by_row), b.squeeze(rows, [1])))
        borders += [statistic.borders for statistic in statistics]
    sizes = [len(part) for part in borders]
    largest = [bool(feature.nan_is_largest) for feature in document.floats]
    return Columns(
        b.concat(blocks or [b.full([b.dim(table.blocks[0], 0), 1], 0, FLOAT)], 1),
        np.repeat(np.arange(len(sizes)), sizes),
        np.concatenate([np.zeros(0, np.float32), *borders]),
        np.repeat(np.array(largest + [False] * (len(sizes) - len(largest)), bool), sizes),
    )


def _key(
    b: Builder,
    document: Document,
    projection: Projection,
    hashes: dict[int, Val],
    floats: list[Val],
) -> Val:
    """CatBoost's hash of a combination, which is a weighted sum that wraps around."""
    parts = [hashes[feature] for feature in projection.categories]
    for feature, border in projection.borders:
        x = b.Gather(floats[0], [feature], axis=1)
        parts.append(~(x <= border) if document.floats[feature].nan_is_largest else x > border)
    parts += [b.Equal(hashes[feature], value) for feature, value in projection.values]
    terms = [
        b.cast(part, UINT64) * np.uint64(pow(MULTIPLIER, len(parts) + 1 - place, 2**64))
        for place, part in enumerate(parts)
    ]
    return b.cast(sum(terms[1:], terms[0]), INT64)


def _values(statistic: Statistic) -> Array:
    """The statistic for each key of its table, and last for an unknown key."""
    if statistic.kind not in STATISTICS:
        raise Refusal(f"the target statistic {quoted(statistic.kind)} is not supported")
    rows = np.pad(statistic.counts.rows, [(0, 1), (0, 0)])
    if statistic.kind.endswith("MeanValue"):
        good, total = rows[:, 0], rows[:, 1]
    elif statistic.kind in ("Counter", "FeatureFreq"):
        good, total = rows[:, 0], np.full(len(rows), statistic.counts.denominator)
    elif statistic.kind == "Buckets":
        good, total = rows[:, statistic.target_border], rows.sum(1)
    else:
        good, total = rows[:, statistic.target_border + 1 :].sum(1), rows.sum(1)
    above, below, shift, scale = np.array(
        [*statistic.prior, statistic.shift, statistic.scale], np.float32
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (good.astype(np.float32) + above) / (total.astype(np.float32) + below)
    return np.asarray((ratio + shift) * scale)

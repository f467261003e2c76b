"""Finds the categories behind a model's hashes, and proves that none is left out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import STRING, Array, Builder, Val
from modelport.sources.catboost.document import Document, Projection
from modelport.sources.catboost.hashing import category_hash
from modelport.tabular.table import SEEN, Table

MULTIPLIER = 0x4906BA494954CB65  # a key grows as MULTIPLIER * (key + MULTIPLIER * part)
_SMALL, _LARGE = range(-1, 256), range(-1000, 100_000)  # integers that are tried as categories
_MAX_COMBINATIONS, _MAX_SEARCHES = 2**24, 2**28

Hashes = dict[Any, int]


def listed_hashes(document: Document) -> dict[int, set[int]]:
    """The hashes of each feature that has one-hot splits or a statistic of its own."""
    listed = {feature: set(values) for feature, values in document.one_hots}
    undo = np.uint64(pow(MULTIPLIER, -2, 2**64))
    for statistic in document.statistics:
        feature = statistic.projection.categories[0]
        if statistic.projection == Projection((feature,), (), ()):
            hashes = (statistic.counts.keys * undo).view(np.int64)
            listed.setdefault(feature, set()).update(hashes.tolist())
    return listed


def resolve(b: Builder, document: Document, table: Table) -> dict[int, Hashes]:
    """For each categorical feature in use, the hash of every value that the model knows."""
    listed = listed_hashes(document)
    combined = {feature for s in document.statistics for feature in s.projection.categories}
    columns = {f: table.column(b, document.categoricals[f].column) for f in combined | set(listed)}
    titles = {f: table.title(document.categoricals[f].column) for f in columns}
    found = {f: _hashes(x, [*_seen(x), *document.spellings]) for f, x in columns.items()}
    for feature, wanted in listed.items():
        for integers in (_SMALL, _LARGE):
            if not wanted <= set(found[feature].values()):
                found[feature] |= _hashes(columns[feature], integers)
        found[feature] = {key: code for key, code in found[feature].items() if code in wanted}
        if lacking := wanted - set(found[feature].values()):
            raise _lacks(f"{len(lacking)} of the {len(wanted)} categories of {titles[feature]}")
    for statistic in document.statistics:
        projection, keys = statistic.projection, statistic.counts.keys
        if not (unlisted := [f for f in projection.categories if f not in listed]):
            continue
        names = " or ".join(titles[feature] for feature in unlisted)
        if not _explains(projection, found, keys, names):
            for feature in unlisted:
                found[feature] |= _hashes(columns[feature], _SMALL)
            if not _explains(projection, found, keys, names):
                raise _lacks(f"some categories of {names}")
    return found


def _lacks(what: str) -> Refusal:
    return Refusal(
        f"it holds its categories only as hashes, and {what} are not in the sample. "
        "Give a --sample that has them all, such as the training data"
    )


def _seen(x: Val) -> list[Any]:
    values = dict.fromkeys(np.ravel(SEEN.of(x.value)).tolist())
    if x.dtype == STRING:
        return ["", *values]
    return [int(value) for value in values if np.isfinite(value) and value == int(value)]


def _hashes(x: Val, values: Iterable[Any]) -> Hashes:
    """By text for a column of text. A number stands for its integer's decimal string."""
    texts = map(str, values)
    if x.dtype == STRING:
        return {text: category_hash(text) for text in texts}
    return {int(text): category_hash(text) for text in texts if is_integer(text)}


def is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 21 and str(int(text)) == text


def _explains(projection: Projection, found: dict[int, Hashes], keys: Array, names: str) -> bool:
    """Whether the known categories make every key of a table.

    A key is a sum with a term for each part. The sums of the longest parts are listed once, and
    each sum of the other parts is subtracted from the keys and looked up among them.
    """
    parts = [list(found[feature].values()) for feature in projection.categories]
    parts += [[0, 1]] * (len(projection.borders) + len(projection.values))
    terms = [
        np.array(part, np.int64).view("u8") * np.uint64(pow(MULTIPLIER, len(parts) + 1 - i, 2**64))
        for i, part in enumerate(parts)
    ]
    listed = others = np.zeros(1, np.uint64)
    for term in sorted(terms, key=len, reverse=True):
        if len(listed) * len(term) <= _MAX_COMBINATIONS:
            listed = np.add.outer(listed, term).ravel()
        elif len(others) * len(term) * max(len(keys), 1024) <= _MAX_SEARCHES:
            others = np.add.outer(others, term).ravel()
        else:
            raise Refusal(
                f"it holds the categories of {names} only in hashes of so many combinations that "
                "no sample can be shown to have them all. Train with a lower max_ctr_complexity"
            )
    listed = np.sort(listed)
    for other in others if len(listed) else ():
        wanted = keys - other
        keys = keys[listed[np.searchsorted(listed, wanted) % len(listed)] != wanted]
    return not len(keys)

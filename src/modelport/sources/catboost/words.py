"""The numbers that CatBoost makes of text. Its words are hashes, which the sample spells."""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, STRING, Array, Builder, Val
from modelport.sources.catboost.calcers import Bayes, Calcer, Hashes
from modelport.sources.catboost.hashing import murmur_hash
from modelport.tabular import text
from modelport.tabular.encoders import lookup
from modelport.tabular.table import SEEN


def computed(b: Builder, calcer: Calcer, x: Val, title: str, used: Sequence[int]) -> Val:
    """The calcer's features with the `used` places, in float32."""
    if x.dtype != STRING:
        raise Refusal(f"{title} must hold text")
    marks = "".join(rf"\x{ord(mark):02x}" for mark in calcer.delimiters)
    pattern = f"[^{marks}]+"
    terms = _terms(calcer, pattern, set(np.ravel(SEEN.of(x.value)).tolist()))
    active, dictionary = calcer.active[list(used)].tolist(), calcer.dictionary
    every = set((dictionary.terms or dictionary.words).ids.values())
    needed = sorted(every) if calcer.bayes else active
    if lacking := every.intersection(needed) - terms.keys():
        raise Refusal(
            f"it holds its words only as hashes, and {len(lacking)} of those that it uses in "
            f"{title} are not in the sample. Give a --sample that has them all, such as the "
            "training data"
        )
    first, *others = text.runs_of(
        b, text.tokenize(b, text.documents(b, x), pattern), dictionary.order
    )
    runs = reduce(
        b.StringConcat, [p for word in others for p in (calcer.delimiters[0], word)], first
    )
    known = {terms[term]: place for place, term in enumerate(needed) if term in terms}
    places = lookup(b, runs, list(known), known.values(), len(needed))
    if calcer.bayes:
        shares = _bayes(b, calcer.bayes, places, np.array(needed))
        return b.cast(b.Gather(shares, active, axis=1), FLOAT)
    nothing = b.full([b.dim(places, 0), len(needed) + 1], 0, FLOAT)
    return b.ScatterElements(nothing, places, b.full(b.shape(places), 1, FLOAT), axis=1)[:, :-1]


def _terms(calcer: Calcer, pattern: str, texts: Collection[str]) -> dict[int, str]:
    """Those terms of the dictionary that occur in the texts, by their ids."""

    def found(hashes: Hashes, key: bytes) -> int | None:
        return hashes.ids.get(murmur_hash(key, hashes.seed))

    dictionary, rows = calcer.dictionary, [re.findall(pattern, each) for each in texts]
    words = {word: found(dictionary.words, word.encode()) for word in set().union(*rows)}
    if dictionary.terms is None:
        return {number: word for word, number in words.items() if number is not None}
    terms, order = {}, dictionary.order
    for run in {tuple(row[i : i + order]) for row in rows for i in range(len(row) - order + 1)}:
        if None in (ids := [words[word] for word in run]):
            continue
        if (number := found(dictionary.terms, struct.pack(f"<{order}I", *ids))) is not None:
            terms[number] = calcer.delimiters[0].join(run)
    return terms


def _bayes(b: Builder, model: Bayes, places: Val, terms: Array) -> Val:
    """Class shares. Each distinct term that a class has not seen adds to that class's total."""
    counts = np.zeros((len(terms) + 1, len(model.counts)))  # the last row is for no term
    for column, pairs in enumerate(model.counts):
        counts[np.searchsorted(terms, pairs[:, 0]), column] = pairs[:, 1]
    is_term = (np.arange(len(counts)) < len(terms))[:, None]
    ordered, _ = b.node("TopK", places, b.dim(places, 1), outputs=2, axis=1)
    before = b.pad(ordered[:, :-1], [0, 1], [0, 0], value=-1)
    distinct = b.Where(b.Equal(ordered, before), len(terms), ordered)

    def total(table: Array, rows: Val) -> Val:
        return b.ReduceSum(b.Gather(b.const(table * is_term, DOUBLE), rows), [1], keepdims=0)

    usual = model.totals + model.token_prior * (model.seen + 1)
    sizes = total((counts == 0) * model.token_prior, distinct) + usual
    scores = total(np.log(counts + model.token_prior), places) + np.log(
        model.documents + model.class_prior
    )
    return b.Softmax(scores - total(np.ones((len(counts), 1)), places) * b.Log(sizes), axis=1)

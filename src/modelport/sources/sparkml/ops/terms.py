"""Stages from words or named values to a vector."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, DOUBLE, STRING, Builder, Val
from modelport.sources.sparkml.columns import Column, word_count
from modelport.sources.sparkml.saved import Stage
from modelport.sources.sparkml.stages import op
from modelport.tabular import text
from modelport.tabular.encoders import find_gaps, lookup, plain_text
from modelport.tabular.inputs import MAX_FEATURES
from modelport.tabular.numerics import nonzero, scattered

_SEED = 42


def _hashed(b: Builder, terms: Val, weights: Val, width: int) -> Val:
    if not 0 < width <= MAX_FEATURES:
        raise Refusal(f"numFeatures is not between 1 and {MAX_FEATURES}")
    return scattered(b, b.Mod(text.murmur_hashes(b, terms, _SEED), width), weights, width)


@op("CountVectorizerModel")
def count_vectorizer(b: Builder, x: Column, *, stage: Stage, minTF: float, binary: bool) -> Val:
    vocabulary = stage.data["vocabulary"]
    words, present = x.words(b)
    absent = "\n" * (1 + max(word.count("\n") for word in vocabulary))
    terms: dict[tuple[str, ...], int] = {(word,): place for place, word in enumerate(vocabulary)}
    counts = text.count_terms(b, b.Where(present, words, absent), terms, len(vocabulary))
    counts = b.cast(counts, DOUBLE)
    y = b.Sign(counts) if binary else counts
    if minTF in (0, 1):
        return y
    if minTF > 1:
        return b.Where(counts >= minTF, y, 0)
    # A quotient is 1 or more just where the count is enough, and it leaves the zeros alone.
    least = nonzero(b, b.cast(word_count(b, present), DOUBLE) * minTF)
    return b.Where(counts / least >= 1, y, 0)


@op("HashingTF")
def hashing_term_frequency(b: Builder, x: Column, *, numFeatures: int, binary: bool) -> Val:
    words, present = x.words(b)
    counts = _hashed(b, words, b.cast(present, DOUBLE), numFeatures)
    return b.Sign(counts) if binary else counts


@op("FeatureHasher")
def feature_hasher(
    b: Builder, *columns: Column, numFeatures: int, categoricalCols: Sequence[str] = ()
) -> Val:
    terms, weights = [], []
    for column in columns:
        if column.value is None:
            raise Refusal(f"it depends on the type of {quoted(column.name)}. Show it with --sample")
        x = column.value
        if column.sql is not None and column.sql.kind == "boolean" and x.dtype != BOOL:
            raise Refusal(f"the boolean {quoted(column.name)} may be null. Fill it with coalesce")
        if x.dtype not in (STRING, BOOL) and column.name not in categoricalCols:
            terms.append(b.full(b.shape(x), column.name))
            weights.append(column.numbers(b))
            continue
        if x.dtype.is_floating_point():
            raise Refusal(f"ONNX cannot spell the floats of {quoted(column.name)} as Java does")
        if x.dtype == STRING:
            spelled, weight = plain_text(b, x), b.cast(~find_gaps(b, x, [np.nan, None]), DOUBLE)
        else:
            spelled = b.Where(x, "true", "false") if x.dtype == BOOL else b.cast(x, STRING)
            weight = b.full(b.shape(x), 1, DOUBLE)
        terms.append(b.StringConcat(f"{column.name}=", spelled))
        weights.append(weight)
    return _hashed(b, b.concat(terms, 1), b.concat(weights, 1), numFeatures)


@op("Word2VecModel")
def word_vectors(b: Builder, x: Column, *, stage: Stage) -> Val:
    table = stage.table()
    vocabulary = table["word"].to_pylist()
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(vocabulary), -1)
    words, present = x.words(b)
    places = b.Where(present, lookup(b, words, vocabulary), -1)
    known = b.parameter(b.scoped("vectors"), np.pad(vectors, [(0, 1), (0, 0)]))
    total = b.ReduceSum(b.cast(b.Gather(known, places), DOUBLE), [1], keepdims=0)
    return total / b.Max(b.cast(word_count(b, present), DOUBLE), 1)

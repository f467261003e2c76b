"""The text vectorizers."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import DOUBLE, FLOAT, STRING, Builder, Val
from modelport.sources.sklearn.ops.own_tokens import MARK, splits_itself, tokens_of
from modelport.sources.sklearn.ops.scaling import floats
from modelport.sources.sklearn.steps import not_callable, op, texts
from modelport.tabular import text
from modelport.tabular.numerics import fail_where, nonzero, normalize, row_any
from modelport.tabular.table import Table


def _tokens(b: Builder, model: Any, table: Table, vocabulary: Any) -> Val:
    not_callable("strip_accents", model.strip_accents)
    if model.input != "content":
        raise Refusal(f"with input='{model.input}', it reads files")
    if table.width != 1 or table.dtype != STRING:
        raise Refusal("it takes one column of text")
    return tokens_of(b, model, text.documents(b, texts(b, table)[0]), vocabulary)


@op("CountVectorizer", "TfidfVectorizer")
def vectorizer(b: Builder, model: Any, *, table: Table, op_type: str) -> Table:
    vocabulary = getattr(model, "vocabulary_", None) or _as_mapping(model.vocabulary)
    tokens, (least, most) = _tokens(b, model, table, vocabulary), model.ngram_range
    terms, mark = {}, MARK * splits_itself(model)
    least, most = (1, 1) if callable(model.analyzer) else (least, most)
    has_words = model.analyzer == "word" or callable(model.analyzer)
    for term, column in vocabulary.items():
        words = term.split(" ") if most > 1 else [term]
        run = tuple([mark + word for word in words] if has_words else term)
        # `char_wb` counts a word that is shorter than every n-gram as a whole.
        is_word = model.analyzer == "char_wb" and len(run) > 2 and run[0] == run[-1] == " "
        if (least <= len(run) or is_word) and len(run) <= most and all(run):
            terms[run] = int(column)
    counts = text.count_terms(b, tokens, terms, len(vocabulary))
    if mark and most > 1:  # the text of an n-gram would not say where its tokens part
        has_space = row_any(b, b.RegexFullMatch(tokens, pattern="(?s).* .*"))
        counts = fail_where(b, counts, has_space, "token_with_a_space")
    counts = b.Min(counts, 1) if model.binary else counts
    if op_type == "CountVectorizer":
        return Table([b.cast(counts, model.dtype)], is_sparse=True)
    counts = b.cast(counts, FLOAT if np.dtype(model.dtype) == np.float32 else DOUBLE)
    return tfidf(b, model, table=Table([counts]))


def _as_mapping(vocabulary: Any) -> Any:
    if hasattr(vocabulary, "items"):
        return vocabulary
    ordered = sorted(vocabulary) if isinstance(vocabulary, set) else vocabulary
    return {term: column for column, term in enumerate(ordered)}


@op("TfidfTransformer")
def tfidf(b: Builder, model: Any, *, table: Table) -> Table:
    x = floats(b, table)
    if model.sublinear_tf:
        x = b.Where(b.Equal(x, 0), 0, b.Log(nonzero(b, x)) + 1)
    if model.use_idf:
        x = x * model.idf_
    return Table([normalize(b, x, model.norm) if model.norm else x], is_sparse=True)


@op("HashingVectorizer")
def hashing_vectorizer(b: Builder, model: Any, *, table: Table) -> Table:
    if splits_itself(model):
        raise Refusal("with a tokenizer or an analyzer of your own, only a vocabulary is supported")
    tokens, (least, most) = _tokens(b, model, table, None), model.ngram_range
    terms = []
    for length in range(min(least, 3) if model.analyzer == "char_wb" else least, most + 1):
        run = text.runs_of(b, tokens, length)
        parts = [part for token in run for part in (" ", token)][1:]
        term = reduce(b.StringConcat, parts if model.analyzer == "word" else run)
        is_short = reduce(b.Or, [text.is_among(b, token, [text.PAD]) for token in run])
        if length < least:
            is_short |= ~(text.is_among(b, run[0], " ") & text.is_among(b, run[-1], " "))
        terms.append(b.Where(is_short, text.PAD, term) if length > 1 else tokens)
    signed = model.alternate_sign and not model.binary
    every = b.concat(terms, 1)
    is_padding = text.is_among(b, every, [text.PAD])
    counts = text.hash_terms(b, every, is_padding, model.n_features, signed=signed)
    counts = b.Min(counts, 1) if model.binary else counts
    y = normalize(b, counts, model.norm) if model.norm else counts
    is_whole = model.norm and np.dtype(model.dtype).kind != "f"
    return Table([y if is_whole else b.cast(y, model.dtype)], is_sparse=True, stores_zeros=signed)

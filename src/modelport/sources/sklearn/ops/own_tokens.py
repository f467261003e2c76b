"""A vectorizer's `preprocessor`, `tokenizer` and `analyzer`, where they are the user's code."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from modelport.ir import Builder, Val
from modelport.sources.sklearn import analyzers
from modelport.sources.sklearn.ops.own_code import traced
from modelport.tabular import text
from modelport.tabular.missing import IS_SETTLED
from modelport.tabular.table import Table

# It starts each token, so that an empty one is no padding. Unicode keeps it for internal use.
MARK = "\ufdd0"


def splits_itself(model: Any) -> bool:
    is_plain = model.tokenizer in (None, str.split) or model.analyzer != "word"
    return callable(model.analyzer) or not is_plain


def tokens_of(b: Builder, model: Any, documents: Val, vocabulary: Any) -> Val:
    """As `analyzers.tokens_of`, but with `MARK` before each token if the model `splits_itself`."""
    original, given = model, cache(lambda builder: np.ravel(builder.given_to(original)))

    def each(function: Any, documents: Val, before: Callable[[str], str], split: bool) -> Val:
        def call(x: Any, adapted: Callable[[Any], Any]) -> Any:
            from modelport.sources.sklearn.tracing.cells import marked_tokens

            own = adapted(function)
            return x.map((lambda one: marked_tokens(own, one, MARK)) if split else own)

        def real(builder: Any) -> Any:
            import pandas

            return pandas.Series(list(map(before, given(builder))))

        # A vectorizer takes no gaps, so this reads "" as itself.
        column = b.unsqueeze(b.StringConcat(documents, ""), [1])
        IS_SETTLED.set(column.value, True)
        [result] = traced(b, call, Table([column]), real).blocks
        return b.squeeze(result, [1])

    if callable(model.analyzer):
        return _split(b, each(model.analyzer, documents, str, True))
    if model.preprocessor is not None:
        documents, model = each(model.preprocessor, documents, str, False), copy.copy(model)
        model.lowercase, model.strip_accents = False, None
    if not splits_itself(model):
        return analyzers.tokens_of(b, model, documents, vocabulary)
    documents = analyzers.preprocessed(b, model, documents, has_sigma=True)
    tokens = _split(b, each(model.tokenizer, documents, original.build_preprocessor(), True))
    if stop_words := [MARK + word for word in model.get_stop_words() or ()]:
        return text.without(b, tokens, text.is_among(b, tokens, stop_words))
    return tokens


def _split(b: Builder, marked: Val) -> Val:
    return text.tokenize(b, marked, f"{MARK}[^{MARK}]*")

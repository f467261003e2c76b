"""Text to tokens, and tokens to counts. Rows of tokens are padded with the empty string."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from modelport.ir import DOUBLE, INT32, INT64, STRING, Builder, Val
from modelport.ir.schemas import ML
from modelport.tabular.encoders import lookup
from modelport.tabular.numerics import mostly_zero, scattered

MICROSOFT = "com.microsoft"
PAD = ""
_UNMAPPED = "unmapped"  # no character maps to this


def documents(b: Builder, column: Val) -> Val:
    """A column of text `[N, 1]` as `[N]`."""
    node = column.producer
    return node.inputs[0] if node and node.op_type == "Unsqueeze" else b.squeeze(column, [1])


def tokenize(b: Builder, texts: Val, pattern: str, *, is_separator: bool = False) -> Val:
    """The longest matches of an RE2 pattern, or their gaps, on a new axis that ends in padding."""
    b.note(f"Text is split by {MICROSOFT}.Tokenizer, which only ONNX Runtime has.")
    rule = {"separators": [pattern]} if is_separator else {"tokenexp": pattern}
    settings = {**rule, "mark": 0, "mincharnum": 1, "pad_value": PAD}
    [tokens] = b.emit("Tokenizer", [texts], settings, domain=MICROSOFT)
    return padded(b, b.declare(tokens, STRING, (*texts.dims, None)))


def characters(b: Builder, texts: Val) -> Val:
    return tokenize(b, texts, "(?s).")


def padded(b: Builder, tokens: Val, count: int = 1) -> Val:
    return b.concat([tokens, b.full([b.shape(tokens, 0, -1), count], PAD)], tokens.rank - 1)


def lowercase(b: Builder, texts: Val) -> Val:
    """Each character in lower case, whatever its neighbours, in a locale that is always there."""
    flat = texts if texts.rank == 1 else b.Reshape(texts, [-1])
    lower = b.StringNormalizer(flat, case_change_action="LOWER", locale="C.UTF-8")
    return b.declare(
        lower if texts.rank == 1 else b.reshape(lower, b.shape(texts)), None, texts.dims
    )


def replaced(b: Builder, tokens: Val, changes: Mapping[str, str]) -> Val:
    """The tokens, with those that `changes` lists replaced."""
    settings = {
        "keys_strings": list(changes),
        "values_strings": list(changes.values()),
        "default_string": _UNMAPPED,
    }
    [new] = b.emit("LabelEncoder", [tokens], settings, domain=ML)
    return b.Where(is_among(b, new, [_UNMAPPED]), tokens, new)


def joined(b: Builder, tokens: Val) -> Val:
    """Each row as one string. Neighbours are joined in pairs, so the steps are few."""

    def halve(_: Val, parts: Val) -> tuple[Val, list[Val], list[Val]]:
        parts = padded(b, parts)
        pairs = b.StringConcat(parts[:, :-1:2], parts[:, 1::2])
        return b.dim(pairs, 1) > 1, [b.declare(pairs, None, (tokens.dims[0], None))], []

    return b.declare(b.loop(halve, [tokens])[0][:, 0], None, tokens.dims[:1])


def is_among(b: Builder, tokens: Val, words: Iterable[str]) -> Val:
    return lookup(b, tokens, sorted(words)) > -1


def without(b: Builder, tokens: Val, dropped: Val) -> Val:
    """The tokens `[N, L]` that are not dropped, moved up to close the gaps."""
    places = b.cast(dropped, INT64)
    _, order = b.node("TopK", places, b.dim(tokens, 1), outputs=2, axis=1, largest=0)
    return b.GatherElements(b.Where(dropped, PAD, tokens), order, axis=1)


def count_terms(b: Builder, tokens: Val, terms: Mapping[tuple[str, ...], int], width: int) -> Val:
    """How often each run of tokens occurs, as float32 `[N, width]`. `terms` gives its column."""
    if not terms:
        return b.full([b.dim(tokens, 0), width], 0.0)
    runs = sorted(terms, key=lambda term: (len(term), terms[term]))
    sizes = np.bincount([len(term) for term in runs])
    counts = b.TfIdfVectorizer(
        tokens,
        mode="TF",
        min_gram_length=len(runs[0]),
        max_gram_length=len(runs[-1]),
        max_skip_count=0,
        ngram_counts=np.cumsum(sizes * np.arange(len(sizes)))[:-1],
        ngram_indexes=[terms[term] for term in runs],
        pool_strings=[token for term in runs for token in term],
    )
    return b.pad(mostly_zero(counts), [0, 0], [0, width - 1 - max(terms.values())])


def runs_of(b: Builder, tokens: Val, length: int) -> list[Val]:
    """The tokens `[N, L]` shifted by 0, 1, ..., so that each place shows the run it starts."""
    if length == 1:
        return [tokens]
    longer = padded(b, tokens, length - 1)
    return [longer[:, shift : (shift + 1 - length) or None] for shift in range(length)]


def hash_terms(b: Builder, terms: Val, is_padding: Val, width: int, *, signed: bool) -> Val:
    """Counts by MurmurHash3, `[N, width]`. With `signed`, a negative hash counts as -1."""
    hashes, weights = murmur_hashes(b, terms, 0), b.cast(~is_padding, DOUBLE)
    if signed:
        weights = b.Where(hashes < 0, -weights, weights)
    return scattered(b, b.Mod(b.Abs(hashes), width), weights, width)


def murmur_hashes(b: Builder, terms: Val, seed: int) -> Val:
    """The signed 32-bit MurmurHash3 of each term, as int64."""
    b.note(f"Terms are hashed by {MICROSOFT}.MurmurHash3, which only ONNX Runtime has.")
    [hashes] = b.emit("MurmurHash3", [terms], {"seed": seed, "positive": 0}, domain=MICROSOFT)
    return b.cast(b.declare(hashes, INT32, terms.dims), INT64)

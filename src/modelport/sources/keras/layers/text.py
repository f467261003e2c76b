"""TextVectorization."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, STRING, Builder, Val
from modelport.ops.lookup import find
from modelport.ops.strings import replace
from modelport.ops.utf8 import characters
from modelport.sources.keras.context import WAYS_OUT, Context, op
from modelport.sources.keras.layers.categories import encode, terms_of, weigh

_STANDARDIZATIONS = (None, "lower", "strip_punctuation", "lower_and_strip_punctuation")


def _lower(b: Builder, texts: Val) -> Val:
    """Only ASCII letters, as in Keras. ONNX's StringNormalizer would lower all."""
    flat = b.reshape(texts, -1)
    for letter in string.ascii_uppercase:
        flat = replace(b, flat, letter, letter.lower())
    return b.reshape(flat, b.shape(texts))


def _words(b: Builder, texts: Val) -> tuple[Val, Val]:
    for space in "\t\n\v\f\r":
        texts = replace(b, texts, space, " ")
    words, counts = b.node("StringSplit", texts, outputs=2)
    return words, counts


def _characters(b: Builder, texts: Val) -> tuple[Val, Val]:
    rows = characters(b, texts)
    counts = b.ReduceSum(b.cast(~b.Equal(rows, ""), INT64), [1], keepdims=0)
    return b.slice(rows, 0, b.ReduceMax(b.vector(0, counts)), 1), counts


def _ngrams(b: Builder, words: Val, counts: Val, widths: list[int]) -> tuple[Val, Val]:
    """The n-grams of each width in turn, at the front of each row, and how many they are."""
    grams, valid = [], []
    steps = b.dim(words, 1)
    for width in widths:
        gram = words
        for shift in range(1, width):
            ahead = b.Gather(words, b.Min(b.arange(steps) + shift, steps - 1), axis=1)
            gram = b.StringConcat(b.StringConcat(gram, " "), ahead)
        grams.append(gram)
        valid.append(b.arange(steps) + width <= b.unsqueeze(counts, [1]))
    is_gram = b.concat(valid, 1)
    total = b.dim(is_gram, 1)
    keys = b.Where(is_gram, 0, total) + b.arange(total)
    order = b.node("TopK", keys, total, outputs=2, largest=0)[1]
    counts = b.ReduceSum(b.cast(is_gram, INT64), [1], keepdims=0)
    order = b.slice(order, 0, b.ReduceMax(counts), 1)
    return b.GatherElements(b.concat(grams, 1), order, axis=1), counts


@op("TextVectorization", harmless=["vocabulary_size", "has_input_vocabulary", "sparse"])
def text_vectorization(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    standardize: Any = "lower_and_strip_punctuation",
    split: Any = "whitespace",
    ngrams: Any = None,
    output_mode: str = "int",
    output_sequence_length: int | None = None,
    max_tokens: int | None = None,
    pad_to_max_tokens: bool = False,
    vocabulary: Any = None,
    idf_weights: Any = None,
    ragged: bool = False,
    encoding: str = "utf-8",
) -> Val:
    if standardize not in _STANDARDIZATIONS or split not in (None, "whitespace", "character"):
        raise Refusal(f"it standardises or splits with Python code. {WAYS_OUT}")
    if ragged or encoding != "utf-8" or x.dtype != STRING:
        raise Refusal("ONNX has no ragged tensors, and its strings are UTF-8")
    words = b.reshape(x, -1)
    if "strip" in (standardize or ""):
        for mark in string.punctuation:
            words = replace(b, words, mark, "")
    cut = _characters if split == "character" else _words
    words, counts = cut(b, words) if split else (b.reshape(words, b.shape(x)), None)
    if "lower" in (standardize or ""):
        words = _lower(b, words)
    if ngrams is not None:
        widths = list(range(1, ngrams + 1)) if isinstance(ngrams, int) else ngrams
        if counts is None:
            raise Refusal("n-grams of texts that are not split are not supported")
        words, counts = _ngrams(b, words, counts, widths)
    is_int = output_mode == "int"
    special = ["", "[UNK]"] if is_int else ["[UNK]"]
    terms = [str(term) for term in terms_of(layer, vocabulary, special)]
    places = np.append(np.arange(len(terms)) + len(special), is_int - 1)
    ids = find(b, words, np.array([*terms, ""], object), places, int(is_int))
    if ngrams is not None and counts is not None:
        ids = b.Where(b.arange(b.dim(ids, 1)) < b.unsqueeze(counts, [1]), ids, is_int - 1)
    if counts is not None:
        ids = b.declare(ids, shape=[x.dims[0], None])
    if is_int:
        if output_sequence_length is None:
            return ids
        ids = b.pad(ids, [0], [output_sequence_length], axes=[-1])[..., :output_sequence_length]
        return b.declare(ids, shape=[*ids.dims[:-1], output_sequence_length])
    depth = max_tokens if pad_to_max_tokens and max_tokens else len(special) + len(terms)
    is_weighted = output_mode in ("tf_idf", "tf-idf")
    dtype = INT64 if layer.version >= (3, 0) and not is_weighted else FLOAT
    y = encode(b, ids, output_mode, depth, dtype)
    return weigh(b, y, layer, idf_weights, len(terms), len(special)) if is_weighted else y

"""Turns documents into the words or characters whose runs a vectorizer counts."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from modelport.ir import INT64, Builder, Val
from modelport.tabular import text
from modelport.tabular.encoders import lookup
from modelport.tabular.token_patterns import every_character, translate

_USUAL_PATTERN = r"(?u)\b\w\w+\b"
_USUAL_WORD = r"[\pL\pN_]{2,}"
# Python lowers İ to an i and a mark, which is no letter, so İ ends a word.
_LETTER = r"(?:[^\PL\x{130}]|[\pN_])"
_WORD_BEFORE_LOWERING = rf"{_LETTER}+\x{{130}}|{_LETTER}{{2,}}"
_SIGMA, _FINAL_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
_SMALL_SIGMAS = {_SIGMA.lower(), _FINAL_SIGMA}
_IGNORED, _UNCASED, _CASED = 0, 1, 2


def tokens_of(b: Builder, model: Any, documents: Val, vocabulary: Collection[str] | None) -> Val:
    """`[N, L]`, padded with empty strings. Without a vocabulary, any term may count."""
    stop_words = (model.get_stop_words() or ()) if model.analyzer == "word" else ()
    has_sigma = vocabulary is None or bool(_SMALL_SIGMAS & set("".join([*vocabulary, *stop_words])))
    own = r"\S+" if model.tokenizer is str.split else model.token_pattern
    is_usual = model.analyzer == "word" and own == _USUAL_PATTERN
    keep = None
    if is_usual and model.lowercase and not model.strip_accents and not has_sigma:
        words = text.lowercase(b, text.tokenize(b, documents, _WORD_BEFORE_LOWERING))
    else:
        documents = preprocessed(b, model, documents, has_sigma)
        if model.analyzer != "word":
            return (_spaced if model.analyzer == "char" else _within_words)(b, documents)
        # Spaces join the words of an n-gram, so its text would not say where they part.
        allows_spaces = model.ngram_range[1] == 1 or vocabulary is None
        pattern, keep = (
            (_USUAL_WORD, None) if is_usual else translate(own, allows_spaces=allows_spaces)
        )
        words = text.tokenize(b, documents, pattern)
    # A single word that is not in the vocabulary counts for nothing anyway.
    is_harmless = model.ngram_range[1] == 1 and vocabulary is not None
    dropped = None if keep is None else ~b.RegexFullMatch(words, pattern=keep)
    if stop_words and not (is_harmless and set(stop_words).isdisjoint(vocabulary or ())):
        is_stop = text.is_among(b, words, stop_words)
        dropped = is_stop if dropped is None else dropped | is_stop
    return words if dropped is None else text.without(b, words, dropped)


def preprocessed(b: Builder, model: Any, documents: Val, has_sigma: bool) -> Val:
    """Lower case and stripped accents, by a table of what Python makes of each character."""
    if not model.lowercase and not model.strip_accents:
        return documents
    letters = text.characters(b, documents)
    if model.lowercase and has_sigma and model.strip_accents != "ascii":
        letters = _with_final_sigmas(b, letters)
    changed = text.replaced(b, letters, _changes(bool(model.lowercase), model.strip_accents))
    if model.strip_accents == "ascii":
        changed = b.Where(b.RegexFullMatch(changed, pattern=r"[\x00-\x7f]*"), changed, text.PAD)
    return text.joined(b, changed)


@cache
def _changes(lower: bool, strip: str | None) -> dict[str, str]:
    changes = {}
    for letter in _assigned():
        new = letter.lower() if lower else letter
        if strip:
            parts = unicodedata.normalize("NFKD", new)
            if strip == "ascii":
                new = parts.encode("ascii", "ignore").decode() or letter
            else:
                new = "".join(part for part in parts if not unicodedata.combining(part))
        if new != letter:
            changes[letter] = new
    return changes


@cache
def _assigned() -> list[str]:
    """The characters that can have a case, an accent or a compatibility form."""
    planes = every_character()
    candidates = planes[:0x30000] + planes[0xE0000:0xE0200]
    return [c for c in candidates if unicodedata.category(c) not in ("Cn", "Co", "Cs")]


def _with_final_sigmas(b: Builder, letters: Val) -> Val:
    """A capital sigma is final after a cased letter and before none. Marks do not count."""
    kinds = {}
    for letter in _assigned():
        if (letter + _SIGMA).lower().endswith(_FINAL_SIGMA):
            kinds[letter] = _CASED
        elif f"a{letter}{_SIGMA}".lower().endswith(_FINAL_SIGMA):
            kinds[letter] = _IGNORED
    kind = lookup(b, letters, list(kinds), kinds.values(), _UNCASED)
    counts = b.cast(kind > _IGNORED, INT64)
    places = b.CumSum(counts, 1)
    blank = b.full([b.dim(letters, 0), b.dim(letters, 1) + 2], _IGNORED, INT64)
    packed = b.ScatterElements(blank, places * counts, kind, axis=1)
    before, after = (b.GatherElements(packed, places + shift, axis=1) for shift in (-1, 1))
    is_final = text.is_among(b, letters, _SIGMA) & (before > _UNCASED) & (after < _CASED)
    return b.Where(is_final, _FINAL_SIGMA, letters)


def _spaces() -> list[str]:
    return [letter for letter in every_character()[:0x3001] if letter.isspace()]


def _spaced(b: Builder, documents: Val) -> Val:
    """The characters, with one space for each run of two or more blanks."""
    letters = text.characters(b, documents)
    is_blank = b.cast(text.is_among(b, letters, _spaces()), INT64)
    around = b.pad(is_blank, [0, 1], [0, 1])
    follows, precedes = is_blank * around[:, :-2] > 0, is_blank * around[:, 2:] > 0
    return text.without(b, b.Where(precedes, " ", letters), follows)


def _within_words(b: Builder, documents: Val) -> Val:
    """The characters of each word between two spaces, with padding before the next word."""
    blanks = "".join(rf"\x{{{ord(letter):x}}}" for letter in _spaces())
    letters = text.characters(b, text.tokenize(b, documents, f"[^{blanks}]+"))
    shape = b.vector(b.shape(letters, 0, 2), 1)
    edge = b.Expand(np.array(text.PAD, object), shape)
    letters = b.concat([edge, letters, edge], 2)
    is_letter = b.cast(~text.is_among(b, letters, [text.PAD]), INT64)
    around = b.pad(is_letter, [0, 0, 1], [0, 0, 1])
    is_space = (around[:, :, :-2] + around[:, :, 2:]) * (1 - is_letter) > 0
    flat = b.Reshape(b.Where(is_space, " ", letters), [0, -1])
    return b.declare(flat, None, (documents.dims[0], None))

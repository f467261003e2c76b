"""Parses the part of a `.cbm` file that turns text into numbers: CatBoost's feature calcers."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError
from modelport.formats.flatbuffer import Reader
from modelport.ir import Array

_MAGIC = b"text_process_v2\0"
_LABEL = 16  # bytes of a magic word with its padding, and of an identifier
# The first half of an identifier, which is random, stands for it.
_TABLES = {
    "Header": "tokenizers [ulong,ulong], dictionaries [ulong,ulong], calcers [ulong,ulong], "
    "by_feature [Ids], by_digitizer [Ids]",
    "Ids": "ids [uint]",
    "Part": "kind byte, id ulong",
    "Dictionary": "size int, options Options",
    "Options": "by_letter byte, order int=1, skip int, _, _, ends_sentences byte",
    "Calcer": "_, active [uint], kind ubyte, settings table",
    "Bayes": "_, class_prior float, token_prior float, seen ulong, "
    "documents [uint], totals [ulong]",
}
_TOKENIZER, _DICTIONARY, _CALCER, _END = range(4)
_BAYES, _BAG = 2, 3
_NO_TOKEN, _NO_HASH, _AS_IS = 2**32 - 1, 2**64 - 1, 1


def unsupported(what: str) -> ModelportError:
    return ModelportError(f"the model uses {what}, which is not supported")


@dataclass(frozen=True)
class Hashes:
    seed: int
    ids: dict[int, int]


@dataclass(frozen=True)
class Dictionary:
    """A term of several words is hashed from the ids of its words."""

    size: int
    order: int
    words: Hashes
    terms: Hashes | None


@dataclass(frozen=True)
class Bayes:
    class_prior: float
    token_prior: float
    seen: int
    documents: Array
    totals: Array
    counts: list[Array]  # for each class, pairs of a term and how often it occurs


@dataclass(frozen=True, eq=False)
class Calcer:
    """Without `bayes`, it is a bag of words. `active` lists the terms or the classes it gives."""

    feature: int
    delimiters: str
    dictionary: Dictionary
    active: Array
    bayes: Bayes | None


class _Stream:
    def __init__(self, content: bytes, at: int) -> None:
        self._content, self._at = content, at

    def take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._content):
            raise ValueError("its text processing ends early")
        return self._content[self._at - size : self._at]

    def number(self, kind: str = "I") -> int:
        return int(struct.unpack(f"<{kind}", self.take(struct.calcsize(f"<{kind}")))[0])

    def listed(self, item_size: int = 1) -> bytes:
        return self.take(self.number() * item_size)

    def table(self, name: str) -> tuple[dict[str, Any], Reader]:
        reader = Reader(self.take(self.number("Q")), _TABLES)
        return reader.root(_TABLES[name]), reader


def parse(content: bytes, start: int) -> dict[int, Calcer]:
    """The calcers by their identifiers."""
    if not content.startswith(_MAGIC, start):
        return {}
    stream = _Stream(content, start + _LABEL)
    header, parts = stream.table("Header")[0], dict[int, Any]()
    readers = {_TOKENIZER: _delimiters, _DICTIONARY: _dictionary, _CALCER: _calcer}
    while (part := stream.table("Part")[0])["kind"] != _END:
        parts[part["id"]] = readers[part["kind"]](stream)
    tokenizers, dictionaries, calcers = (
        header[name]["f0"].tolist() for name in ("tokenizers", "dictionaries", "calcers")
    )
    pairs = [(i, place) for i, entry in enumerate(header["by_feature"]) for place in entry["ids"]]
    return {
        calcers[own]: Calcer(
            feature, parts[tokenizers[place]], parts[dictionaries[place]], *parts[calcers[own]]
        )
        for (feature, place), entry in zip(pairs, header["by_digitizer"], strict=True)
        for own in entry["ids"]
    }


def _delimiters(stream: _Stream) -> str:
    stream.take(2 * _LABEL)
    changes_words = any(stream.take(2)) | (stream.number() != _AS_IS)
    stream.listed()  # what would replace a number
    is_by_sense, delimiters = stream.number(), stream.listed().decode()
    is_set, skips_empty = stream.take(2)
    stream.listed(4), stream.number(), stream.listed(4)  # settings for splitting by sense
    is_plain = delimiters.isascii() and (len(delimiters) == 1 or (is_set and delimiters))
    if changes_words or is_by_sense or not skips_empty or not is_plain:
        raise unsupported("a tokenizer that does more than split at single characters")
    return delimiters


def _dictionary(stream: _Stream) -> Dictionary:
    stream.take(3 * _LABEL + 8)
    stated = stream.table("Dictionary")[0]
    options = stated["options"]
    if options["by_letter"] or options["skip"] or options["ends_sentences"]:
        raise unsupported("a dictionary of letters, skip-grams or ends of sentences")
    if not 1 <= options["order"] <= 5:
        raise ValueError("a dictionary's terms are not of one to five words")
    words, terms = _hashes(stream), _hashes(stream) if options["order"] > 1 else None
    return Dictionary(stated["size"], options["order"], words, terms)


def _hashes(stream: _Stream) -> Hashes:
    size, seed = stream.number("Q"), stream.number("Q")
    buckets = np.frombuffer(stream.take(size), "<u8,<u4,<u4")
    buckets = buckets[buckets["f0"] != _NO_HASH]
    return Hashes(seed, dict(zip(buckets["f0"].tolist(), buckets["f1"].tolist(), strict=True)))


def _calcer(stream: _Stream) -> tuple[Array, Bayes | None]:
    stream.take(_LABEL + 4)
    stated, reader = stream.table("Calcer")
    if stated["kind"] == _BAG:
        return stated["active"], None
    if stated["kind"] != _BAYES:
        raise unsupported("the calcer BM25")
    counts = []
    for _ in range(stream.number()):
        stream.take(3 * 8)  # the sizes of a hash table
        pairs = np.frombuffer(stream.listed(8), "<u4").reshape(-1, 2)
        stream.take(8)  # what marks an empty bucket
        counts.append(pairs[pairs[:, 0] != _NO_TOKEN])
    return stated["active"], Bayes(
        **reader.table(stated["settings"], _TABLES["Bayes"]), counts=counts
    )

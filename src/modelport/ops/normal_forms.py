"""Unicode's normal forms of texts, with the tables of Python's `unicodedata`."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain

import numpy as np

from modelport.ir import INT64, Array, Builder, Val
from modelport.ops import assertion, gathering, segments, sorting, strings, utf8
from modelport.ops.letter_case import change_case
from modelport.ops.lookup import find
from modelport.ops.reduction import all_, any_

FOLDED = "NFKC_Casefold"
FORMS = ("NFC", "NFD", "NFKC", "NFKD", FOLDED)

_CODE_POINTS = 0x110000
_MAPPED = range(0x80), range(0xA0, 0xD800), range(0xF900, 0x20000), range(0x2F800, 0x2FA20)
# Unicode's Default_Ignorable_Code_Point, which folding removes.
_IGNORABLE = (
    *[(0xAD, 0xAD), (0x34F, 0x34F), (0x61C, 0x61C), (0x115F, 0x1160), (0x17B4, 0x17B5)],
    *[(0x180B, 0x180F), (0x200B, 0x200F), (0x202A, 0x202E), (0x2060, 0x206F), (0x3164, 0x3164)],
    *[(0xFE00, 0xFE0F), (0xFEFF, 0xFEFF), (0xFFA0, 0xFFA0), (0xFFF0, 0xFFF8), (0x1BCA0, 0x1BCA3)],
    *[(0x1D173, 0x1D17A), (0xE0000, 0xE0FFF)],
)
# What later releases add here are pictures, signs and ideographs, which no form changes.
_STABLE = (0x20A0, 0x20CF), (0xFDD0, 0xFDEF), (0xFFF0, 0xFFFF), (0x1F300, 0x1FAFF)
_BOUNDARY = "!"  # it joins with nothing, so no mark reaches the text before


def normalize(b: Builder, x: Val, form: str) -> Val:
    """A character that is newer than the tables stops the run."""
    texts = b.reshape(x, -1)
    is_ascii = b.RegexFullMatch(texts, pattern=utf8.ASCII)
    simple = b.Where(is_ascii, texts, "")
    if form == FOLDED:
        simple = change_case(b, simple, to_upper=False, ascii_only=True)

    def with_others() -> list[Val]:
        places = gathering.true_places(b, ~is_ascii)
        return [b.ScatterElements(simple, places, _normalized(b, b.Gather(texts, places), form))]

    return b.reshape(b.if_(all_(b, is_ascii, [0]), lambda: [simple], with_others)[0], b.shape(x))


def _normalized(b: Builder, texts: Val, form: str) -> Val:
    is_known = b.RegexFullMatch(texts, pattern=f"[{_assigned()}]*")
    texts = assertion.unless(b, ~all_(b, is_known, [0]), texts)
    rows = utf8.characters(b, strings.concatenate(b, _BOUNDARY, texts))
    places = gathering.argwhere(b, ~b.Equal(rows, ""))
    codes, sources = _decomposed(b, utf8.code_points(b, b.GatherND(rows, places))[0], form)
    owners, classes = b.Gather(places[:, 0], sources), _combining_classes(b, codes)
    runs = b.CumSum(b.cast(b.Equal(classes, 0), INT64), 0)
    codes = b.Gather(codes, sorting.argsort(b, runs * 256 + classes))
    if form not in ("NFD", "NFKD"):
        codes, owners = _composed(b, codes, owners)
    ones = b.full(b.shape(owners), 1, INT64)
    counts = segments.segment_reduce(b, ones, owners, b.dim(texts, 0), "add")
    starts = b.CumSum(counts, 0, exclusive=1)
    return utf8.join_runs(b, utf8.from_code_points(b, codes), starts + 1, counts - 1)


def _decomposed(b: Builder, codes: Val, form: str) -> tuple[Val, Val]:
    """The code points that these stand for, and the place that each one came from."""
    keys, bounds, parts = _decompositions(form)
    found = find(b, codes, keys)
    starts = b.Gather(bounds[:-1], found)
    counts = b.Where(found < 0, 1, b.Gather(np.diff(bounds), found))
    places = gathering.argwhere(b, b.arange(b.ReduceMax(counts)) < b.unsqueeze(counts, [1]))
    sources = places[:, 0]
    mapped = b.Gather(np.append(parts, 0), b.Gather(starts, sources) + places[:, 1])
    return b.Where(b.Gather(found, sources) < 0, b.Gather(codes, sources), mapped), sources


def _composed(b: Builder, codes: Val, owners: Val) -> list[Val]:
    """In each round, a letter takes in the first character after it that it can reach and join."""

    def join(_: Val, codes: Val, owners: Val) -> tuple[Val, list[Val], list[Val]]:
        classes, places = _combining_classes(b, codes), b.arange(b.dim(codes, 0))
        before, is_base = b.pad(classes, [1], [-1]), b.Equal(classes, 0)
        earlier = b.CumSum(b.cast(is_base, INT64), 0, exclusive=1) - 1
        bases = b.Gather(gathering.true_places(b, is_base), b.Max(earlier, 0))
        joined = find(b, b.Gather(codes, bases) * _CODE_POINTS + codes, *_compositions())
        can_join = (joined >= 0) & (b.Equal(before, 0) | (before < classes))
        firsts = segments.segment_reduce(
            b, places, b.Where(can_join, bases, -1), b.dim(codes, 0), "min"
        )
        is_taken = b.Equal(b.Gather(firsts, bases), places)
        taken, kept = (gathering.true_places(b, mask) for mask in (is_taken, ~is_taken))
        codes = b.ScatterElements(codes, b.Gather(bases, taken), b.Gather(joined, taken))
        return any_(b, is_taken, [0]), [b.Gather(y, kept) for y in (codes, owners)], []

    return [b.declare(y, shape=[None]) for y in b.loop(join, [codes, owners], condition=True)]


def _combining_classes(b: Builder, codes: Val) -> Val:
    return find(b, codes, *_marks(), missing=0)


def _characters() -> Iterator[str]:
    return map(chr, chain(*_MAPPED))


@cache
def _marks() -> tuple[Array, Array]:
    marks = list(filter(unicodedata.combining, _characters()))
    return np.array(list(map(ord, marks))), np.array(list(map(unicodedata.combining, marks)))


@cache
def _assigned() -> str:
    """The characters that the tables know, as ranges of a pattern."""
    is_known = [unicodedata.category(chr(code)) not in ("Cn", "Cs") for code in range(0x20000)]
    edges = np.flatnonzero(np.diff([False, *is_known, False])).reshape(-1, 2)
    ranges = [*(edges - [0, 1]).tolist(), *_STABLE, (0x20000, _CODE_POINTS - 1)]
    return "".join(rf"\x{{{first:X}}}-\x{{{last:X}}}" for first, last in ranges)


@cache
def _decompositions(form: str) -> tuple[Array, Array, Array]:
    """The characters that change, the bounds of each one's parts, and all the parts."""
    apply: Callable[[str], str] = partial(unicodedata.normalize, "NFKD" if "K" in form else "NFD")
    ignored = [chr(code) for first, last in _IGNORABLE for code in range(first, last + 1)]
    removed = dict.fromkeys(map(ord, ignored))

    def folded(text: str) -> str:
        following = apply(apply(text).casefold()).translate(removed)
        return text if following == text else folded(following)

    change = folded if form == FOLDED else apply
    table = {ord(c): parts for c in chain(_characters(), ignored) if (parts := change(c)) != c}
    bounds = np.cumsum([0, *map(len, table.values())])
    return np.array(list(table)), bounds, np.array(list(map(ord, "".join(table.values()))))


@cache
def _compositions() -> tuple[Array, Array]:
    """Each pair that joins, as one number, and what it becomes."""
    table = {}
    for letter in _characters():
        parts = unicodedata.normalize("NFD", letter)
        if len(parts) > 1 and unicodedata.normalize("NFC", parts) == letter:
            base = unicodedata.normalize("NFC", parts[:-1])
            table[ord(base) * _CODE_POINTS + ord(parts[-1])] = ord(letter)
    return np.array(list(table)), np.array(list(table.values()))

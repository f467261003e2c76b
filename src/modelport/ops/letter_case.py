"""Unicode's full change of case. ONNX's StringNormalizer maps each letter to one other."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

from modelport.ir import Builder, Val
from modelport.ops.reduction import any_
from modelport.ops.strings import replace

_SIGMA, _FINAL_SIGMA, _DOTTED_I = "\u03a3", "\u03c2", "\u0130"
# The other planes hold only ideographs and private characters.
_CODE_POINTS = range(0xD800), range(0xE000, 0x20000), range(0xE0000, 0xE1000)


def change_case(b: Builder, x: Val, *, to_upper: bool, ascii_only: bool) -> Val:
    texts = b.concat([b.reshape(x, -1), ["x"]])  # StringNormalizer takes no empty list
    if not ascii_only and to_upper:
        texts = _where_found(b, texts, _growing_letters(), _expand_letters)
    elif not ascii_only:
        texts = _where_found(b, texts, _SIGMA + _DOTTED_I, _lower_special_letters)
    changed = b.StringNormalizer(
        texts,
        case_change_action="UPPER" if to_upper else "LOWER",
        locale="C" if ascii_only else "C.UTF-8",
    )
    return b.reshape(changed[:-1], b.shape(x))


def _where_found(
    b: Builder, texts: Val, letters: str, rewrite: Callable[[Builder, Val], Val]
) -> Val:
    """Most batches hold none of the special letters, and skip the work."""
    is_found = any_(b, b.RegexFullMatch(texts, pattern=f"(?s).*[{letters}].*"), None)
    return b.if_(is_found, lambda: [rewrite(b, texts)], lambda: [texts])[0]


def _characters() -> Iterable[str]:
    return map(chr, chain(*_CODE_POINTS))


@cache
def _growing_letters() -> str:
    return "".join(letter for letter in _characters() if len(letter.upper()) > 1)


def _expand_letters(b: Builder, texts: Val) -> Val:
    for letter in _growing_letters():
        texts = replace(b, texts, letter, letter.upper())
    return texts


@cache
def _sigma_context() -> tuple[str, str]:
    """Patterns for Unicode's cased and case-ignorable characters, which Python's `lower` knows."""

    def ends_word(before: str) -> bool:
        return (before + _SIGMA).lower().endswith(_FINAL_SIGMA)

    cased = "".join(filter(ends_word, _characters()))
    ignorable = "".join(c for c in _characters() if ends_word("a" + c) and not ends_word(c))
    return f"[{cased}]", "[{}]".format(ignorable.replace("^", r"\^"))


def _lower_special_letters(b: Builder, texts: Val) -> Val:
    """A sigma is final if a cased letter comes before it, and none after it."""
    cased, ignorable = _sigma_context()
    texts = b.StringConcat(replace(b, texts, _DOTTED_I, _DOTTED_I.lower()), _SIGMA)
    pieces, counts = b.node("StringSplit", texts, outputs=2, delimiter=_SIGMA)

    def join(step: Val, before: Val) -> tuple[None, list[Val], list[Val]]:
        piece = pieces[:, step + 1]
        after = b.Where(step + 3 < counts, b.StringConcat(piece, _SIGMA), piece)
        follows_letter = b.RegexFullMatch(before, pattern=f"(?s).*{cased}{ignorable}*")
        precedes_letter = b.RegexFullMatch(after, pattern=f"(?s){ignorable}*{cased}.*")
        sigma = b.Where(follows_letter & ~precedes_letter, _FINAL_SIGMA, _SIGMA)
        longer = b.StringConcat(before, b.StringConcat(sigma, piece))
        return None, [b.Where(step + 2 < counts, longer, before)], []

    [joined] = b.loop(join, [pieces[:, 0]], trips=b.dim(pieces, 1) - 2)
    return b.declare(joined, shape=texts.dims)

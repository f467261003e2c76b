"""Python's methods of text, on settled text without gaps, of any shape `[N, k]`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, STRING, Builder, Val
from modelport.ops import letter_case
from modelport.ops import strings as standard
from modelport.sources.sklearn.tracing.elements import guarded
from modelport.tabular import patterns, text, token_patterns
from modelport.tabular.numerics import row_sum
from modelport.tabular.patterns import for_matching, for_searching
from modelport.tabular.token_patterns import every_character

_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}"


def _flat(b: Builder, x: Val, compute: Callable[[Val], Val]) -> Val:
    """Apply a function of a vector."""
    y = b.reshape(compute(b.reshape(x, -1)), b.shape(x))
    return b.declare(y, None, x.dims)


def _by_character(b: Builder, x: Val, change: Callable[[Val, Val], Val]) -> Val:
    """`change` gets the characters `[n, L]`, and where they are no padding."""

    def changed(texts: Val) -> Val:
        letters = text.characters(b, texts)
        return text.joined(b, change(letters, ~text.is_among(b, letters, [text.PAD])))

    return _flat(b, x, changed)


def _before(b: Builder, holds: Val) -> Val:
    """Whether it holds for the character before."""
    return b.pad(b.cast(holds, INT64), [0, 1], [0, -1]) > 0


def _matching(b: Builder, letters: Val, pattern: str, flags: int = 0) -> Val:
    return b.RegexFullMatch(letters, pattern=for_matching(pattern, flags))


def length(b: Builder, x: Val) -> Val:
    def counted(texts: Val) -> Val:
        return row_sum(b, b.cast(~text.is_among(b, text.characters(b, texts), [text.PAD]), INT64))

    return _flat(b, x, counted)


def sliced(b: Builder, x: Val, start: int | None = None, stop: int | None = None) -> Val:
    def kept(letters: Val, keep: Val) -> Val:
        real = b.cast(keep, INT64)
        from_start, from_end = b.CumSum(real, 1) - 1, -b.CumSum(real, 1, reverse=1)
        if start is not None:
            keep &= (from_start if start >= 0 else from_end) >= start
        if stop is not None:
            keep &= (from_start if stop >= 0 else from_end) < stop
        return b.Where(keep, letters, text.PAD)

    return _by_character(b, x, kept)


def _stripped(sides: tuple[int, ...], b: Builder, x: Val, to_strip: str | None = None) -> Val:
    def kept(letters: Val, keep: Val) -> Val:
        blanks = r"\s" if to_strip is None else f"[{re.escape(to_strip)}]"
        solid = b.cast(keep & ~_matching(b, letters, blanks), INT64)
        for reverse in sides:
            keep &= b.CumSum(solid, 1, reverse=reverse) > 0
        return b.Where(keep, letters, text.PAD)

    return x if to_strip == "" else _by_character(b, x, kept)


def _in_case(to_upper: bool, b: Builder, x: Val) -> Val:
    return b.declare(
        letter_case.change_case(b, x, to_upper=to_upper, ascii_only=False), None, x.dims
    )


@cache
def _changes(method: str) -> dict[str, str]:
    changed = ((letter, getattr(letter, method)()) for letter in every_character()[:0x20000])
    return {letter: new for letter, new in changed if new != letter}


def _titled(each_word: bool, b: Builder, x: Val) -> Val:
    def changed(letters: Val, is_real: Val) -> Val:
        cased = b.RegexFullMatch(letters, pattern=_class_of("cased")) if each_word else is_real
        lower, title = (text.replaced(b, letters, _changes(name)) for name in ("lower", "title"))
        return b.Where(_before(b, cased), lower, title)

    # Its small form depends on the letters around it.
    has_sigma = b.RegexFullMatch(x, pattern=f"(?s).+{_SIGMA}.*")
    return guarded(b, _by_character(b, x, changed), has_sigma, "capital_sigma")


@cache
def _class_of(kind: str) -> str:
    """The characters that pass one of the tests of `str`, for RE2."""
    if kind == "cased":
        return patterns.class_where(lambda letter: letter.islower() or letter.istitle())
    return patterns.class_where(getattr(str, kind))


def _all_are(kind: str, b: Builder, x: Val) -> Val:
    return b.RegexFullMatch(x, pattern=f"{_class_of(kind)}+")


def _only_case(kind: str, b: Builder, x: Val) -> Val:
    other = f"[^{_class_of('cased')[1:]}"
    own = _class_of(kind)
    return b.RegexFullMatch(x, pattern=f"{other}*{own}(?:{own}|{other})*")


def _search(form: str, b: Builder, x: Val, pat: Any, case: bool = True, flags: int = 0) -> Val:
    compiled = re.compile(pat, flags | (0 if case else re.I))
    inner = for_matching(compiled.pattern, compiled.flags, is_whole=form == "{}")
    return b.RegexFullMatch(x, pattern=form.format(f"(?:{inner})"))


def contains(
    b: Builder, x: Val, pat: Any, case: bool = True, flags: int = 0, regex: bool = True
) -> Val:
    if not regex:
        x, pat = (x, pat) if case else (_in_case(True, b, x), pat.upper())
    compiled = (
        re.compile(pat, flags | (0 if case else re.I)) if regex else re.compile(re.escape(pat))
    )
    return b.RegexFullMatch(x, pattern=for_searching(compiled.pattern, compiled.flags))


def _with_end(form: str, b: Builder, x: Val, pat: str | tuple[str, ...]) -> Val:
    return _search(form, b, x, "|".join(map(re.escape, [pat] if isinstance(pat, str) else pat)))


def replace(b: Builder, x: Val, pat: Any, repl: str, regex: bool = False, flags: int = 0) -> Val:
    if not isinstance(repl, str) or (regex and "\\" in repl) or not pat:
        raise Refusal("only a plain text can replace another")
    if not regex:
        return _flat(b, x, lambda texts: standard.replace(b, texts, pat, repl))
    compiled = re.compile(pat, flags)
    if (plain := patterns.literal_of(compiled)) is not None:
        return replace(b, x, plain, repl)
    atom, repeats = patterns.single_character(compiled.pattern)

    def changed(letters: Val, _: Val) -> Val:
        is_found = _matching(b, letters, atom, compiled.flags)
        new = b.Where(_before(b, is_found), text.PAD, repl) if repeats else repl
        return b.Where(is_found, new, letters)

    return _by_character(b, x, changed)


def _matches(b: Builder, x: Val, pattern: re.Pattern[str]) -> Pieces:
    """What `findall` gives for a pattern without groups."""
    flags = "".join(letter for letter in "ais" if pattern.flags & re.RegexFlag[letter.upper()])
    whole = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    splitter, keep = token_patterns.translate(whole, allows_spaces=True)
    tokens = text.tokenize(b, _one_column(b, x), splitter)
    if keep is not None:
        tokens = text.without(b, tokens, ~b.RegexFullMatch(tokens, pattern=keep))
    return Pieces(tokens, row_sum(b, b.cast(~text.is_among(b, tokens, [text.PAD]), INT64)))


def findall(b: Builder, x: Val, pat: Any, flags: int = 0) -> Pieces:
    compiled = re.compile(pat, flags)
    if compiled.groups:
        raise Refusal(f"the groups of the pattern {quoted(compiled.pattern)} are not supported")
    return _matches(b, x, compiled)


def extract(b: Builder, x: Val, pat: Any, flags: int = 0) -> tuple[Val, Val]:
    """The one group of the first match, and whether there is a match."""
    compiled = re.compile(pat, flags)
    whole, before, after = patterns.around_group(compiled)
    is_at_start = whole.startswith("^")
    first = _matches(b, x, re.compile(whole.removeprefix("^"), compiled.flags)).item(b, 0)[0]
    is_found = contains(b, x, whole, flags=compiled.flags) if is_at_start else None
    is_found = is_found or ~text.is_among(b, first, [text.PAD])
    return sliced(b, first, before, -after or None) if before or after else first, is_found


@dataclass(frozen=True)
class Pieces:
    """A list of texts for each row: `[N, L]`, with at least one column of padding, and `[N, 1]`."""

    texts: Val
    counts: Val

    def item(self, b: Builder, index: int) -> tuple[Val, Val]:
        """The piece at a place, and whether there is one."""
        place = self.counts + index if index < 0 else self.counts * 0 + index
        exists = (place >= 0) & (place < self.counts)
        return b.GatherElements(self.texts, b.Where(exists, place, -1), axis=1), exists

    def is_real(self, b: Builder) -> Val:
        return b.arange(b.dim(self.texts, 1)) < self.counts

    def joined(self, b: Builder, separator: str) -> Val:
        is_later = self.is_real(b) & (b.arange(b.dim(self.texts, 1)) > 0)
        parts = b.Where(self.is_real(b), self.texts, text.PAD)
        parts = b.StringConcat(b.Where(is_later, separator, text.PAD), parts)
        return b.unsqueeze(text.joined(b, parts), [1])


def _one_column(b: Builder, x: Val) -> Val:
    if x.dims[1] != 1:
        raise Refusal("it splits the pieces of a text again")
    return b.squeeze(x, [1])


def split(b: Builder, x: Val, separator: str | None = None, most: int = -1) -> Pieces:
    if separator is None:
        if most >= 0:
            raise Refusal("a limited split needs a separator")
        return findall(b, x, r"\S+")
    limit: dict[str, Any] = {"maxsplit": most} if most >= 0 else {}
    texts, counts = b.node(
        "StringSplit", _one_column(b, x), outputs=2, delimiter=separator, **limit
    )
    texts = text.padded(b, b.declare(texts, STRING, (x.dims[0], None)))
    counts = b.unsqueeze(b.declare(counts, INT64, x.dims[:1]), [1])
    return Pieces(texts, b.Max(counts, 1))  # to ONNX, the empty text has no pieces


def literal(pattern: str) -> str:
    if (plain := patterns.literal_of(re.compile(pattern))) is None:
        raise Refusal(f"splitting at the pattern {quoted(pattern)} is not supported")
    return plain


def _count(b: Builder, x: Val, pat: Any, flags: int = 0) -> Val:
    compiled = re.compile(pat, flags)
    if plain := patterns.literal_of(compiled):
        return split(b, x, plain).counts - 1
    return findall(b, x, compiled).counts


def _translated(b: Builder, x: Val, table: dict[int, Any]) -> Val:
    changes = {chr(code): chr(code).translate(table) for code in table}
    return (
        _by_character(b, x, lambda letters, _: text.replaced(b, letters, changes)) if changes else x
    )


def _zero_filled(b: Builder, x: Val, width: int) -> Val:
    zeros = b.Gather(b.const(["0" * n for n in range(width + 1)]), b.Max(width - length(b, x), 0))
    is_signed = _with_end("{}(?s:.*)", b, x, ("+", "-"))
    signed = b.StringConcat(b.StringConcat(sliced(b, x, None, 1), zeros), sliced(b, x, 1))
    return b.Where(is_signed, signed, b.StringConcat(zeros, x))


def _without_end(is_prefix: bool, b: Builder, x: Val, end: str) -> Val:
    rest = sliced(b, x, len(end)) if is_prefix else sliced(b, x, None, -len(end) or None)
    return b.Where(METHODS["startswith" if is_prefix else "endswith"](b, x, end), rest, x)


# By the names that pandas gives them. Python's `str` has those of the first group as well.
PYTHON_METHODS: dict[str, Callable[..., Val]] = {
    "lower": partial(_in_case, False),
    "upper": partial(_in_case, True),
    "title": partial(_titled, True),
    "capitalize": partial(_titled, False),
    "strip": partial(_stripped, (0, 1)),
    "lstrip": partial(_stripped, (0,)),
    "rstrip": partial(_stripped, (1,)),
    "startswith": partial(_with_end, "{}(?s:.*)"),
    "endswith": partial(_with_end, "(?s:.*){}"),
    "removeprefix": partial(_without_end, True),
    "removesuffix": partial(_without_end, False),
    "translate": _translated,
    "zfill": _zero_filled,
    **{
        name: partial(_all_are, name)
        for name in ("isalnum", "isalpha", "isdecimal", "isdigit", "isnumeric", "isspace")
    },
    **{name: partial(_only_case, name) for name in ("islower", "isupper")},
}
METHODS: dict[str, Callable[..., Val]] = {
    **PYTHON_METHODS,
    "contains": contains,
    "count": _count,
    "fullmatch": partial(_search, "{}"),
    "len": length,
    "match": partial(_search, "{}(?s:.*)"),
    "replace": replace,
    "slice": sliced,
}

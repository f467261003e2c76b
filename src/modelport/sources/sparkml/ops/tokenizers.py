"""Stages from text to words, and from words to words. A word may be empty, as in Spark."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT64, STRING, Builder, Val
from modelport.sources.sparkml import patterns
from modelport.sources.sparkml.columns import Column, word_count
from modelport.sources.sparkml.stages import op
from modelport.tabular import text
from modelport.tabular.numerics import row_any

MAX_RUN = 1000
_BLANK = r"[\t-\r ]"
_SIGMA, _DOTTED_I = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"
_CASED, _INSIDE_WORD = r"[\p{Lu}\p{Ll}\p{Lt}]", r"[\pL\pN\pM]*"
_JOINER = r"""['."_\p{Pd}]?"""


def _lowercase(b: Builder, texts: Val) -> Val:
    """Java's `toLowerCase`. Only a batch with one of its two special letters takes the slow way."""
    special = _SIGMA + _DOTTED_I

    def with_special_letters() -> list[Val]:
        pieces = text.tokenize(b, texts, f"[^{special}]+|[{special}]")
        before = b.concat([pieces[:, -1:], pieces[:, :-1]], 1)
        after = text.padded(b, pieces)[:, 1:]
        is_final = text.is_among(b, pieces, _SIGMA)
        is_final &= b.RegexFullMatch(before, pattern=f"(?s).*{_CASED}{_INSIDE_WORD}{_JOINER}")
        is_final &= ~b.RegexFullMatch(after, pattern=f"(?s){_JOINER}{_INSIDE_WORD}{_CASED}.*")
        pieces = b.Where(is_final, "\N{GREEK SMALL LETTER FINAL SIGMA}", pieces)
        return [text.joined(b, text.replaced(b, pieces, {_DOTTED_I: _DOTTED_I.lower()}))]

    is_special = b.RegexFullMatch(texts, pattern=f"(?s).*[{special}].*")
    [prepared] = b.if_(b.scalar(row_any(b, is_special)), with_special_letters, lambda: [texts])
    return text.lowercase(b, b.declare(prepared, STRING, texts.dims))


def _split(b: Builder, texts: Val, separator: str, repeat: str) -> tuple[Val, Val]:
    """Java's `split`: empty words stay, but for those at the end of a text that is not empty."""
    other = f"[^{separator[1:]}"
    pieces = text.tokenize(b, texts, f"{other}*{separator}{repeat}|{other}+")
    words = text.tokenize(b, pieces, f"{other}+")[:, :, 0]
    is_filled = b.cast(~text.is_among(b, words, [text.PAD]), INT64)
    is_only = text.is_among(b, pieces[:, :1], [text.PAD]) & (b.arange(b.dim(words, 1)) < 1)
    return words, (b.CumSum(is_filled, 1, reverse=1) > 0) | is_only


@op("Tokenizer")
def tokenizer(b: Builder, x: Column) -> Column:
    words, present = _split(b, _lowercase(b, x.texts(b)), _BLANK, "")
    return Column(words, present=present, is_lower=True)


@op("RegexTokenizer")
def regex_tokenizer(
    b: Builder, x: Column, *, pattern: str, gaps: bool, minTokenLength: int, toLowercase: bool
) -> Column:
    texts = _lowercase(b, x.texts(b)) if toLowercase else x.texts(b)
    simple = patterns.one_class(pattern)
    if gaps and minTokenLength < 1:
        if not simple:
            raise Refusal("minTokenLength=0 needs a pattern that is one class of characters")
        words, present = _split(b, texts, *simple)
        return Column(words, present=present, is_lower=toLowercase)
    if simple:
        words = text.tokenize(b, texts, f"[^{simple[0][1:]}+" if gaps else "".join(simple))
    else:
        words = text.tokenize(b, texts, patterns.for_tokenizer(pattern), is_separator=gaps)
    return Column(words, present=_is_as_long(b, words, minTokenLength), is_lower=toLowercase)


def _is_as_long(b: Builder, words: Val, length: int) -> Val:
    """Java counts a character beyond U+FFFF twice."""
    if length > MAX_RUN:
        raise Refusal(f"minTokenLength is above {MAX_RUN}")
    if length < 2:
        return ~text.is_among(b, words, [text.PAD])
    enough = b.RegexFullMatch(words, pattern=f"(?s).{{{length},}}")
    for wide in range(1, length // 2 + 1):
        has_wide = b.RegexFullMatch(words, pattern=rf"(?s)(.*[^\x00-\x{{ffff}}]){{{wide}}}.*")
        enough |= has_wide & b.RegexFullMatch(words, pattern=f"(?s).{{{length - wide},}}")
    return enough


@op("StopWordsRemover")
def stop_words_remover(
    b: Builder, x: Column, *, stopWords: Sequence[str], caseSensitive: bool, locale: str = "en"
) -> Column:
    words, present = x.words(b)
    compared = words
    if not caseSensitive:
        if locale.partition("_")[0] in ("tr", "az", "lt"):
            raise Refusal(f"the locale {quoted(locale)} has its own lower case")
        stopWords = [word.lower() for word in stopWords]  # noqa: N806
        if not x.is_lower:
            lower = b.reshape(_lowercase(b, b.Reshape(words, [-1])), b.shape(words))
            compared = b.declare(lower, STRING, words.dims)
    is_stop = text.is_among(b, compared, stopWords)
    return Column(words, present=present & ~is_stop, is_lower=x.is_lower)


@op("NGram")
def n_grams(b: Builder, x: Column, *, n: int) -> Column:
    if not 1 <= n <= MAX_RUN:
        raise Refusal(f"n is not between 1 and {MAX_RUN}")
    words, present = x.words(b)
    runs = text.runs_of(b, text.without(b, words, ~present), n)
    joined = reduce(lambda left, right: b.StringConcat(b.StringConcat(left, " "), right), runs)
    is_whole = b.arange(b.dim(words, 1)) + n <= word_count(b, present)
    return Column(joined, present=is_whole, is_lower=x.is_lower)

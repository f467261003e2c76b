"""Strings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT32, INT64, STRING, Builder, DataType, Val
from modelport.ops import gathering, letter_case, segments, sorting, strings, utf8
from modelport.sources.tensorflow.interpreter import Interpreter, op
from modelport.sources.tensorflow.ops.ragged import as_sparse, rows_and_columns, splits_of

CONTRIB = "ai.onnx.contrib"
WHITESPACE = " \t\n\v\f\r"
MAX_GRAM = MAX_WIDTH = 100
_CHARACTER = r"\\[!-/:-@\[-`{-~]|[ -Z^-~]"  # in a pattern: an escaped sign, or a plain character


@op("StringJoin")
def join(b: Builder, *inputs: Val, separator: str = "") -> Val:
    return strings.join(b, inputs, separator)


@op("ReduceJoin")
def reduce_join(
    b: Builder, x: Val, axes: Val, *, keep_dims: bool = False, separator: str = ""
) -> Val:
    for axis in axes.ints("its axes"):
        x = b.unsqueeze(strings.join_along(b, x, axis, separator), [axis])
    return x if keep_dims else b.squeeze(x, axes)


@op("UnsortedSegmentJoin", harmless=["Tnumsegments"])
def join_segments(b: Builder, x: Val, ids: Val, count: Val, *, separator: str = "") -> Val:
    inner = b.shape(x, ids.rank)
    width = b.ReduceProd(b.vector(1, inner))
    groups = b.reshape(b.vector(ids)[:, None] * width + b.arange(width), -1)
    order, total = sorting.argsort(b, groups), b.vector(count) * width
    groups, texts = b.Gather(groups, order), b.Gather(b.reshape(x, -1), order)
    places = b.arange(b.dim(texts, 0))
    ends = b.Max(segments.segment_reduce(b, places + 1, groups, total, "max"), 0)
    # TensorFlow puts no separator after nothing, so empty texts at the start do not count.
    firsts = segments.segment_reduce(
        b, places, b.Where(b.Equal(texts, ""), -1, groups), total, "min"
    )
    starts = b.Min(firsts, ends)
    joined = utf8.join_runs(b, texts, starts, ends - starts, separator)
    return b.reshape(joined, count, inner)


@op("StringLower", "StringUpper")
def change_case(b: Builder, x: Val, *, encoding: str = "", op_type: str) -> Val:
    """With no encoding TensorFlow changes only ASCII letters, as the C locale does."""
    return letter_case.change_case(b, x, to_upper=op_type == "StringUpper", ascii_only=not encoding)


@op("StringLength")
def length(b: Builder, x: Val, *, unit: str = "BYTE") -> Val:
    return b.cast(utf8.length(b, x, in_bytes=unit == "BYTE"), INT32)


@op("Substr")
def substring(b: Builder, x: Val, start: Val, count: Val, *, unit: str = "BYTE") -> Val:
    return utf8.substring(b, x, start, count, in_bytes=unit == "BYTE")


@op("StringToNumber")
def to_number(b: Builder, x: Val, *, out_type: DataType = FLOAT) -> Val:
    return b.cast(x, out_type)


@op("AsString")
def as_string(
    b: Builder,
    x: Val,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Val:
    if scientific or shortest or precision > 9 or x.dtype == DOUBLE:
        raise Refusal("only integers, booleans and float32 with at most 9 decimals are supported")
    if width > 0 and (not x.dtype.is_integer() or fill not in ("", " ", "0") or width > MAX_WIDTH):
        raise Refusal(f"only integers can be filled, with spaces or zeros, up to {MAX_WIDTH} wide")
    if x.dtype == BOOL:
        return b.Where(x, "true", "false")
    if x.dtype.is_floating_point():
        return strings.format_fixed(b, x, 6 if precision < 0 else precision)
    return strings.format_integer(b, x, width, fill or " ")


@op("StringSplitV2")
def split(b: Builder, x: Val, separator: Val, *, maxsplit: int = -1) -> list[Val]:
    text = separator.require_const("its separator").item()
    if not text and maxsplit > 0:
        raise Refusal("maxsplit needs a separator")
    return strings.split(
        b, b.declare(x, shape=[None]), [text] if text else list(WHITESPACE), not text, maxsplit
    )


@op("StringSplit")
def split_at_any(b: Builder, x: Val, delimiter: Val, *, skip_empty: bool = True) -> list[Val]:
    characters = delimiter.require_const("its delimiter").item()
    if not characters:
        return as_sparse(b, *utf8.units(b, b.declare(x, shape=[None]), in_bytes=True))
    if not characters.isascii():
        raise Refusal("only ASCII delimiters are supported")
    texts = b.declare(x, shape=[None])
    indices, tokens, sizes = strings.split(b, texts, list(characters), skip_empty)
    if skip_empty:
        return [indices, tokens, sizes]
    kept = gathering.true_places(b, ~b.Equal(b.Gather(texts, indices[:, 0]), ""))  # "" has none
    indices = b.Gather(indices, kept)
    longest = b.ReduceMax(b.vector(-1, indices[:, 1])) + 1
    return [indices, b.Gather(tokens, kept), b.vector(sizes[:1], longest)]


@op("StringNGrams")
def n_grams(
    b: Builder,
    words: Val,
    splits: Val,
    *,
    separator: str,
    ngram_widths: Sequence[int],
    left_pad: str = "",
    right_pad: str = "",
    pad_width: int = 0,
    preserve_short_sequences: bool = False,
) -> list[Val]:
    """Each row gets its n-grams of the first width, then those of the next."""
    if not 0 < sum(ngram_widths) <= MAX_GRAM:
        raise Refusal(f"only n-grams of up to {MAX_GRAM} words in all are supported")
    bounds = b.vector(splits)
    lengths, grams, owners = bounds[1:] - bounds[:-1], [], []

    def padded(count: int) -> Val:
        """The words, with so many pads before and after each row."""
        if not count:
            return words
        rows, columns = rows_and_columns(b, splits_of(b, lengths + 2 * count))
        places = b.Gather(bounds, rows) + columns - count
        places = b.Where(
            columns < count, -2, b.Where(places < b.Gather(bounds, rows + 1), places, -1)
        )
        return b.Gather(b.concat([words, [left_pad, right_pad]]), places)

    for width in ngram_widths:
        pads = min(width - 1, width if pad_width < 0 else pad_width)
        rows, columns = rows_and_columns(b, splits_of(b, lengths + 2 * pads) if pads else bounds)
        starts = b.NonZero(columns + (width - 2 * pads) <= b.Gather(lengths, rows))[0]
        parts = padded(pads)
        grams.append(
            strings.join(b, [b.Gather(parts, starts + i) for i in range(width)], separator)
        )
        owners.append(b.Gather(rows, starts))
    if preserve_short_sequences and pad_width >= 0:  # a row without n-grams becomes one
        least = min(width - 2 * min(width - 1, pad_width) for width in ngram_widths)
        owners.append(gathering.true_places(b, (lengths > 0) & (lengths < least)))
        counts = lengths + 2 * pad_width
        starts, counts = (b.Gather(y, owners[-1]) for y in (splits_of(b, counts), counts))
        grams.append(utf8.join_runs(b, padded(pad_width), starts, counts, separator))
    owner = b.concat(owners)
    ones = b.full(b.shape(owner), 1, INT64)
    counts = segments.segment_reduce(b, ones, owner, b.dim(lengths, 0), "add")
    ordered = b.Gather(b.concat(grams), sorting.argsort(b, owner))
    return [ordered, b.cast(splits_of(b, counts), splits.dtype)]


@op("StaticRegexFullMatch", "RegexFullMatch")
def full_match(b: Builder, x: Val, given: Val | None = None, *, pattern: str = "") -> Val:
    return b.RegexFullMatch(
        x, pattern=pattern if given is None else given.require_const("its pattern").item()
    )


def _contrib(
    b: Builder, graph: Interpreter, name: str, x: Val, *operands: Any, dtype: DataType, **attrs: Any
) -> Val:
    [y] = b.node(name, b.reshape(x, -1), *operands, domain=graph.require_extra(CONTRIB), **attrs)
    return b.reshape(b.declare(y, dtype, [None]), b.shape(x))


def _plain_matches(pattern: str) -> list[str]:
    """All that a pattern matches, if it is one character or a class that lists ASCII ones."""
    if re.fullmatch(_CHARACTER, pattern):
        return [] if pattern in "$()*+.?^{|}" else [pattern[-1]]
    if not re.fullmatch(rf"\[(?!\^)(?:{_CHARACTER})+\]", pattern):
        return []
    runs = re.findall(rf"({_CHARACTER})(?:-({_CHARACTER}))?", pattern[1:-1])
    codes = (range(ord(first[-1]), ord((last or first)[-1]) + 1) for first, last in runs)
    return sorted({chr(code) for run in codes for code in run})


@op("StaticRegexReplace", "RegexReplace")
def replace(
    b: Builder,
    x: Val,
    *given: Val,
    pattern: str = "",
    rewrite: str = "",
    replace_global: bool = True,
    graph: Interpreter,
) -> Val:
    plain = [] if given or not replace_global else _plain_matches(pattern)
    is_simple = plain and "\\" not in rewrite and (len(plain) == 1 or not set(rewrite) & set(plain))
    if is_simple and CONTRIB not in graph.options.extra_opset:
        flat = b.concat([b.reshape(x, -1), ["x"]])  # StringSplit takes no empty list
        for old in plain:
            flat = strings.replace(b, flat, old, rewrite)
        return b.reshape(flat[:-1], b.shape(x))
    texts = [b.reshape(b.const(text), 1) for text in given or (pattern, rewrite)]
    return _contrib(
        b, graph, "StringRegexReplace", x, *texts, dtype=STRING, global_replace=int(replace_global)
    )


@op("StringStrip")
def strip(b: Builder, x: Val, *, graph: Interpreter) -> Val:
    return replace(b, x, pattern=f"^[{WHITESPACE}]+|[{WHITESPACE}]+$", graph=graph)

"""Strings."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, STRING, Builder, DataType, Val
from modelport.ops import gathering, letter_case, strings
from modelport.sources.tensorflow.interpreter import Interpreter, op
from modelport.sources.tensorflow.ops.ragged import rows_and_columns, splits_of

CONTRIB = "ai.onnx.contrib"
WHITESPACE = " \t\n\v\f\r"
MAX_GRAM = 100
_CHARACTER = r"\\[!-/:-@\[-`{-~]|[ -Z^-~]"  # in a pattern: an escaped sign, or a plain character


def _join(b: Builder, *parts: Any) -> Val:
    return b.const(reduce(b.StringConcat, [part for part in parts if part != ""]))


@op("StringJoin")
def join(b: Builder, *inputs: Val, separator: str = "") -> Val:
    return _join(b, inputs[0], *(part for x in inputs[1:] for part in (separator, x)))


@op("ReduceJoin")
def reduce_join(
    b: Builder, x: Val, axes: Val, *, keep_dims: bool = False, separator: str = ""
) -> Val:
    for axis in axes.ints("its axes"):
        rows = b.move_axis(x, axis, 0)

        def append(step: Val, text: Val, rows: Val = rows) -> tuple[None, list[Val], list[Val]]:
            return None, [_join(b, text, b.Where(step > 0, separator, ""), rows[step])], []

        [joined] = b.loop(append, [b.full(b.shape(rows, 1), "")], trips=b.dim(rows, 0))
        x = b.unsqueeze(b.declare(joined, shape=rows.dims[1:]), [axis])
    return x if keep_dims else b.squeeze(x, axes)


@op("StringLower", "StringUpper")
def change_case(b: Builder, x: Val, *, encoding: str = "", op_type: str) -> Val:
    """With no encoding TensorFlow changes only ASCII letters, as the C locale does."""
    return letter_case.change_case(b, x, to_upper=op_type == "StringUpper", ascii_only=not encoding)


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
    if scientific or shortest or width > 0 or precision > 9 or x.dtype == DOUBLE:
        raise Refusal(
            "only integers, booleans and float32 with at most 9 decimals and no width are supported"
        )
    if x.dtype == BOOL:
        return b.Where(x, "true", "false")
    if not x.dtype.is_floating_point():
        return b.cast(x, STRING)
    digits, size = 6 if precision < 0 else precision, b.cast(b.Abs(x), DOUBLE)
    scaled = b.Round(size * 10**digits)  # exact: a float32 times a small power of ten fits a double
    whole = b.Where(size < 2**24, b.Floor(scaled / 10**digits), size)
    fraction = b.cast(b.Where(size < 2**24, scaled - whole * 10**digits, 0), INT64)
    decimals = [b.cast(b.Mod(fraction / 10**i, 10), STRING) for i in reversed(range(digits))]
    text = _join(b, _digits(b, b.Where(whole < math.inf, whole, 0)), "." * bool(digits), *decimals)
    text = b.Where(b.IsInf(x), "inf", b.Where(b.IsNaN(x), "nan", text))
    return _join(b, b.Where(x + 1 / x < 0, "-", ""), text)


def _digits(b: Builder, whole: Val) -> Val:
    """A whole number of any float32's size. Above int64, groups of nine digits are doubled up."""
    doublings = b.Relu(b.Floor(b.Log(whole) / math.log(2)) - 29)
    groups = b.pad(
        b.unsqueeze(b.cast(whole / b.Pow(b.const(2, DOUBLE), doublings), INT64), [-1]),
        [4],
        [0],
        axes=[-1],
    )

    def double(step: Val, groups: Val) -> tuple[None, list[Val], list[Val]]:
        grown = groups * b.unsqueeze(b.Where(b.cast(step, DOUBLE) < doublings, 2, 1), [-1])
        return None, [b.Mod(grown, 10**9) + b.pad(grown / 10**9, [-1], [1], axes=[-1])], []

    rounds = b.ReduceMax(b.vector(0, doublings)) + 2
    [groups] = b.loop(double, [groups], trips=rounds)
    text = b.full(b.shape(whole), "")
    for index in range(5):
        group, is_first = groups[..., index], b.Equal(text, "")
        noughts = b.ReduceSum(
            b.cast(b.unsqueeze(group, [-1]) < [10**i for i in range(1, 9)], INT64), [-1], keepdims=0
        )
        padded = _join(
            b, text, b.Gather(["0" * i for i in range(9)], noughts), b.cast(group, STRING)
        )
        leading = (
            b.cast(group, STRING) if index == 4 else b.Where(group > 0, b.cast(group, STRING), "")
        )
        text = b.Where(is_first, leading, padded)
    return text


def _split(
    b: Builder, x: Val, delimiters: list[str], skip_empty: bool, most: int = -1
) -> list[Val]:
    """Split at each delimiter in turn, keeping the row of each token. The result is sparse."""
    tokens, rows = x, b.arange(b.dim(x, 0))
    for delimiter in delimiters:
        texts = b.concat([tokens, ["x"]])  # so that the padded result is never empty
        parts, counts = b.node(
            "StringSplit",
            texts,
            outputs=2,
            delimiter=delimiter,
            maxsplit=most if most > 0 else None,
        )
        kept = b.arange(b.dim(parts, 1)) < b.unsqueeze(b.Max(counts[:-1], 1), [1])
        places = b.Transpose(
            b.NonZero(kept & ~b.Equal(parts[:-1], "") if skip_empty else kept), perm=[1, 0]
        )
        tokens, rows = b.GatherND(parts, places), b.Gather(rows, places[:, 0])
    order = b.arange(b.dim(rows, 0))
    columns = order - b.Gather(gathering.segment_reduce(b, order, rows, b.dim(x, 0), "min"), rows)
    return [
        b.stack([rows, columns], 1),
        tokens,
        b.vector(b.dim(x, 0), b.ReduceMax(b.vector(-1, columns)) + 1),
    ]


@op("StringSplitV2")
def split(b: Builder, x: Val, separator: Val, *, maxsplit: int = -1) -> list[Val]:
    text = separator.require_const("its separator").item()
    if not text and maxsplit > 0:
        raise Refusal("maxsplit needs a separator")
    return _split(
        b, b.declare(x, shape=[None]), [text] if text else list(WHITESPACE), not text, maxsplit
    )


@op("StringSplit")
def split_at_any(b: Builder, x: Val, delimiter: Val, *, skip_empty: bool = True) -> list[Val]:
    characters = delimiter.require_const("its delimiter").item()
    if not characters or not characters.isascii() or not skip_empty:
        raise Refusal("only ASCII delimiters with skip_empty=True are supported")
    return _split(b, b.declare(x, shape=[None]), list(characters), True)


@op("StringNGrams", harmless=("left_pad", "right_pad"))
def n_grams(
    b: Builder,
    words: Val,
    splits: Val,
    *,
    separator: str,
    ngram_widths: Sequence[int],
    pad_width: int,
    preserve_short_sequences: bool,
) -> list[Val]:
    """Each row gets its n-grams of the first width, then those of the next."""
    if pad_width or preserve_short_sequences or not 0 < sum(ngram_widths) <= MAX_GRAM:
        raise Refusal(f"only unpadded n-grams of up to {MAX_GRAM} words in all are supported")
    rows, _ = rows_and_columns(b, splits)
    places, ends = b.arange(b.dim(rows, 0)), b.Gather(b.vector(splits), rows + 1)
    grams, owners = [], []
    for width in ngram_widths:
        starts = b.NonZero(places + width <= ends)[0]
        grams.append(
            join(b, *(b.Gather(words, starts + i) for i in range(width)), separator=separator)
        )
        owners.append(b.Gather(rows, starts))
    owner = b.concat(owners)
    ones = b.full(b.shape(owner), 1, INT64)
    lengths = gathering.segment_reduce(b, ones, owner, b.dim(splits, 0) - 1, "add")
    ordered = b.Gather(b.concat(grams), gathering.sort_order(b, owner))
    return [ordered, b.cast(splits_of(b, lengths), splits.dtype)]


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

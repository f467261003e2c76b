"""Text, with the standard's string operators alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from modelport.ir import DOUBLE, INT64, STRING, UINT64, Builder, Val
from modelport.ops import gathering, segments


def replace(b: Builder, texts: Val, old: str, new: str) -> Val:
    """ONNX has no replacement, so each text of a vector is split and joined again."""
    # The empty text has no pieces, and a batch of them would have no first piece.
    pieces, counts = b.node("StringSplit", b.StringConcat(texts, old), outputs=2, delimiter=old)

    def join(step: Val, joined: Val) -> tuple[None, list[Val], list[Val]]:
        piece = pieces[:, step + 1]
        if new:
            piece = b.Where(step + 2 < counts, b.StringConcat(new, piece), piece)
        return None, [b.StringConcat(joined, piece)], []

    [joined] = b.loop(join, [pieces[:, 0]], trips=b.dim(pieces, 1) - 2)
    return b.declare(joined, shape=texts.dims)


def concatenate(b: Builder, *parts: Val | str) -> Val:
    return b.const(reduce(b.StringConcat, [part for part in parts if part != ""]))


def join(b: Builder, texts: Sequence[Val], separator: str = "") -> Val:
    return concatenate(b, texts[0], *(part for x in texts[1:] for part in (separator, x)))


def join_along(b: Builder, x: Val, axis: int, separator: str = "") -> Val:
    """The texts of an axis as one."""
    rows = b.move_axis(x, axis, 0)

    def append(step: Val, text: Val) -> tuple[None, list[Val], list[Val]]:
        return None, [concatenate(b, text, b.Where(step > 0, separator, ""), rows[step])], []

    [joined] = b.loop(append, [b.full(b.shape(rows, 1), "")], trips=b.dim(rows, 0))
    return b.declare(joined, shape=rows.dims[1:])


def format_integer(b: Builder, x: Val, width: int, fill: str) -> Val:
    """As C's `%5d`, or with a `fill` of "0" as `%05d`."""
    text = b.cast(x, STRING)
    if width <= 0:
        return text
    is_negative, wide = x < 0, b.cast(x, INT64)
    size = b.cast(b.Where(is_negative, -wide, wide), UINT64)
    powers = np.array([10**n for n in range(1, 20)], np.uint64)
    digits = b.ReduceSum(b.cast(size[..., None] >= powers, INT64), [-1], keepdims=0)
    missing = b.Max(width - 1 - digits - b.cast(is_negative, INT64), 0)
    filling = b.Gather([fill * count for count in range(width)], missing)
    if fill != "0":
        return concatenate(b, filling, text)
    magnitude = b.Where(is_negative, b.cast(size, STRING), text)
    return concatenate(b, b.Where(is_negative, "-", ""), filling, magnitude)


def format_fixed(b: Builder, x: Val, digits: int) -> Val:
    """Float32 with at most 9 decimals, as C's `%f` writes it."""
    size = b.cast(b.Abs(x), DOUBLE)
    scaled = b.Round(size * 10**digits)  # exact: a float32 times a small power of ten fits a double
    whole = b.Where(size < 2**24, b.Floor(scaled / 10**digits), size)
    fraction = b.cast(b.Where(size < 2**24, scaled - whole * 10**digits, 0), INT64)
    decimals = [b.cast(b.Mod(fraction / 10**i, 10), STRING) for i in reversed(range(digits))]
    text = concatenate(
        b, _digits(b, b.Where(whole < math.inf, whole, 0)), "." * bool(digits), *decimals
    )
    text = b.Where(b.IsInf(x), "inf", b.Where(b.IsNaN(x), "nan", text))
    return concatenate(b, b.Where(x + 1 / x < 0, "-", ""), text)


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
        padded = concatenate(
            b, text, b.Gather(["0" * i for i in range(9)], noughts), b.cast(group, STRING)
        )
        leading = (
            b.cast(group, STRING) if index == 4 else b.Where(group > 0, b.cast(group, STRING), "")
        )
        text = b.Where(is_first, leading, padded)
    return text


def split(b: Builder, x: Val, delimiters: list[str], skip_empty: bool, most: int = -1) -> list[Val]:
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
        places = gathering.argwhere(b, kept & ~b.Equal(parts[:-1], "") if skip_empty else kept)
        tokens, rows = b.GatherND(parts, places), b.Gather(rows, places[:, 0])
    order = b.arange(b.dim(rows, 0))
    columns = order - b.Gather(segments.segment_reduce(b, order, rows, b.dim(x, 0), "min"), rows)
    return [
        b.stack([rows, columns], 1),
        tokens,
        b.vector(b.dim(x, 0), b.ReduceMax(b.vector(-1, columns)) + 1),
    ]

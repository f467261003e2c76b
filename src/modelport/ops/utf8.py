"""The characters and bytes of texts. No standard operator reads them, so ONNX Runtime's own do."""

from __future__ import annotations

import numpy as np

from modelport.ir import INT64, STRING, UINT32, Builder, Val
from modelport.ops import assertion, gathering, strings
from modelport.ops.reduction import all_, any_

ASCII = r"[\x00-\x7F]*"

_MICROSOFT = "com.microsoft"
_SINGLE_BYTES = [bytes([code]).decode("utf-8", "surrogateescape") for code in range(256)]
# For characters of one to four bytes: each byte's fixed bits, its other bits, and their weight.
_MARKS = np.array([[0] * 4, [0xC0, 0x80, 0, 0], [0xE0, 0x80, 0x80, 0], [0xF0, 0x80, 0x80, 0x80]])
_PAYLOADS = np.array([[first, 0x3F, 0x3F, 0x3F] for first in (0x7F, 0x1F, 0x0F, 0x07)])
_WEIGHTS = np.array([[1, 0, 0, 0], [64, 1, 0, 0], [64**2, 64, 1, 0], [64**3, 64**2, 64, 1]])


def characters(b: Builder, texts: Val) -> Val:
    """The characters of a vector of texts, as rows that end in at least one empty string."""
    b.note(f"The bytes of texts are read with operators of {_MICROSOFT}, as in ONNX Runtime.")
    settings = {"separators": [""], "mark": 0, "mincharnum": 1, "pad_value": ""}
    with_one_more = b.concat([texts, ["x"]])  # without texts, its result would lack an axis
    [found] = b.emit("Tokenizer", [with_one_more], settings, domain=_MICROSOFT)
    rows = b.declare(found, STRING, [None, None])[:-1]
    return b.concat([rows, b.full([b.dim(rows, 0), 1], "")], 1)


def encode(b: Builder, texts: Val) -> tuple[Val, Val]:
    """The bytes of a vector of texts in one row, and how many belong to each text, as int64.

    A text of more than four bytes that is not UTF-8 stops the run.
    """
    is_short = _has_at_most(b, texts, 4)  # these stay whole, so they may be parts of characters
    whole = b.unsqueeze(b.Where(is_short, texts, ""), [1])
    rows = b.concat([whole, characters(b, b.Where(is_short, "", texts))], 1)
    places = gathering.argwhere(b, ~b.Equal(rows, ""))
    pieces = b.GatherND(rows, places)
    codes, sizes = _bytes_of_pieces(b, pieces)
    data = b.GatherND(codes, gathering.argwhere(b, b.arange(4) < b.unsqueeze(sizes, [1])))
    zeros = b.full(b.shape(texts), 0, INT64)
    return data, b.ScatterElements(zeros, places[:, 0], sizes, reduction="add")


def _bytes_of_pieces(b: Builder, pieces: Val) -> tuple[Val, Val]:
    """The bytes of texts of one to four, as rows that end in zeros, and their numbers."""
    sizes = b.const(4)
    for count in (1, 2, 3):
        sizes = sizes - b.cast(_has_at_most(b, pieces, count), INT64)
    words = b.unsqueeze(_as_number(b, pieces, sizes), [1])
    codes = b.BitwiseAnd(
        b.BitShift(words, np.arange(0, 32, 8, dtype=np.uint32), direction="RIGHT"), 255
    )
    return b.cast(codes, INT64), sizes


def _has_at_most(b: Builder, texts: Val, count: int) -> Val:
    return b.RegexFullMatch(texts, pattern=rf"\C{{0,{count}}}")


def _as_number(b: Builder, pieces: Val, sizes: Val) -> Val:
    """Up to four bytes as a little-endian uint32. On so few, MurmurHash3 can be run backwards."""

    def divided(x: Val, factor: int) -> Val:
        return x * np.uint32(pow(factor, -1, 2**32))

    def shifted(x: Val, bits: int) -> Val:
        return b.BitShift(x, bits, direction="RIGHT")

    def turned_right(x: Val, bits: int) -> Val:
        return shifted(x, bits) + x * np.uint32(2 ** (32 - bits))

    [x] = b.emit("MurmurHash3", [pieces], {"seed": 0, "positive": 1}, domain=_MICROSOFT)
    x = b.declare(x, UINT32, pieces.dims)
    x = divided(b.BitwiseXor(x, shifted(x, 16)), 0xC2B2AE35)
    x = divided(b.BitwiseXor(b.BitwiseXor(x, shifted(x, 13)), shifted(x, 26)), 0x85EBCA6B)
    x = b.BitwiseXor(b.BitwiseXor(x, shifted(x, 16)), b.cast(sizes, UINT32))
    x = b.Where(b.Equal(sizes, 4), turned_right(divided(x - np.uint32(0xE6546B64), 5), 13), x)
    return divided(turned_right(divided(x, 0x1B873593), 15), 0xCC9E2D51)


def units(b: Builder, texts: Val, *, in_bytes: bool) -> tuple[Val, Val]:
    """All the bytes or characters of a vector of texts as strings, and how many each text has."""
    if in_bytes:

        def encoded() -> list[Val]:
            data, counts = encode(b, texts)
            return [_single_bytes(b, data), counts]

        is_ascii = all_(b, b.RegexFullMatch(texts, pattern=ASCII), [0])
        parts, counts = b.if_(is_ascii, lambda: units(b, texts, in_bytes=False), encoded)
        return b.declare(parts, shape=[None]), b.declare(counts, shape=texts.shape)
    rows = characters(b, texts)
    is_character = ~b.Equal(rows, "")
    counts = b.ReduceSum(b.cast(is_character, INT64), [1], keepdims=0)
    return b.GatherND(rows, gathering.argwhere(b, is_character)), counts


def _single_bytes(b: Builder, codes: Val) -> Val:
    b.note("The model builds text from bytes, so one of its constants holds strings of one byte.")
    return b.Gather(np.array(_SINGLE_BYTES, object), codes)


def code_points(b: Builder, letters: Val) -> tuple[Val, Val]:
    """The number of each character of a vector, and how many bytes it has."""
    codes, sizes = _bytes_of_pieces(b, letters)
    payload = b.BitwiseAnd(codes, b.Gather(_PAYLOADS, sizes - 1))
    return b.ReduceSum(payload * b.Gather(_WEIGHTS, sizes - 1), [1], keepdims=0), sizes


def from_code_points(b: Builder, numbers: Val) -> Val:
    """The characters for a vector of valid int64 code points."""
    column = b.unsqueeze(numbers, [1])
    extra = b.ReduceSum(b.cast(column >= [0x80, 0x800, 0x10000], INT64), [1], keepdims=0)
    weights = b.Gather(_WEIGHTS, extra)
    payload = b.BitwiseAnd(column / b.Max(weights, 1), b.Gather(_PAYLOADS, extra))
    parts = b.Where(weights > 0, _single_bytes(b, payload + b.Gather(_MARKS, extra)), "")
    return strings.join(b, [parts[:, index] for index in range(4)])


def join_runs(b: Builder, parts: Val, starts: Val, counts: Val, separator: str = "") -> Val:
    """For each start, that many of a vector's texts from there on as one."""
    steps = b.arange(b.ReduceMax(b.vector(0, counts)))
    first, taken = (b.reshape(y, -1, 1) for y in (starts, counts))
    chosen = b.Gather(b.concat([parts, [""]]), b.Where(steps < taken, first + steps, -1))
    if separator:
        chosen = b.StringConcat(b.Where((steps > 0) & (steps < taken), separator, ""), chosen)
    return b.reshape(strings.join_along(b, chosen, 1), b.shape(counts))


def length(b: Builder, x: Val, *, in_bytes: bool) -> Val:
    texts = b.reshape(x, -1)
    _, counts = encode(b, texts) if in_bytes else units(b, texts, in_bytes=False)
    return b.reshape(counts, b.shape(x))


def substring(b: Builder, x: Val, start: Val, count: Val, *, in_bytes: bool) -> Val:
    """A negative start counts from the end, and a negative count takes the rest.

    A start outside its text stops the run.
    """
    parts, lengths = units(b, b.reshape(x, -1), in_bytes=in_bytes)
    offsets = b.reshape(b.CumSum(lengths, 0, exclusive=1), b.shape(x))
    lengths, start, count = (
        b.reshape(lengths, b.shape(x)),
        b.cast(start, INT64),
        b.cast(count, INT64),
    )
    start = b.Where(start < 0, start + lengths, start)
    start = assertion.unless(b, any_(b, b.reshape((start < 0) | (start > lengths), -1), [0]), start)
    count = b.Where((count < 0) | (count > lengths - start), lengths - start, count)
    return join_runs(b, parts, offsets + start, count)

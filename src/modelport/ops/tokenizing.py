"""Cuts a vector of texts into tokens."""

from __future__ import annotations

from typing import NamedTuple

from modelport.ir import BOOL, INT64, Array, Builder, Val
from modelport.ops import gathering, utf8
from modelport.ops.lookup import find
from modelport.ops.reduction import any_


class Tokens(NamedTuple):
    values: Val
    counts: Val  # for each text
    starts: Val  # in bytes, within the token's text
    ends: Val


def _byte_offsets(b: Builder, rows: Val) -> Val:
    return b.CumSum(utf8.length(b, rows, in_bytes=True), 1, exclusive=1)


def split_at(b: Builder, texts: Val, delimiter: str, kept: str = "") -> Tokens:
    """Split at each character that matches a pattern. One that also matches `kept` is a token."""
    rows = utf8.characters(b, texts)
    is_padding = b.Equal(rows, "")
    is_break = b.RegexFullMatch(rows, pattern=delimiter) | is_padding
    follows_break = b.pad(is_break, [1], [-1], axes=[1], value=True)
    is_start = ~is_break & follows_break
    if kept:
        is_start = is_start | (is_break & ~is_padding & b.RegexFullMatch(rows, pattern=kept))
    # Each row ends in padding, so a cut follows every start.
    cuts = gathering.true_places(b, b.reshape(is_break | follows_break, -1))
    chosen = gathering.true_places(b, b.Gather(b.reshape(is_start, -1), cuts))
    starts, ends = b.Gather(cuts, chosen), b.Gather(cuts, chosen + 1)
    tokens = utf8.join_runs(b, b.reshape(rows, -1), starts, ends - starts)
    counts = b.ReduceSum(b.cast(is_start, INT64), [1], keepdims=0)
    offsets = b.reshape(_byte_offsets(b, rows), -1)
    return Tokens(tokens, counts, b.Gather(offsets, starts), b.Gather(offsets, ends))


def word_pieces(
    b: Builder, words: Val, vocabulary: Array, prefix: str, longest: int, unknown: Val, skip: Val
) -> Tokens:
    """WordPiece: the longest known piece first, and each later one behind `prefix`.

    A word that cannot be cut so, or for which `skip` holds, gives its entry of `unknown`.
    """
    rows = utf8.characters(b, b.Where(skip, "", words))
    lengths = b.ReduceSum(b.cast(~b.Equal(rows, ""), INT64), [1])
    last_column = b.dim(rows, 1) - 1

    def cut_one(step: Val, start: Val, has_failed: Val) -> tuple[Val, list[Val], list[Val]]:
        def extend(
            offset: Val, piece: Val, best: Val, size: Val
        ) -> tuple[None, list[Val], list[Val]]:
            place = start + offset
            piece = b.StringConcat(piece, b.GatherElements(rows, b.Min(place, last_column), axis=1))
            found = find(b, piece, vocabulary)
            is_known = (found >= 0) & (place < lengths)
            following = [piece, b.Where(is_known, found, best), b.Where(is_known, offset + 1, size)]
            return None, [b.declare(y, shape=start.shape) for y in following], []

        reach = b.Min(b.ReduceMax(b.vector(0, lengths - start)), longest)
        first = [b.Where(start > 0, prefix, ""), start * 0 - 1, start * 0]
        _, best, size = b.loop(extend, first, trips=reach)
        is_stuck = (start < lengths) & (best < 0)
        following = b.declare(b.Where(is_stuck, lengths, start + size), shape=start.shape)
        goes_on = any_(b, b.reshape(following < lengths, -1), [0])
        has_failed = b.declare(has_failed | is_stuck, shape=start.shape)
        return goes_on, [following, has_failed], [best, start, following]

    initial = [lengths * 0, b.full(b.shape(lengths), False, BOOL)]
    _, has_failed, *stacks = b.loop(cut_one, initial, condition=True)
    found, starts, ends = (b.transpose(b.squeeze(y, [2]), [1, 0]) for y in stacks)
    has_failed = has_failed | b.unsqueeze(skip, [1])
    pieces = b.Where(has_failed, b.unsqueeze(unknown, [1]), b.Gather(vocabulary, found))
    is_first = b.Equal(b.arange(b.dim(found, 1)), 0)
    is_piece = (has_failed & is_first) | (~has_failed & (found >= 0))
    counts = b.ReduceSum(b.cast(is_piece, INT64), [1], keepdims=0)
    offsets, places = _byte_offsets(b, rows), gathering.argwhere(b, is_piece)
    ends = b.GatherElements(offsets, b.Where(has_failed, lengths, ends), axis=1)
    ends = b.Where(skip[:, None], utf8.length(b, unknown, in_bytes=True)[:, None], ends)
    starts = b.GatherElements(offsets, starts, axis=1)
    return Tokens(
        b.GatherND(pieces, places), counts, *(b.GatherND(y, places) for y in (starts, ends))
    )

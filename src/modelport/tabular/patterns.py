"""Python's regular expressions, for the RE2 of ONNX, whose classes know only ASCII."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from itertools import accumulate, groupby

from modelport.core.errors import Refusal, quoted
from modelport.tabular.token_patterns import class_of, every_character, pieces_of, spelled_class

_WORD = r"\w(?:[\w ]*\w)?"
_WHOLE_WORDS = re.compile(rf"\\b({_WORD}|\((?:\?:)?{_WORD}(?:\|{_WORD})*\))\\b")
_ANCHORS = {"^": r"\A", r"\A": r"\A", r"\Z": r"\z"}


def for_matching(pattern: str, flags: int = 0, *, is_whole: bool = False) -> str:
    """With `is_whole`, nothing may follow the match, not even the line break that `$` allows."""
    pieces, spelled = pieces_of(pattern), []
    for place, (kind, piece) in enumerate(pieces):
        is_last = all(later == ")" for _, later in pieces[place + 1 :])
        if kind == "atom":
            spelled.append(_atom(piece, flags))
        elif kind in ("open", "syntax") and not flags & (re.X | re.M):
            spelled.append("(?:" if kind == "open" else piece.replace("{,", "{0,"))
        elif piece in _ANCHORS and not flags & re.M:
            spelled.append(_ANCHORS[piece])
        elif piece == "$" and not flags & re.M and (is_last or pieces[place + 1][1] == "|"):
            spelled.append(r"\z" if is_whole else r"\n?\z")
        elif kind != "flags":
            raise _unsupported(pattern)
    return "".join(spelled)


def for_searching(pattern: str, flags: int) -> str:
    """What a text matches as a whole if the pattern occurs in it."""
    if words := _WHOLE_WORDS.fullmatch(pattern):
        pattern = rf"(?:^|\W){words[1]}(?:\W|\Z)"
    return f"(?s:.*)(?:{for_matching(pattern, flags)})(?s:.*)"


@cache
def _atom(piece: str, flags: int) -> str:
    letter = _letter(piece)
    if letter is None or (flags & re.I and letter.lower() != letter.upper()):
        return spelled_class(piece, flags)
    return letter if letter.isalnum() else rf"\x{{{ord(letter):x}}}"


def _letter(atom: str) -> str | None:
    is_escaped = len(atom) == 2 and atom[0] == "\\" and not atom[1].isalnum()
    return atom[-1] if is_escaped or (len(atom) == 1 and atom != ".") else None


def class_where(holds: Callable[[str], bool]) -> str:
    runs = [(key, len(list(run))) for key, run in groupby(map(holds, every_character()))]
    ends = accumulate(size for _, size in runs)
    return class_of([(end - size, end) for (key, size), end in zip(runs, ends, strict=True) if key])


def literal_of(pattern: re.Pattern[str]) -> str | None:
    """The one text that a pattern matches, if it is that plain."""
    pieces = pieces_of(pattern.pattern)
    letters = [_letter(piece) if kind == "atom" else None for kind, piece in pieces]
    if None in letters or pattern.flags & (re.I | re.X):
        return None
    return "".join(filter(None, letters))


def single_character(pattern: str) -> tuple[str, bool]:
    """The pattern for one character, and whether a run of those counts as one match."""
    form = "".join("a" if kind == "atom" else piece for kind, piece in pieces_of(pattern))
    if not re.fullmatch(r"a\+|a(\|a)*", form):
        raise Refusal(
            f"of the patterns to replace, {quoted(pattern)} is none of those that are supported: "
            "a plain text, a class of characters, and a run of one"
        )
    return (pattern[:-1], True) if form == "a+" else (pattern, False)


def around_group(pattern: re.Pattern[str]) -> tuple[str, int, int]:
    """The pattern without its one group, and the numbers of characters before and after that."""
    pieces = pieces_of(pattern.pattern)
    depths = list(accumulate((kind == "open") - (piece == ")") for kind, piece in pieces))
    starts = [i for i, (kind, piece) in enumerate(pieces) if kind == "open" and piece != "(?:"]
    if len(starts) != 1 or 0 not in depths[starts[0] :]:
        raise _unsupported(pattern.pattern)
    start, end = starts[0], depths.index(0, starts[0])
    sides = [[p for p in side if p[1] != "^"] for side in (pieces[:start], pieces[end + 1 :])]
    if any(kind != "atom" for side in sides for kind, _ in side):
        raise Refusal(
            f"in {quoted(pattern.pattern)}, the group's surroundings must have a fixed length"
        )
    whole = "".join("(?:" if i == start else piece for i, (_, piece) in enumerate(pieces))
    return whole, len(sides[0]), len(sides[1])


def _unsupported(pattern: str) -> Refusal:
    return Refusal(f"the pattern {quoted(pattern)} has no form that ONNX Runtime takes")

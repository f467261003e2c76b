"""Translates a `token_pattern` for ONNX Runtime's Tokenizer.

That takes RE2, whose classes and word boundaries know only ASCII, and it finds the longest match
where Python finds the first. So classes are spelled out, and a translation is used only if it
splits thousands of short strings, made of every kind of character in the pattern, as Python does.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice, product

import numpy as np

from modelport.core.errors import Refusal, quoted

_PIECE = re.compile(
    r"""(?P<flags>\(\?[a-z]+\)) | (?P<boundary>\\b) | (?P<open>\((?:\?:|\?P<\w+>|(?!\?)))
    | (?P<syntax>[)|*+?] | \{\d*,\d*\} | \{\d+\}) | (?P<other>\(\? | [$^] | \\[ABZ1-9])
    | (?P<atom>\[\^?\]?(?:\\.|[^\]\\])*\] | \\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|.) | .)""",
    re.X | re.S,
)
_TRIALS = 3000


@cache
def every_character() -> str:
    return np.arange(0x110000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def pieces_of(pattern: str) -> list[tuple[str | None, str]]:
    """The parts of a pattern, each with its kind."""
    return [(match.lastgroup, match[0]) for match in _PIECE.finditer(pattern)]


def translate(pattern: str, *, allows_spaces: bool = False) -> tuple[str, str | None]:
    """The pattern to split by, and one that a token must then match as a whole, if any."""
    original = re.compile(pattern)
    pieces = [
        (kind, piece) for kind, piece in pieces_of(pattern) if kind not in ("flags", "boundary")
    ]
    if original.flags & re.X or any(kind == "other" for kind, _ in pieces):
        raise _unsupported(pattern)
    atoms = {r"\w", *(piece for kind, piece in pieces if kind == "atom")}
    spans = {atom: _spans(atom, original.flags) for atom in atoms}
    trials = list(_trials(_alphabet(spans), pattern))
    inner = re.compile("".join(piece for _, piece in pieces), original.flags)
    spelled = "".join(
        class_of(spans[piece]) if kind == "atom" else "(?:" if kind == "open" else piece
        for kind, piece in pieces
    ).replace("{,", "{0,")
    spelled = re.sub(r"([*+?}])[?+](?![^\[]*\])", r"\1", spelled)  # lazy and possessive repeats
    word = re.compile(r"\w+", original.flags)

    def agrees(split: Callable[[str], list[str]]) -> bool:
        return all(split(trial) == original.findall(trial) for trial in trials)

    if not allows_spaces and any(" " in token for t in trials for token in original.findall(t)):
        raise Refusal(f"the token_pattern {quoted(pattern)} lets a token hold a space")
    if agrees(lambda trial: _longest_matches(inner, trial)):
        return spelled, None
    if agrees(lambda trial: list(filter(inner.fullmatch, word.findall(trial)))):
        return class_of(spans[r"\w"]) + "+", spelled
    raise _unsupported(pattern)


def spelled_class(atom: str, flags: int) -> str:
    """The characters that one atom of a pattern matches, as a class of RE2."""
    return class_of(_spans(atom, flags))


def _unsupported(pattern: str) -> Refusal:
    return Refusal(f"ONNX Runtime's Tokenizer cannot split as the token_pattern {quoted(pattern)}")


def _spans(atom: str, flags: int) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer(f"(?:{atom})+", every_character(), flags)]


def class_of(spans: list[tuple[int, int]]) -> str:
    return "[" + "".join(rf"\x{{{start:x}}}-\x{{{end - 1:x}}}" for start, end in spans) + "]"


def _alphabet(spans: dict[str, list[tuple[int, int]]]) -> list[str]:
    """A space, and one character for each set of atoms that some character belongs to."""
    bounds = [np.ravel(own) for own in spans.values()]
    starts = np.unique(np.concatenate([[0], *bounds])).astype(np.int64)
    starts = starts[starts < 0x110000]
    members = np.column_stack([np.searchsorted(own, starts, "right") % 2 for own in bounds])
    _, firsts = np.unique(members, axis=0, return_index=True)
    return sorted({" ", *map(chr, starts[firsts].tolist())})


def _trials(alphabet: list[str], pattern: str) -> Iterator[str]:
    every = (letters for length in range(1, 12) for letters in product(alphabet, repeat=length))
    yield from map("".join, islice(every, _TRIALS))
    counts = [min(int(count), 100) for count in re.findall(r"(\d+)[,}]", pattern)]
    lengths, rng = [1, 1, 2, 3, *counts, *(count + 1 for count in counts)], random.Random(0)
    for _ in range(_TRIALS // 3):
        yield "".join(rng.choice(alphabet) * rng.choice(lengths) for _ in range(5))


def _longest_matches(pattern: re.Pattern[str], trial: str) -> list[str]:
    tokens, start = [], 0
    while start < len(trial):
        ends = range(len(trial), start, -1) if pattern.match(trial, start) else ()
        end = next((end for end in ends if pattern.fullmatch(trial, start, end)), None)
        tokens += [] if end is None else [trial[start:end]]
        start = end or start + 1
    return tokens

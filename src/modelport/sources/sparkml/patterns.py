"""Java's regular expressions as Python's, which `ml.token_patterns` takes on to ONNX Runtime."""

from __future__ import annotations

import re
import unicodedata
from functools import cache

from modelport.core.errors import Refusal, quoted
from modelport.tabular import token_patterns

_POSIX = {
    "Lower": "[a-z]",
    "Upper": "[A-Z]",
    "Alpha": "[a-zA-Z]",
    "Digit": "[0-9]",
    "Alnum": "[a-zA-Z0-9]",
    "Punct": r"[!-/:-@\[-`{-~]",
    "Graph": "[!-~]",
    "Print": "[ -~]",
    "Blank": "[ \t]",
    "Space": r"[ \t-\r]",
    "XDigit": "[0-9a-fA-F]",
    "ASCII": r"[\x00-\x7f]",
}
_PIECE = re.compile(r"\\[pP](?:\{\w+\}|\w)|\\.|\(\?[:i]?|&&|.", re.S)
_ATOM = re.compile(r"(\[\^?(?:\\.|[^\]\\])+\]|\\.|[^\\.^$|?*+()\[\]{}])(\+?)", re.S)


def one_class(pattern: str) -> tuple[str, str] | None:
    """If the pattern is one character of a class, or a run of them: the class, and "" or "+"."""
    match = _ATOM.fullmatch(_as_python(pattern))
    return match and (token_patterns.spelled_class(match[1], re.A), match[2])


def for_tokenizer(pattern: str) -> str:
    python = _as_python(pattern)
    # Trying a repeated group on long strings could take for ever.
    if not (re.search(r"\)[*+{]", pattern) and re.search(r"\{[0-9,]*([5-9]|[0-9]{2})", pattern)):
        try:
            spelled, condition = token_patterns.translate(f"(?a){python}", allows_spaces=True)
        except (Refusal, re.error) as error:
            raise _unsupported(pattern) from error
        if condition is None:
            return spelled
    raise _unsupported(pattern)


def _unsupported(pattern: str) -> Refusal:
    return Refusal(f"ONNX Runtime's Tokenizer cannot split as the pattern {quoted(pattern)}")


def _as_python(pattern: str) -> str:
    pieces, is_in_class = [], False
    for piece in _PIECE.findall(pattern):
        is_foreign = re.fullmatch(r"\\[^\WdDsSwWtnrfaxu]", piece)
        if is_foreign or (is_in_class and piece in ("[", "&&")):
            raise _unsupported(pattern)
        if piece[:2] in (r"\p", r"\P"):
            members = _members(piece[2:].strip("{}"), piece[1] == "P")
            if not members:
                raise _unsupported(pattern)
            piece = members if is_in_class else f"[{members}]"
        elif not is_in_class:
            piece = {"(": "(?:", ".": "[^\n\r\x85\u2028\u2029]"}.get(piece, piece)
        is_in_class = {"[": True, "]": False}.get(piece, is_in_class)
        pieces.append(piece)
    return "".join(pieces)


@cache
def _members(name: str, is_negated: bool) -> str:
    """The ranges of a POSIX class or a Unicode category, or "" for any other name."""
    every, name = token_patterns.every_character(), name.removeprefix("Is" * (len(name) < 5))
    if name in _POSIX:
        marks = "".join("01"[bool(re.match(_POSIX[name], c))] for c in every[:128])
    else:
        marks = "".join(["01"[kind.startswith(name)] for kind in map(unicodedata.category, every)])
    if "1" not in marks:
        return ""
    runs = re.finditer("0+" if is_negated else "1+", marks.ljust(len(every), "0"))
    return "".join(rf"\U{run.start():08x}-\U{run.end() - 1:08x}" for run in runs)

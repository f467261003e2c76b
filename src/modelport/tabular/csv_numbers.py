"""Numbers as spreadsheets write them: with a decimal point or comma, and with grouped digits."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import Array

GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = "' \N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def _pattern(mark: str) -> re.Pattern[str]:
    spacer = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
    # Groups of two before the last are India's lakhs and crores.
    grouped = rf"[1-9]\d{{0,2}}({spacer}\d{{3}})+|[1-9]\d?(,\d\d)+{spacer}\d{{3}}"
    digits = rf"(\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+\N{{MINUS SIGN}}]?(({digits})(e[-+]?\d+)?|inf|infinity)", re.I | re.A)


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER_MARK}
_TO_PLAIN = {
    mark: str.maketrans(f"{mark}\N{MINUS SIGN}", ".-", other + _SPACERS)
    for mark, other in _OTHER_MARK.items()
}


class UnclearNumberError(ModelportError):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def _marks(cell: str) -> set[str]:
    """The decimal marks under which the cell is a number or a gap."""
    is_gap = cell.lower() in GAPS
    return {mark for mark, pattern in _PATTERNS.items() if is_gap or pattern.fullmatch(cell)}


def is_numeric(cell: str) -> bool:
    return cell.lower() in GAPS or any(pattern.fullmatch(cell) for pattern in _PATTERNS.values())


def usual_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """The file's decimal mark, if its cells prove one and not also the other."""
    marked = (cell for cells in columns for cell in cells if "." in cell or "," in cell)
    proven = {marks.pop() for marks in map(_marks, marked) if len(marks) == 1}
    return proven.pop() if len(proven) == 1 else None


def numbers_of(cells: Sequence[str], usual: str | None, separator: str) -> Array:
    """A column of numeric cells, as int64 if all are whole and else as float64."""
    mark = _mark_of(cells, usual, separator)
    plain = ["nan" if c.lower() in GAPS else c.translate(_TO_PLAIN[mark]) for c in cells]
    if all(map(_INTEGER.fullmatch, plain)):
        return np.array(list(map(int, plain)), np.int64)
    return np.array(list(map(float, plain)))


def _mark_of(cells: Sequence[str], usual: str | None, separator: str) -> str:
    marked = {row: cell for row, cell in enumerate(cells) if "." in cell or "," in cell}
    possible = set(_PATTERNS)
    for row, cell in marked.items():
        possible &= _marks(cell)
        if not possible:
            raise UnclearNumberError(
                row,
                f"{quoted(cell)} has another decimal mark than the numbers above it. "
                "Write them all alike.",
            )
    if len(possible) == 1:
        return possible.pop()
    if usual:
        return usual
    for row, cell in marked.items():
        # Where commas separate the cells, a point is a decimal point.
        if "," in cell or separator != ",":
            whole, fraction = re.sub("[.,]", "", cell), cell.replace(",", ".")
            raise UnclearNumberError(
                row,
                f"{quoted(cell)} could mean {whole} or {fraction}. "
                "Save the file with commas between the cells and without thousands separators.",
            )
    return "."

"""Reads a sample from a CSV file, as a program or a spreadsheet saves it."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.core.files import read_text
from modelport.ir import Array
from modelport.tabular.encoders import MISSING_TEXT
from modelport.tabular.samples import Sample, check_unique

Row = tuple[int, list[str]]  # a line number and its cells

_SEPARATORS = ",;\t|"
_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_PADDED = re.compile(r"0[0-9]+")
_NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.I)
_GROUPED = re.compile(r"[+-]?[0-9]{1,3}([,.'\s])[0-9]{3}(\1[0-9]{3})*(?!\1)([.,][0-9]+)?")


def read_csv(
    path: Path, names: Sequence[str], text: Collection[str | int], spelled: Collection[str | int]
) -> Sample:
    """Columns under a header, which `names` helps to find. Numbers with no header are a matrix.

    The `text` columns stay text, and so do the `spelled` ones if a number has leading zeros.
    """
    rows = _table(path, read_text(path), names)
    width = max(len(cells) for _, cells in rows)
    grid = [cells + [""] * (width - len(cells)) for _, cells in rows]
    used = [i for i in range(width) if any(cells[i].strip() for cells in grid)]
    header = [grid[0][i].strip() for i in used]
    has_header = bool(set(header) & set(names)) or not all(map(_is_numeric, header))
    body, lines = grid[has_header:], [line for line, _ in rows[has_header:]]
    if not body:
        raise ModelportError(f"{quoted(path)} has a header and no rows, so it shows no types")
    if not has_header:
        header = [f"x{i}" for i in used]
    elif not header[0]:  # the index that pandas writes
        header, used = header[1:], used[1:]
    if "" in header:
        place = used[header.index("")]
        line = next(line for line, cells in zip(lines, body, strict=True) if cells[place].strip())
        raise ModelportError(f"{quoted(path)}, line {line}: column {place + 1} has no name")
    check_unique(header)
    columns, evidence = {}, {}
    for place, (name, index) in enumerate(zip(header, used, strict=True)):
        cells = [row[index] for row in body]
        is_spelled = (name in spelled or place in spelled) and any(map(_PADDED.fullmatch, cells))
        if name in text or place in text or is_spelled:
            columns[name] = _texts(cells)
            continue
        columns[name] = _typed(cells)
        if columns[name].dtype == object:
            at = next(i for i, cell in enumerate(cells) if not _is_numeric(cell.strip()))
            evidence[name] = f" ({quoted(cells[at])} in line {lines[at]} of {quoted(path.name)})"
    if not has_header and all(column.dtype != object for column in columns.values()):
        return Sample(array=np.column_stack(list(columns.values())).astype(float))
    return Sample(columns=columns, evidence=evidence)


def _table(path: Path, content: str, names: Sequence[str]) -> list[Row]:
    """The rows from the header on, split at the separator that explains the file best."""
    stated = re.match(r'"?sep=(.)"?\n', content, re.I)
    content = "\n" + content[stated.end() :] if stated else content
    readings, failure = [], "it holds no rows"
    for separator in stated[1] if stated else _SEPARATORS:
        try:
            if rows := _rows(content, separator):
                readings.append(_from_header(rows, set(names)))
        except csv.Error as error:
            failure = str(error)
    if not readings:
        raise ModelportError(f"{quoted(path)} is no CSV, Parquet or .npz sample: {failure}")
    return max(readings, key=lambda reading: reading[0])[1]


def _rows(content: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]


def _from_header(rows: list[Row], names: set[str]) -> tuple[tuple[float, ...], list[Row]]:
    """The rows without titles above them, and how well they form a table."""
    [(width, count)] = Counter(len(cells) for _, cells in rows).most_common(1)
    named = [len(names & {cell.strip() for cell in cells}) for _, cells in rows[:50]]
    if any(named):
        start = named.index(max(named))
    else:
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
        start = next(i for i, cells in enumerate(filled) if 2 * cells > max(filled))
    numbers = [_is_numeric(cell.strip()) for cell in rows[-1][1]]
    is_even = width > 1 and len(rows[start][1]) == width
    return (max(named), is_even, sum(numbers) / len(numbers), count, width), rows[start:]


def _is_numeric(cell: str) -> bool:
    return cell.lower() in _GAPS or bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell))


def _texts(cells: list[str]) -> Array:
    return np.array([cell if cell.strip() else MISSING_TEXT for cell in cells], object)


def _typed(cells: list[str]) -> Array:
    bare = [cell.strip() for cell in cells]
    if all(_INTEGER.fullmatch(cell) for cell in bare):
        return np.array([int(cell) for cell in bare], np.int64)
    if all(cell.lower() in ("true", "false") for cell in bare):
        return np.array([cell.lower() == "true" for cell in bare])
    if all(map(_is_numeric, bare)):
        return np.array([_number(cell) for cell in bare])
    return _texts(cells)


def _number(cell: str) -> float:
    """A sample shows types, so a number whose separators could mean two things is left a gap."""
    return float(cell) if _NUMBER.fullmatch(cell) and "," not in cell else np.nan

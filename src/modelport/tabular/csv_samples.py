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
from modelport.tabular.csv_numbers import (
    GAPS,
    UnclearNumberError,
    is_numeric,
    numbers_of,
    usual_mark,
)
from modelport.tabular.sample import Sample, check_unique

Row = tuple[int, list[str]]  # a line number and its cells

_SEPARATORS = ",;\t|"
_TRUTHS = {"true": True, "false": False}
_PADDED = re.compile(r"0[0-9]+")


def read_csv(
    path: Path, names: Sequence[str], text: Collection[str | int], padded: Collection[str | int]
) -> Sample:
    """Columns under a header, which `names` helps to find. Numbers with no header are a matrix.

    The `text` columns stay text, and so do the `padded` ones if a number has leading zeros.
    """
    content = read_text(path)
    rows, separator = _table(path, content, names)
    rows = rows[:-1] if len(rows) > 2 and _is_footer(rows[-1][1], len(rows[0][1])) else rows
    width = max(len(cells) for _, cells in rows)
    grid = [cells + [""] * (width - len(cells)) for _, cells in rows]
    used = [i for i in range(width) if any(cells[i].strip() for cells in grid)]
    header = _in_own_case([grid[0][i].strip() for i in used], names)
    has_header = bool(set(header) & set(names)) or not all(map(is_numeric, header))
    body, lines = grid[has_header:], [line for line, _ in rows[has_header:]]
    # A row of empty cells is a row of gaps if each column has others, and else a spacer.
    if body and (len(used) == 1 or all(any(not row[i].strip() for row in body) for i in used)):
        last = np.inf if width == 1 else lines[-1]
        gaps = [
            (n, [""] * width)
            for n in _empty_rows(content, separator, width)
            if rows[0][0] < n < last
        ]
        lines, body = map(list, zip(*sorted([*zip(lines, body, strict=True), *gaps]), strict=True))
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
    columns, evidence, numeric = {}, {}, {}
    for place, (name, index) in enumerate(zip(header, used, strict=True)):
        cells = [row[index] for row in body]
        bare = [cell.strip() for cell in cells]
        is_padded = (name in padded or place in padded) and any(map(_PADDED.fullmatch, cells))
        columns[name] = np.array([cell if cell.strip() else "" for cell in cells], object)
        if name in text or place in text or is_padded:
            continue
        if all(map(is_numeric, bare)):
            numeric[name] = bare
        elif all(cell.lower() in _TRUTHS or cell.lower() in GAPS for cell in bare):
            columns[name] = np.array([_TRUTHS.get(cell.lower(), np.nan) for cell in bare])
        else:
            at = next(i for i, cell in enumerate(bare) if not is_numeric(cell))
            evidence[name] = f" ({quoted(cells[at])} in line {lines[at]} of {quoted(path.name)})"
    usual, doubts = usual_mark(numeric.values()), {}
    for name, bare in numeric.items():
        try:
            columns[name] = numbers_of(bare, usual, separator)
        except UnclearNumberError as error:
            columns[name] = np.zeros(len(bare))
            doubts[name] = (
                f"{quoted(path)}, line {lines[error.row]}, column {quoted(name)}: {error}"
            )
    sample = Sample(columns=columns, evidence=evidence, doubts=doubts)
    if not has_header and all(column.dtype != object for column in columns.values()):
        return Sample(array=np.column_stack(list(map(sample.column, columns))).astype(float))
    return sample


def _in_own_case(header: list[str], names: Sequence[str]) -> list[str]:
    """A title that differs from only one of the model's names, and only in case, is that name."""
    absent = [name for name in names if name not in header]
    counts = Counter(name.casefold() for name in (*absent, *header))
    own = {name.casefold(): name for name in absent if counts[name.casefold()] == 2}
    return [own.get(title.casefold(), title) for title in header]


def _is_footer(cells: list[str], width: int) -> bool:
    """A spreadsheet's row of sums, or the end of a block of code."""
    is_partial = sum(bool(cell.strip()) for cell in cells) < width
    return is_partial and cells[0].strip().lower() in ("total", "grand total", "sum", "```")


def _table(path: Path, content: str, names: Sequence[str]) -> tuple[list[Row], str]:
    """The rows from the header on, and the separator that explains the file best."""
    stated = re.match(r'"?sep=(.)"?\n', content, re.I)
    content = "\n" + content[stated.end() :] if stated else content
    readings, failure = [], "it holds no rows"
    for separator in stated[1] if stated else _SEPARATORS:
        try:
            if rows := _rows(content, separator):
                readings.append((*_from_header(rows, set(names)), separator))
        except csv.Error as error:
            failure = str(error)
    if not readings:
        raise ModelportError(f"{quoted(path)} is no CSV, Parquet or .npz sample: {failure}")
    return max(readings, key=lambda reading: reading[0])[1:]


def _rows(content: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(content), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]


def _empty_rows(content: str, separator: str, width: int) -> list[int]:
    """The lines that have all their cells, and nothing in them. A blank line has no cells."""
    reader = csv.reader(io.StringIO(content), delimiter=separator)
    return [reader.line_num for cells in reader if len(cells) == width and not any(cells)]


def _from_header(rows: list[Row], names: set[str]) -> tuple[tuple[float, ...], list[Row]]:
    """The rows without titles above them, and how well they form a table."""
    [(width, count)] = Counter(len(cells) for _, cells in rows).most_common(1)
    named = [len(names & {cell.strip() for cell in cells}) for _, cells in rows[:50]]
    if any(named):
        start = named.index(max(named))
    else:
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
        start = next(i for i, cells in enumerate(filled) if 2 * cells > max(filled))
    numbers = [is_numeric(cell.strip()) for cell in rows[-1][1]]
    is_even = width > 1 and len(rows[start][1]) == width
    return (max(named), is_even, sum(numbers) / len(numbers), count, width), rows[start:]

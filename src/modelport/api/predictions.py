"""Writes a model's outputs as a table with a row for each row of the data, or as arrays."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from modelport.catalog.running import Arrays
from modelport.core.errors import ModelportError, UsageError, quoted
from modelport.core.publishing import staged
from modelport.ir import Array

_BY_CLASS = ("probabilities", "scores")
# What a spreadsheet would take for a formula.
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r\n]")


def check_path(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".npz"):
        raise UsageError(f"--output takes a .csv or .npz file, not {quoted(path)}")


def save(outputs: Arrays, classes: Sequence[Any], path: Path) -> None:
    with staged(path) as place:
        if path.suffix.lower() == ".csv":
            with place.open("w", encoding="utf-8", newline="") as file:
                write_csv(outputs, classes, file)
        else:
            arrays = {name: _plain(y) for name, y in _unzipped(outputs, classes)}
            with place.open("wb") as binary:
                np.savez(binary, **arrays)  # type: ignore[arg-type]


def write_csv(outputs: Arrays, classes: Sequence[Any], file: TextIO) -> None:
    columns = [
        (title, column)
        for name, y in _unzipped(outputs, classes)
        for title, column in _columns(name, np.atleast_1d(y), classes)
    ]
    if len({len(column) for _, column in columns}) > 1:
        raise ModelportError(
            "the outputs differ in their number of rows, so they form no table. "
            "Write them with --output NAME.npz."
        )
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_as_text(title) for title, _ in columns)
    writer.writerows(zip(*(_cells(column) for _, column in columns), strict=True))


def _unzipped(outputs: Arrays, classes: Sequence[Any]) -> Iterator[tuple[str, Array]]:
    """A list of maps becomes an array for each key."""
    for name, y in outputs.items():
        if isinstance(y, list) and y and isinstance(y[0], dict):
            for key in sorted(y[0], key=lambda key: classes.index(key) if key in classes else 0):
                yield f"{name}[{key}]", np.array([row[key] for row in y], np.float32)
        elif isinstance(y, list) and len(set(map(np.shape, y))) > 1:
            yield from ((f"{name}[{place}]", part) for place, part in enumerate(y))
        else:
            yield name, np.asarray(y)


def _plain(y: Array) -> Array:
    return y.astype(str) if y.dtype == object else y  # or NumPy would pickle it


def _columns(name: str, y: Array, classes: Sequence[Any]) -> Iterator[tuple[str, Array]]:
    is_by_class = name.rstrip("_") in _BY_CLASS and y.shape[1:] == (len(classes),)
    for index in np.ndindex(y.shape[1:]):
        place = classes[index[0]] if is_by_class else ",".join(map(str, index))
        yield name if y.shape[1:] in ((), (1,)) else f"{name}[{place}]", y[:, *index]


def _cells(column: Array) -> list[str]:
    if column.dtype.kind in "OU":
        return [_as_text(str(value)) for value in column]
    return ["" if value != value else str(value) for value in column]


def _as_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text

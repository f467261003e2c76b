"""The pipeline's raw columns, with the types that a sample shows. Some may be vectors."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.ir import STRING, Array, Builder
from modelport.sources.sparkml.columns import Column
from modelport.sources.sparkml.saved import decoded
from modelport.tabular import samples
from modelport.tabular.inputs import ROWS, Features, declare_inputs
from modelport.tabular.sample import Sample

_SAMPLE_ROWS = 100


def raw_columns(
    b: Builder, names: Sequence[str], texts: Collection[str], given: Any
) -> dict[str, Column]:
    columns = {name: Column(name=name) for name in names}
    if given is None:
        return columns
    if (named := _by_name(given)) is not None:
        for name in names:
            if name in named and (matrix := _as_matrix(name, named[name])) is not None:
                is_words = matrix.dtype == object
                shape = [ROWS, None if is_words else matrix.shape[1]]
                x = b.input(name, STRING if is_words else matrix.dtype, shape)
                columns[name] = Column(x, name, is_vector=not is_words)
        names = [name for name in names if columns[name].value is None]
        if not names:
            return columns
        if set(named) - {"input", "arr_0"}:
            given = _scalars(named, names)
    features = Features(len(names), names, text=[i for i, n in enumerate(names) if n in texts])
    sample = features.load(given)
    assert sample is not None
    if len(names) == 1 and sample.array is not None and sample.array.shape[1:] > (1,):
        x = b.input("input", sample.array.dtype, [ROWS, sample.array.shape[1]])
        return columns | {names[0]: Column(x, names[0], is_vector=True)}
    table = declare_inputs(b, features, sample)
    return columns | {name: Column(table.column(b, i), name) for i, name in enumerate(names)}


def _scalars(named: Mapping[str, Any], names: Sequence[str]) -> Sample:
    """The columns that the pipeline reads. If some are absent, the others are for the message."""
    shown = named if any(name not in named for name in names) else ()
    columns = {name: np.zeros(0) for name in shown}
    for name in named:
        if name in names:
            array = samples.load(np.ravel(named[name])).array
            assert array is not None
            columns[name] = array
    return Sample(columns=columns)


def _by_name(given: Any) -> Mapping[str, Any] | None:
    """The columns of those kinds of sample that can hold vectors."""
    if hasattr(given, "sparkSession"):
        rows = given.head(_SAMPLE_ROWS)
        kinds = {name: np.float32 if kind == "float" else None for name, kind in given.dtypes}
        return {name: _cells([row[name] for row in rows], kind) for name, kind in kinds.items()}
    if isinstance(given, (str, os.PathLike)):
        given = samples.binary_content(Path(given))
    if hasattr(given, "column_names"):
        given = given.slice(0, _SAMPLE_ROWS)
        return {name: given[name].to_numpy() for name in given.column_names}
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and hasattr(given, "columns")):
        return {str(name): cells for name, cells in given.items()}
    return None


def _cells(cells: list[Any], dtype: Any) -> Array:
    return np.array(cells, dtype) if dtype else np.fromiter(cells, object, len(cells))


def _as_matrix(name: str, cells: Any) -> Array | None:
    """The first row of a column of vectors or of words, or None for a column of scalars."""
    first = decoded(next((cell for cell in cells if cell is not None), None))
    first = first.toArray() if hasattr(first, "toArray") else first
    if not isinstance(first, (list, tuple, np.ndarray)):
        return None
    row = np.asarray(first)
    if row.ndim != 1:
        raise ModelportError(f"the sample's column {quoted(name)} holds no vectors")
    if len(row) == 1 and np.ndim(cells) == 2:
        return None
    return row[None].astype(object) if row.dtype.kind in "OUS" or not len(row) else row[None]

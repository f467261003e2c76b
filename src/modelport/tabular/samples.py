"""Loads the sample that shows a model's input: its columns, their types and some values."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, missing_package, quoted
from modelport.ir import Array
from modelport.tabular.csv_samples import read_csv
from modelport.tabular.missing import NAN, NONE, is_missing, spelled
from modelport.tabular.sample import Sample, check_unique


def load(
    given: Any,
    names: Sequence[str] = (),
    text: Collection[str | int] = (),
    padded: Collection[str | int] = (),
) -> Sample:
    """All but `given` is for a CSV file: see `read_csv`."""
    if isinstance(given, (str, os.PathLike)):
        path = Path(given)
        if (given := binary_content(path)) is None:
            return read_csv(path, names, text, padded)
    if hasattr(given, "iloc") and hasattr(given, "columns"):
        return _from_pandas(given)
    if hasattr(given, "to_arrow") or hasattr(given, "column_names"):
        return _from_arrow(given.to_arrow() if hasattr(given, "to_arrow") else given)
    if isinstance(given, Mapping):
        return _from_mapping(given)
    if isinstance(given, (list, tuple)) and given:
        if all(isinstance(row, Mapping) for row in given):
            return Sample(records=given)
        if any(isinstance(row, (set, frozenset)) for row in given):
            raise ModelportError(
                "the sample's rows are sets, which ONNX has no type for. "
                "Give a matrix, with short rows padded."
            )
    if hasattr(given, "tocsr"):
        return Sample(array=given.tocsr()[:1].toarray(), is_sparse=True)
    return _from_array(given)


def _from_array(given: Any) -> Sample:
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ModelportError("the rows of the sample differ in length") from error
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        raise ModelportError(
            f"the sample has the shape {list(array.shape)}. Give rows of features, or of text."
        )
    if array.ndim == 2 and array.dtype == object:
        columns = {f"x{i}": _typed(column) for i, column in enumerate(array.T)}
        if len({column.dtype == object for column in columns.values()}) > 1:
            return Sample(columns=columns)  # one tensor cannot hold both text and numbers
    return Sample(array=_typed(array))


def _typed(array: Array, name: str | None = None) -> Array:
    if array.dtype.kind in "biuf":
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    values = (array.astype(str) if array.dtype.kind in "SMm" else array).ravel().tolist()
    if any(isinstance(value, (list, tuple, set, dict, np.ndarray)) for value in values):
        place = "the sample" if name is None else f"the sample's column {quoted(name)}"
        raise ModelportError(f"{place} holds a collection where a number or a text belongs")
    known = [value for value in values if not is_missing(value)]
    if known and all(isinstance(value, (int, float, np.number, np.bool_)) for value in known):
        return np.array([np.nan if is_missing(v) else v for v in values]).reshape(array.shape)
    texts = list(map(spelled, values))
    return np.array(texts, object).reshape(array.shape)


def _from_mapping(given: Mapping[Any, Any]) -> Sample:
    arrays = {str(name): np.asarray(values) for name, values in given.items()}
    if not arrays:
        raise ModelportError("the sample has no columns")
    if len(arrays) == 1:
        [(name, array)] = arrays.items()
        if name in ("input", "arr_0") or (array.ndim == 2 and array.shape[1] > 1):
            return _from_array(array)
    for name, array in arrays.items():
        if array.shape[1:] not in ((), (1,)):
            raise ModelportError(
                f"the sample's column {quoted(name)} has the shape {list(array.shape)}, not [N, 1]"
            )
    return Sample(columns={name: _typed(array.ravel(), name) for name, array in arrays.items()})


def _from_pandas(frame: Any) -> Sample:
    check_unique([str(name) for name in frame.columns])
    columns, levels = {}, {}
    for label, series in frame.items():
        name = str(label)
        if hasattr(series.dtype, "categories"):
            levels[name] = _typed(np.asarray(series.dtype.categories))
        values = series.to_numpy()
        # With nothing but gaps, only the declared type tells text from numbers.
        is_text = levels[name].dtype == object if name in levels else series.dtype.kind == "O"
        columns[name] = _typed(values.astype(object) if is_text else values, name)
    return Sample(columns=columns, levels=levels, is_frame=True)


def _from_arrow(table: Any) -> Sample:
    check_unique(table.column_names)
    columns, levels = {}, {}
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        if name.startswith("__index_level_"):
            continue
        column = chunks.combine_chunks()
        if hasattr(column, "dictionary"):
            levels[name] = _typed(column.dictionary.to_numpy(zero_copy_only=False))
            column = column.dictionary_decode()
        values = _typed(column.to_numpy(zero_copy_only=False), name)
        # A null is NaN, as it is once pandas has read it.
        columns[name] = np.where(values == NONE, NAN, values) if values.dtype == object else values
    return Sample(columns=columns, levels=levels, is_frame=True)


def binary_content(path: Path) -> Any:
    """An Arrow table, an array or a dict of arrays, or None for a file that may be text."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _parquet(path)
    return _numpy_file(path) if magic in (b"PK\x03\x04", b"\x93NUM") else None


def _parquet(path: Path) -> Any:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError as error:
        raise missing_package("pyarrow") from error
    try:
        return parquet.ParquetFile(path).read()
    except pyarrow.ArrowException as error:
        raise ModelportError(f"{quoted(path)} is a damaged Parquet file: {error}") from error


def _numpy_file(path: Path) -> Array | dict[str, Array]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            if "[Content_Types].xml" in loaded or "mimetype" in loaded:
                raise ModelportError(f"{quoted(path)} is a spreadsheet. Save it as CSV.")
            return dict(loaded)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ModelportError(
            f"{quoted(path)} is no NumPy file of numbers or fixed-width text: {error}"
        ) from error

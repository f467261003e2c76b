"""Loads the sample that shows a model's input: its columns, their types and some values."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.arrays import load_arrays
from modelport.core.errors import ModelportError, missing_package, quoted
from modelport.ir import Array
from modelport.tabular import times
from modelport.tabular.csv_samples import read_csv
from modelport.tabular.missing import NAN, NONE, is_missing, spelled
from modelport.tabular.sample import Sample, check_unique

_NUMBERS = (int, float, Decimal, np.number, np.bool_)
_SPARSE_ROWS = 4
_COLLECTIONS = (list, tuple, set, dict, np.ndarray)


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
    if hasattr(given, "column_names"):
        return _from_arrow(given)
    if hasattr(given, "get_columns"):
        return _from_polars(given)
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
        return Sample(array=given.tocsr()[:_SPARSE_ROWS].toarray(), is_sparse=True)
    return _from_array(given)


def by_columns(sample: Sample) -> Sample:
    """Dicts as a table, in which a key that a row lacks is a gap."""
    if not sample.records:
        return sample
    keys = dict.fromkeys(key for record in sample.records for key in record)
    cells = {str(key): _cells(row.get(key, np.nan) for row in sample.records) for key in keys}
    return _from_columns(cells, is_frame=True)


def with_dates(sample: Sample, names: Iterable[str]) -> Sample:
    """The sample, in which those of these columns that are text are read as dates."""
    texts = {name: x for name in names if (x := sample.columns[name]).dtype == object}
    dates = _from_columns(
        {
            name: times.parsed(("" if text in (NAN, NONE) else text for text in column), name)
            for name, column in texts.items()
        }
    )
    return replace(sample, columns=sample.columns | dates.columns, zones=sample.zones | dates.zones)


def _from_array(given: Any) -> Sample:
    try:
        array = _as_array(given)
    except ValueError as error:
        raise ModelportError("the rows of the sample differ in length") from error
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2):
        raise ModelportError(
            f"the sample has the shape {list(array.shape)}. Give rows of features, or of text."
        )
    if _holds_collections(array):
        raise ModelportError("the sample holds a collection where a number or a text belongs")
    if array.ndim == 2 and array.dtype == object:
        table = _from_columns({f"x{i}": column for i, column in enumerate(array.T)})
        if len({column.dtype.kind in "OMm" for column in table.columns.values()}) > 1:
            return table  # one tensor cannot hold both text and numbers
    typed = _typed(array)
    return Sample(array=_typed(times.as_texts(typed)) if typed.dtype.kind in "Mm" else typed)


def _as_array(given: Any) -> Array:
    """NumPy would turn the numbers and NaN in a list with any text into text."""
    array = np.asarray(given)
    return np.asarray(given, object) if array.dtype.kind == "U" else array


def _cells(values: Iterable[Any]) -> Array:
    return np.fromiter(values, object)


def _holds_collections(array: Array) -> bool:
    return array.dtype == object and any(isinstance(x, _COLLECTIONS) for x in array.flat)


def _typed(array: Array) -> Array:
    if array.dtype.kind in "biufMm":
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    values = (array.astype(str) if array.dtype.kind == "S" else array).ravel().tolist()
    known = [value for value in values if not is_missing(value)]
    if known and all(map(times.is_time, known)):
        return times.as_times(values).reshape(array.shape)
    if known and all(isinstance(value, _NUMBERS) for value in known):
        plain = [np.nan if is_missing(v) else float(v) if type(v) is Decimal else v for v in values]
        return np.array(plain).reshape(array.shape)
    return np.array(list(map(spelled, values)), object).reshape(array.shape)


def _from_columns(given: Mapping[str, Array], **facts: Any) -> Sample:
    """A column of collections is an error only if the model reads it."""
    sample = Sample(**facts)
    for name, values in given.items():
        if _holds_collections(values):
            sample.doubts[name] = (
                f"the column {quoted(name)} holds a collection where a number or a text belongs"
            )
            values = _cells(map(str, values))
        sample.columns[name] = column = _typed(values)
        may_have_zone = column.dtype.kind == "M" and values.dtype == object
        if may_have_zone and (zone := next(filter(None, map(times.zone_of, values)), None)):
            sample.zones[name] = zone
    return sample


def _from_mapping(given: Mapping[Any, Any]) -> Sample:
    arrays = {str(name): _column_of(values) for name, values in given.items()}
    if not arrays:
        raise ModelportError("the sample has no columns")
    if len(arrays) == 1:
        [(name, array)] = arrays.items()
        if name in ("input", "arr_0") or (array.ndim == 2 and array.shape[1] > 1):
            return _from_array(array)
    return _from_columns(
        {name: x.ravel() if x.shape[1:] in ((), (1,)) else _cells(x) for name, x in arrays.items()},
        is_frame=all(x.ndim == 1 for x in arrays.values())
        and not all(map(_is_plain, given.values())),
    )


def _is_plain(values: Any) -> bool:
    """Whether it is an array that could not hold None."""
    return isinstance(values, np.ndarray) and values.dtype != object


def _column_of(values: Any) -> Array:
    try:
        return np.atleast_1d(_as_array(values))
    except ValueError:  # lists of several lengths
        return _cells(values)


def _from_pandas(frame: Any) -> Sample:
    check_unique([str(name) for name in frame.columns])
    columns, levels = {}, {}
    for label, series in frame.items():
        name = str(label)
        if hasattr(series.dtype, "categories"):
            levels[name] = _typed(np.asarray(series.dtype.categories))
        # With nothing but gaps, only the declared type tells text from numbers.
        is_text = levels[name].dtype == object if name in levels else series.dtype.kind == "O"
        columns[name] = (series.astype(object) if is_text else series).to_numpy()
    return _from_columns(columns, levels=levels, is_frame=True)


def _from_polars(frame: Any) -> Sample:
    columns, levels = {}, {}
    for series in frame.get_columns():
        kind = series.dtype
        is_plain = kind.is_integer() or kind.is_float()
        values = series.to_numpy() if is_plain else _cells(series.to_list())
        columns[series.name] = values if is_plain else _nulls_as_nan(values)
        if type(kind).__name__ == "Enum":
            levels[series.name] = _cells(kind.categories)
        elif type(kind).__name__ == "Categorical":
            levels[series.name] = _cells(series.drop_nulls().unique(maintain_order=True))
    return _from_columns(columns, levels=levels, is_frame=True)


def _from_arrow(table: Any) -> Sample:
    check_unique(table.column_names)
    columns, levels, zones = {}, {}, {}
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        if name.startswith("__index_level_"):
            continue
        column = chunks.combine_chunks()
        if hasattr(column, "dictionary"):
            levels[name] = _typed(column.dictionary.to_numpy(zero_copy_only=False))
            column = column.dictionary_decode()
        if getattr(column.type, "tz", None):
            zones[name] = column.type.tz
        columns[name] = _nulls_as_nan(column.to_numpy(zero_copy_only=False))
    return _from_columns(columns, levels=levels, zones=zones, is_frame=True)


def _nulls_as_nan(values: Array) -> Array:
    """As they are once pandas has read them."""
    return _cells(np.nan if x is None else x for x in values) if values.dtype == object else values


def binary_content(path: Path) -> Any:
    """An Arrow table, an array or a dict of arrays, or None for a file that may be text."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return _parquet(path)
    return load_arrays(path) if magic in (b"PK\x03\x04", b"\x93NUM") else None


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

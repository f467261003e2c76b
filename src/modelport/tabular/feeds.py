"""From the user's table to the arrays that a converted model is fed, and back."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import require_content
from modelport.ir import STRING, Array
from modelport.ir import graph as ir
from modelport.tabular import missing, samples, times
from modelport.tabular.inputs import COLUMNS, spellings_of
from modelport.tabular.sample import Sample


def takes_columns(inputs: Sequence[ir.Value]) -> bool:
    """Whether a table's columns, and not whole tensors, are what goes by name."""
    return all(x.shape is not None and tuple(x.shape)[1:] == (1,) for x in inputs)


def feed_of(given: Any, inputs: Sequence[ir.Value]) -> dict[str, Array]:
    """A DataFrame, an Arrow table, a dict or a file: a column for each input, or one matrix."""
    ports = {value.name or "": value for value in inputs}
    table = table_for(given, inputs)
    if len(lengths := {len(column) for column in table.columns.values()}) > 1:
        raise ModelportError(f"the data's columns differ in length: {sorted(lengths)}")
    columns = spellings_of(ports, list(table.columns))
    if len(ports) == 1 and (not columns or len(columns_in(inputs[0])) > 1):
        [(name, port)] = ports.items()
        if len(table.columns) < 2 or columns_in(port) or not takes_columns(inputs):
            return {name: _matrix(table, port)}
    if table.array is not None:
        table = _by_place(table.array, list(ports))
        columns = {name: name for name in ports}
    _require(list(ports), columns, table)
    return {name: _column(table, columns[name], port)[:, None] for name, port in ports.items()}


def table_for(given: Any, inputs: Sequence[ir.Value]) -> Sample:
    """The table, in which a file's columns have the types of the inputs."""
    if isinstance(given, (str, os.PathLike)):
        require_content(Path(given))
    names = {name: x for x in inputs for name in (x.name or "", *columns_in(x))}
    texts: list[str | int] = [n for n, x in names.items() if x.dtype == STRING or times.stated(x)]
    if len(inputs) == 1 and texts and not columns_in(inputs[0]) and not takes_columns(inputs):
        shape = tuple(inputs[0].shape or ())
        texts += range(shape[1] if shape[1:] and isinstance(shape[1], int) else 1)
    table = samples.by_columns(samples.load(given, list(names), texts))
    dates = [name for name, x in names.items() if times.stated(x)]
    return samples.with_dates(table, spellings_of(dates, list(table.columns)).values())


def columns_in(port: ir.Value) -> list[str]:
    """The names of a matrix's columns, if the model knows them."""
    try:
        names = json.loads(port.metadata_props.get(COLUMNS, "[]"))
    except ValueError:  # another program's entry of that name
        return []
    return list(map(str, names)) if isinstance(names, list) else []


def _require(names: Sequence[str], found: Mapping[str, str], table: Sample) -> None:
    if lacking := [name for name in names if name not in found]:
        raise ModelportError(
            f"the data has no column for the input {listing(lacking)}. "
            f"It holds {listing(table.columns)}."
        )


def _is_unnamed(names: Sequence[str]) -> bool:
    return all(name in (str(place), f"x{place}") for place, name in enumerate(names))


def _by_place(matrix: Array, names: Sequence[str]) -> Sample:
    columns = {f"x{place}": column for place, column in enumerate(np.atleast_2d(matrix).T)}
    if not set(names) <= set(columns):
        raise ModelportError(
            f"the model takes the columns {listing(names)} by name, and the data has no names. "
            "Give a DataFrame, a dict, or a file with a header."
        )
    return Sample(columns=columns)


def _matrix(table: Sample, port: ir.Value) -> Array:
    if table.array is not None:
        return missing.to_feed(table.array, port) if port.dtype == STRING else table.array
    names, wanted = list(table.columns), columns_in(port)
    found = spellings_of(wanted, names)
    if wanted and (len(found) == len(wanted) or not _is_unnamed(names)):
        _require(wanted, found, table)
        names = [found[name] for name in wanted]
    matrix = np.column_stack([_column(table, name, port) for name in names])
    return matrix[:, 0] if matrix.shape[1] == len(port.shape or ()) == 1 else matrix


def _column(table: Sample, name: str, port: ir.Value) -> Array:
    column, time = table.column(name), times.stated(port)
    if port.dtype == STRING:
        texts = times.as_texts(column) if column.dtype.kind in "Mm" else column
        return missing.to_feed(texts, port, keeps_blanks=not table.is_frame)
    if column.dtype.kind in "Mm":
        return _times(table, name, time)
    is_blank = column.dtype.kind in "fO" and all(
        value in (missing.NAN, missing.NONE) or value != value for value in column
    )
    if is_blank:
        return np.full(len(column), times.NOT_A_TIME if time else np.nan)
    if column.dtype != object:
        return column
    why = table.evidence.get(name, "")
    raise ModelportError(f"the model needs numbers, but the column {quoted(name)} holds text{why}")


def _times(table: Sample, name: str, time: times.Time | None) -> Array:
    column = table.column(name)
    if np.isnat(column).all():
        return np.full(len(column), times.NOT_A_TIME if time else np.nan)
    if time is None or time.dtype.kind != column.dtype.kind:
        kind = "numbers" if time is None else "durations" if time.is_duration else "dates"
        raise ModelportError(f"the model needs {kind} in the column {quoted(name)}")
    if (name in table.zones) != bool(time.zone):
        raise ModelportError(
            f"the model needs times {'with' if time.zone else 'without'} a time zone "
            f"in the column {quoted(name)}, as in its sample"
        )
    return times.microseconds(column)


def source_values(feed: Mapping[str, Any], inputs: Sequence[ir.Value]) -> dict[str, Any]:
    """A feed as the source's library takes it, with None and NaN among the strings, and dates."""
    values = dict(feed)
    for x in (x for x in inputs if x.name in feed):
        name = x.name or ""
        if x.type == ir.TensorType(STRING):
            values[name] = missing.from_feed(feed[name], x)
        elif time := times.stated(x):
            values[name] = times.for_library(feed[name], time)
    return values

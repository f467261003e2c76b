"""From the user's table to the arrays that a converted model is fed, and back."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.files import require_content
from modelport.ir import STRING, Array
from modelport.tabular import missing, samples
from modelport.tabular.inputs import spellings_of
from modelport.tabular.sample import Sample


def feed_of(given: Any, inputs: Sequence[ir.Value]) -> dict[str, Array]:
    """A DataFrame, an Arrow table or a file: a column for each input, or else one matrix."""
    if isinstance(given, (str, os.PathLike)):
        require_content(Path(given))
    ports = {value.name or "": value for value in inputs}
    texts = [name for name, port in ports.items() if port.dtype == STRING]
    table = samples.load(given, list(ports), texts)
    columns = spellings_of(ports, list(table.columns))
    if len(ports) == 1 and not columns:
        return {name: _matrix(table, port) for name, port in ports.items()}
    if lacking := [name for name in ports if name not in columns]:
        raise ModelportError(
            f"the data has no column for the input {listing(lacking)}. "
            f"It holds {listing(table.columns)}."
        )
    return {name: _column(table, columns[name], port)[:, None] for name, port in ports.items()}


def _matrix(table: Sample, port: ir.Value) -> Array:
    if table.array is not None:
        return missing.to_feed(table.array, port) if port.dtype == STRING else table.array
    matrix = np.column_stack([_column(table, name, port) for name in table.columns])
    return matrix[:, 0] if matrix.shape[1] == len(port.shape or ()) == 1 else matrix


def _column(table: Sample, name: str, port: ir.Value) -> Array:
    column = table.column(name)
    if port.dtype == STRING:
        return missing.to_feed(column, port, keeps_blanks=not table.is_frame)
    if column.dtype != object:
        return column
    if set(column.tolist()) <= {missing.NAN, missing.NONE}:
        return np.full(len(column), np.nan)
    why = table.evidence.get(name, "")
    raise ModelportError(f"the model needs numbers, but the column {quoted(name)} holds text{why}")


def source_values(feed: Mapping[str, Any], inputs: Sequence[ir.Value]) -> dict[str, Any]:
    """A feed as the source's library takes it, with None and NaN among the strings."""
    texts = {x.name: x for x in inputs if x.type == ir.TensorType(STRING)}
    return {
        name: missing.from_feed(values, texts[name]) if name in texts else values
        for name, values in feed.items()
    }

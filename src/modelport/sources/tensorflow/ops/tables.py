"""Lookup tables. They are filled while converting, from constants, the checkpoint or a file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.core.files import inside
from modelport.ir import INT64, STRING, Array, Builder, DataType, Val
from modelport.ops.lookup import lookup
from modelport.sources.tensorflow.handles import Table
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op
from modelport.sources.tensorflow.planning import Step
from modelport.sources.tensorflow.program import resource_name
from modelport.sources.tensorflow.values import text_of

LINE_NUMBER, WHOLE_LINE = -1, -2
_TABLE = (
    "container",
    "shared_name",
    "use_node_name_sharing",
    "key_dtype",
    "value_dtype",
    "value_shape",
)


@op(
    "HashTable", "HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2", harmless=_TABLE
)
def table(b: Builder, *, step: Step) -> Table:
    attrs = step.operation.attrs
    return Table(resource_name(step.operation), attrs.get("key_dtype"), attrs.get("value_dtype"))


@handle_op("LookupTableFind", "LookupTableFindV2", harmless=["Tout"])
def find(b: Builder, handle: Table, keys: Val, default: Val, *, graph: Interpreter) -> Val:
    return lookup(b, keys, *graph.resources.table(handle.name, keys.dtype, default.dtype), default)


@handle_op("LookupTableSize", "LookupTableSizeV2")
def size(b: Builder, handle: Table, *, graph: Interpreter) -> Val:
    if handle.name in graph.program.live_table_sizes:
        return b.const(graph.program.live_table_sizes[handle.name](), INT64)
    if handle.key_type is None or handle.value_type is None:
        raise Refusal("the types of its table are unknown. Convert the SavedModel instead")
    keys, _ = graph.resources.table(handle.name, handle.key_type, handle.value_type)
    return b.const(len(set(keys.tolist())), INT64)


def _check_initializing(graph: Interpreter) -> None:
    if not graph.resources.is_initializing:
        raise Refusal("a table that changes while the model runs is not supported")


@handle_op(
    "LookupTableImportV2", "InitializeTable", "InitializeTableV2", harmless=("Tout", "Tkey", "Tval")
)
def fill(b: Builder, handle: Table, keys: Val, values: Val, *, graph: Interpreter) -> list[Val]:
    _check_initializing(graph)
    graph.resources.fill(
        handle.name, keys.require_const("its keys"), values.require_const("its values")
    )
    return []


@handle_op("InitializeTableFromTextFileV2")
def fill_from_file(
    b: Builder,
    handle: Table,
    filename: Val,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
    graph: Interpreter,
) -> list[Val]:
    _check_initializing(graph)
    name, folder = filename.require_const("its file name").item(), graph.program.folder
    path = Path(name) if folder is None else inside(folder, name)
    # TensorFlow drops every carriage return, and keeps a byte-order mark as part of the first key.
    lines = text_of(path.read_bytes()).replace("\r", "").removesuffix("\n").split("\n")
    if vocab_size > len(lines):
        raise Refusal(f"{quoted(name)} has {len(lines)} lines, and the graph expects {vocab_size}")
    lines = lines if vocab_size < 0 else lines[:vocab_size]

    def column(index: int, dtype: DataType | None) -> Array:
        if index == LINE_NUMBER:
            return np.arange(len(lines)) + offset
        cells = []
        for number, line in enumerate(lines, 1):
            parts = [line] if index == WHOLE_LINE else line.split(delimiter)[index:]
            if not line or not parts:
                raise Refusal(f"line {number} of {quoted(name)} is empty or has too few columns")
            cells.append(parts[0])
        return (
            np.array(cells, object)
            if dtype in (STRING, None)
            else np.array(cells).astype(dtype.numpy())
        )

    graph.resources.fill(
        handle.name, column(key_index, handle.key_type), column(value_index, handle.value_type)
    )
    return []

"""Writes a TFLite file, with its weights streamed behind the tables."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from modelport.core import progress
from modelport.core.errors import ModelportError
from modelport.formats import tflite as schema
from modelport.formats.flatbuffer import Writer
from modelport.ir import STRING
from modelport.ir.program import Program
from modelport.ir.tensors import Tensor, from_array, raw_pieces, require_proportionate
from modelport.targets.tflite import IDENTIFIER, TFLitePrecision
from modelport.targets.tflite.tables import Table, Tables

MAX_FLATBUFFER = 2**31 - 1
_LENGTH = 4  # the bytes in front of a vector
_SPARE = 16  # XNNPACK reads this far beyond the end of a tensor


def write(program: Program, path: Path, options: TFLitePrecision) -> Program:
    save(program, path)
    return program


def save(program: Program, path: Path) -> None:
    tables = Tables(program.graph)
    if facts := _table_facts(program):
        buffer = tables.buffer(from_array(np.frombuffer(facts, np.uint8)))
        tables.model["metadata"] = [{"name": schema.TABLE_FACTS, "buffer": buffer}]
    require_proportionate(tables.weights)
    sizes = list(map(_size_of, tables.weights))
    starts, end = [], 0  # counted from the end of the tables
    for size in sizes:
        starts.append(start := end + _LENGTH + -(end + _LENGTH) % Writer.ALIGNMENT)
        end = start + size
    is_inside = end < MAX_FLATBUFFER
    head = _head(tables, [{"data": start - _LENGTH} for start in starts]) if is_inside else b""
    if not is_inside or len(head) + end + _SPARE > MAX_FLATBUFFER:
        head, is_inside = _head_of_large_file(tables, starts, sizes), False
    with path.open("wb") as file:
        file.write(head)
        weights = zip(tables.weights, starts, sizes, strict=True)
        for tensor, start, size in progress.track(weights, "Writing weights", len(sizes)):
            length = size.to_bytes(_LENGTH, "little") if is_inside else b""
            file.write(length.rjust(len(head) + start - file.tell(), b"\0"))
            if sum(map(file.write, _pieces(tensor))) != size:
                raise ModelportError("the model is damaged: a weight is not of its stated size")
        file.write(bytes(_SPARE))


def _table_facts(program: Program) -> bytes | None:
    if not program.metadata_props and not any(x.metadata_props for x in program.graph.inputs):
        return None  # a network need not import what concerns tables
    from modelport.tabular import metadata

    return metadata.encoded(program)


def _head(tables: Tables, buffers: list[Table]) -> bytes:
    model = tables.model | {"buffers": [{}, *buffers]}  # the first stands for no data
    return Writer(schema.TABLES, schema.ENUMS).root(schema.TABLES["Model"], model, IDENTIFIER)


def _head_of_large_file(tables: Tables, starts: list[int], sizes: list[int]) -> bytes:
    """Above 2 GB, a buffer states its place in the file, which depends on the tables' size."""

    def head(size_of_tables: int) -> bytes:
        places = zip(starts, sizes, strict=True)
        return _head(tables, [{"offset": size_of_tables + a, "size": n} for a, n in places])

    return head(len(head(0)))


def _size_of(tensor: Tensor) -> int:
    return sum(map(len, _pieces(tensor))) if tensor.dtype == STRING else tensor.nbytes


def _pieces(tensor: Tensor) -> Iterator[bytes | memoryview]:
    if tensor.dtype != STRING:
        yield from raw_pieces(tensor)
        return
    # A count, the offset of each text and of the end, and then the texts.
    texts = [text.encode() if isinstance(text, str) else text for text in tensor.numpy().flat]
    offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
    yield np.array([len(texts), *offsets], "<i4").tobytes()
    yield from texts

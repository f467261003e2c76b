"""Parses a `.cbm` file: a FlatBuffer with the trees, then one for each table of counts."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from modelport.errors import ModelportError, quoted
from modelport.graph import Array
from modelport.ml.predictor import output_count
from modelport.readers.catboost import document
from modelport.readers.catboost.document import Counts, Document, Feature, Projection, Tree

MAGIC = b"CBM1"

# The fields of each table, in the order of CatBoost's schema.
_CORE = "version trees info parts"
_TREES = (
    "dimension splits sizes starts categoricals floats one_hots statistics leaf_values "
    "leaf_weights steps node_leaves texts estimated scale bias biases repacked embeddings"
)
_FLOAT = "has_nans index column borders name nan_treatment"
_CATEGORICAL = "index column name"
_BASE = "projection kind classifier"
_STATISTIC = "base target_border prior_numerator prior_denominator shift scale"
_COUNTS = "base buckets blob denominator classes"

_SCALARS = {
    "b": number_types.Int8Flags,
    "i": number_types.Int32Flags,
    "f": number_types.Float32Flags,
    "d": number_types.Float64Flags,
}
_NAN_AS_TRUE = 2


class _Record:
    """A FlatBuffers table whose fields have names."""

    def __init__(self, content: bytes, position: int, fields: str) -> None:
        self._content, self._table = content, Table(content, position)
        self._fields = fields.split()

    @staticmethod
    def root(content: bytes, fields: str) -> _Record:
        return _Record(content, struct.unpack_from("<I", content)[0], fields)

    def _offset(self, name: str) -> int:
        return int(self._table.Offset(4 + 2 * self._fields.index(name)))

    def number(self, name: str, code: str = "i", default: float = 0) -> Any:
        offset = self._offset(name)
        return self._table.Get(_SCALARS[code], self._table.Pos + offset) if offset else default

    def array(self, name: str, dtype: Any) -> Array:
        if not (offset := self._offset(name)):
            return np.zeros(0, dtype)
        length, start = self._table.VectorLen(offset), self._table.Vector(offset)
        return np.frombuffer(self._content, dtype, length, start)

    def text(self, name: str) -> str:
        return self.array(name, np.uint8).tobytes().decode(errors="replace")

    def record(self, name: str, fields: str) -> _Record:
        if not (offset := self._offset(name)):
            raise KeyError(name)
        return _Record(self._content, self._table.Indirect(self._table.Pos + offset), fields)

    def records(self, name: str, fields: str) -> list[_Record]:
        count = len(self.array(name, "<u4"))
        start = self._table.Vector(self._offset(name)) if count else 0
        places = (self._table.Indirect(start + 4 * i) for i in range(count))
        return [_Record(self._content, place, fields) for place in places]


def parse(content: bytes) -> Document:
    block, end = _sized(content, len(MAGIC))
    core = _Record.root(block, _CORE)
    if core.text("version") != "FlabuffersModel_v1":
        raise ModelportError(f"the CatBoost format {quoted(core.text('version'))} is not supported")
    model = core.record("trees", _TREES)
    if len(model.array("estimated", "<u4")):
        raise document.no_text_features()
    statistics = model.records("statistics", "statistic borders")
    tables = _tables(content, end) if statistics else {}
    dimension = output_count(model.number("dimension"))
    biases = model.array("biases", "<f8")
    return Document(
        floats=[
            Feature(
                entry.number("column", default=-1),
                entry.text("name"),
                entry.array("borders", "<f4"),
                entry.number("has_nans", "b")
                and entry.number("nan_treatment", "b") == _NAN_AS_TRUE,
            )
            for entry in model.records("floats", _FLOAT)
        ],
        categoricals=[
            Feature(entry.number("column", default=-1), entry.text("name"))
            for entry in model.records("categoricals", _CATEGORICAL)
        ],
        one_hots=[
            (entry.number("index", default=-1), entry.array("values", "<i4").tolist())
            for entry in model.records("one_hots", "index values")
        ],
        statistics=[_statistic(entry, tables) for entry in statistics],
        trees=_trees(model, dimension),
        scale=model.number("scale", "d", 1),
        bias=biases if len(biases) else np.full(dimension, model.number("bias", "d")),
        info={pair.text("key"): pair.text("value") for pair in core.records("info", "key value")},
        spellings=[],
    )


def _sized(content: bytes, start: int) -> tuple[bytes, int]:
    """The block whose length stands at `start`, and its end."""
    [size] = struct.unpack_from("<I", content, start)
    if start + 4 + size > len(content):
        raise ValueError(f"it states a block of {size} bytes, which the file does not hold")
    return content[start + 4 : start + 4 + size], start + 4 + size


def _key(base: _Record) -> tuple[Projection, str, int]:
    parts = base.record("projection", "categories borders values")
    projection = Projection(
        tuple(parts.array("categories", "<i4").tolist()),
        tuple(parts.array("borders", "<i4,<f4").tolist()),
        tuple(parts.array("values", "<i4,<i4").tolist()),
    )
    return projection, document.STATISTICS[base.number("kind", "b")], base.number("classifier")


def _tables(content: bytes, start: int) -> dict[Any, Counts]:
    [count], start = struct.unpack_from("<I", content, start), start + 4
    tables = {}
    for _ in range(count):
        block, start = _sized(content, start)
        table = _Record.root(block, _COUNTS)
        key, blob = _key(table.record("base", _BASE)), table.array("blob", np.uint8)
        buckets = table.array("buckets", np.uint8).view("<u8,<u4")
        buckets = buckets[buckets["f0"] != document.EMPTY_BUCKET]
        if key[1].endswith("MeanValue"):
            rows = np.c_[blob.view("<f4")[::2], blob.view("<i4")[1::2]]
        else:
            width = table.number("classes") if key[1] in ("Borders", "Buckets") else 1
            rows = blob.view("<i4").reshape(-1, width)
        tables[key] = Counts(buckets["f0"], rows[buckets["f1"]], table.number("denominator"))
    return tables


def _statistic(entry: _Record, tables: dict[Any, Counts]) -> document.Statistic:
    settings = entry.record("statistic", _STATISTIC)
    key = _key(settings.record("base", _BASE))
    if key not in tables:
        raise ValueError("it lacks the table of one of its target statistics")
    return document.Statistic(
        key[0],
        key[1],
        tables[key],
        settings.number("target_border"),
        (settings.number("prior_numerator", "f"), settings.number("prior_denominator", "f", 1)),
        settings.number("shift", "f"),
        settings.number("scale", "f", 1),
        entry.array("borders", "<f4"),
    )


def _trees(model: _Record, dimension: int) -> list[Tree]:
    splits, sizes = model.array("splits", "<i4"), model.array("sizes", "<i4").tolist()
    values = model.array("leaf_values", "<f8").reshape(-1, dimension)
    steps = model.array("steps", "<u2,<u2")
    rows = model.array("node_leaves", "<u4") // dimension
    if sum(sizes) != len(splits) or min(sizes, default=0) < 0:
        raise ValueError("the sizes of its trees do not match their splits")
    trees, start, leaf = [], 0, 0
    for size in sizes:
        nodes, start = slice(start, start + size), start + size
        if len(steps):
            trees.append(_uneven(splits[nodes], steps[nodes], rows[nodes], values))
        else:
            leaves = 2 ** min(size, document.MAX_DEPTH)
            trees.append(document.oblivious(splits[nodes], values[leaf : leaf + leaves]))
            leaf += leaves
    return trees


def _uneven(splits: Array, steps: Array, rows: Array, values: Array) -> Tree:
    """A step of 0 ends the walk at the node's own value, so each node gets a leaf as its twin."""
    count = len(splits)
    nodes, ends = np.arange(count), np.full(count, -1)
    left, right = (np.where(steps[s] > 0, nodes + steps[s], nodes + count) for s in ("f0", "f1"))
    left[(steps["f0"] == 0) & (steps["f1"] == 0)] = -1
    own = values[np.where((steps["f0"] == 0) | (steps["f1"] == 0), rows, 0)]
    return Tree(np.r_[splits, ends], np.r_[left, ends], np.r_[right, ends], np.r_[own, own])

"""Parses a `.cbm` file: a FlatBuffer with the trees, then one for each table of counts."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, quoted
from modelport.formats.flatbuffer import Reader
from modelport.ir import Array
from modelport.sources.catboost import calcers, document
from modelport.sources.catboost.document import Counts, Document, Feature, Projection, Tree
from modelport.tabular.predictor import output_count

MAGIC = b"CBM1"

_TABLES = {
    "Core": "version text, trees table, info [Pair]",
    "Pair": "key text, value text",
    "Trees": "dimension int, splits [int], sizes [int], _, categoricals [Categorical], "
    "floats [Float], one_hots [OneHot], statistics [Binned], leaf_values [double], _, "
    "steps [ushort,ushort], node_leaves [uint], texts [Categorical], estimated [Estimated], "
    "scale double=1, bias double, biases [double]",
    "Float": "has_nans bool, _, column int=-1, borders [float], name text, nan_treatment byte",
    "Categorical": "_, column int=-1, name text",
    "Estimated": "_, calcer ulong, place int=-1, borders [float]",
    "OneHot": "index int=-1, values [int]",
    "Binned": "statistic Statistic, borders [float]",
    "Statistic": "base Base, target_border int, prior_numerator float, "
    "prior_denominator float=1, shift float, scale float=1",
    "Base": "projection Projection, kind byte, classifier int",
    "Projection": "categories [int], borders [int,float], values [int,int]",
    "Counts": "base Base, buckets [ubyte], blob [ubyte], denominator int, classes int",
}
_NAN_AS_TRUE = 2

_Record = dict[str, Any]


def _part(record: _Record, name: str) -> Any:
    """A table that must be there."""
    if record[name] is None:
        raise KeyError(name)
    return record[name]


def parse(content: bytes) -> Document:
    block, end = _sized(content, len(MAGIC))
    reader = Reader(block, _TABLES)
    core = reader.root(_TABLES["Core"])
    if core["version"] != "FlabuffersModel_v1":
        raise ModelportError(f"the CatBoost format {quoted(core['version'])} is not supported")
    model = reader.table(_part(core, "trees"), _TABLES["Trees"])
    statistics = model["statistics"]
    tables, end = _tables(content, end) if statistics else ({}, end)
    known = calcers.parse(content, end) if model["estimated"] else {}
    if any(entry["calcer"] not in known for entry in model["estimated"]):
        raise calcers.unsupported("embedding features, or text in the format of an old release")
    dimension = output_count(model["dimension"])
    biases = model["biases"]
    return Document(
        floats=[
            Feature(
                entry["column"],
                entry["name"],
                entry["borders"],
                entry["has_nans"] and entry["nan_treatment"] == _NAN_AS_TRUE,
            )
            for entry in model["floats"]
        ],
        categoricals=[Feature(entry["column"], entry["name"]) for entry in model["categoricals"]],
        one_hots=[(entry["index"], entry["values"].tolist()) for entry in model["one_hots"]],
        statistics=[_statistic(entry, tables) for entry in statistics],
        trees=_trees(model, dimension),
        scale=model["scale"],
        bias=biases if len(biases) else np.full(dimension, model["bias"]),
        info={pair["key"]: pair["value"] for pair in core["info"]},
        spellings=[],
        texts=[Feature(entry["column"], entry["name"]) for entry in model["texts"]],
        estimates=[
            document.Estimate(known[entry["calcer"]], entry["place"], entry["borders"])
            for entry in model["estimated"]
        ],
    )


def _sized(content: bytes, start: int) -> tuple[bytes, int]:
    """The block whose length stands at `start`, and its end."""
    [size] = struct.unpack_from("<I", content, start)
    if start + 4 + size > len(content):
        raise ValueError(f"it states a block of {size} bytes, which the file does not hold")
    return content[start + 4 : start + 4 + size], start + 4 + size


def _key(base: _Record) -> tuple[Projection, str, int]:
    parts = _part(base, "projection")
    projection = Projection(
        tuple(parts["categories"].tolist()),
        tuple(parts["borders"].tolist()),
        tuple(parts["values"].tolist()),
    )
    return projection, document.STATISTICS[base["kind"]], base["classifier"]


def _tables(content: bytes, start: int) -> tuple[dict[Any, Counts], int]:
    [count], start = struct.unpack_from("<I", content, start), start + 4
    tables = {}
    for _ in range(count):
        block, start = _sized(content, start)
        table = Reader(block, _TABLES).root(_TABLES["Counts"])
        key, blob = _key(_part(table, "base")), table["blob"]
        buckets = table["buckets"].view("<u8,<u4")
        buckets = buckets[buckets["f0"] != document.EMPTY_BUCKET]
        if key[1].endswith("MeanValue"):
            rows = np.c_[blob.view("<f4")[::2], blob.view("<i4")[1::2]]
        else:
            width = table["classes"] if key[1] in ("Borders", "Buckets") else 1
            rows = blob.view("<i4").reshape(-1, width)
        tables[key] = Counts(buckets["f0"], rows[buckets["f1"]], table["denominator"])
    return tables, start


def _statistic(entry: _Record, tables: dict[Any, Counts]) -> document.Statistic:
    settings = _part(entry, "statistic")
    key = _key(_part(settings, "base"))
    if key not in tables:
        raise ValueError("it lacks the table of one of its target statistics")
    return document.Statistic(
        key[0],
        key[1],
        tables[key],
        settings["target_border"],
        (settings["prior_numerator"], settings["prior_denominator"]),
        settings["shift"],
        settings["scale"],
        entry["borders"],
    )


def _trees(model: _Record, dimension: int) -> list[Tree]:
    splits, sizes = model["splits"], model["sizes"].tolist()
    values = model["leaf_values"].reshape(-1, dimension)
    steps = model["steps"]
    rows = model["node_leaves"] // dimension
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

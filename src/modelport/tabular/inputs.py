"""Declares a tabular model's inputs, from what the model knows and what a sample shows."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir import DOUBLE, FLOAT, INT64, STRING, Array, Builder, DataType, Val
from modelport.ir.types import MapType
from modelport.tabular import samples, times
from modelport.tabular.encoders import is_text
from modelport.tabular.missing import HAS_OWN_GAPS, spelled
from modelport.tabular.retyping import MAY_BE_DATES, MAY_HAVE_GAPS
from modelport.tabular.sample import Sample, check_unique
from modelport.tabular.table import DOUBT, EVIDENCE, IS_SPARSE, SEEN, Table

ROWS = "N"
COLUMNS = "columns"  # in the metadata of a matrix: their names, as JSON
MAX_FEATURES = 2**24


@dataclass(frozen=True)
class Features:
    """What a model knows of its input."""

    count: int | None = None
    names: Sequence[str] | None = None
    dtype: DataType = DOUBLE  # what the library computes in
    text: Collection[int] = ()  # the columns that hold strings
    spelled: Collection[int] = ()  # those that may: 007 is then another category than 7
    unused: Collection[int] = ()  # named columns that a sample may lack
    by_column: bool = False  # without a sample, each column is an input even if none is text
    owner: str = "the model"  # who a sample has to match, for messages
    takes_times: bool = False  # or else they are text to it
    with_gaps: frozenset[str] = frozenset()  # inputs that are floats, whatever the sample shows
    dates: frozenset[str] = frozenset()  # inputs that are dates, though the sample has text

    def load(self, given: Any) -> Sample | None:
        if given is None or isinstance(given, Sample):
            return given
        text, spelled = (
            [self.names[i] for i in places] if self.names else places
            for places in (self.text, self.spelled)
        )
        return samples.load(given, self.names or (), text, spelled)


def declare_inputs(b: Builder, features: Features, given: Any) -> Table:
    """The inputs for `given`, which is `options.sample`, in the order of the model's features."""
    if features.count is not None and not 0 <= features.count <= MAX_FEATURES:
        raise ModelportError(f"the model has {features.count} features; at most {MAX_FEATURES} fit")
    sample = features.load(given)
    if sample is None:
        return _from_model(b, features)
    if sample.records:
        keys = [key for record in sample.records for key in record]
        # From Python, ONNX Runtime takes no map of doubles.
        return Table([b.input("input", MapType(STRING if is_text(keys) else INT64, FLOAT), None)])
    if sample.array is None:
        return _from_columns(b, features, samples.with_dates(sample, features.dates))
    array = sample.array
    if array.ndim == 1 and features.count in (None, 1):
        return Table([b.unsqueeze(b.input("input", array.dtype, [ROWS]), [1])], features.names)
    _check_count(features, array.shape[-1])
    x = _named(_shown(b, features, "input", np.atleast_2d(array)), features.names)
    IS_SPARSE.set(x.value, sample.is_sparse)
    return Table([x], features.names, is_array=True, is_sparse=sample.is_sparse)


def _shown(b: Builder, features: Features, name: str, rows: Array) -> Val:
    rows = rows.astype(float) if name in features.with_gaps else rows
    x = b.input(name, rows.dtype, [ROWS, rows.shape[1]])
    SEEN.set(x.value, rows)
    MAY_HAVE_GAPS.set(x.value, rows.dtype.kind in "biu")
    return x


def _named(matrix: Val, names: Sequence[str] | None) -> Val:
    if names:
        matrix.value.metadata_props[COLUMNS] = json.dumps(list(names))
    return matrix


def _from_model(b: Builder, features: Features) -> Table:
    count, text = features.count, set(features.text)
    if count is None:
        raise ModelportError(
            f"{features.owner} does not say what its input is. Show it with --sample."
        )
    if not features.by_column and (not text or (len(text) == count and not features.names)):
        x = b.input("input", STRING if text else features.dtype, [ROWS, count])
        return Table([_named(x, features.names)], features.names, is_array=True)
    names = features.names or [f"x{i}" for i in range(count)]
    check_unique(names)
    used = [i for i in range(count) if i not in features.unused]
    inputs = [b.input(names[i], STRING if i in text else features.dtype, [ROWS, 1]) for i in used]
    return Table(inputs, [names[i] for i in used])


def _check_count(features: Features, count: int) -> None:
    if features.count not in (None, count):
        raise ModelportError(
            f"the sample has {count} columns, but {features.owner} takes {features.count}"
        )


def _from_columns(b: Builder, features: Features, sample: Sample) -> Table:
    columns = sample.columns
    if features.names is None:
        _check_count(features, len(columns))
        theirs = {name: name for name in columns}
    else:
        theirs = _matched(features, features.names, list(columns))
    unused = {features.names[i] for i in features.unused} if features.names else set()
    theirs = {own: name for own, name in theirs.items() if own not in unused}
    read = set(theirs.values())
    if extra := [name for name in columns if name not in read]:
        b.note(f"The model does not read the sample's columns {listing(extra)}.")
    text = {features.names[i] for i in features.text} if features.names else set()
    inputs = {n: _column(b, features, sample, n, n in text) for n in columns if n in read}
    levels = {own: sample.levels[name] for own, name in theirs.items() if name in sample.levels}
    return Table([inputs[name] for name in theirs.values()], list(theirs), levels)


def _column(b: Builder, features: Features, sample: Sample, name: str, is_text: bool) -> Val:
    column = sample.columns[name]
    if column.dtype.kind in "Mm" and features.takes_times and not is_text:
        x = b.input(name, INT64, [ROWS, 1])
        times.state(x.value, times.Time(column.dtype.kind == "m", sample.zones.get(name)))
        SEEN.set(x.value, times.microseconds(column)[:, None])
        return x
    if column.dtype.kind in "Mm":
        column = np.array(list(map(spelled, times.as_texts(column))), object)
    elif is_text and column.dtype.kind == "f" and (column != column).all():
        column = np.full(len(column), spelled(np.nan), object)  # gaps alone show no type
    x = _shown(b, features, name, column[:, None])
    HAS_OWN_GAPS.set(x.value, sample.is_frame)
    EVIDENCE.set(x.value, sample.evidence.get(name, ""))
    DOUBT.set(x.value, sample.doubts.get(name, ""))
    MAY_BE_DATES.set(x.value, features.takes_times and name in sample.evidence)
    return x


def spellings_of(names: Iterable[str], given: Sequence[str]) -> dict[str, str]:
    """The given name for each of a model's that has one. LightGBM stores a space as `_`."""
    known = {name.replace(" ", "_"): name for name in given} | {name: name for name in given}
    found = {name: known.get(name, known.get(name.strip())) for name in names}
    return {name: theirs for name, theirs in found.items() if theirs is not None}


def _matched(features: Features, names: Sequence[str], given: list[str]) -> dict[str, str]:
    spellings = spellings_of(names, given)
    missing = [n for i, n in enumerate(names) if n not in spellings and i not in features.unused]
    if missing:
        raise ModelportError(
            f"{features.owner} needs the column{'s' * (len(missing) > 1)} {listing(missing)}, "
            f"which the sample lacks. It has {listing(given)}."
        )
    if len(set(names)) != len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ModelportError(f"{features.owner} has two features named {quoted(twice)}")
    return spellings

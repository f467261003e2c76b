"""Categories to numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, FLOAT, INT64, STRING, Array, Builder, Val
from modelport.ir import graph as ir
from modelport.ir.schemas import ML
from modelport.tabular import missing, times
from modelport.tabular.missing import is_band, is_missing
from modelport.tabular.numerics import mostly_zero
from modelport.tabular.retyping import require_dates

SEPARATOR = "text_separator"  # in the metadata of a map: what joins a key and its text


def is_text(values: Any) -> bool:
    return any(isinstance(value, str) or is_band(value) for value in values)


def lookup(
    b: Builder, x: Val, keys: Sequence[Any] | Array, codes: Any = None, default: int = -1
) -> Val:
    """The int64 code of each value: its place in `keys`, or that entry of `codes`.

    A missing key matches NaN, or its spelling as text. Values that match no key get `default`.
    """
    if times.TIME.of(x.value) and any(map(times.is_time, keys)):
        keys = times.microseconds(times.as_times(keys))
    elif any(map(times.is_time, keys[:1])):
        require_dates(x)
        raise Refusal("its categories are dates, and it is given none")
    if x.dtype not in (STRING, FLOAT, DOUBLE):
        x = b.cast(x, INT64)
    listed = keys.tolist() if isinstance(keys, np.ndarray) else list(keys)
    known = [key for key in listed if not is_missing(key)]
    if known and is_text(known) != (x.dtype == STRING):
        kinds = ("numbers", "text") if is_text(known) else ("text", "numbers")
        raise Refusal(
            f"it is given {kinds[0]}, but its categories are {kinds[1]}, such as {quoted(known[0])}"
        )
    if x.dtype != STRING and any(key is None for key in listed):
        has_nan = any(key is not None and is_missing(key) for key in listed)
        if has_nan or missing.is_filled(x):
            raise Refusal(
                "it tells None from NaN, which a tensor of numbers cannot. "
                "Replace None by NaN in the training data, and fit again"
            )
    table: dict[Any, int] = {}
    for key, code in zip(listed, range(len(listed)) if codes is None else codes, strict=True):
        spelled = _spelled(key, x)
        if spelled is not None:
            table.setdefault(spelled, int(code))
        for other in missing.other_spellings(key):
            table.setdefault(other, int(code))
    if "" in table and missing.is_filled(x):
        table.setdefault(missing.EMPTY, table[""])
    if not table:
        return b.full(b.shape(x), default, INT64)
    kind = {STRING: "strings", INT64: "int64s", FLOAT: "floats", DOUBLE: "tensor"}[x.dtype]
    attrs = {
        f"keys_{kind}": np.array(list(table), float) if x.dtype == DOUBLE else list(table),
        "values_int64s": list(table.values()),
        "default_int64": default,
    }
    return b.emit("LabelEncoder", [x], attrs, domain=ML)[0]


def _spelled(key: Any, x: Val) -> Any:
    """The key in the type of `x`, or None if no value of that type equals it."""
    if x.dtype == STRING:
        return missing.spelled(key)
    if is_missing(key):
        return None if x.dtype == INT64 else np.nan
    if not isinstance(key, (int, float, Decimal, np.number, np.bool_)):
        raise Refusal(f"a category of type {type(key).__name__} has no ONNX form")
    if x.dtype == INT64:
        return int(key) if abs(float(key)) <= 2**63 and key == int(key) else None
    return float(x.dtype.numpy().type(key))


def find_gaps(b: Builder, x: Val, markers: Sequence[Any]) -> Val:
    """Where a column of text holds one of the values that stand for a missing one."""
    places = lookup(b, x, markers)
    missing.FINDS_GAPS.set(places.value, True)
    return places > -1


def plain_text(b: Builder, x: Val) -> Val:
    """Text with its real empty strings, for what reads characters after the gaps are dealt with."""
    return b.Where(lookup(b, x, [missing.EMPTY]) > -1, "", x)


def one_hot(b: Builder, codes: Val, wanted: Any, dtype: Any) -> Val:
    """Codes `[N, 1]` as `[N, len(wanted)]`, with a column for each wanted code."""
    return b.cast(mostly_zero(b.Equal(codes, np.asarray(wanted, np.int64))), dtype)


def codes_or_nan(b: Builder, x: Val, keys: Sequence[Any] | Array, dtype: Any) -> Val:
    """Each value's place in `keys` as a float, or NaN: what the boosters make of categories."""
    codes = b.cast(lookup(b, x, keys), dtype)
    return b.Where(codes < 0, np.nan, codes)


def from_map(b: Builder, x: Val, keys: Sequence[Any]) -> Val:
    """An ONNX map as one row, with a column for each key and 0 for those it lacks."""
    attrs = {"string_vocabulary" if is_text(keys) else "int64_vocabulary": list(keys)}
    [y] = b.emit("DictVectorizer", [x], attrs, domain=ML)
    return b.declare(y, x.dtype, (1, len(keys)))


def map_of(record: Mapping[Any, Any], port: ir.Value) -> dict[Any, float]:
    """A dict as the input `port` takes it, in which a text is a key of its own."""
    separator = port.metadata_props.get(SEPARATOR, "=")
    entries = (
        (f"{key}{separator}{value}", 1.0) if isinstance(value, str) else (key, value)
        for key, value in record.items()
    )
    return {key: np.nan if value is None else float(value) for key, value in entries}


def lookup_spelled(b: Builder, x: Val, labels: Sequence[str]) -> Val:
    """`lookup`, for a source that stores every category as text, even numbers and booleans."""
    if x.dtype == STRING:
        return lookup(b, x, labels)
    numbers: dict[int, float] = {}
    for code, label in enumerate(labels):
        if re.fullmatch(r"-?[0-9]{1,18}", label):
            numbers[code] = int(label)
        elif re.fullmatch(r"-?([0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?|Infinity)|NaN", label):
            numbers[code] = float(label)
        elif label.lower() in ("true", "false"):
            numbers[code] = label.lower() == "true"
    return lookup(b, x, list(numbers.values()), list(numbers)) if numbers else lookup(b, x, labels)

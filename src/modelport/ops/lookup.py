"""Lookup in a fixed table."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT32, INT64, STRING, Array, Builder, Val
from modelport.ir.schemas import ML
from modelport.ops import reduction

_LISTS = {"strings": object, "int64s": np.int64, "floats": np.float32}
_DEFAULTS = {"O": ("string", "_Unused"), "i": ("int64", -1), "f": ("float", -0.0)}


def find(b: Builder, x: Val, keys: Array, numbers: Array | None = None, missing: int = -1) -> Val:
    """The position of each element among `keys`, or its entry of `numbers`, or else `missing`."""
    if not len(keys):
        return b.full(b.shape(x), missing, INT64)
    attrs: dict[str, Any] = {"keys_strings" if x.dtype == STRING else "keys_int64s": keys}
    if x.dtype == STRING:
        _check_text(keys)
    attrs["values_int64s"] = np.arange(len(keys)) if numbers is None else numbers
    x = x if x.dtype == STRING else b.cast(x, INT64)
    [found] = b.node("LabelEncoder", x, domain=ML, default_int64=missing, **attrs)
    return b.declare(found, shape=x.shape)


def _check_text(keys: Array) -> None:
    try:
        "".join(keys.tolist()).encode()
    except UnicodeEncodeError as error:
        raise Refusal("its table has a key that is not UTF-8, as ONNX strings must be") from error


def lookup(b: Builder, x: Val, keys: Array, values: Array, default: Val) -> Val:
    """The row of `values` for each element. Of two equal keys, the later counts."""
    rows = list({key: row for row, key in enumerate(keys.tolist())}.values())
    keys, values = keys[rows], values[rows]
    if values.ndim == 1 and values.dtype.kind == "i" and default.is_const and default.shape == ():
        return b.cast(find(b, x, keys, values, default.ints("")[0]), default.dtype)
    found = find(b, x, keys)
    padded = np.concatenate(
        [values, np.full((1, *values.shape[1:]), "" if values.dtype == object else 0, values.dtype)]
    )
    absent = b.unsqueeze(found < 0, range(1 - values.ndim, 0))
    return b.Where(absent, default, b.Gather(b.buffer(b.scoped("values"), padded), found))


def label_table(attrs: dict[str, Any]) -> tuple[Array, Array, Array]:
    """The keys, the values and the one default of a LabelEncoder."""

    def column(side: str) -> Array:
        for suffix, dtype in _LISTS.items():
            if f"{side}_{suffix}" in attrs:
                return np.array(attrs[f"{side}_{suffix}"], dtype)
        return np.ravel(attrs[f"{side}_tensor"])

    values = column("values")
    suffix, fallback = _DEFAULTS[values.dtype.kind]
    default = attrs.get("default_tensor", attrs.get(f"default_{suffix}", fallback))
    return column("keys"), values, np.array(default, values.dtype).reshape(1)


def search(b: Builder, x: Val, keys: Array, values: Array, default: Array) -> Val:
    """The value of each element, in plain operators."""
    found = _text_positions(b, x, keys) if x.dtype == STRING else _number_positions(b, x, keys)
    return b.Gather(b.const(np.concatenate([values, default])), found)


def _text_positions(b: Builder, x: Val, keys: Array) -> Val:
    """The first equal key, or else the number of keys. Text has no order to search by."""

    @cache
    def positions(text: Val) -> Val:
        # Few runtimes can choose or join text, so that is done to its positions.
        source = text.producer
        if source and source.op_type == "Where":
            condition, *choices = source.inputs
            return b.Where(condition, *map(positions, choices))
        if source and source.op_type == "Concat":
            return b.concat(list(map(positions, source.inputs)), source.attrs["axis"])
        is_key = b.Equal(b.unsqueeze(text, [-1]), b.const(keys))
        places = b.Where(is_key, b.const(np.arange(len(keys)), INT32), len(keys))
        return reduction.min_(b, places, [-1])

    return positions(x)


def _number_positions(b: Builder, x: Val, keys: Array) -> Val:
    """The same for numbers, by a binary search. NaN may be a key."""
    keys = keys.astype(x.dtype.numpy())
    known, rows = np.unique(keys, return_index=True)  # of two equal keys, the first counts
    is_number = known == known
    found = b.full(b.shape(x), len(keys), INT64)
    if count := int(is_number.sum()):
        bits = (count - 1).bit_length()
        padding = (0, 2**bits - count)
        table, place = b.const(np.pad(known[is_number], padding, "edge")), b.const(0)
        for bit in reversed(range(bits)):
            further = place + 2**bit
            place = b.Where(x < b.Gather(table, further), place, further)
        row = b.Gather(np.pad(rows[is_number], padding, "edge"), place)
        found = b.Where(b.Equal(x, b.Gather(table, place)), row, len(keys))
    if not is_number.all():
        found = b.Where(b.IsNaN(x), int(rows[-1]), found)
    return found

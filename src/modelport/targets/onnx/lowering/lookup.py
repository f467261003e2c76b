"""LabelEncoder in the older `ai.onnx.ml`, which maps fewer types."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, STRING, Node, Val
from modelport.ir.schemas import ML
from modelport.ir.tensors import Array
from modelport.targets.onnx.lowering.table import Lowerer, Result, below

MAX_COMPARED = 4096  # keys that every element is compared with, where nothing can look them up

_LISTS = {"strings": object, "int64s": np.int64, "floats": np.float32}
_DEFAULTS = {"O": ("string", "_Unused"), "i": ("int64", -1), "f": ("float", -0.0)}


def _column(attrs: dict[str, Any], side: str) -> Array:
    for suffix, dtype in _LISTS.items():
        if f"{side}_{suffix}" in attrs:
            return np.array(attrs[f"{side}_{suffix}"], dtype)
    return np.ravel(attrs[f"{side}_tensor"])


@below(4, f"{ML}::LabelEncoder")
def _label_encoder(b: Lowerer, node: Node) -> Result:
    [x], attrs = node.inputs, node.attrs
    keys, values = _column(attrs, "keys"), _column(attrs, "values")
    has_nan = keys.dtype.kind == "f" and bool(np.isnan(keys).any())
    is_listed = not any(name.endswith("_tensor") for name in attrs)
    # Old runtimes have no kernel from a type to itself, but for integers.
    has_kernel = keys.dtype != values.dtype or x.dtype == INT64
    if b.targets[ML] >= 2 and is_listed and has_kernel and not has_nan:
        return None
    suffix, fallback = _DEFAULTS[values.dtype.kind]
    default = attrs.get("default_tensor", attrs.get(f"default_{suffix}", fallback))
    table = np.concatenate([np.array(default, values.dtype).reshape(1), values])
    return b.Gather(table, _rows(b, x, keys))


def _rows(b: Lowerer, x: Val, keys: Array) -> Val:
    """For each element, one more than the place of its key, and 0 if it has none."""
    rows = {key: row for row, key in enumerate(keys.tolist(), 1) if key == key}
    words, places = list(rows), list(rows.values())
    x = b.cast(x, INT64) if x.dtype.is_integer() else x
    if not rows:
        found = b.full(b.shape(x), 0, INT64)
    elif x.dtype == STRING:
        mapping = {"cats_strings": words, "cats_int64s": places, "default_int64": 0}
        [found] = b.emit("CategoryMapper", [x], mapping, domain=ML)
    elif b.targets[ML] >= 2 and x.dtype in (FLOAT, INT64):
        listed = "keys_floats" if x.dtype == FLOAT else "keys_int64s"
        mapping = {listed: words, "values_int64s": places, "default_int64": 0}
        [found] = b.emit("LabelEncoder", [x], mapping, domain=ML)
    elif len(rows) <= MAX_COMPARED:
        matches = b.Equal(b.Unsqueeze(x, [-1]), np.array(words, x.dtype.numpy()))
        found = b.ReduceSum(b.cast(matches, INT64) * places, [-1], keepdims=0)
    else:
        raise Refusal(f"this opset cannot look up more than {MAX_COMPARED} keys of this type")
    found = b.declare(found, INT64, x.shape)
    if missing := [row for row, key in enumerate(keys.tolist(), 1) if key != key]:
        found = b.Where(b.IsNaN(b.cast(x, FLOAT)), missing[-1], found)
    return found

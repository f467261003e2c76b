"""LabelEncoder in the older `ai.onnx.ml`, which maps fewer types."""

from __future__ import annotations

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT64, STRING, Node, Val
from modelport.ir.schemas import ML
from modelport.ir.tensors import Array
from modelport.ops.lookup import label_table
from modelport.targets.onnx.lowering.table import Lowerer, Result, below

MAX_COMPARED = 4096  # keys that every element is compared with, where nothing can look them up


@below(4, f"{ML}::LabelEncoder")
def _label_encoder(b: Lowerer, node: Node) -> Result:
    [x], attrs = node.inputs, node.attrs
    keys, values, default = label_table(attrs)
    has_nan = keys.dtype.kind == "f" and bool(np.isnan(keys).any())
    is_listed = not any(name.endswith("_tensor") for name in attrs)
    # Old runtimes have no kernel from a type to itself, but for integers.
    has_kernel = keys.dtype != values.dtype or x.dtype == INT64
    if b.targets[ML] >= 2 and is_listed and has_kernel and not has_nan:
        return None
    table = np.concatenate([default, values])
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

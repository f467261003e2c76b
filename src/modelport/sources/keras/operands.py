"""Keras's promotion of types: tensors decide, and Python numbers only lift the kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import BOOL, FLOAT, INT32, Array, Builder, DataType, Val
from modelport.ir.types import STRING, data_type
from modelport.sources.keras.structure import leaves

Operand = Val | Array | float | list[Any]  # a list may nest, and may hold Vals
Axis = int | Sequence[int] | None

_NARROWED = {"float64": "float32", "int64": "int32"}


def tensor(b: Builder, x: Any, dtype: DataType | None = None) -> Val:
    """A Val for a constant, or for nested lists that hold Vals."""
    if isinstance(x, list) and any(isinstance(leaf, Val) for leaf in leaves(x)):
        x = b.stack(promoted(b, *x))
    if isinstance(x, Val):
        return b.const(x, dtype)
    array = np.asarray(x)
    if dtype is None and array.dtype.name in _NARROWED:
        dtype = data_type(_NARROWED[array.dtype.name])
    return b.const(array if dtype in (None, STRING) else array.astype(dtype.numpy()))


def promoted(b: Builder, *operands: Any) -> list[Val]:
    """The operands, all of one type."""
    strong = [x.dtype for x in leaves(list(operands)) if isinstance(x, Val)]
    weak = {np.asarray(x).dtype.kind for x in leaves(list(operands)) if not isinstance(x, Val)}
    floating = [dtype for dtype in strong if dtype.is_floating_point()]
    if STRING in strong:
        dtype = STRING
    elif floating or "f" in weak:
        dtype = max(floating, key=lambda dtype: dtype.bitwidth, default=FLOAT)
    elif set(strong) <= {BOOL}:
        dtype = INT32 if weak - {"b"} else BOOL
    else:
        dtype = data_type(np.result_type(*(dtype.numpy() for dtype in strong)))
    return [tensor(b, x, dtype) for x in operands]


def floating(b: Builder, x: Any) -> Val:
    """`x` as it is if it holds floats, and as float32 if not."""
    x = tensor(b, x)
    return b.const(x if x.dtype.is_floating_point() else b.cast(x, FLOAT))

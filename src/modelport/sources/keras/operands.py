"""Keras's promotion of types: tensors decide, and Python numbers only lift the kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import BOOL, DOUBLE, FLOAT, INT32, Array, Builder, DataType, Val
from modelport.ir.types import STRING, data_type
from modelport.sources.keras.structure import Version, leaves

Operand = Val | Array | float | list[Any]  # a list may nest, and may hold Vals
Axis = int | Sequence[int] | None

# From this release on, 64-bit integers give float64, and `//` and `heaviside` are NumPy's.
LIKE_NUMPY = (3, 16)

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


def floating(b: Builder, x: Any, version: Version = (0, 0)) -> Val:
    """`x` as it is if it holds floats, and else as the floats that this release makes of it."""
    x = tensor(b, x)
    is_wide = version >= LIKE_NUMPY and x.dtype.bitwidth == 64
    return b.const(x if x.dtype.is_floating_point() else b.cast(x, DOUBLE if is_wide else FLOAT))

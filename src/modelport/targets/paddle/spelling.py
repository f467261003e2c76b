"""Values and types as Python source."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import STRING, Array, DataType
from modelport.ir.types import type_name

NATIVE = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16")
# Paddle has few kernels for narrow types, so their values are held in wider ones.
_HELD = {
    **{name: name for name in ("bool", "int32", "int64", "float32", "float64")},
    **dict.fromkeys(("int2", "uint2", "int4", "uint4", "int8", "uint8"), "int32"),
    **dict.fromkeys(("int16", "uint16"), "int32"),
    **dict.fromkeys(("float16", "bfloat16"), "float32"),
    "uint32": "int64",
}


def held(dtype: DataType) -> str:
    """The Paddle type in which the code computes with values of this type."""
    if dtype == STRING:
        raise Refusal("Paddle has no tensors of strings")
    if type_name(dtype) not in _HELD:
        raise Refusal(f"Paddle cannot compute with {type_name(dtype)}")
    return _HELD[type_name(dtype)]


def outward(dtype: DataType) -> str:
    """The Paddle type of an input or output."""
    return type_name(dtype) if type_name(dtype) in NATIVE else held(dtype)


def is_narrow(dtype: DataType) -> bool:
    return held(dtype) != type_name(dtype)


class Source(str):
    """Code. Any other `str` that `literal` meets is text, and is quoted."""


def literal(value: Any) -> str:
    """Source for a number, a text, None, or an array, list or tuple of them."""
    if isinstance(value, Source):
        return value
    if isinstance(value, str):
        return '"' + value.encode("unicode_escape").decode().replace('"', '\\"') + '"'
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return literal(value[()])
    if isinstance(value, (list, tuple, np.ndarray)):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, (float, np.floating)):
        if not math.isfinite(value):
            return "math.nan" if math.isnan(value) else "math.inf" if value > 0 else "-math.inf"
        return repr(float(str(value)))  # the fewest digits that give a float32 back
    return str(value)


def single(value: float) -> np.float32:
    """An attribute, which ONNX stores as float32, so that it is spelled as its author typed it."""
    return np.float32(value)


def call(function: str, *arguments: Any, **keywords: Any) -> str:
    """Source for a call. Keywords that are None are left out."""
    named = [f"{key}={literal(value)}" for key, value in keywords.items() if value is not None]
    given = [x if isinstance(x, str) else literal(x) for x in arguments]
    return f"{function}({', '.join([*given, *named])})"


def survives_export(array: Array) -> bool:
    """An export passes floats in the code through float32, and integers through float64."""
    if array.dtype == np.int64:
        return all(int(float(value)) == value for value in array.ravel().tolist())
    with np.errstate(over="ignore"):
        return array.dtype != np.float64 or np.array_equal(array.astype("f"), array, equal_nan=True)


def tensor(array: Array, dtype: str) -> str:
    """Source for a small constant tensor."""
    if array.size == 0:
        return call("paddle.zeros", array.shape, literal(dtype))
    return call("paddle.to_tensor", array.astype(dtype), literal(dtype))


def per_axis(values: list[int], default: int | None = None) -> int | list[int] | None:
    """One number if all axes agree, and None if that is the default."""
    return values if len(set(values)) > 1 else None if values[0] == default else values[0]

"""Gives Python numbers the type that their place among a node's inputs calls for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir.schemas import Schema
from modelport.ir.tensors import Array
from modelport.ir.types import DOUBLE, STRING, DataType, data_type, type_name
from modelport.ir.val import Emitter, Val

_TYPED = (Val, np.ndarray, np.generic)


def as_array(data: Any, dtype: DataType | None) -> Array:
    """An array of `dtype`. Without one, Python floats are float32 and integers int64."""
    array = np.asarray(data)
    if array.dtype.kind in "US" or dtype == STRING:
        return np.array(data, object)
    if dtype is None:
        if isinstance(data, _TYPED) or array.dtype.kind != "f":
            return array
        return array.astype(np.float32 if array.size else np.int64)
    if array.dtype == dtype.numpy():
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        typed = array.astype(dtype.numpy(), copy=False)
    if not dtype.is_floating_point() and not np.array_equal(typed, array):
        raise Refusal(f"the constant {data} is no {type_name(dtype)}")
    return typed


def operands(b: Emitter, schema: Schema | None, inputs: Sequence[Any]) -> list[Val | None]:
    """A Val for each input, without the omitted ones at the end."""
    result = [
        x if x is None or isinstance(x, Val) else b.const(x, _type_at(schema, inputs, index))
        for index, x in enumerate(inputs)
    ]
    while result and result[-1] is None and len(result) > (schema.min_inputs if schema else 0):
        result.pop()
    return result


def _type_at(schema: Schema | None, inputs: Sequence[Any], index: int) -> DataType | None:
    if schema is None or isinstance(inputs[index], _TYPED):
        return None
    if schema.name == "Pow" and isinstance(inputs[index], float) and index:
        base = inputs[0]
        is_double = isinstance(base, Val) and base.value.dtype == DOUBLE
        return DOUBLE if is_double else None  # an exponent has a type of its own
    variable = schema.input_variable(index)
    allowed = schema.allowed.get(variable, frozenset())
    if len(allowed) == 1:
        return next(iter(allowed))
    for position, other in enumerate(inputs):
        if variable and isinstance(other, _TYPED) and schema.input_variable(position) == variable:
            return data_type(other.dtype)
    return None

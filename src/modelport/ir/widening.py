"""Casting around a type that an operator does not take, without losing values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from modelport.ir import graph as ir
from modelport.ir.schemas import Schema
from modelport.ir.types import (
    BFLOAT16,
    BOOL,
    DOUBLE,
    FLOAT,
    FLOAT16,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT16,
    UINT32,
    DataType,
)
from modelport.ir.val import Emitter, Val

# The types that hold every value of a type, best first.
WIDER: dict[DataType, tuple[DataType, ...]] = {
    BOOL: (UINT8, INT32, INT64, FLOAT),
    **dict.fromkeys((INT8, UINT8, INT16, UINT16), (INT32, INT64, FLOAT)),
    **dict.fromkeys((INT32, UINT32), (INT64, DOUBLE)),
    **dict.fromkeys((FLOAT16, BFLOAT16), (FLOAT,)),
    FLOAT: (DOUBLE,),
}

Casts = dict[str, tuple[DataType, DataType]]


def misfits(
    schema: Schema, inputs: Sequence[Val | None], allowed: Mapping[str, frozenset[DataType]]
) -> dict[str, DataType]:
    """The type variables that the inputs bind to a type outside `allowed`."""
    found = {}
    for index, x in enumerate(inputs):
        if x is not None and isinstance(type_ := x.value.type, ir.TensorType):
            variable = schema.input_variable(index)
            if variable in allowed and type_.dtype not in allowed[variable]:
                found[variable] = type_.dtype
    return found


def wider(dtype: DataType, allowed: frozenset[DataType]) -> DataType | None:
    return next((option for option in WIDER.get(dtype, ()) if option in allowed), None)


def with_casts(
    b: Emitter,
    schema: Schema,
    inputs: Sequence[Val | None],
    attrs: dict[str, Any],
    outputs: int,
    casts: Casts,
) -> list[Val]:
    """Build the operator with each type variable of `casts` in another type, and cast back."""
    operands = [
        b.cast(x, cast[1]) if x and (cast := casts.get(schema.input_variable(i))) else x
        for i, x in enumerate(inputs)
    ]
    results = b.emit(schema.definition.name, operands, attrs, outputs, schema.definition.domain)
    # A variable spelled `tensor(int64)` is a fixed type, which inputs and outputs do not share.
    shared = {variable: cast for variable, cast in casts.items() if "(" not in variable}
    return [
        b.cast(y, cast[0]) if (cast := shared.get(schema.output_variable(i))) else y
        for i, y in enumerate(results)
    ]

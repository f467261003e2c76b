"""Sizes and other numbers that are known only at run time, with Python's arithmetic on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, INT64, Builder, DataType, Val
from modelport.ops import arithmetic, bits, powers
from modelport.sources.pytorch.graph import TensorType
from modelport.sources.pytorch.memory import memory_order
from modelport.sources.pytorch.ops.common import OPERATORS, Number, aten, cast

PYTHON: dict[str, Callable[..., Val]] = {
    "add": lambda b, x, y: x + y,
    "sub": lambda b, x, y: x - y,
    "mul": lambda b, x, y: x * y,
    "truediv": lambda b, x, y: b.cast(x, DOUBLE) / b.cast(y, DOUBLE),
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "pow": lambda b, x, y: b.Pow(x, y) if x.dtype == DOUBLE else powers.integer_power(b, x, y),
    "neg": lambda b, x: -x,
    "eq": lambda b, x, y: b.Equal(x, y),
    "ne": arithmetic.not_equal,
    "lt": lambda b, x, y: x < y,
    "le": lambda b, x, y: x <= y,
    "gt": lambda b, x, y: x > y,
    "ge": lambda b, x, y: x >= y,
    "and_": lambda b, x, y: x & y if x.dtype == BOOL else b.BitwiseAnd(x, y),
    "or_": lambda b, x, y: x | y if x.dtype == BOOL else b.BitwiseOr(x, y),
    "lshift": bits.left_shift,
    "rshift": bits.right_shift,
    "trunc": lambda b, x: b.cast(x, INT64),
    "floor": lambda b, x: b.Floor(b.cast(x, DOUBLE)),
    "ceil": lambda b, x: b.Ceil(b.cast(x, DOUBLE)),
    "sym_int": lambda b, x: b.cast(x, INT64),
    "sym_float": lambda b, x: b.cast(x, DOUBLE),
    "sym_not": lambda b, x: ~b.cast(x, BOOL),
    "sym_ite": lambda b, condition, x, y: b.Where(b.cast(condition, BOOL), x, y),
    "sym_max": lambda b, x, y: b.Max(x, y),
    "sym_min": lambda b, x, y: b.Min(x, y),
    "_sym_sqrt": lambda b, x: b.Sqrt(b.cast(x, DOUBLE)),
}


def _type_of(number: Number) -> DataType:
    if isinstance(number, Val):
        return number.dtype
    return BOOL if isinstance(number, bool) else INT64 if isinstance(number, int) else DOUBLE


@OPERATORS.op(*(f"python::{name}" for name in PYTHON))
def python(b: Builder, *numbers: Number, op_type: str) -> Val:
    dtype = max(map(_type_of, numbers), key=[BOOL, INT64, DOUBLE].index)
    return PYTHON[op_type.removeprefix("python::")](b, *(cast(b, x, dtype) for x in numbers))


@aten("sym_size")
def sym_size(b: Builder, x: Val, dim: int) -> Val:
    return b.scalar(b.dim(x, dim))


@aten("sym_numel")
def sym_numel(b: Builder, x: Val) -> Val:
    return b.Size(x)


@aten("sym_stride")
def sym_stride(b: Builder, x: Val, dim: int, *, source_type: TensorType) -> Any:
    if isinstance(stride := source_type.strides[dim], int):
        return stride
    if (order := memory_order(source_type)) is None:
        raise Refusal("its input has gaps in memory, of a size that is open")
    faster = order[order.index(dim % x.rank) + 1 :]
    return b.ReduceProd(b.vector(1, [b.dim(x, axis) for axis in faster]), keepdims=0)


@aten("sym_storage_offset")
def sym_storage_offset(b: Builder, x: Val, *, source_type: TensorType) -> int:
    if not isinstance(source_type.offset, int):
        raise Refusal("its input starts at a place in memory that is open")
    return source_type.offset


@aten("sym_is_contiguous")
def sym_is_contiguous(b: Builder, x: Val, *, source_type: TensorType) -> bool:
    order = memory_order(source_type)
    long_axes = [axis for axis in order or () if source_type.sizes[axis] != 1]
    return order is not None and long_axes == sorted(long_axes)


@aten("item", "_local_scalar_dense")
def item(b: Builder, x: Val) -> Val:
    return b.scalar(x)

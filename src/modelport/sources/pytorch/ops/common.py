"""The registry of PyTorch's operators, and PyTorch's rules for types and axes.

A function takes the operator's arguments in the order of its schema. It can also ask, by keyword,
for what PyTorch recorded: the `dtype` and `result_shape` of the first result, the `result_count`,
and the `source_type` of the first argument.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT, INT16, INT64, Builder, DataType, Val
from modelport.ir.registry import registry
from modelport.ir.types import data_type
from modelport.ops.axes import axis_of

F = TypeVar("F", bound=Callable[..., Any])
Number = bool | int | float | Val  # a Val if it is known only at run time

OPERATORS = registry("pytorch")
OPERATORS.harmless |= {"device", "layout", "memory_format", "non_blocking", "pin_memory"}

TRAINING = "The model was exported in training mode. For inference, call model.eval() first."


def aten(*names: str, harmless: Iterable[str] = ()) -> Callable[[F], F]:
    """A name stands for all its overloads but those that are named apart, as `std.dim`.

    Its in-place form needs no function of its own.
    """
    return OPERATORS.op(*(f"aten::{name}" for name in names), harmless=harmless)


def cast(b: Builder, x: Any, dtype: DataType) -> Val:
    """As C converts: a Python number may be cut or wrap around."""
    if isinstance(x, Val):
        return b.cast(x, dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        return b.const(np.array(x).astype(dtype.numpy()))


def _category(dtype: DataType) -> int:
    return 0 if dtype == BOOL else 2 if dtype.is_floating_point() else 1


def common_type(*operands: Any) -> DataType:
    """Among operands of the highest category, those with axes decide, then those without."""

    def described(x: Any) -> tuple[int, int, DataType]:
        if isinstance(x, Val):
            return _category(x.dtype), 2 if x.rank else 1, x.dtype
        dtype = BOOL if isinstance(x, bool) else INT64 if isinstance(x, int) else FLOAT
        return _category(dtype), 0, dtype

    known = list(map(described, operands))
    types = {dtype for *rank, dtype in known if tuple(rank) == max(known)[:2]}
    if len(types) > 1 and all(
        t.is_floating_point() and t.bitwidth == INT16.bitwidth for t in types
    ):
        return FLOAT
    return data_type(np.result_type(*(dtype.numpy() for dtype in types)))


def promoted(b: Builder, *operands: Any) -> list[Val]:
    dtype = common_type(*operands)
    return [cast(b, x, dtype) for x in operands]


def axes_of(x: Val, dim: int | Sequence[int] | None) -> list[int]:
    """No axes means all of them. A scalar takes the axes 0 and -1, and has none."""
    chosen = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted(axis_of(x, axis) for axis in chosen) if x.rank else []


def fixed(number: Number, what: str) -> Any:
    if isinstance(number, Val):
        raise Refusal(f"{what} is known only at run time")
    return number


def per_axis(values: Sequence[Number] | Number, rank: int, what: str) -> list[int]:
    """One value stands for every spatial axis."""
    given = [fixed(value, what) for value in (values if isinstance(values, Sequence) else [values])]
    return given * rank if len(given) == 1 else given

"""The registry, and what layers, operators and classical models share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT, INT64, Array, Builder, DataType, Val
from modelport.ir.registry import registry
from modelport.ops.axes import axis_of, merge_axes

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Ints = Sequence[int]

coreml = registry("coreml")
op = coreml.op
MIL = "mil."  # many operators of an ML Program have the name of a layer
_EXACT_TYPES = {dtype for dtype in DataType if dtype.is_integer()} | {BOOL}


def mil(*names: str, harmless: Iterable[str] = ()) -> Callable[[F], F]:
    """Register an operator of ML Programs.

    Its inputs go by name: to positional parameters as Vals, and to keywords as Python constants.
    """
    return op(*(MIL + name for name in names), harmless=harmless)


def pick(table: dict[str, T], key: str, what: str) -> T:
    if key not in table:
        raise Refusal(f"the {what} '{key}' is not supported")
    return table[key]


def pairs(amounts: Ints) -> list[tuple[int, int]]:
    return list(zip(amounts[::2], amounts[1::2], strict=True))


def merge_last(b: Builder, x: Val, count: int) -> Val:
    """The last `count` axes as one."""
    start = axis_of(x, -count)
    if all(dim == 1 for dim in x.dims[start + 1 :]):
        return b.squeeze(x, range(start + 1, x.rank))
    return merge_axes(b, x, start)


def on_images(b: Builder, x: Val, compute: Callable[[Val], Val]) -> Val:
    """Apply a function of `[N, C, H, W]` to a tensor whose other axes are all batch."""
    axis_of(x, -3)
    if x.rank == 4:
        return compute(x)
    if x.rank == 3:
        return b.squeeze(compute(b.unsqueeze(x, [0])), [0])
    if x.rank == 5 and 1 in x.dims[:2]:
        spare = [int(x.dims[1] == 1)]
        return b.unsqueeze(compute(b.squeeze(x, spare)), spare)
    y = compute(b.reshape(x, -1, b.shape(x, -3)))
    return b.reshape(y, b.shape(x, 0, -3), b.shape(y, 1))


class Blob(Val):
    """A network holds all values as floats. This keeps the integers or booleans beside them."""

    __slots__ = ("exact",)

    def __init__(self, b: Builder, x: Val) -> None:
        super().__init__(b, b.cast(x, FLOAT).value)
        exact = _exact(x)
        self.exact: Val | None = exact if exact.value.dtype in _EXACT_TYPES else None


def _exact(x: Val) -> Val:
    return x.exact if isinstance(x, Blob) and x.exact else x


def integers(b: Builder, x: Val) -> Val:
    return b.cast(_exact(x), INT64)


def truth(b: Builder, x: Val) -> Val:
    return b.cast(_exact(x), BOOL)


def unpack_bits(data: Array, bits: int, count: int, *, high_first: bool = False) -> Array:
    """`count` numbers of `bits` bits each, which run across the borders of bytes."""
    if bits == 8:
        return data[:count]
    # Every `bits` bytes hold eight numbers, and fit into one word.
    groups = -(-count // 8)
    words = np.zeros((groups, 8), np.uint8)
    whole = np.zeros(groups * bits, np.uint8)
    whole[: len(data)] = data[: len(whole)]
    words[:, :bits] = whole.reshape(-1, bits)[:, :: -1 if high_first else 1]
    numbers = np.empty((groups, 8), np.uint8)
    for place in range(8):
        shift = bits * (7 - place if high_first else place)
        numbers[:, place] = (words.view("<u8")[:, 0] >> shift) & (2**bits - 1)
    return numbers.ravel()[:count]

"""What an operation may give besides a tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from modelport.ir import Builder, DataType, Val, symbolic
from modelport.ops.complex_numbers import COMPLEX_TYPES
from modelport.ops.fourier import Complex

Size = int | Val  # a Val is an int64 vector of one element


@dataclass(frozen=True)
class Spread:
    """A broadcast that is put off. StableHLO spells out each one, and ONNX seldom needs it."""

    core: Val  # its axes are the last ones
    sizes: tuple[Size, ...]


def dense(b: Builder, x: Any) -> Any:
    if not isinstance(x, Spread):
        return x
    core, sizes = x.core, b.vector(x.sizes)
    if core.shape == () and core.kind == "literal":
        return b.full(sizes, core)
    lifted = b.unsqueeze(core, range(len(x.sizes) - core.rank))
    pairs = zip(lifted.dims, x.sizes, strict=True)
    is_whole = all(dim != 1 or size == 1 for dim, size in pairs)
    return lifted if is_whole and lifted.shape == _dims(sizes) else b.Expand(core, sizes)


def _dims(sizes: Val) -> tuple[Any, ...] | None:
    known = symbolic.elements(sizes)
    return None if known is None else tuple(known)


def core_of(x: Any) -> Any:
    return x.core if isinstance(x, Spread) else x


def sizes_of(b: Builder, x: Val | Spread) -> tuple[Size, ...]:
    if isinstance(x, Spread):
        return x.sizes
    return tuple(d if isinstance(d, int) else b.dim(x, i) for i, d in enumerate(x.dims))


def by_parts(function: Callable[..., Val], *inputs: Any) -> Val | Complex:
    """Apply what only moves elements to the real parts, and then to the imaginary ones."""
    if not any(isinstance(x, Complex) for x in inputs):
        return function(*inputs)
    real, imag = (
        function(*(getattr(x, part) if isinstance(x, Complex) else x for x in inputs))
        for part in ("real", "imag")
    )
    return Complex(real, imag)


def flatten(b: Builder, values: Sequence[Any]) -> list[Val]:
    """The tensors that carry these values into or out of a subgraph. A token is None."""
    flat: list[Val] = []
    for x in values:
        if isinstance(x, Complex):
            flat += [x.real, x.imag]
        elif isinstance(x, tuple):
            flat += flatten(b, x)
        elif x is not None:
            flat.append(dense(b, x))
    return flat


def unflatten(like: Sequence[Any], flat: Iterator[Val]) -> list[Any]:
    def rebuilt(x: Any) -> Any:
        if isinstance(x, Complex):
            return Complex(next(flat), next(flat))
        return tuple(unflatten(x, flat)) if isinstance(x, tuple) else x and next(flat)

    return list(map(rebuilt, like))


def part_type(dtype: DataType) -> DataType:
    parts = dict(zip(COMPLEX_TYPES, (DataType.FLOAT, DataType.DOUBLE), strict=True))
    return parts.get(dtype, dtype)

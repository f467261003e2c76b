"""Operators whose inputs broadcast, within the rank that each kernel can do that in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from modelport.ir import (
    Val,
    symbolic,
)
from modelport.targets.tflite.kernels import MAX_RANK, USUAL_RANK
from modelport.targets.tflite.selector import Selector


def broadcasting(b: Selector, name: str, *inputs: Val) -> Val:
    y = b.result
    is_alike = all(x.shape == y.shape for x in inputs)
    if y.shape is None or y.rank <= MAX_RANK.get(name, USUAL_RANK) or is_alike:
        return b.builtin(name, *inputs)
    sizes = _common_sizes(b, inputs, y.rank)
    rows = [
        b.reshape(x if x.shape == y.shape or _is_single(x) else b.Expand(x, sizes), -1)
        for x in inputs
    ]
    count = symbolic.quotient(y.dims, ())
    return b.reshape(b.builtin(name, *rows, form=(y.dtype, [count])), sizes)


def _is_single(x: Val) -> bool:
    return all(size == 1 for size in x.dims)


def _common_sizes(b: Selector, inputs: Sequence[Val], rank: int) -> Val:
    if all(isinstance(size, int) for size in b.result.dims):
        return b.vector(b.result.dims)
    shapes = [b.vector([1] * (rank - x.rank), b.shape(x)) for x in inputs]
    return reduce(lambda one, other: b.Where(b.Equal(one, 1), other, one), shapes)

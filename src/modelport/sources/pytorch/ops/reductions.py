"""Reductions, running reductions and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from modelport.ir import BOOL, DOUBLE, INT64, UINT8, Builder, DataType, Val
from modelport.ir.types import is_anonymous
from modelport.ops import cumulative, normalization, reduction, sorting, spectral
from modelport.ops.arithmetic import is_float
from modelport.sources.pytorch.ops.common import Number, aten, axes_of, cast, fixed
from modelport.sources.pytorch.ops.shapes import movedim

Dims = int | Sequence[int] | None

REDUCTIONS: dict[str, Callable[[Builder, Val, list[int], bool], Val]] = {
    "amax": reduction.max_,
    "amin": reduction.min_,
    "logsumexp": reduction.logsumexp,
    "max": reduction.max_,
    "min": reduction.min_,
    "prod": reduction.prod,
    "special_logsumexp": reduction.logsumexp,
    "sum": reduction.sum_,
}


@aten(*REDUCTIONS)
def reduce(
    b: Builder, x: Val, dim: Dims = None, keepdim: bool = False, *, op_type: str, dtype: DataType
) -> Val:
    return REDUCTIONS[op_type.removeprefix("aten::")](b, b.cast(x, dtype), axes_of(x, dim), keepdim)


def _count(b: Builder, x: Val, axes: Sequence[int]) -> Val:
    return b.ReduceProd(b.vector(1, [b.dim(x, axis) for axis in axes]), keepdims=0)


@aten("mean")
def mean(b: Builder, x: Val, dim: Dims = None, keepdim: bool = False, *, dtype: DataType) -> Val:
    """ONNX leaves the mean of nothing open. It is NaN, as when a mask picks no element."""
    x, axes = b.cast(x, dtype), axes_of(x, dim)
    if not any(x.dims[axis] == 0 or is_anonymous(x.dims[axis]) for axis in axes):
        return reduction.mean(b, x, axes, keepdim)
    return b.Where(_count(b, x, axes) > 0, reduction.mean(b, x, axes, keepdim), math.nan)


@aten("nansum")
def nansum(b: Builder, x: Val, dim: Dims = None, keepdim: bool = False, *, dtype: DataType) -> Val:
    numbers = b.Where(b.IsNaN(x), 0, x) if is_float(x) else x
    return reduction.sum_(b, b.cast(numbers, dtype), axes_of(x, dim), keepdim)


@aten("any", "all")
def any_or_all(b: Builder, x: Val, dim: Dims = None, keepdim: bool = False, *, op_type: str) -> Val:
    """Unlike the others, these reduce nothing over an empty list of axes."""
    function = reduction.any_ if op_type == "aten::any" else reduction.all_
    return function(b, b.cast(x, BOOL), [] if dim == [] else axes_of(x, dim), keepdim)


@aten("count_nonzero")
def count_nonzero(b: Builder, x: Val, dim: Dims = None) -> Val:
    return reduction.count_nonzero(b, x, axes_of(x, dim))


def _ordered(b: Builder, x: Val) -> Val:
    return b.cast(x, UINT8) if x.dtype == BOOL else x


@aten("argmax", "argmin")
def arg_extreme(
    b: Builder, x: Val, dim: int | None = None, keepdim: bool = False, *, op_type: str
) -> Val:
    function = sorting.argmax if "max" in op_type else sorting.argmin
    return function(b, _ordered(b, x), dim if x.rank else None, keepdim)


@aten("max.dim", "min.dim")
def extreme(b: Builder, x: Val, dim: int, keepdim: bool = False, *, op_type: str) -> list[Val]:
    function = reduction.max_ if "max" in op_type else reduction.min_
    places = arg_extreme(b, x, dim, keepdim, op_type=op_type)
    return [function(b, x, axes_of(x, dim), keepdim), places]


@aten("aminmax")
def aminmax(b: Builder, x: Val, *, dim: Dims = None, keepdim: bool = False) -> list[Val]:
    return [f(b, x, axes_of(x, dim), keepdim) for f in (reduction.min_, reduction.max_)]


@aten("var", "std", "var_mean", "std_mean")
def variance(
    b: Builder,
    x: Val,
    *settings: Any,
    correction: Number = 1,
    keepdim: bool = False,
    op_type: str,
) -> list[Val]:
    """The older overloads have `dim, unbiased, keepdim` by position, or `unbiased` alone."""
    given = list(settings)
    dim = given.pop(0) if given and not isinstance(given[0], bool) else None
    correction = int(given.pop(0)) if given else fixed(correction, "its correction")
    keepdim = given.pop(0) if given else keepdim
    axes = axes_of(x, dim)
    centre, spread = normalization.moments(b, x, axes, keepdim)
    if correction:
        count = b.cast(_count(b, x, axes), DOUBLE)
        spread = spread * b.cast(count / b.Max(count - correction, 0), x.dtype)
    return [b.Sqrt(spread) if "std" in op_type else spread, centre]


@aten("linalg_vector_norm", "norm")
def vector_norm(
    b: Builder, x: Val, order: Any = 2, dim: Dims = None, keepdim: bool = False, *, dtype: DataType
) -> Val:
    order = 2 if order is None else fixed(order, "its order")
    return reduction.vector_norm(b, b.cast(x, dtype), axes_of(x, dim), keepdim, order)


@aten("frobenius_norm")
def frobenius_norm(b: Builder, x: Val, dim: Dims, keepdim: bool = False) -> Val:
    return vector_norm(b, x, 2, dim, keepdim, dtype=x.dtype)


@aten("linalg_norm")
def linalg_norm(
    b: Builder,
    x: Val,
    order: Any = None,
    dim: Any = None,
    keepdim: bool = False,
    *,
    dtype: DataType,
) -> Val:
    if order is None or len(axes_of(x, dim)) == 1:
        return vector_norm(b, x, order, dim, keepdim, dtype=dtype)
    return matrix_norm(b, x, order, dim or (0, 1), keepdim, dtype=dtype)


@aten("linalg_matrix_norm")
def matrix_norm(
    b: Builder,
    x: Val,
    order: Any = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DataType,
) -> Val:
    if order == "fro":
        return vector_norm(b, x, 2, dim, keepdim, dtype=dtype)
    if order in (2, -2, "nuc"):
        values = spectral.svd(b, movedim(b, b.cast(x, dtype), dim, [-2, -1]))[1]
        y = (
            reduction.sum_(b, values, [-1])
            if order == "nuc"
            else values[..., 0 if order > 0 else -1]
        )
        return b.unsqueeze(y, axes_of(x, dim)) if keepdim else y
    sums = vector_norm(b, x, 1, dim[0 if abs(order) == 1 else 1], True, dtype=dtype)
    return (reduction.max_ if order > 0 else reduction.min_)(b, sums, dim, keepdim)


@aten("renorm")
def renorm(b: Builder, x: Val, order: Number, dim: int, limit: Number) -> Val:
    others = [axis for axis in range(x.rank) if axis != dim % x.rank]
    norms, most = vector_norm(b, x, order, others, True, dtype=x.dtype), cast(b, limit, x.dtype)
    return x * b.Where(norms > most, most / (norms + 1e-7), 1)


@aten("cumsum", "cumprod", "logcumsumexp")
def running(b: Builder, x: Val, dim: int, *, op_type: str, dtype: DataType) -> Val:
    functions: dict[str, Callable[..., Val]] = {
        "aten::cumsum": cumulative.cumsum,
        "aten::cumprod": cumulative.cumprod,
        "aten::logcumsumexp": cumulative.logcumsumexp,
    }
    return functions[op_type](b, b.cast(x, dtype), dim) if x.rank else x


@aten("cummax", "cummin")
def running_extreme(b: Builder, x: Val, dim: int, *, op_type: str) -> list[Val]:
    """Of equal values the last leads, and a NaN stays."""
    [axis], values = axes_of(x, dim), _ordered(b, x)
    steps = b.unsqueeze(b.arange(b.dim(x, axis)), range(1, x.rank - axis))

    def better(later: Val, earlier: Val) -> Val:
        new, old = (b.GatherElements(values, places, axis=axis) for places in (later, earlier))
        wins = new >= old if op_type == "aten::cummax" else new <= old
        return b.Where(wins | b.IsNaN(new) if is_float(x) else wins, later, earlier)

    start = b.declare(b.Expand(steps, b.shape(x)), shape=x.shape)
    places = cumulative.accumulate(b, start, axis, better, 0)
    return [b.GatherElements(x, places, axis=axis), places]


@aten("diff")
def diff(
    b: Builder,
    x: Val,
    order: int = 1,
    dim: int = -1,
    before: Any = None,
    after: Any = None,
    *,
    dtype: DataType,
) -> Val:
    parts = [b.cast(part, dtype) for part in (before, x, after) if part is not None]
    return cumulative.diff(b, b.concat(parts, dim), order, dim) if order else x


@aten("argsort", harmless=["stable"])
def argsort(
    b: Builder,
    x: Val,
    axis: int = -1,
    reverse: bool = False,
    *,
    dim: Any = None,
    descending: bool = False,
) -> Val:
    """The stable overload has its settings as keywords."""
    if not x.rank:
        return b.const(0, INT64)
    axis = axis if dim is None else dim
    return sorting.argsort(b, _ordered(b, x), axis, descending=reverse or descending)


@aten("sort", harmless=["stable"])
def sort(
    b: Builder,
    x: Val,
    axis: int = -1,
    reverse: bool = False,
    *,
    dim: Any = None,
    descending: bool = False,
) -> list[Val]:
    places = argsort(b, x, axis, reverse, dim=dim, descending=descending)
    return [b.GatherElements(x, places, axis=axis if dim is None else dim) if x.rank else x, places]


@aten("msort")
def msort(b: Builder, x: Val) -> Val:
    return sort(b, x, 0)[0]


@aten("topk")
def topk(
    b: Builder, x: Val, k: Number, dim: int = -1, largest: bool = True, is_sorted: bool = True
) -> list[Val]:
    if not x.rank:
        return [x, b.const(0, INT64)]
    return sorting.top_k(b, x, cast(b, k, INT64), dim, largest=largest)


def _at_rank(b: Builder, x: Val, rank: Val, dim: int, keepdim: bool) -> list[Val]:
    chosen = b.vector(rank) if keepdim else b.scalar(rank)
    return [b.Gather(y, chosen, axis=dim) for y in sort(b, x, dim)]


@aten("kthvalue")
def kthvalue(b: Builder, x: Val, k: Number, dim: int = -1, keepdim: bool = False) -> list[Val]:
    return _at_rank(b, x, cast(b, k, INT64) - 1, dim, keepdim)


@aten("median")
def median(b: Builder, x: Val, dim: int | None = None, keepdim: bool = False) -> list[Val]:
    """The lower of the middle two, or else the first NaN."""
    x, dim = (b.reshape(x, -1), 0) if dim is None else (x, dim)
    middle = _at_rank(b, x, (b.dim(x, dim) - 1) / 2, dim, keepdim)
    if not is_float(x):
        return middle
    largest = extreme(b, x, dim, keepdim, op_type="max")
    return [b.Where(b.IsNaN(largest[0]), *pair) for pair in zip(largest, middle, strict=True)]


@aten("_unique2", "_unique")
def unique(b: Builder, x: Val, *wanted: bool) -> list[Val | None]:
    """On a CPU, PyTorch sorts whether it is asked to or not."""
    values, _, inverse, counts = b.node("Unique", b.reshape(x, -1), outputs=4)
    _, has_inverse, has_counts = (*wanted, False, False, False)[:3]
    return [
        values,
        b.reshape(inverse, b.shape(x)) if has_inverse else None,
        counts if has_counts else None,
    ]

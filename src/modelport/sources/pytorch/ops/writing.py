"""Operators that write by index, and writing through a view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT64, Builder, Val
from modelport.ir.types import INT64_MAX
from modelport.ops import advanced_indexing, arithmetic, gathering, scattering
from modelport.ops.axes import axis_of
from modelport.ops.fourier import Complex
from modelport.sources.pytorch import memory
from modelport.sources.pytorch.ops import indexing, shapes
from modelport.sources.pytorch.ops.common import Number, aten, cast
from modelport.sources.pytorch.ops.elementwise import scaled
from modelport.sources.pytorch.ops.indexing import Bound

_REDUCTIONS: dict[str, scattering.Reduction] = {
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "mul",
    "prod": "mul",
    "amax": "max",
    "amin": "min",
}


@aten("slice_scatter")
def slice_scatter(
    b: Builder,
    x: Val,
    part: Val,
    dim: int = 0,
    start: Bound = None,
    end: Bound = None,
    step: Number = 1,
) -> Val:
    part = b.cast(part, x.dtype)
    if step != 1:
        places = indexing.slice_(b, b.arange(b.dim(x, dim)), 0, start, end, step)
        return scattering.put_slices(b, x, places, part, dim)
    before = [] if start in (None, 0) else [indexing.slice_(b, x, dim, None, start)]
    if end in (None, INT64_MAX):
        after = []
    else:  # the end may lie before the start, so the lengths say where the rest begins
        taken = sum((b.dim(piece, dim) for piece in before), b.dim(part, dim))
        is_ahead = isinstance(end, int) and isinstance(start or 0, int) and 0 <= (start or 0) <= end
        after = [indexing.slice_(b, x, dim, end if is_ahead else taken)]
    return b.declare(shapes.cat(b, [*before, part, *after], dim, dtype=x.dtype), shape=x.shape)


@aten("select_scatter")
def select_scatter(b: Builder, x: Val, part: Val, dim: int, index: Number) -> Val:
    row = b.unsqueeze(b.cast(part, x.dtype), [axis_of(x, dim)])
    if isinstance(index, Val):
        return scattering.put_slices(b, x, index, row, dim)
    return slice_scatter(b, x, row, dim, index, index + 1 or None)


@aten("index_put", "_unsafe_index_put")
def index_put(
    b: Builder, x: Val, indices: Sequence[Val | None], values: Val, accumulate: bool = False
) -> Val:
    key = indexing.key_of(b, indices)
    return advanced_indexing.put(b, x, key, b.cast(values, x.dtype), accumulate=accumulate)


@aten("index_copy")
def index_copy(b: Builder, x: Val, dim: int, indices: Val, source: Val) -> Val:
    return scattering.put_slices(b, x, indices, source, dim)


@aten("index_add")
def index_add(b: Builder, x: Val, dim: int, indices: Val, source: Val, *, alpha: Number = 1) -> Val:
    return scattering.put_slices(b, x, indices, scaled(b, source, alpha, x.dtype), dim, "add")


@aten("index_fill")
def index_fill(b: Builder, x: Val, dim: int, indices: Val, value: Any) -> Val:
    return index_put(b, x, [*[None] * axis_of(x, dim), indices], cast(b, value, x.dtype))


@aten("masked_scatter")
def masked_scatter(b: Builder, x: Val, mask: Val, source: Val) -> Val:
    x = shapes.expand_as(b, x, mask)
    places = gathering.true_places(b, b.reshape(shapes.expand_as(b, mask, x), -1))
    values = b.reshape(source, -1)[: b.dim(places, 0)]
    return b.reshape(scattering.scatter_rows(b, b.reshape(x, -1), places, values), b.shape(x))


@aten("scatter")
def scatter(
    b: Builder, x: Val, dim: int, indices: Val, source: Any, *, reduce: str | None = None
) -> Val:
    """The source may be larger than the indices, or one number."""
    if reduce is not None and reduce not in _REDUCTIONS:
        raise Refusal(f"the reduction {reduce!r} is not supported")
    if not x.rank:
        return b.scalar(scatter(b, x[None], 0, b.reshape(indices, -1), source, reduce=reduce))
    values = cast(b, source, x.dtype)
    if not values.rank:
        values = b.full(b.shape(indices), values)
    elif values.shape != indices.shape:
        values = b.slice(values, [0] * values.rank, b.shape(indices))
    return scattering.put_along_axis(b, x, indices, values, dim, _REDUCTIONS.get(reduce or ""))


@aten("scatter_add")
def scatter_add(b: Builder, x: Val, dim: int, indices: Val, source: Val) -> Val:
    return scatter(b, x, dim, indices, source, reduce="add")


@aten("scatter_reduce")
def scatter_reduce(
    b: Builder, x: Val, dim: int, indices: Val, source: Val, how: str, *, include_self: bool = True
) -> Val:
    if not include_self and how in ("amax", "amin"):
        x = scatter(b, x, dim, indices, source)  # any one of the values is a neutral start
    elif not include_self:
        x = scatter(b, x, dim, indices, int(how == "prod"))
    y = scatter(b, x, dim, indices, source, reduce=how)
    if how != "mean":
        return y
    counts = scatter(b, b.full(b.shape(x), int(include_self), INT64), dim, indices, 1, reduce="add")
    divisor = b.cast(b.Max(counts, 1), x.dtype)
    return y / divisor if arithmetic.is_float(x) else arithmetic.floor_divide(b, y, divisor)


def through_view(
    b: Builder, name: str, settings: list[Any], pick: Callable[[Val], Val], whole: Any, part: Any
) -> Any:
    """`whole`, with `part` in the place of the view that the operator `name` takes of it."""
    if name in memory.SAME | memory.MAYBE_SAME | memory.DROPOUTS:
        return part
    if name in ("real", "imag") and isinstance(whole, Complex):
        return Complex(part, whole.imag) if name == "real" else Complex(whole.real, part)
    if name == "view_as_real":
        return Complex(part[..., 0], part[..., 1])
    if name == "view_as_complex":
        return b.stack([part.real, part.imag], -1)
    if name in ("conj", "_conj", "real"):
        return pick(part)
    if isinstance(whole, Complex):
        pairs = ((whole.real, part.real), (whole.imag, part.imag))
        return Complex(*(through_view(b, name, settings, pick, *pair) for pair in pairs))
    if whole.dtype != part.dtype:
        raise Refusal("it writes into a view of another type")
    if name in memory.RESHAPED | memory.MAYBE_RESHAPED:
        return b.reshape(part, b.shape(whole))
    match name:
        case "slice":
            return slice_scatter(b, whole, part, *settings)
        case "select":
            return select_scatter(b, whole, part, *settings)
        case "transpose" | "t" | "mT" | "numpy_T" | "swapaxes" | "swapdims":
            return pick(part)
        case "permute":
            order = [axis_of(whole, axis) for axis in settings[0]]
            return b.transpose(part, [order.index(axis) for axis in range(whole.rank)])
    places = b.reshape(pick(gathering.positions(b, b.shape(whole))), -1)
    written = scattering.scatter_rows(b, b.reshape(whole, -1), places, b.reshape(part, -1))
    return b.reshape(written, b.shape(whole))

"""Reductions over axes and over sliding windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, Builder, DataType, Val, symbolic
from modelport.ops import cumulative, reduction, sorting, windows
from modelport.ops.indexed_windows import is_whole
from modelport.ops.padding import Window
from modelport.ops.pooling import lowest
from modelport.sources.jax.formulas import arg_extreme, combiner
from modelport.sources.jax.interpreter import Site, op
from modelport.sources.jax.values import Size

_REDUCTIONS: dict[str | None, Callable[..., Val]] = {
    "add": reduction.sum_,
    "maximum": reduction.max_,
    "minimum": reduction.min_,
    "multiply": reduction.prod,
}
_LOGICAL: dict[str | None, Callable[..., Val]] = {"and": reduction.all_, "or": reduction.any_}


def _is_neutral(start: Val, name: str | None) -> bool:
    if not start.is_const:
        return False
    value = start.require_const("").item()
    if name in ("maximum", "minimum"):
        return bool(value == (lowest if name == "maximum" else _highest)(start.dtype))
    is_known = name in _REDUCTIONS or (name in _LOGICAL and start.dtype == BOOL)
    return is_known and value == (name in ("and", "multiply"))


def _highest(dtype: DataType) -> float:
    return np.inf if dtype.is_floating_point() else np.iinfo(dtype.numpy()).max


def _halves(b: Builder, inputs: Sequence[Val], site: Site) -> tuple[list[Val], list[Val]]:
    """The tensors and their starting values, in the types of the results."""
    count = len(inputs) // 2
    cast = [b.cast(x, site.dtype(index % count)) for index, x in enumerate(inputs)]
    return cast[:count], list(map(b.scalar, cast[count:]))


@op("reduce")
def reduce(b: Builder, *inputs: Val, site: Site, dimensions: Sequence[int]) -> list[Val]:
    tensors, starts = _halves(b, inputs, site)
    x, name = tensors[0], combiner(site.regions[0])
    if function := (_LOGICAL if x.dtype == BOOL else _REDUCTIONS).get(name):
        is_trivial = all(x.dims[axis] == 1 for axis in dimensions)
        y = b.squeeze(x, dimensions) if is_trivial else function(b, x, sorted(dimensions))
        return [y] if _is_neutral(starts[0], name) else site.function()(starts[0], y)
    if (direction := arg_extreme(site.regions[0])) and _counts_along(site, dimensions):
        name, find = (
            ("maximum", sorting.argmax) if direction == "GT" else ("minimum", sorting.argmin)
        )
        if x.dtype == BOOL or (_is_neutral(starts[0], name) and starts[1].const == 0):
            places = find(b, b.cast(x, "int32") if x.dtype == BOOL else x, dimensions[0])
            return [_REDUCTIONS[name](b, x, dimensions), b.cast(places, site.dtype(1))]
    return windows.reduce_with(b, tensors, starts, dimensions, site.function())


def _counts_along(site: Site, axes: Sequence[int]) -> bool:
    source = site.operation.operands[1].producer
    return source is not None and [source.attrs.get("iota_dimension")] == list(axes)


@op("reduce_window")
def reduce_window(
    b: Builder,
    *inputs: Val,
    site: Site,
    window_dimensions: Sequence[Size],
    window_strides: Sequence[int] = (),
    base_dilations: Sequence[int] = (),
    window_dilations: Sequence[int] = (),
    padding: Any = (),
) -> list[Val]:
    tensors, starts = _halves(b, inputs, site)
    x, name = tensors[0], combiner(site.regions[0])
    before, after = _sides(padding, x.rank)
    is_plain = set(base_dilations) <= {1}
    if is_plain and len(tensors) == 1 and {*window_strides, *window_dilations} <= {1}:
        running = _running(b, x, window_dimensions, before, after)
        if running and (y := _accumulated(b, x, starts[0], name, site, *running)):
            return [y]
    sizes = b.vector(window_dimensions).ints("the size of its window")
    window = Window.of(sizes, window_strides, window_dilations)
    kind = name if is_plain and _is_neutral(starts[0], name) else None
    if kind and (pooled := windows.pool(b, x, kind, window, before, after)):
        return [pooled]
    padded = [
        windows.pad_and_dilate(b, tensor, before, after, base_dilations, start)
        for tensor, start in zip(tensors, starts, strict=True)
    ]
    return windows.reduce_windows_with(b, padded, starts, window, site.function())


def _sides(padding: Any, rank: int) -> tuple[list[Size], list[Size]]:
    flat: list[Any] = padding.ravel().tolist() if isinstance(padding, np.ndarray) else [*padding]
    flat += [0] * (2 * rank - len(flat))
    return flat[::2], flat[1::2]


def _running(
    b: Builder, x: Val, sizes: Sequence[Size], before: Sequence[Size], after: Sequence[Size]
) -> tuple[int, bool] | None:
    """The axis and whether it runs backwards, if each window holds all up to its own place."""
    axes = [
        i for i, parts in enumerate(zip(sizes, before, after, strict=True)) if parts != (1, 0, 0)
    ]
    if len(axes) != 1 or not is_whole(b, x, axis := axes[0], sizes[axis]):
        return None
    for reverse, (reach, other) in enumerate([(before, after), (after, before)]):
        rest = symbolic.elements(b.vector(sizes[axis]) - b.vector(reach[axis]))
        if other[axis] == 0 and rest is not None and rest[0] == 1:
            return axis, bool(reverse)
    return None


def _accumulated(
    b: Builder, x: Val, start: Val, name: str | None, site: Site, axis: int, reverse: bool
) -> Val | None:
    if name == "add" and _is_neutral(start, name):
        return cumulative.cumsum(b, x, axis, reverse=reverse)
    if name == "multiply" and _is_neutral(start, name):
        return cumulative.cumprod(b, x, axis, reverse=reverse)
    if not start.is_const or (name and not _is_neutral(start, name)):
        return None
    neutral, join = start.require_const("").item(), site.function()
    return cumulative.accumulate(b, x, axis, lambda *pair: join(*pair)[0], neutral, reverse=reverse)


@op("dynamic_reduce_window")
def dynamic_reduce_window(b: Builder, *inputs: Val, site: Site) -> list[Val]:
    *operands, sizes, strides, base_dilations, dilations, padding = inputs
    return reduce_window(
        b,
        *operands,
        site=site,
        window_dimensions=site.sizes(sizes),
        window_strides=strides.ints("its strides"),
        base_dilations=base_dilations.ints("its dilations"),
        window_dilations=dilations.ints("its dilations"),
        padding=site.sizes(b.reshape(padding, -1)),
    )


@op("select_and_scatter")
def select_and_scatter(
    b: Builder,
    x: Val,
    source: Val,
    start: Val,
    *,
    site: Site,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int] = (),
    padding: Any = (),
) -> Val:
    if combiner(site.regions[1]) != "add":
        raise Refusal("it can only add what it scatters")
    window = Window.of(window_dimensions, window_strides, None)
    added = windows.add_at_selected(b, x, source, window, *_sides(padding, x.rank), site.function())
    return added + start


@op("map", harmless=["dimensions"])
def map_(b: Builder, *inputs: Val, site: Site) -> Val:
    return b.Expand(site.function()(*inputs)[0], b.shape(inputs[0]))

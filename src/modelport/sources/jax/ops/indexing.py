"""Slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import BOOL, Builder, Val
from modelport.ops import indexed_windows
from modelport.ops.indexed_windows import IndexMap, is_whole
from modelport.ops.rearranging import dynamic_update_slice
from modelport.ops.scattering import Reduction
from modelport.sources.jax.formulas import combiner
from modelport.sources.jax.interpreter import Site, moving, op
from modelport.sources.jax.values import Size

_REDUCTIONS: dict[str | None, Reduction | None] = {
    "add": "add",
    "maximum": "max",
    "minimum": "min",
    "multiply": "mul",
    "second": None,
    "subtract": "sub",
}


@moving("slice")
def slice_(
    b: Builder,
    x: Val,
    *,
    start_indices: Sequence[Size],
    limit_indices: Sequence[Size],
    strides: Sequence[Size],
) -> Val:
    cuts = [
        (start, end, axis, step)
        for axis, (start, end, step) in enumerate(
            zip(start_indices, limit_indices, strides, strict=True)
        )
        if (start, step) != (0, 1) or not is_whole(b, x, axis, end)
    ]
    return b.slice(x, *zip(*cuts, strict=True)) if cuts else x


@moving("real_dynamic_slice")
def real_dynamic_slice(
    b: Builder, x: Val, starts: Val, ends: Val, steps: Val, *, site: Site
) -> Val:
    first, last, strides = map(site.sizes, (starts, ends, steps))
    return slice_(b, x, start_indices=first, limit_indices=last, strides=strides)


@moving("dynamic_slice")
def dynamic_slice(b: Builder, x: Val, *starts: Val, slice_sizes: Sequence[int]) -> Val:
    return indexed_windows.window_at(b, x, dict(enumerate(starts)), slice_sizes)


@moving("dynamic_update_slice")
def update_slice(b: Builder, x: Val, update: Val, *starts: Val) -> Val:
    return dynamic_update_slice(b, x, update, b.vector(starts))


@moving("gather", "dynamic_gather")
def gather(
    b: Builder,
    x: Val,
    indices: Val,
    sizes: Val | None = None,
    *,
    site: Site,
    offset_dims: Sequence[int],
    collapsed_slice_dims: Sequence[int],
    start_index_map: Sequence[int],
    index_vector_dim: int,
    operand_batching_dims: Sequence[int] = (),
    start_indices_batching_dims: Sequence[int] = (),
    slice_sizes: Sequence[int] = (),
) -> Val:
    batches = dict(zip(operand_batching_dims, start_indices_batching_dims, strict=True))
    layout = IndexMap(offset_dims, collapsed_slice_dims, start_index_map, index_vector_dim, batches)
    window = slice_sizes if sizes is None else site.sizes(sizes)
    return indexed_windows.gather(b, x, indices, layout, window)


@op("scatter")
def scatter(
    b: Builder,
    *inputs: Val,
    site: Site,
    update_window_dims: Sequence[int],
    inserted_window_dims: Sequence[int],
    scattered_dims_to_operand_dims: Sequence[int],
    index_vector_dim: int,
    input_batching_dims: Sequence[int] = (),
    scatter_indices_batching_dims: Sequence[int] = (),
) -> list[Val]:
    count, name = len(inputs) // 2, combiner(site.regions[0])
    batches = dict(zip(input_batching_dims, scatter_indices_batching_dims, strict=True))
    indexed = scattered_dims_to_operand_dims
    layout = IndexMap(update_window_dims, inserted_window_dims, indexed, index_vector_dim, batches)
    targets, indices, updates = inputs[:count], inputs[count], inputs[count + 1 :]
    if name in ("and", "or") and targets[0].dtype == BOOL:
        target, update = (b.cast(x[0], "int32") for x in (targets, updates))
        extreme: Reduction = "min" if name == "and" else "max"
        [y] = indexed_windows.scatter(b, [target], indices, [update], layout, extreme)
        return [b.cast(y, BOOL)]
    combine = _REDUCTIONS[name] if name in _REDUCTIONS else site.function()
    return indexed_windows.scatter(b, targets, indices, updates, layout, combine)

"""Sorting, and the largest elements."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, INT32, Builder, Val
from modelport.ops import float_bits, sorting
from modelport.ops.arithmetic import is_float
from modelport.sources.jax.formulas import formula, sort_keys
from modelport.sources.jax.interpreter import Site, op


@op("sort", harmless=["is_stable"])
def sort(b: Builder, *inputs: Val, site: Site, dimension: int = -1) -> list[Val]:
    axis, keys = dimension % inputs[0].rank, sort_keys(site.regions[0])
    if keys is None:
        order = sorting.argsort_with(b, inputs, axis, site.function())
    else:
        order = sorting.lexsort(
            b,
            [
                (b.cast(inputs[i], INT32) if inputs[i].dtype == BOOL else inputs[i], down)
                for i, down in keys
            ],
            axis,
        )
    sources = [value.producer for value in site.operation.operands]
    return [
        b.cast(order, x.dtype)
        if source and source.attrs.get("iota_dimension") == axis
        else b.GatherElements(x, order, axis=axis)
        for x, source in zip(inputs, sources, strict=True)
    ]


@op("chlo.top_k", "mhlo.topk", "dynamic_top_k", harmless=["is_stable"])
def top_k(
    b: Builder, x: Val, count: Val | None = None, *, k: int = 0, largest: bool = True
) -> list[Val]:
    """0 comes before -0, which a product with a mask gives side by side."""
    keys = x
    if x.dtype == DOUBLE:
        keys = float_bits.total_order(b, x)
    elif is_float(x):
        keys = sorting.sorting_key(b, x, signed_zeros=True)
    _, places = sorting.top_k(b, keys, count or k, largest=largest, nan_is_unordered=True)
    return [b.GatherElements(x, places, axis=-1), b.cast(places, INT32)]


@op(
    "ApproxTopK",
    "dynamic_approx_top_k",
    harmless=["is_fallback", "recall_target", "reduction_input_size_override"],
)
def approximate_top_k(
    b: Builder,
    x: Val,
    labels: Val,
    *rest: Val,
    site: Site,
    reduction_dim: int,
    aggregate_to_topk: bool,
    top_k: int = 0,
) -> list[Val]:
    """On a CPU it is exact."""
    test = formula(site.regions[0], site.regions[0].results[0])
    if test not in (("GT", 0, 1), ("LT", 0, 1)):
        raise Refusal("only the largest or the smallest k elements are supported")
    count = rest[2] if len(rest) > 2 else top_k
    if not aggregate_to_topk:  # it then gives more than k, and says so only in its shape
        count = (site.operation.results[0].shape or ())[reduction_dim] or b.dim(x, reduction_dim)
    values, places = sorting.top_k(b, x, count, reduction_dim, largest=test[0] == "GT")
    return [values, b.GatherElements(labels, places, axis=reduction_dim)]

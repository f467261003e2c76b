"""Constants, and operations that move elements in a fixed pattern."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import INT32, Array, Builder, Val
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.types import data_type
from modelport.ops.fourier import Complex
from modelport.ops.rearranging import flip
from modelport.ops.windows import pad_and_dilate
from modelport.sources.jax.interpreter import Site, moving, taking_anything
from modelport.sources.jax.values import Spread, by_parts, core_of, dense, part_type, sizes_of


@taking_anything("constant")
def constant(b: Builder, *, site: Site, value: Array) -> Any:
    site.dtype()  # which refuses a type that ONNX lacks
    if site.operation.results[0].quantization:  # the attribute's type has no sign
        value = value.view(site.dtype().numpy())
    if value.dtype.kind == "c":
        return Complex(b.const(value.real), b.const(value.imag))
    if value.ndim and value.size and not any(value.strides):
        return Spread(b.const(value[(0,) * value.ndim]), value.shape)
    if value.size > 1 and data_type(value.dtype).is_floating_point():
        return b.parameter(b.scoped("weight"), value)
    return b.const(value) if value.size <= MAX_IMMEDIATE else b.buffer(b.scoped("table"), value)


@taking_anything("iota", "dynamic_iota")
def iota(b: Builder, shape: Any = None, *, site: Site, iota_dimension: int) -> Any:
    sizes, dtype = site.result_sizes(shape), part_type(site.dtype())
    steps = b.cast(b.arange(b.vector(sizes[iota_dimension])), dtype)
    y = Spread(b.unsqueeze(steps, range(1, len(sizes) - iota_dimension)), sizes)
    return y if dtype == site.dtype() else Complex(dense(b, y), b.full(sizes, 0, dtype))


@taking_anything("broadcast_in_dim", "dynamic_broadcast_in_dim")
def broadcast_in_dim(
    b: Builder, x: Any, shape: Any = None, *, site: Site, broadcast_dimensions: Sequence[int]
) -> Any:
    sizes = site.result_sizes(shape)

    def spread(core: Val) -> Spread:
        places = list(broadcast_dimensions[len(broadcast_dimensions) - core.rank :])
        core = b.transpose(core, np.argsort(places).tolist())
        first = min(places, default=len(sizes)) if core.is_const or not places else 0
        added = [axis - first for axis in range(first, len(sizes)) if axis not in places]
        return Spread(b.unsqueeze(core, added), sizes)

    if not sizes:
        return x
    if isinstance(x, Complex):
        return by_parts(lambda part: dense(b, spread(part)), x)
    return spread(core_of(x))


@taking_anything("broadcast")
def broadcast(b: Builder, x: Any, *, broadcast_sizes: Sequence[int]) -> Any:
    return by_parts(
        lambda part: b.Expand(part, b.vector(broadcast_sizes, b.shape(part))), dense(b, x)
    )


@taking_anything("reshape", "dynamic_reshape")
def reshape(b: Builder, x: Any, shape: Any = None, *, site: Site) -> Any:
    sizes = site.result_sizes(shape)
    if isinstance(x, Spread) and x.core.shape == ():
        return Spread(x.core, sizes) if sizes else x.core
    if not sizes and site.operation.operands[0].shape == ():
        return x
    return by_parts(lambda part: b.reshape(part, sizes), dense(b, x))


@taking_anything("transpose")
def transpose(b: Builder, x: Any, *, permutation: Sequence[int]) -> Any:
    if not isinstance(x, Spread):
        return by_parts(lambda part: b.transpose(part, permutation), x)
    core = x.core
    if core.rank:
        core = b.transpose(b.unsqueeze(core, range(len(x.sizes) - core.rank)), permutation)
    return Spread(core, tuple(x.sizes[axis] for axis in permutation))


@taking_anything("get_dimension_size")
def get_dimension_size(b: Builder, x: Any, *, site: Site, dimension: int) -> Val:
    x = x.real if isinstance(x, Complex) else x
    size = site.sizes(b.vector(sizes_of(b, x)[dimension]))
    return b.cast(b.scalar(b.vector(size)), INT32)


@taking_anything("select")
def select(b: Builder, condition: Any, x: Any, y: Any) -> Any:
    test = core_of(condition)
    if test.kind == "literal" and len(np.unique(known := test.require_const(""))) == 1:
        return x if known.flat[0] else y
    chosen: Any = by_parts(b.Where, test, core_of(x), core_of(y))
    if isinstance(x, Spread) and isinstance(y, Spread) and (test != condition or not test.rank):
        return Spread(chosen, x.sizes)
    return chosen


@moving("concatenate")
def concatenate(b: Builder, *parts: Val, dimension: int) -> Val:
    return b.concat(parts, dimension)


@moving("reverse")
def reverse(b: Builder, x: Val, *, dimensions: Sequence[int]) -> Val:
    return flip(b, x, dimensions) if dimensions else x


@moving("pad")
def pad(
    b: Builder,
    x: Val,
    fill: Val,
    *,
    edge_padding_low: Sequence[int],
    edge_padding_high: Sequence[int],
    interior_padding: Sequence[int],
) -> Val:
    steps = [gap + 1 for gap in interior_padding]
    return pad_and_dilate(b, x, edge_padding_low, edge_padding_high, steps, b.scalar(fill))


@moving("dynamic_pad")
def dynamic_pad(
    b: Builder, x: Val, fill: Val, low: Val, high: Val, gaps: Val, *, site: Site
) -> Val:
    steps = [gap + 1 for gap in gaps.ints("the interior padding")]
    return pad_and_dilate(b, x, site.sizes(low), site.sizes(high), steps, fill)

"""Slices, gathers and scatters."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import INT32, INT64, Builder, Val
from modelport.ops import gathering, scattering, slicing
from modelport.sources.tensorflow.interpreter import op
from modelport.sources.tensorflow.lists import zeros

op("Slice")(slicing.slice_sized)
op("StridedSlice")(slicing.strided_slice)
op("UnravelIndex")(gathering.unravel_index)
op("Where")(gathering.argwhere)


def sliced_places(b: Builder, sizes: Val, bounds: tuple[Val, ...], masks: dict[str, Any]) -> Val:
    """The flat position of each element that a StridedSlice picks."""
    masks = {key: value for key, value in masks.items() if key not in ("T", "Index")}
    if unknown := [key for key in masks if key not in slicing.strided_slice.__kwdefaults__]:  # type: ignore[operator]
        raise Refusal(f"the attribute '{unknown[0]}' is not supported")
    return slicing.strided_slice(b, gathering.positions(b, sizes), *bounds, **masks)


@op("TensorStridedSliceUpdate")
def slice_update(
    b: Builder, x: Val, begin: Val, end: Val, strides: Val, value: Val, **masks: Any
) -> Val:
    places = sliced_places(b, b.shape(x), (begin, end, strides), masks)
    updates = b.reshape(b.Expand(value, b.shape(places)), -1)
    return b.reshape(
        b.ScatterElements(b.reshape(x, -1), b.reshape(places, -1), updates), b.shape(x)
    )


@op("Gather", "GatherV2", harmless=["validate_indices"])
def gather(
    b: Builder, x: Val, indices: Val, axis: Val | None = None, *, batch_dims: int = 0
) -> Val:
    return gathering.gather(
        b, x, indices, 0 if axis is None else axis.ints("its axis")[0], batch_dims
    )


def _check_policy(policy: str) -> None:
    if policy == "IGNORE":
        raise Refusal("bad_indices_policy='IGNORE' is not supported")


@op("GatherNd")
def gather_nd(b: Builder, x: Val, indices: Val, *, bad_indices_policy: str = "") -> Val:
    _check_policy(bad_indices_policy)
    return b.GatherND(x, indices)


@op("OneHot")
def one_hot(b: Builder, indices: Val, depth: Val, on: Val, off: Val, *, axis: int = -1) -> Val:
    return gathering.one_hot(b, indices, depth, on, off, axis)


@op("ScatterNd")
def scatter_nd(
    b: Builder, indices: Val, updates: Val, sizes: Val, *, bad_indices_policy: str = ""
) -> Val:
    _check_policy(bad_indices_policy)
    return scattering.scatter_nd(b, zeros(b, sizes, updates.dtype), indices, updates, "add")


_SCATTERS: dict[str, scattering.Reduction | None] = {
    "TensorScatterAdd": "add",
    "TensorScatterMax": "max",
    "TensorScatterMin": "min",
    "TensorScatterSub": "sub",
    "TensorScatterUpdate": None,
}


@op(*_SCATTERS)
def tensor_scatter(
    b: Builder, x: Val, indices: Val, updates: Val, *, bad_indices_policy: str = "", op_type: str
) -> Val:
    _check_policy(bad_indices_policy)
    return scattering.scatter_nd(b, x, indices, updates, _SCATTERS[op_type])


@op("InvertPermutation")
def invert_permutation(b: Builder, x: Val) -> Val:
    if (known := x.const) is not None:
        return b.const(known.argsort(), x.dtype)
    return b.ScatterElements(x, x, b.cast(b.arange(b.dim(x, 0)), x.dtype))


def _rows(b: Builder, x: Val, like: Val) -> Val:
    """`x` with the leading axes that it shares with `like` merged into one."""
    return x if like.rank == 1 else b.reshape(x, b.Size(like), b.shape(x, like.rank))


@op("DynamicPartition")
def dynamic_partition(b: Builder, x: Val, parts: Val, *, num_partitions: int) -> list[Val]:
    if num_partitions > 2**16:
        raise Refusal(f"it claims {num_partitions} outputs")
    rows, flat = _rows(b, x, parts), b.reshape(parts, -1)
    return [
        b.Gather(rows, gathering.true_places(b, b.Equal(flat, i))) for i in range(num_partitions)
    ]


@op("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(b: Builder, *inputs: Val) -> Val:
    """Of two rows for one place, the later counts."""
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    places = b.vector(*indices)
    rows = b.concat([_rows(b, x, like) for x, like in zip(data, indices, strict=True)])
    count = b.ReduceMax(b.vector(-1, places)) + 1
    if places.is_const:
        last = dict(zip(places.ints(""), range(places.size(0)), strict=True))
        if set(last) == set(range(len(last))):
            return b.Gather(rows, b.vector([last[place] for place in sorted(last)]))
    sources = scattering.scatter_rows(
        b, b.full(count, -1, INT64), places, b.arange(b.dim(places, 0)), "max"
    )
    return b.Gather(b.concat([rows, zeros(b, [1, b.shape(rows, 1)], rows.dtype)]), sources)


@op("ConcatOffset", harmless=["shape_type"])
def concat_offset(b: Builder, axis: Val, *shapes: Val) -> list[Val]:
    count = b.scalar(b.dim(shapes[0], 0))
    chosen = b.cast(
        b.Equal(b.arange(count), b.Mod(b.cast(axis, INT64), count)), shapes[0].value.dtype or INT32
    )
    offsets = [chosen * 0]
    for sizes in shapes[:-1]:
        offsets.append(offsets[-1] + sizes * chosen)
    return offsets

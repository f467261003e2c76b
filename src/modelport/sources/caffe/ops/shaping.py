"""Layers that give, move or pick values."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT, INT64, Builder, Val
from modelport.ops import sorting
from modelport.ops.axes import along, axis_of, merge_axes
from modelport.sources.caffe.ops.common import Sizes, op
from modelport.sources.caffe.prototxt import DATA
from modelport.sources.caffe.weights import Blobs

Message = dict[str, Any]


@op("Input", "MemoryData", *DATA)
def source(b: Builder, *bottoms: Val, **_: Any) -> Val:
    """The tops of these layers are the model's inputs, so nothing is built for them."""
    raise Refusal("a data layer takes no bottoms")


@op("DummyData")
def dummy_data(
    b: Builder,
    *,
    tops: int,
    data_filler: Sequence[Message] = ({},),
    shape: Sequence[Message] = (),
    num: Sizes = (),
    channels: Sizes = (),
    height: Sizes = (),
    width: Sizes = (),
) -> list[Val]:
    """Each field has one entry for all the tops, or one for each."""
    if any(filler.get("type", "constant") != "constant" for filler in data_filler):
        raise Refusal("it gives random values. Name its tops in --inputs to feed them")

    def nth(entries: Sequence[Any], index: int) -> Any:
        if len(entries) not in (1, tops):
            raise Refusal(f"one of its fields has {len(entries)} entries for {tops} tops")
        return entries[index % len(entries)]

    legacy = (num, channels, height, width)
    return [
        b.full(
            nth(shape, i).get("dim", ()) if shape else [nth(sizes, i) for sizes in legacy],
            nth(data_filler, i).get("value", 0.0),
            FLOAT,
        )
        for i in range(tops)
    ]


@op("Parameter")
def parameter(b: Builder, *, blobs: Blobs, shape: Message = {}) -> Val:
    return blobs.take(0, "weight", shape.get("dim", ()))


@op("Split", "Silence")
def split(b: Builder, x: Val, *_: Val, tops: int) -> list[Val]:
    return [x] * tops


@op("Reshape")
def reshape(b: Builder, x: Val, *, shape: Message = {}, axis: int = 0, num_axes: int = -1) -> Val:
    """Replaces a run of axes. A size of 0 keeps the input's, and -1 takes the rest."""
    start = axis if axis >= 0 else x.rank + axis + 1
    end = x.rank if num_axes == -1 else start + num_axes
    dims = shape.get("dim", ())
    if not 0 <= start <= end <= x.rank or 0 in dims[x.rank - start :]:
        raise Refusal(f"its input of {x.rank} axes lacks those that it replaces or keeps")
    sizes = [dim or b.dim(x, index) for index, dim in enumerate(dims, start)]
    return b.reshape(x, b.shape(x, 0, start), sizes, b.shape(x, end))


@op("Flatten")
def flatten(b: Builder, x: Val, *, axis: int = 1, end_axis: int = -1) -> Val:
    start, end = axis_of(x, axis), axis_of(x, end_axis) + 1
    if start > end:
        raise Refusal("its end_axis comes before its axis")
    return merge_axes(b, x, start, end)


@op("Permute")
def permute(b: Builder, x: Val, *, order: Sizes = ()) -> Val:
    return b.transpose(x, [*order, *(axis for axis in range(x.rank) if axis not in order)])


@op("Concat")
def concat(
    b: Builder, first: Val, *others: Val, axis: int = 1, concat_dim: int | None = None
) -> Val:
    return b.concat([first, *others], axis_of(first, axis if concat_dim is None else concat_dim))


@op("Slice")
def slice_(
    b: Builder,
    x: Val,
    *,
    tops: int,
    axis: int = 1,
    slice_point: Sizes = (),
    slice_dim: int | None = None,
) -> list[Val]:
    axis = axis_of(x, axis if slice_dim is None else slice_dim)
    size = x.dims[axis]
    if not slice_point:
        if isinstance(size, int) and size % tops:
            raise Refusal(f"an axis of {size} has no {tops} equal parts")
        return b.split(x, tops, axis)
    sizes = [end - start for start, end in pairwise([0, *slice_point])]
    if min(sizes) < 1 or (isinstance(size, int) and slice_point[-1] > size):
        raise Refusal(f"its slice points {list(slice_point)} must rise, and lie within {size}")
    return b.split(x, [*sizes, b.dim(x, axis) - slice_point[-1]], axis)


@op("Select")
def select(b: Builder, x: Val, *, slice_point: Sizes, axis: int = 1) -> Val:
    """One part of a Slice: from the first point to the second, or to the end."""
    if len(slice_point) > 2:
        raise Refusal("it takes one or two slice points")
    end = slice_point[1] if len(slice_point) == 2 else None
    return along(x, axis, slice(slice_point[0], end))


@op("Crop")
def crop(b: Builder, x: Val, like: Val, *, axis: int = 2, offset: Sizes = (0,)) -> Val:
    axes = range(axis_of(x, axis), x.rank)
    if len(offset) not in (1, len(axes)) or like.rank != x.rank:
        raise Refusal(f"its offsets or its second bottom do not fit {len(axes)} cropped axes")
    starts = list(offset) * (len(axes) // len(offset))
    y = b.slice(x, starts, b.shape(like, axes[0]) + starts, axes)
    return b.declare(y, shape=[None] * axes[0] + list(like.dims[axes[0] :]))


@op("Tile")
def tile(b: Builder, x: Val, *, tiles: int, axis: int = 1) -> Val:
    axis = axis_of(x, axis)
    return b.Tile(x, [tiles if index == axis else 1 for index in range(x.rank)])


@op("ShuffleChannel")
def shuffle_channel(b: Builder, x: Val, *, group: int = 1) -> Val:
    channels = x.size(axis_of(x, 1))
    if not group or channels % group:
        raise Refusal(f"{channels} channels make no {group} groups")
    y = b.reshape(x, b.dim(x, 0), group, channels // group, b.shape(x, 2))
    return b.reshape(b.move_axis(y, 1, 2), b.shape(x))


@op("BatchReindex")
def batch_reindex(b: Builder, x: Val, rows: Val) -> Val:
    return b.Gather(x, b.cast(rows, INT64))


@op("Filter")
def filter_(b: Builder, first: Val, *others: Val) -> list[Val]:
    """The last bottom says which rows of the others stay."""
    *data, selector = first, *others
    rows = b.NonZero(b.cast(b.reshape(selector, b.dim(selector, 0)), BOOL))[0]
    return [b.Gather(x, rows) for x in data]


@op("ArgMax")
def argmax(
    b: Builder, x: Val, *, top_k: int = 1, out_max_val: bool = False, axis: int | None = None
) -> Val:
    """Of equal values, Caffe takes the last first."""
    rows, inner = (merge_axes(b, x, 1), 1) if axis is None else (x, axis_of(x, axis))
    if top_k == 1:
        values = b.ReduceMax(rows, [inner])
        places = b.ArgMax(rows, axis=inner, select_last_index=1)
    else:
        values, places = sorting.top_k(
            b, rows, top_k, inner, last_leads=True, nan_is_unordered=True
        )
    places = b.cast(places, FLOAT)
    if axis is not None:
        return values if out_max_val else places
    return b.unsqueeze(b.stack([places, values] if out_max_val else [places], 1), range(3, x.rank))

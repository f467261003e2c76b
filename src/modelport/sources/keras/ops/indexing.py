"""Operations that pick or write elements by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, FLOAT, INT64, Builder, Val
from modelport.ops import gathering
from modelport.ops.rearranging import overwrite
from modelport.ops.scattering import scatter_nd
from modelport.ops.slicing import slice_sized
from modelport.sources.keras.context import WAYS_OUT, keras_type, op
from modelport.sources.keras.operands import promoted, tensor
from modelport.sources.keras.values import as_slice


@op("ops.GetItem", "tf.__operators__.getitem", harmless=["var"])
def get_item(b: Builder, x: Val, key: Any = None, *, slice_spec: Any = None) -> Val:
    key = key if slice_spec is None else slice_spec
    items = [
        as_slice(item) if isinstance(item, dict) else item
        for item in (key if isinstance(key, list) else [key])
    ]
    for item in items:
        if isinstance(item, (Val, list, np.ndarray)) and (
            tensor(b, item).rank or tensor(b, item).dtype == BOOL
        ):
            raise Refusal(f"an index that is an array is not supported. {WAYS_OUT}")
    return x[tuple(items)]


@op("ops.Take")
def take(b: Builder, x: Any, indices: Any, *, axis: int | None = None) -> Val:
    x = tensor(b, x)
    return b.Gather(b.reshape(x, -1) if axis is None else x, tensor(b, indices), axis=axis)


@op("tf.gather", harmless=["validate_indices"])
def tf_gather(
    b: Builder, x: Any, indices: Any, axis: int | None = None, batch_dims: int = 0
) -> Val:
    return gathering.gather(
        b, tensor(b, x), tensor(b, indices), batch_dims if axis is None else axis, batch_dims
    )


@op("tf.gather_nd")
def gather_nd(
    b: Builder, x: Any, indices: Any, *, batch_dims: int = 0, bad_indices_policy: str = ""
) -> Val:
    if bad_indices_policy == "IGNORE":
        raise Refusal("ignoring bad indices is not supported")
    return b.GatherND(tensor(b, x), tensor(b, indices, INT64), batch_dims=batch_dims)


@op("ops.TakeAlongAxis")
def take_along_axis(b: Builder, x: Any, indices: Any, *, axis: int | None = None) -> Val:
    x, indices = tensor(b, x), tensor(b, indices)
    if axis is None:
        return b.Gather(b.reshape(x, -1), b.reshape(indices, -1))
    return gathering.take_along_axis(b, x, indices, axis)


@op("ops.Slice")
def slice_(b: Builder, x: Val, start_indices: Any, shape: Any) -> Val:
    return slice_sized(b, x, b.vector(start_indices), b.vector(shape))


@op("tf.slice")
def tf_slice(b: Builder, x: Val, begin: Any, size: Any) -> Val:
    return slice_(b, x, begin, size)


@op("ops.SliceUpdate")
def slice_update(b: Builder, x: Any, start_indices: Any, updates: Any) -> Val:
    x, updates = promoted(b, x, updates)
    return overwrite(b, x, updates, b.vector(start_indices))


@op("ops.ScatterUpdate")
def scatter_update(b: Builder, x: Any, indices: Any, updates: Any, *, reduction: Any = None) -> Val:
    x, updates = promoted(b, x, updates)
    return scatter_nd(b, x, tensor(b, indices), updates, reduction)


@op("ops.OneHot", harmless=["sparse"])
def one_hot_(
    b: Builder, x: Val, *, num_classes: int, axis: int = -1, dtype: str | None = None
) -> Val:
    return tf_one_hot(b, x, num_classes, axis=axis, dtype=dtype)


@op("tf.one_hot")
def tf_one_hot(
    b: Builder,
    x: Val,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    *,
    axis: int | None = None,
    dtype: str | None = None,
) -> Val:
    given = [value for value in (on_value, off_value) if value is not None]
    kind = keras_type(dtype) if dtype else tensor(b, given[0]).dtype if given else FLOAT
    on, off = (
        tensor(b, usual if v is None else v, kind) for v, usual in ((on_value, 1), (off_value, 0))
    )
    return gathering.one_hot(b, x, depth, on, off, -1 if axis is None else axis)

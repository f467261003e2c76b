from typing import Any

import paddle


def is_empty(x: paddle.Tensor) -> bool:
    """An exported model leaves empty tensors to Paddle's kernels."""
    return bool(paddle.in_dynamic_mode() and 0 in x.shape)


def unsqueeze(x: paddle.Tensor, axes: list[int]) -> paddle.Tensor:
    """The axes are places in the result, in any order."""
    return x.unsqueeze(sorted(axis % (x.ndim + len(axes)) for axis in axes))


def flatten(x: paddle.Tensor, axis: int) -> paddle.Tensor:
    """A matrix whose rows are the axes before `axis`."""
    rows = columns = 1
    for size in x.shape[:axis]:
        rows = rows * size
    for size in x.shape[axis:]:
        columns = columns * size
    return x.reshape([rows, columns])


def slice_start(start: int, size: int) -> int:
    """A backward slice from before the first cell takes that cell, unlike Python's."""
    return start * 0 if start < -size else start


def slice_axes(
    x: paddle.Tensor, starts: list[int], ends: list[int], axes: Any, steps: Any
) -> paddle.Tensor:
    key = [slice(None)] * x.ndim
    for i, axis in enumerate(axes or range(len(starts))):
        start = slice_start(starts[i], x.shape[axis])
        key[axis] = slice(start, ends[i], steps[i] if steps else None)
    return x[tuple(key)]


def broadcast(x: paddle.Tensor, shape: list[int]) -> paddle.Tensor:
    """Unlike in `expand`, a 1 in `shape` keeps the size that `x` has."""
    return x * paddle.ones(shape, x.dtype)


def pad(
    x: paddle.Tensor, pads: list[int], mode: str, value: Any = 0, axes: Any = None
) -> paddle.Tensor:
    """`pads` has every amount before, then every amount after. Below 0 crops."""
    axes = list(range(x.ndim)) if axes is None else axes
    for i, axis in enumerate(axes):
        before, after, size = pads[i], pads[i + len(axes)], x.shape[axis]
        if isinstance(before, int) and isinstance(after, int) and before == after == 0:
            continue
        places = paddle.arange(-before, size + after, dtype="int64")
        first = paddle.full([], (abs(before) - before) // 2, "int64")
        count = size - first - (abs(after) - after) // 2
        places = places - first
        if mode == "constant":
            edge = paddle.zeros_like(x.sum(axis, keepdim=True), x.dtype) + value
            x = paddle.concat([x, edge], axis)
            inside = (places >= 0) & (places < count)
            places = paddle.where(inside, places, size - first)
        elif mode == "edge":
            places = places.clip(min=0).minimum(count - 1)
        elif mode == "wrap":
            places = places % count
        else:
            period = (2 * count - 2).clip(min=1)
            places = (places % period).minimum(-places % period)
        x = paddle.gather(x, places + first, axis % x.ndim)
    return x


def from_end(indices: paddle.Tensor, size: int) -> paddle.Tensor:
    """Count negative indices from the end."""
    indices = indices.astype("int64")
    return paddle.where(indices < 0, indices + size, indices)


def gather(x: paddle.Tensor, indices: paddle.Tensor, axis: int) -> paddle.Tensor:
    """`paddle.gather`, for indices of any rank."""
    axis = axis % x.ndim
    taken = paddle.gather(x, indices.flatten(), axis)
    return taken.reshape([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])


def positions(x: paddle.Tensor, axis: int) -> paddle.Tensor:
    """0, 1, ... along an axis of `x`, in a shape that broadcasts with `x`."""
    shape = [1] * x.ndim
    shape[axis] = x.shape[axis]
    return paddle.arange(x.shape[axis], dtype="int64").reshape(shape)


def gather_batches(
    x: paddle.Tensor, indices: paddle.Tensor, batch_dims: int
) -> paddle.Tensor:
    """`paddle.gather_nd` within each item of the first `batch_dims` axes."""
    zeros = paddle.zeros([*indices.shape[:-1], 1], "int64")
    batches = [positions(zeros, axis) + zeros for axis in range(batch_dims)]
    return paddle.gather_nd(x, paddle.concat([*batches, indices.astype("int64")], -1))


def put_rows(
    x: paddle.Tensor, rows: paddle.Tensor, updates: paddle.Tensor, reduce: str
) -> paddle.Tensor:
    """Update rows of a matrix. A row may be named several times."""
    if is_empty(updates):
        return x
    if reduce == "assign":
        return paddle.scatter(x, rows, updates)
    if reduce == "add":
        return paddle.scatter_nd_add(x, rows.unsqueeze(1), updates)
    places = rows.unsqueeze(1).expand_as(updates)
    y = paddle.put_along_axis(x, places, updates, 0, reduce, broadcast=False)
    if reduce == "mul" or not x.is_floating_point():
        return y
    # Paddle's extremes pass over a NaN.
    nans = paddle.where(updates.isnan(), updates, paddle.zeros_like(updates))
    return paddle.scatter_nd_add(y, rows.unsqueeze(1), nans)


def scatter_nd(
    x: paddle.Tensor, indices: paddle.Tensor, updates: paddle.Tensor, reduce: str
) -> paddle.Tensor:
    rows = paddle.zeros(indices.shape[:-1], "int64")
    for axis in range(indices.shape[-1]):
        rows = rows * x.shape[axis] + from_end(indices[..., axis], x.shape[axis])
    matrix, updates = flatten(x, indices.shape[-1]), flatten(updates, indices.ndim - 1)
    return put_rows(matrix, rows.flatten(), updates, reduce).reshape(x.shape)


def scatter_elements(
    x: paddle.Tensor,
    indices: paddle.Tensor,
    updates: paddle.Tensor,
    axis: int,
    reduce: str,
) -> paddle.Tensor:
    places = [positions(indices, i).expand_as(indices) for i in range(x.ndim)]
    places[axis] = indices.astype("int64")
    return scatter_nd(x, paddle.stack(places, -1), updates, reduce)


def one_hot(
    indices: paddle.Tensor, depth: int, values: paddle.Tensor, axis: int
) -> paddle.Tensor:
    """`values` holds what marks no hit and what marks a hit."""
    indices = from_end(indices, depth).unsqueeze(axis)
    shape = [1] * indices.ndim
    shape[axis] = depth
    hit = indices == paddle.arange(depth, dtype="int64").reshape(shape)
    return paddle.where(hit, values[1], values[0])


def search_floats(edges: paddle.Tensor, x: paddle.Tensor, right: bool) -> paddle.Tensor:
    """Among finite edges. Paddle puts minus infinity behind them all."""
    places = paddle.searchsorted(edges, x, right=right)
    return paddle.where(x < edges[0], paddle.zeros_like(places), places)


def top_k(
    x: paddle.Tensor, k: int, axis: int, largest: bool
) -> tuple[paddle.Tensor, paddle.Tensor]:
    """Of equal values the first comes first, which `paddle.topk` does not promise."""
    order = paddle.argsort(x.detach(), axis, descending=largest, stable=True)
    order = paddle.slice(order, [axis % x.ndim], [0], [k])
    if is_empty(order):
        return paddle.zeros(order.shape, x.dtype), order
    return paddle.take_along_axis(x, order, axis, broadcast=False), order


def unique(x: paddle.Tensor, axis: Any, in_order: bool) -> list[paddle.Tensor]:
    """Values, first places, inverse and counts: sorted, or as they first occur."""
    if axis is None:
        x, axis = x.flatten(), 0
    axis = axis % x.ndim
    along = None if x.ndim == 1 else axis
    _, _, inverse, counts = paddle.unique(x, True, True, True, along)
    # Along an axis, Paddle's own places are not always the first ones.
    first = paddle.gather(
        paddle.argsort(inverse, stable=True), counts.cumsum(0) - counts
    )
    if not in_order:
        order = paddle.argsort(first)
        first, counts = paddle.gather(first, order), paddle.gather(counts, order)
        inverse = paddle.gather(paddle.argsort(order), inverse)
    return [paddle.gather(x, first, axis), first, inverse, counts]


def reverse_sequences(
    x: paddle.Tensor, lengths: paddle.Tensor, time_axis: int = 0
) -> paddle.Tensor:
    """Reverse the first `lengths` steps of each row. Time and batch come first."""
    steps = paddle.arange(x.shape[time_axis], dtype="int64").unsqueeze(1 - time_axis)
    lengths = lengths.astype("int64").unsqueeze(time_axis)
    steps = paddle.where(steps < lengths, lengths - 1 - steps, steps)
    rows = positions(steps, 1 - time_axis).expand_as(steps)
    places = [rows, steps] if time_axis else [steps, rows]
    return paddle.gather_nd(x, paddle.stack(places, -1))


def update_cache(
    cache: paddle.Tensor, update: paddle.Tensor, starts: Any, axis: int, circular: bool
) -> paddle.Tensor:
    """Write `update` into `cache` along `axis`, from each row's own start."""
    places = positions(update, axis)
    if starts is not None:
        places = places + starts.reshape([-1] + [1] * (cache.ndim - 1))
    if circular:
        places = places % cache.shape[axis]
    return scatter_elements(cache, places.expand_as(update), update, axis, "assign")


def look_up(
    x: paddle.Tensor, keys: paddle.Tensor, values: paddle.Tensor
) -> paddle.Tensor:
    """`keys` are sorted. The one extra value, the last, is for all other keys."""
    places = paddle.searchsorted(keys, x.flatten()).clip(max=keys.shape[0] - 1)
    found = paddle.gather(keys, places) == x.flatten()
    places = paddle.where(found, places, paddle.full_like(places, keys.shape[0]))
    return paddle.gather(values, places).reshape(x.shape)


def stack_steps(steps: Any, shape: list[int], dtype: str) -> paddle.Tensor:
    """`shape` and `dtype` are for a loop that made no step."""
    if isinstance(steps, list) and not steps:
        return paddle.zeros([0, *shape], dtype)
    return paddle.stack(steps)


def split_to_list(x: paddle.Tensor, sizes: Any, axis: int) -> list[paddle.Tensor]:
    """`sizes` lists the size of each piece, or is that of all but the last."""
    if not isinstance(sizes, list):
        whole, rest = divmod(x.shape[axis], sizes)
        sizes = [sizes] * whole + [rest] * (rest > 0)
    return list(x.split(sizes, axis)) if sizes else []

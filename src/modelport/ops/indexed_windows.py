"""The general gather and scatter: each index vector says where a window of a tensor starts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from modelport.ir import INT64, Builder, Val, symbolic
from modelport.ops.axes import merge_axes
from modelport.ops.scattering import Reduction, scatter_nd

Size = int | Val
Combine = Callable[..., list[Val]]  # from all old values and then all new ones


@dataclass(frozen=True)
class IndexMap:
    """How the axes of a tensor, of its indices and of the stack of windows go together."""

    window_axes: Sequence[int]  # of the stack. Its other axes are those of the indices
    collapsed: Sequence[int]  # axes of the tensor on which a window has one element and no axis
    indexed: Sequence[int]  # the axis of the tensor for each part of an index vector
    vector_axis: int  # of the indices. If they have no such axis, a vector has one part
    batches: Mapping[int, int]  # axes of the tensor that run along with an axis of the indices

    def kept(self, rank: int) -> list[int]:
        """The axes of the tensor that `window_axes` stand for."""
        return [i for i in range(rank) if i not in self.collapsed and i not in self.batches]

    def stack_labels(self, rank: int, index_rank: int) -> list[int]:
        """For each axis of the stack, the tensor's axis, or `~axis` for one of the indices."""
        kept, others = iter(self.kept(rank)), iter(range(index_rank))
        count = len(self.window_axes) + index_rank
        return [next(kept) if i in self.window_axes else ~next(others) for i in range(count)]

    def index_axis(self, batch: int) -> int:
        return self.batches[batch] - (self.batches[batch] > self.vector_axis)


def is_whole(b: Builder, x: Val, axis: int, size: Size) -> bool:
    """Whether this is known to be the size of the axis."""
    known = [size] if isinstance(size, int) else symbolic.elements(b.vector(size))
    return known is not None and known[0] == x.dims[axis]


def _room(b: Builder, x: Val, axis: int, size: Size) -> Val:
    """The last start from which a window fits."""
    return b.scalar(b.dim(x, axis) - b.vector(size))


def _clamped(b: Builder, start: Val, last: Val) -> Val:
    start = start if start.dtype.name in ("INT32", "INT64") else b.cast(start, INT64)
    return b.Clip(start, 0, b.cast(last, start.dtype))


def window_at(b: Builder, x: Val, starts: Mapping[int, Val], sizes: Sequence[Size]) -> Val:
    """One window. A start that would let it stick out is moved back."""
    for axis, size in enumerate(sizes):
        if is_whole(b, x, axis, size):
            continue
        first = _clamped(b, starts.get(axis) or b.const(0), _room(b, x, axis, size))
        if size == 1 and not first.is_const:
            x = b.unsqueeze(b.Gather(x, first, axis=axis), [axis])
            continue
        known = symbolic.elements(b.vector(size))
        dims = [*x.dims[:axis], None if known is None else known[0], *x.dims[axis + 1 :]]
        x = b.declare(b.slice(x, first, b.vector(first) + b.vector(size), axis), shape=dims)
    return x


def _starts(b: Builder, indices: Val, layout: IndexMap) -> tuple[dict[int, Val], list[Val]]:
    """The starts on each indexed axis, and the sizes of the axes along which they lie."""
    axis = layout.vector_axis
    sizes = [b.dim(indices, i) for i in range(indices.rank) if i != axis]
    if axis == indices.rank:
        parts = [indices]
    elif len(layout.indexed) == 1:
        parts = [b.squeeze(indices, [axis])]
    else:
        parts = [b.Gather(indices, part, axis=axis) for part in range(len(layout.indexed))]
    return dict(zip(layout.indexed, parts, strict=True)), sizes


def _steps(b: Builder, count: Size, axis: int, rank: int) -> Val:
    return b.unsqueeze(b.arange(b.vector(count)), range(1, rank - axis))


def _coordinates(
    b: Builder,
    layout: IndexMap,
    starts: Mapping[int, Val],
    counts: Sequence[Val],
    spans: Mapping[int, Size],
) -> dict[int, Val]:
    """The places on each axis. They broadcast to `counts`, followed by the `spans` of windows."""
    rank, places = len(counts) + len(spans), {}
    for axis in layout.batches:
        places[axis] = _steps(b, counts[layout.index_axis(axis)], layout.index_axis(axis), rank)
    for axis, start in starts.items():
        places[axis] = b.unsqueeze(start, range(-len(spans), 0))
    for index, (axis, span) in enumerate(spans.items()):
        places[axis] = b.cast(places[axis], INT64) + _steps(b, span, len(counts) + index, rank)
    return places


def _vectors(b: Builder, places: Sequence[Val], sizes: Sequence[Size]) -> Val:
    return b.stack([b.Expand(b.cast(place, INT64), b.vector(sizes)) for place in places], -1)


def gather(b: Builder, x: Val, indices: Val, layout: IndexMap, sizes: Sequence[Size]) -> Val:
    """The stack of windows. A start that would let one stick out is moved back."""
    starts, counts = _starts(b, indices, layout)
    kept, wanted = layout.kept(x.rank), layout.stack_labels(x.rank, len(counts))
    if not counts:
        return b.squeeze(window_at(b, x, starts, sizes), layout.collapsed)
    if not starts and not layout.batches:
        y = b.squeeze(window_at(b, x, {}, sizes), layout.collapsed)
        y = b.Expand(y, b.vector(counts, b.shape(y)))
        labels = [*(~i for i in range(len(counts))), *kept]
        return b.transpose(y, [labels.index(label) for label in wanted])
    picked = sorted([*starts, *layout.batches])
    x = window_at(b, x, {}, [b.dim(x, i) if i in picked else n for i, n in enumerate(sizes)])
    starts = {i: _clamped(b, start, _room(b, x, i, sizes[i])) for i, start in starts.items()}
    spans = {axis: sizes[axis] for axis in starts if sizes[axis] != 1}
    places = _coordinates(b, layout, starts, counts, spans)
    found, first = [*(~i for i in range(len(counts))), *spans], picked[0]
    rest = [axis for axis in range(x.rank) if axis not in picked]
    is_aligned = all(layout.index_axis(axis) == axis for axis in layout.batches)
    if len(picked) == len(starts) == 1:
        y = b.Gather(x, places[first], axis=first or None)
        labels = [*rest[:first], *found, *rest[first:]]
    elif len(starts) == 1 and not rest and not spans and len(counts) == x.rank and is_aligned:
        [axis] = starts
        y, labels = b.GatherElements(x, places[axis], axis=axis), found
    else:
        vectors = _vectors(b, [places[axis] for axis in picked], [*counts, *spans.values()])
        y, labels = b.GatherND(b.transpose(x, picked + rest), vectors), found + rest
    y = b.squeeze(y, [i for i, label in enumerate(labels) if label not in wanted])
    labels = [label for label in labels if label in wanted]
    y = b.transpose(y, [labels.index(label) for label in wanted if label in labels])
    return b.unsqueeze(y, [i for i, label in enumerate(wanted) if label not in labels])


def scatter(
    b: Builder,
    targets: Sequence[Val],
    indices: Val,
    updates: Sequence[Val],
    layout: IndexMap,
    combine: Reduction | Combine | None,
) -> list[Val]:
    """Write or combine a stack of windows. A window that would stick out is left out."""
    x, (starts, counts) = targets[0], _starts(b, indices, layout)
    if 0 in x.dims or 0 in updates[0].dims:
        return list(targets)
    labels = layout.stack_labels(x.rank, len(counts))
    sizes = {axis: b.dim(updates[0], labels.index(axis)) for axis in layout.kept(x.rank)}
    if not x.rank:
        inner = IndexMap((), [0], (), layout.vector_axis, {})
        lifted = [b.unsqueeze(target, [0]) for target in targets]
        return list(map(b.scalar, scatter(b, lifted, indices, updates, inner, combine)))
    rest = [i for i, size in sizes.items() if i not in starts and is_whole(b, x, i, size)]
    rest = rest[1:] if len(rest) == x.rank else rest
    picked = [axis for axis in range(x.rank) if axis not in rest]
    starts = {i: b.cast(starts.get(i, 0), INT64) for i in picked if i not in layout.batches}
    spans = {axis: sizes[axis] for axis in picked if axis in sizes}
    by_axis = _coordinates(b, layout, starts, counts, spans)
    places = [by_axis[axis] for axis in picked]
    tests = [(at >= 0) & (at <= _room(b, x, i, sizes.get(i, 1))) for i, at in starts.items()]
    fits = b.unsqueeze(reduce(b.And, tests, b.const(True)), range(-len(spans), 0))
    all_fit = fits.is_const and fits.require_const("").all()
    length = b.scalar(b.dim(x, picked[0]))
    tables = [b.transpose(target, picked + rest) for target in targets]
    if not all_fit:  # the others go to a spare row
        places = [b.Where(fits, at, 0 if i else length) for i, at in enumerate(places)]
        tables = [b.pad(table, [0], [1], axes=[0]) for table in tables]
    grid = [*counts, *spans.values()]
    order = [labels.index(i) for i in (*(~i for i in range(len(counts))), *spans, *rest)]
    vectors, *rows = (
        merge_axes(b, part, 0, len(grid)) if grid else b.unsqueeze(part, [0])
        for part in (_vectors(b, places, grid), *(b.transpose(new, order) for new in updates))
    )
    if callable(combine):
        tables = _one_by_one(b, tables, vectors, rows, combine)
    else:
        tables = [scatter_nd(b, tables[0], vectors, rows[0], combine)]
    back = [(picked + rest).index(axis) for axis in range(x.rank)]
    return [b.declare(b.transpose(y if all_fit else y[:-1], back), shape=x.shape) for y in tables]


def _one_by_one(
    b: Builder, tables: Sequence[Val], vectors: Val, rows: Sequence[Val], combine: Combine
) -> list[Val]:
    def step(index: Val, *state: Val) -> tuple[None, list[Val], list[Val]]:
        place, *new = (b.Gather(x, b.vector(index)) for x in (vectors, *rows))
        joined = combine(*(b.GatherND(table, place) for table in state), *new)
        pairs = zip(state, joined, strict=True)
        return None, [b.ScatterND(x, place, b.Expand(y, b.shape(new[0]))) for x, y in pairs], []

    return b.loop(step, tables, trips=b.dim(vectors, 0))

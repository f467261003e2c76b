"""A matrix as blocks side by side, of which some list only the entries of each row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelport.ir import Array, Builder, Val

PADDING = -1  # as an index it is the last row, which every table by column has to spare
WIDE = 64  # columns; up to here, a dense block costs no more than its entries
CHUNK = 2**19  # elements that a step may hold at a time


@dataclass(frozen=True)
class Entries:
    """Row `n` holds `values[n, i]` in `columns[n, i]`, and `background` everywhere else.

    No row names a column twice. The value beside `PADDING` may be anything, even NaN.
    """

    columns: Val  # [N, L]
    values: Val  # [N, L], or one constant for all
    background: Array  # [width]; a step that moves 0, such as a scaler, moves this
    is_wide: bool  # it was made from more than `WIDE` columns
    # While the values are plain counts: `[N, M]`, with each column as often as it occurs.
    occurrences: Val | None = None

    def at_columns(self, b: Builder, by_column: Array) -> Val:
        """For each entry, its column's element of a vector."""
        if is_uniform(by_column):
            return b.const(by_column[0])
        return b.Gather(b.const(np.append(by_column, by_column[-1:])), self.columns)

    def excess(self, b: Builder) -> Val:
        """How far each entry lies above the background. Padding gives 0."""
        values = self.values
        if self.background.any():
            values = values - self.at_columns(b, self.background)
        return b.Where(self.columns > PADDING, values, 0)

    def select(self, b: Builder, chosen: Array) -> Entries:
        """Some columns, none of them twice."""
        places = np.full(len(self.background) + 1, PADDING)
        places[chosen] = np.arange(len(chosen))
        columns = b.Gather(b.const(places), self.columns)
        return Entries(columns, self.values, self.background[chosen], self.is_wide)

    def dense(self, b: Builder) -> Val:
        shape = b.vector(b.dim(self.columns, 0), len(self.background) + 1)
        if is_uniform(self.background):
            blank = b.full(shape, self.background[0], self.values.dtype)
        else:
            blank = b.Expand(b.const(np.append(self.background, self.background[-1:])), shape)
        values = self.values
        if values.shape != self.columns.shape:
            values = b.Expand(values, b.shape(self.columns))
        return b.ScatterElements(blank, self.columns, values, axis=1)[:, :PADDING]


Block = Entries | Val


def is_uniform(vector: Array) -> bool:
    return np.array_equal(vector, np.broadcast_to(vector[0], vector.shape), equal_nan=True)


def width_of(block: Block) -> int:
    return block.size(1) if isinstance(block, Val) else len(block.background)


@dataclass(frozen=True)
class Matrix:
    blocks: Sequence[Block]

    @property
    def width(self) -> int:
        return sum(map(width_of, self.blocks))

    @property
    def entries(self) -> list[Entries]:
        return [block for block in self.blocks if isinstance(block, Entries)]

    @property
    def is_wide(self) -> bool:
        return any(block.is_wide for block in self.entries)

    @property
    def layout(self) -> list[tuple[int, Val | None]]:
        """Matrices with equal layouts can be combined entry by entry."""
        return [(width_of(x), None if isinstance(x, Val) else x.columns) for x in self.blocks]

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block with its columns."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start := start + width_of(block))

    def select(self, b: Builder, chosen: Array) -> Matrix:
        """Some columns, none of them twice."""
        spans = list(self.spans())
        owners = np.searchsorted([span.stop for _, span in spans], chosen, "right")
        blocks: list[Block] = []
        for run in np.split(np.arange(len(chosen)), np.flatnonzero(np.diff(owners)) + 1):
            block, span = spans[owners[run[0]]]
            own = chosen[run] - span.start
            if np.array_equal(own, np.arange(width_of(block))):
                blocks.append(block)
            elif isinstance(block, Val):
                blocks.append(b.Gather(block, own, axis=1))
            else:
                blocks.append(block.select(b, own))
        return Matrix(blocks)

    def dense(self, b: Builder) -> Val:
        return b.concat([x if isinstance(x, Val) else x.dense(b) for x in self.blocks], 1)

    def in_chunks(self, b: Builder, per_row: Val | int, step: Callable[[Matrix], Val]) -> Val:
        """`step`, which holds `per_row` elements for each row, on a few rows at a time."""
        first = self.blocks[0]
        some = first if isinstance(first, Val) else first.columns
        count = b.dim(some, 0)
        trips = b.Min(count * per_row / CHUNK, b.Max(count - 1, 0)) + 1
        size = (count + trips - 1) / trips
        offsets = b.arange(size)

        def body(trip: Val) -> tuple[None, list[Val], list[Val]]:
            rows = b.Min(offsets + trip * size, count - 1)  # the last chunk repeats a row

            def cut(x: Val) -> Val:
                return x if x.is_const else b.Gather(x, rows)

            blocks = [
                cut(x)
                if isinstance(x, Val)
                else replace(x, columns=cut(x.columns), values=cut(x.values))
                for x in self.blocks
            ]
            return None, [], [step(Matrix(blocks))]

        [chunks] = b.loop(body, trips=trips)
        y = b.slice(b.Flatten(chunks, axis=2), 0, count, 0)
        return b.declare(y, shape=(some.dims[0], chunks.dims[-1]))

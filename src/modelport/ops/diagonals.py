"""Diagonals of the matrices on the last two axes."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val


class Band:
    """Diagonals `low` to `high` of a matrix, packed as rows from the highest down.

    `k` holds one or both of them. `align` says to which side the shorter rows keep, above the main
    diagonal and below it.
    """

    def __init__(self, b: Builder, k: Val | None = None, align: str = "LEFT_LEFT") -> None:
        self.b = b
        bounds = b.vector(0 if k is None else k)
        self.low, self.high = bounds[0], bounds[-1]
        if bounds.shape != (1,) and not bounds.is_const:
            raise Refusal("a range of diagonals must be constant, since it decides the rank")
        self.is_single = bounds.shape == (1,) or self.low.const == self.high.const
        self.align = align

    def length(self, diagonal: Val, rows: Val, columns: Val) -> Val:
        b = self.b
        return b.Min(rows + b.Min(diagonal, 0), columns - b.Max(diagonal, 0))

    def longest(self, rows: Val, columns: Val) -> Val:
        b = self.b
        return b.Min(rows + b.Min(self.high, 0), columns - b.Max(self.low, 0))

    def offset(self, diagonal: Val, rows: Val, columns: Val) -> Val:
        """Where in its row a diagonal starts."""
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        slack = self.longest(rows, columns) - self.length(diagonal, rows, columns)
        return self.b.Where(((diagonal >= 0) & above) | ((diagonal <= 0) & below), slack, 0)

    def unpack(self, packed: Val, rows: Val, columns: Val, elsewhere: Val | int) -> Val:
        b = self.b
        row, column = b.unsqueeze(b.arange(rows), [1]), b.arange(columns)
        diagonal = column - row
        inside = (diagonal >= self.low) & (diagonal <= self.high)
        place = (
            (self.high - diagonal) * b.dim(packed, -1)
            + b.Min(row, column)
            + self.offset(diagonal, rows, columns)
        )
        flat = packed if self.is_single else _last_two_merged(b, packed)
        return b.Where(inside, b.Gather(flat, b.Where(inside, place, 0), axis=-1), elsewhere)


def _last_two_merged(b: Builder, x: Val) -> Val:
    return b.reshape(x, b.shape(x, 0, -2), b.dim(x, -2) * b.dim(x, -1))


def diag_embed(
    b: Builder,
    x: Val,
    band: Band,
    rows: Val | None = None,
    columns: Val | None = None,
    fill: Val | None = None,
) -> Val:
    """Matrices with these diagonals. A negative or missing size is the least that fits."""
    length = b.dim(x, -1)
    least_rows, least_columns = length - b.Min(band.high, 0), length + b.Max(band.low, 0)
    height, width = (b.vector(-1 if size is None else size) for size in (rows, columns))
    is_square, side = (height < 0) & (width < 0), b.Max(least_rows, least_columns)
    height, width = (
        b.Where(is_square, side, b.Where(size < 0, least, size))
        for size, least in ((height, least_rows), (width, least_columns))
    )
    return band.unpack(x, height, width, 0 if fill is None else fill)


def fill_diagonal(b: Builder, x: Val, packed: Val, band: Band) -> Val:
    return band.unpack(packed, b.dim(x, -2), b.dim(x, -1), x)


def diagonal(b: Builder, x: Val, band: Band, fill: Val | None = None) -> Val:
    rows, columns = b.dim(x, -2), b.dim(x, -1)
    chosen = band.high if band.is_single else b.unsqueeze(b.Range(band.high, band.low - 1, -1), [1])
    along = b.arange(band.longest(rows, columns)) - band.offset(chosen, rows, columns)
    inside = (along >= 0) & (along < band.length(chosen, rows, columns))
    place = (along - b.Min(chosen, 0)) * columns + along + b.Max(chosen, 0)
    picked = b.Gather(_last_two_merged(b, x), b.Where(inside, place, 0), axis=-1)
    return picked if band.is_single else b.Where(inside, picked, 0 if fill is None else fill)

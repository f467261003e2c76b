"""`Table`: the columns that a tabular model works on, each in its own type."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import DOUBLE, STRING, Array, Builder, DataType, Val
from modelport.ir.annotations import Annotation
from modelport.ir.types import MapType, data_type
from modelport.tabular.times import TIME

EVIDENCE = Annotation("evidence", "")  # why a column was read as text
DOUBT = Annotation("doubt", "")  # why a column cannot be read, which matters only if it is
SEEN = Annotation[Array]("seen", np.empty(0))  # the sample's rows of a block
# How the source takes an input, for `verify`: as a sparse matrix, or as a categorical column of
# pandas. The latter holds the categories if the source takes no others, and else None.
IS_SPARSE = Annotation("is_sparse", False)
CATEGORIES = Annotation[Sequence[Any] | Array | None]("categories", None)


@dataclass(frozen=True)
class Table:
    """Matrices `[N, k]` side by side. A model with a dict as input has that map as its block."""

    blocks: Sequence[Val]
    names: Sequence[str] | None = None
    levels: Mapping[str, Array] = field(default_factory=dict)  # of pandas' categorical columns
    is_array: bool = False  # the model's own input, given as one matrix
    is_sparse: bool = False  # the source holds it as a sparse matrix, which omits zeros
    stores_zeros: bool = False  # but this one may also hold some, which a matrix cannot tell apart
    is_shared: bool = False  # later steps are given the very same object
    # What other methods of the step that made it give. See `Prediction`.
    further: Mapping[str, Callable[[], Val]] = field(default_factory=dict)

    @property
    def is_map(self) -> bool:
        return any(isinstance(block.value.type, MapType) for block in self.blocks)

    @property
    def is_poisoned(self) -> bool:
        return any(block.is_poisoned for block in self.blocks)

    @property
    def width(self) -> int:
        if self.is_map:
            raise Refusal("it takes columns, not dicts")
        return sum(block.size(1) for block in self.blocks)

    @property
    def dtype(self) -> DataType:
        """The type that NumPy would give the matrix. With any text among it, a string."""
        if any(block.dtype == STRING for block in self.blocks):
            return STRING
        return data_type(np.result_type(*(block.dtype.numpy() for block in self.blocks)))

    @property
    def text_columns(self) -> list[int]:
        is_text = [block.dtype == STRING for block in self.blocks for _ in range(block.size(1))]
        return np.flatnonzero(is_text).tolist()

    def beside(self, *others: Table) -> Table:
        """The columns of all, without names. One sparse part makes the whole sparse."""
        tables = (self, *others)
        return Table(
            [block for table in tables for block in table.blocks],
            is_sparse=any(table.is_sparse for table in tables),
            stores_zeros=any(table.is_sparse and table.stores_zeros for table in tables),
        )

    def title(self, index: int) -> str:
        """A column, for a message."""
        return f"column {index}" if self.names is None else f"column {quoted(self.names[index])}"

    def select(self, b: Builder, indices: Iterable[int]) -> Table:
        chosen = np.fromiter(indices, np.int64)
        if np.any((chosen < -self.width) | (chosen >= self.width)):
            raise Refusal(f"it reads a column that is not among the {self.width} it is given")
        chosen %= max(self.width, 1)
        ends = np.cumsum([block.size(1) for block in self.blocks])
        owners = np.searchsorted(ends, chosen, "right").tolist()
        blocks = []
        for owner, run in groupby(zip(owners, chosen.tolist(), strict=True), lambda pair: pair[0]):
            block = self.blocks[owner]
            local = np.array([index for _, index in run]) - (ends[owner] - block.size(1))
            is_whole = np.array_equal(local, np.arange(block.size(1)))
            blocks.append(block if is_whole else b.Gather(block, local, axis=1))
            if not is_whole and SEEN.is_set(block.value):
                SEEN.set(blocks[-1].value, SEEN.of(block.value)[:, local])
        names = None if self.names is None else [self.names[index] for index in chosen]
        return replace(self, blocks=blocks, names=names, is_shared=False, further={})

    def column(self, b: Builder, index: int) -> Val:
        """One column in its own type, as `[N, 1]`."""
        return self.select(b, [index]).blocks[0]

    def replaced(self, b: Builder, columns: Mapping[int, Val]) -> Table:
        """The table with other values in some columns."""
        blocks: list[Val] = []
        for is_new, run in groupby(range(self.width), columns.__contains__):
            places = list(run)
            blocks += [columns[i] for i in places] if is_new else self.select(b, places).blocks
        return replace(self, blocks=blocks)

    def matrix(self, b: Builder, dtype: Any = DOUBLE) -> Val:
        """All columns as one matrix of numbers."""
        if not self.width:
            raise Refusal("it is given no columns")
        start = 0
        for block in self.blocks:
            if block.dtype == STRING:
                why = EVIDENCE.of(block.value)
                raise Refusal(f"it needs numbers, but {self.title(start)} holds text{why}")
            if TIME.of(block.value):
                raise Refusal(f"it needs numbers, but {self.title(start)} holds times")
            start += block.size(1)
        runs = groupby(self.blocks, lambda block: block.dtype)
        return b.concat([b.cast(b.concat(list(run), 1), dtype) for _, run in runs], 1)

"""One node on its way into the graph with a dynamic batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Node, Val, symbolic
from modelport.ir.types import Dim

MIXES = "it works across the samples of the batch"


@dataclass
class Step:
    b: Builder
    node: Node  # of the source, with its fixed shapes
    inputs: list[Any]  # for the node that is being built
    axes: list[Any]  # the axis of each input that holds the batch, or None
    attrs: dict[str, Any]
    size: int  # of the fixed batch
    count: Callable[[], Val]  # the size of the batch at run time
    repeated: Callable[..., Val]
    results: list[Val] | None = None  # set by a rule that builds the node itself

    def rank(self, index: int = 0) -> int:
        rank: int = self.node.inputs[index].rank
        return rank

    def only_first(self) -> int:
        """The batch axis of the first input, which must be the only one to have one."""
        if self.axes[0] is None or any(axis is not None for axis in self.axes[1:]):
            raise Refusal(MIXES)
        axis: int = self.axes[0]
        return axis

    def place(self, index: int, axis: int, broadcasts: bool = False) -> None:
        """Make sure that an input, if it is given, holds the batch on this axis."""
        if index >= len(self.inputs) or self.inputs[index] is None:
            return
        if self.axes[index] is None:
            self.inputs[index] = self.repeated(self.inputs[index], axis, broadcasts)
        elif self.axes[index] != axis:
            raise Refusal(MIXES)

    def avoid(self, axes: Iterable[int], index: int = 0) -> list[int]:
        """These axes of an input, counted from the front. None of them may hold the batch."""
        chosen = [axis if axis >= 0 else axis + self.rank(index) for axis in axes]
        if self.axes[index] in chosen:
            raise Refusal(MIXES)
        return chosen

    def without(self, axes: Iterable[int], index: int = 0) -> int | None:
        """The batch axis once these others are gone."""
        axis: int | None = self.axes[index]
        gone = self.avoid(axes, index)
        return None if axis is None else axis - sum(other < axis for other in gone)

    def ints(self, index: int, default: Iterable[int] = ()) -> list[int]:
        x = self.node.input(index)
        return list(default) if x is None else x.ints("its axes")

    def element(self, index: int, place: int) -> Dim | None:
        known = symbolic.elements(self.node.inputs[index])
        return None if known is None else known[place]

    def put(self, index: int, place: int, value: Any) -> None:
        """Replace one element of a vector input."""
        b, vector = self.b, self.inputs[index]
        self.inputs[index] = b.cast(
            b.vector(vector[:place], value, vector[place + 1 :]), vector.dtype
        )

    def broadcast(self, indices: Iterable[int], rank: int) -> int:
        """Line up the batch axes of inputs that broadcast against each other."""
        given = [index for index in indices if self.node.input(index) is not None]
        held = [(i, self.axes[i] - self.rank(i)) for i in given if self.axes[i] is not None]
        back = held[0][1]
        sizes = {self.node.inputs[i].dims[axis] for i, axis in held}
        if len({size for size in sizes if isinstance(size, int)}) > 1:
            raise Refusal(MIXES)
        for index in given:
            shape = self.node.inputs[index].dims
            if self.axes[index] is not None or (len(shape) >= -back and shape[back] != 1):
                if self.axes[index] is None and sizes == {1}:
                    raise Refusal("it spreads a single sample along the batch axis")
                self.place(index, len(shape) + back, broadcasts=True)
        back += rank
        return int(back)

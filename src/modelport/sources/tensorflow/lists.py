"""TensorList and TensorArray. A list takes the cheapest of four forms that can serve it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NoReturn

from modelport.core.errors import Refusal
from modelport.ir import INT64, STRING, Builder, DataType, Val, symbolic
from modelport.ir import graph as ir
from modelport.sources.tensorflow.functions import Operation
from modelport.sources.tensorflow.handles import Lessons, Restart


@dataclass(frozen=True)
class TensorList:
    origin: Operation
    lessons: Lessons
    dtype: DataType
    element_shape: Val | None  # as the graph states it: -1 for an unknown size

    def length(self, b: Builder) -> Val:
        return b.SequenceLength(self.sequence(b))

    def sequence(self, b: Builder) -> Val:
        """The list as an ONNX sequence."""
        raise NotImplementedError

    def with_sequence(self, sequence: Val) -> Sequenced:
        return Sequenced(self.origin, self.lessons, self.dtype, self.element_shape, sequence)

    def with_tensor(self, tensor: Val, is_uniform: bool = True) -> Stacked:
        return Stacked(
            self.origin, self.lessons, tensor.dtype, self.element_shape, tensor, is_uniform
        )

    def become_sequence(self) -> NoReturn:
        if self.origin in self.lessons.sequences:
            raise Refusal("this use of a list is not supported")
        self.lessons.sequences.add(self.origin)
        raise Restart

    def sizes(self, stated: Val | None = None) -> list[int | None] | None:
        """What is known of an element's shape, from the list and from the operator at hand."""
        known = [symbolic.elements(s) for s in (self.element_shape, stated) if s is not None]
        shapes = [k.tolist() for k in known if k is not None and k.ndim == 1]
        if not shapes:
            return None
        return [
            next((d for d in dims if isinstance(d, int) and d >= 0), None)
            for dims in zip(*shapes, strict=True)
        ]

    def get(self, b: Builder, index: Val, stated: Val | None = None) -> Val:
        return b.declare(b.SequenceAt(self.sequence(b), b.scalar(index)), shape=self.sizes(stated))

    def stack(self, b: Builder, stated: Val | None = None) -> Val:
        sequence, sizes = self.sequence(b), self.sizes(stated)

        def joined() -> list[Val]:
            return [b.ConcatFromSequence(sequence, axis=0, new_axis=1)]

        if sizes is None:
            return joined()[0]
        empty = [0, *(size or 0 for size in sizes)]
        [y] = b.if_(b.SequenceLength(sequence) > 0, joined, lambda: [zeros(b, empty, self.dtype)])
        return b.declare(y, shape=[None, *sizes])

    def set(self, b: Builder, index: Val, item: Val, grow: bool) -> TensorList:
        sequence, place = self.sequence(b), b.scalar(b.cast(index, INT64))
        if grow:
            blank = zeros(b, b.shape(item), item.dtype)
            sequence = extended(b, sequence, place + 1 - b.SequenceLength(sequence), blank)
        return self.with_sequence(b.SequenceInsert(b.SequenceErase(sequence, place), item, place))

    def push(self, b: Builder, item: Val) -> TensorList:
        return self.with_sequence(b.SequenceInsert(self.sequence(b), item))

    def blank(self, b: Builder, stated: Val | None = None) -> Val:
        """An element that was never set. Unknown sizes are 0, so that a use of it fails loudly."""
        shape = next(
            (s for s in (self.element_shape, stated) if s is not None and s.shape != ()), None
        )
        return zeros(b, [0] if shape is None else b.Max(b.vector(shape), 0), self.dtype)


def zeros(b: Builder, sizes: Any, dtype: DataType) -> Val:
    return b.full(sizes, "" if dtype == STRING else 0, dtype)


def extended(b: Builder, sequence: Val, count: Val, item: Val) -> Val:
    return b.loop(
        lambda _, grown: (None, [b.SequenceInsert(grown, item)], []), [sequence], trips=count
    )[0]


def _empty_sequence(b: Builder, dtype: DataType) -> Val:
    return b.SequenceEmpty(dtype=dtype)


@dataclass(frozen=True)
class Sequenced(TensorList):
    """Any list at all. Each change copies the sequence of references."""

    items: Val

    def sequence(self, b: Builder) -> Val:
        return self.items


@dataclass(frozen=True)
class Reserved(TensorList):
    """A list in which nothing is set yet."""

    count: Val

    def length(self, b: Builder) -> Val:
        return b.scalar(b.cast(self.count, INT64))

    def sequence(self, b: Builder) -> Val:
        if self.dtype == DataType.UNDEFINED:
            raise Refusal("the type of its list's elements is unknown")
        empty = _empty_sequence(b, self.dtype)
        return empty if self.count.const == 0 else extended(b, empty, self.length(b), self.blank(b))

    def get(self, b: Builder, index: Val, stated: Val | None = None) -> Val:
        return self.blank(b, stated)

    def stack(self, b: Builder, stated: Val | None = None) -> Val:
        return zeros(b, [self.count, b.shape(self.blank(b, stated))], self.dtype)


@dataclass(frozen=True)
class Stacked(TensorList):
    """A list whose elements are the rows of one tensor."""

    tensor: Val
    # False if a loop stacked it on the hope that its elements have one shape.
    is_uniform: bool

    def length(self, b: Builder) -> Val:
        return b.scalar(b.dim(self.tensor, 0))

    def rows(self) -> Val:
        """The tensor, for a use that would also work on elements of different shapes."""
        if not self.is_uniform:
            self.become_sequence()
        return self.tensor

    def sequence(self, b: Builder) -> Val:
        tensor = self.rows()

        def append(step: Val, items: Val) -> tuple[None, list[Val], list[Val]]:
            return None, [b.SequenceInsert(items, tensor[step])], []

        return b.loop(append, [_empty_sequence(b, tensor.dtype)], trips=self.length(b))[0]

    def get(self, b: Builder, index: Val, stated: Val | None = None) -> Val:
        return b.Gather(self.rows(), b.scalar(index))

    def stack(self, b: Builder, stated: Val | None = None) -> Val:
        sizes = self.sizes(stated)
        return b.declare(self.tensor, shape=None if sizes is None else [None, *sizes])


@dataclass(frozen=True)
class Appended(TensorList):
    """Inside a loop, a list that each step writes once and never reads: a scan output."""

    scope: ir.Graph
    index: Val | None = None  # None for a push
    item: Val | None = None
    grows: bool = False

    def sequence(self, b: Builder) -> Val:
        self.become_sequence()

    def set(self, b: Builder, index: Val | None, item: Val, grow: bool) -> TensorList:
        if self.item is not None or b.open_graph is not self.scope:
            self.become_sequence()
        return replace(self, index=index, item=item, grows=grow)

    def push(self, b: Builder, item: Val) -> TensorList:
        return self.set(b, None, item, True)

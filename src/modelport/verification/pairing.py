"""Matches the inputs and outputs of a result with those of its source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from modelport.catalog.running import Arrays
from modelport.core.errors import ModelportError, listing
from modelport.ir import DOUBLE, FLOAT, STRING
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.types import Dim, is_anonymous
from modelport.passes.interface import Move, moved_dims


def fed(model: Program) -> list[ir.Value]:
    """The inputs that have no default."""
    return [x for x in model.graph.inputs if not x.is_initializer()]


class Pairing:
    """`inputs` and `outputs` hold the result's value under each of the source's names.

    `renamed` is the source under the names that the options give it. `moves` names the
    source's inputs and outputs whose channels the options move.
    """

    def __init__(
        self, source: Program, renamed: Program, result: Program, moves: Mapping[str, Move]
    ) -> None:
        models = (source, renamed, result)
        names = {x.name for x in fed(renamed)}
        # Earlier releases kept the columns that nothing reads as inputs.
        self._idle = [x for x in fed(result) if not x.uses() and x.name not in names]
        if len(fed(result)) - len(self._idle) != len(fed(source)):
            self._idle = []
        read = [x for x in fed(result) if x not in self._idle]
        self.inputs = _paired("inputs", fed(source), fed(renamed), read)
        self.outputs = _paired("outputs", *(model.graph.outputs for model in models))
        self._source, self._result, self._moves = source, result, moves

    def input_shapes(self) -> list[Sequence[Any] | None]:
        """In the source's layout, with the sizes that either side fixes."""
        return [self._shape(x) for x in fed(self._source)]

    def _shape(self, x: ir.Value) -> Sequence[Any] | None:
        own, other = x.shape, self.inputs[x.name or ""].shape
        if other and (move := self._moves.get(x.name or "")):
            other = tuple(moved_dims(other, Move(move.target, move.source)))
        if own is None:
            return other
        if other is None or len(own) != len(other):
            return own
        return [_more_telling(a, z) for a, z in zip(own, other, strict=True)]

    def in_common_types(self, feed: Arrays) -> Arrays:
        """Earlier releases took whole numbers in columns that are floats now, for their gaps."""
        narrow = {
            name: np.nan_to_num(feed[name]).astype(x.dtype.numpy())
            for name, x in self.inputs.items()
            if x.dtype is not None
            and x.dtype.numpy().kind in "biu"
            and np.asarray(feed[name]).dtype.kind == "f"
        }
        return feed | narrow

    def source_feed(self, feed: Arrays) -> Arrays:
        """A feed of the result, for the source."""
        return self._as_in_source(self.inputs, feed)

    def source_outputs(self, results: Arrays) -> Arrays:
        """What the result gave, as the source would give it."""
        return self._as_in_source(self.outputs, results)

    def result_feed(self, feed: Arrays) -> Arrays:
        """A feed of the source, for the result and in the order of its inputs."""
        arrays = {x.name: _as_float(self._moved(n, feed[n]), x) for n, x in self.inputs.items()}
        for x in self._idle:
            blank = "" if x.dtype == STRING else 0
            rows = len(next(iter(feed.values())))
            arrays[x.name] = np.full((rows, 1), blank, x.dtype and x.dtype.numpy())
        return {x.name or "": arrays[x.name] for x in fed(self._result)}

    def _as_in_source(self, ports: dict[str, ir.Value], arrays: Arrays) -> Arrays:
        return {
            name: self._moved(name, arrays[v.name or ""], back=True) for name, v in ports.items()
        }

    def _moved(self, name: str, x: Any, *, back: bool = False) -> Any:
        if name not in self._moves:
            return x
        source, target = self._moves[name]
        return np.moveaxis(x, target, source) if back else np.moveaxis(x, source, target)


def _as_float(x: Any, port: ir.Value) -> Any:
    """A result may take other floats than its source, as with `float32`."""
    is_float = isinstance(x, np.ndarray) and x.dtype.kind == "f"
    if is_float and port.dtype in (FLOAT, DOUBLE):
        with np.errstate(over="ignore"):
            return x.astype(port.dtype.numpy(), copy=False)
    return x


def _paired(
    side: str, source: Sequence[ir.Value], renamed: Sequence[ir.Value], result: Sequence[ir.Value]
) -> dict[str, ir.Value]:
    """By name, or else by position."""
    if len(result) != len(source):
        raise ModelportError(
            f"the source has the {side} {listing(v.name for v in source)}, and the result has "
            f"{listing(v.name for v in result)}. Give the options that it was converted with."
        )
    named = {_bare(value): value for value in result}
    if len(renamed) == len(source) and all(_bare(value) in named for value in renamed):
        result = [named[_bare(value)] for value in renamed]
    return {own.name or "": value for own, value in zip(source, result, strict=True)}


def _bare(value: ir.Value) -> str:
    return (value.name or "").removesuffix(":0")


def _more_telling(in_source: Dim, in_result: Dim) -> Dim:
    """A fixed size, or else the source's name: a TFLite file does not say how sizes are related."""
    if isinstance(in_source, int):
        return in_source
    return in_result if isinstance(in_result, int) or is_anonymous(in_source) else in_source

"""The Builder's helpers for types and shapes.

Arguments may be constants or run-time values, and a step that would change nothing builds no node.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import symbolic
from modelport.ir.literals import as_array
from modelport.ir.nodes import Nodes
from modelport.ir.types import INT64, STRING, data_type, is_static
from modelport.ir.val import Val


def _flattened(parts: Sequence[Any]) -> Iterator[Any]:
    for part in parts:
        if isinstance(part, (list, tuple, range, np.ndarray)):
            yield from _flattened(np.ravel(part).tolist() if isinstance(part, np.ndarray) else part)
        else:
            yield part


class Shaping(Nodes):
    """Types and shapes."""

    def cast(self, x: Any, dtype: Any) -> Val:
        """`x` as an ONNX or NumPy type."""
        target = data_type(dtype)
        if not isinstance(x, Val):
            return self.const(x, target)
        return x if x.value.dtype == target else self.Cast(x, to=target)

    def shape(self, x: Val, start: int = 0, end: int | None = None) -> Val:
        """The sizes of axes `start` to `end`, as an int64 vector."""
        return self.Shape(x, start=start or None, end=end)

    def dim(self, x: Val, axis: int) -> Val:
        """The size of one axis, as an int64 vector of one element."""
        return self.shape(x, axis, axis + 1 or None)

    def vector(self, *parts: Any) -> Val:
        """Join integers, sequences, and scalar or vector Vals into one int64 vector."""
        flat, pieces = list(_flattened(parts)), []
        if is_static(flat):
            return self.const(flat, INT64)
        for is_val, run in groupby(flat, lambda part: isinstance(part, Val)):
            if not is_val:
                pieces.append(self.const(list(run), INT64))
                continue
            for part in run:
                piece = self.cast(part, INT64)
                if piece.shape == ():
                    piece = self.Unsqueeze(piece, [0])
                elif piece.shape is None or len(piece.shape) > 1:
                    piece = self.Reshape(piece, [-1])
                if piece.shape != (0,):
                    pieces.append(piece)
        return self.concat(pieces) if pieces else self.const([], INT64)

    def scalar(self, x: Val) -> Val:
        """A tensor of one element as a scalar."""
        return (
            x if x.shape == () else self.Squeeze(x, [0]) if x.shape == (1,) else self.Reshape(x, [])
        )

    def concat(self, parts: Sequence[Any], axis: int = 0) -> Val:
        """Join tensors along an existing axis."""
        return self.const(parts[0]) if len(parts) == 1 else self.Concat(*parts, axis=axis)

    def stack(self, parts: Sequence[Val], axis: int = 0) -> Val:
        """Join tensors of one shape along a new axis."""
        return self.concat([self.unsqueeze(part, [axis]) for part in parts], axis)

    def reshape(self, x: Val, *sizes: Any) -> Val:
        """NumPy's reshape: one size may be -1, and 0 means zero."""
        target = self.vector(*sizes)
        known = symbolic.elements(target)
        if known is None:
            return self.Reshape(x, target, allowzero=1)
        wanted, source = known.tolist(), x.shape or ()
        if x.shape is not None and tuple(wanted) == source:
            return x
        if 0 in wanted:
            return self.Reshape(x, target, allowzero=1)
        # ONNX can say "as in the input" and "the rest", so most run-time shapes become constant.
        kept = [
            0 if isinstance(d, str) and source[i : i + 1] == (d,) else d
            for i, d in enumerate(wanted)
        ]
        unknown = [i for i, d in enumerate(kept) if not isinstance(d, int)]
        if len(unknown) == 1 and 0 not in kept and -1 not in kept:
            kept[unknown.pop()] = -1
        if unknown:
            return self.Reshape(x, target, allowzero=1)
        if -1 in kept and x.shape is not None:
            inferred = symbolic.reshaped(source, wanted)
            if inferred == source:
                return x
            rest = inferred[kept.index(-1)]
            if isinstance(rest, int) and rest > 0 and 0 in kept:
                kept[kept.index(-1)] = rest  # -1 has no one value once the batch is empty
        return self.Reshape(x, kept)

    def squeeze(self, x: Val, axes: Any = None) -> Val:
        """Remove the given axes, or every axis of size 1."""
        if axes is None:
            return self.Squeeze(x)
        chosen = self.vector(axes)
        return x if chosen.shape == (0,) else self.Squeeze(x, chosen)

    def unsqueeze(self, x: Val, axes: Any) -> Val:
        """Insert axes of size 1, at positions of the result."""
        chosen = self.vector(axes)
        return x if chosen.shape == (0,) else self.Unsqueeze(x, chosen)

    def transpose(self, x: Val, perm: Sequence[int]) -> Val:
        """Put the axes into the order `perm`."""
        rank = len(perm)
        order = [axis % rank for axis in perm if -rank <= axis < rank]
        if len(order) < rank:
            raise Refusal(f"{list(perm)} is no order of axes")
        return x if order == list(range(rank)) else self.Transpose(x, perm=order)

    def move_axis(self, x: Val, source: int, target: int) -> Val:
        """NumPy's moveaxis."""
        if source == target:
            return x
        order = list(range(x.rank))
        order.insert(target % x.rank, order.pop(source))
        return self.transpose(x, order)

    def full(self, sizes: Any, value: Any, dtype: Any = None) -> Val:
        """A tensor that holds one value, which is a number or a scalar Val."""
        if isinstance(value, Val) and value.kind != "literal":
            return self.Expand(value, self.vector(sizes))
        given = value.const if isinstance(value, Val) else value
        array = as_array(given, None if dtype is None else data_type(dtype))
        if data_type(array.dtype) == STRING:
            return self.Expand(array.reshape(()), self.vector(sizes))
        return self.ConstantOfShape(self.vector(sizes), value=array.reshape(1))

    def arange(self, count: Any) -> Val:
        """0, 1, ... up to `count`, as int64."""
        return self.Range(0, self.scalar(self.cast(count, INT64)), 1)

    def pad(
        self,
        x: Val,
        before: Any,
        after: Any,
        *,
        axes: Sequence[int] | None = None,
        mode: str = "constant",
        value: Any = None,
    ) -> Val:
        """Pad `axes`, or all axes. `mode` is constant, reflect, edge or wrap. Below 0 crops."""
        amounts = self.vector(before, after)
        if (known := amounts.const) is not None and not known.any():
            return x
        if axes is not None and x.shape is not None:
            places = np.full((2, x.rank), 2 * len(axes))
            places[:, list(axes)] = np.arange(2 * len(axes)).reshape(2, -1)
            amounts, axes = self.Gather(self.vector(amounts, 0), places.ravel()), None
        return self.Pad(
            x, amounts, value, axes and list(axes), mode=None if mode == "constant" else mode
        )

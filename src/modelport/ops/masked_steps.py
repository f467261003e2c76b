"""Masks with holes for ONNX's recurrent nodes, which know only lengths.

The kept steps of `[batch, time, size]` move to the front, and their results back afterwards.
"""

from __future__ import annotations

from modelport.ir import INT64, Builder, Val


class KeptSteps:
    def __init__(self, b: Builder, mask: Val) -> None:
        self.b, self.mask, self._kept = b, mask, b.cast(mask, INT64)
        self.lengths = b.ReduceSum(self._kept, [1], keepdims=0)
        self._before = b.CumSum(self._kept, 1, exclusive=1)

    def to_front(self, x: Val) -> Val:
        b, steps = self.b, self.b.dim(x, 1)
        keys = b.Where(self.mask, self._before, b.arange(steps) + steps)
        return self._pick(x, b.node("TopK", keys, steps, outputs=2, axis=1, largest=0)[1])

    def back_with_zeros(self, y: Val) -> Val:
        return self.b.Where(self.b.unsqueeze(self.mask, [2]), self.back_with_next(y), 0)

    def back_with_next(self, y: Val) -> Val:
        """A masked step gets the result of the next kept one."""
        return self._pick(y, self._before)

    def back_with_previous(self, y: Val, first: Val | None = None) -> Val:
        """A masked step gets the result of the kept one before it, or else `first` or zeros."""
        b = self.b
        longer = b.pad(y, [1], [0], axes=[1]) if first is None else b.concat([first[:, None], y], 1)
        return self._pick(longer, self._before + self._kept)

    def _pick(self, x: Val, steps: Val) -> Val:
        picked = self.b.GatherND(x, self.b.unsqueeze(steps, [2]), batch_dims=1)
        return self.b.declare(picked, shape=[*steps.dims, x.dims[2]])

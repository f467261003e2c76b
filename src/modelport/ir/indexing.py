"""The Builder's helpers that pick elements. Bounds may be constants or run-time values."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir.shaping import Shaping
from modelport.ir.types import INT64, INT64_MAX, INT64_MIN
from modelport.ir.val import Val


def _plain(bound: Any) -> Any:
    if isinstance(bound, Val):
        return bound.ints("a bound")[0] if bound.is_const else bound
    return None if bound is None else int(bound)


class Indexing(Shaping):
    """Slices and indices."""

    def slice(self, x: Val, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Val:
        """ONNX's Slice. Each argument is an integer, a Val, or a sequence of them."""
        return self.Slice(
            x,
            *(None if part is None else self.vector(part) for part in (starts, ends, axes, steps)),
        )

    def split(self, x: Val, parts: int | Sequence[Any], axis: int = 0) -> list[Val]:
        """Cut an axis into a number of equal parts, or into parts of the given sizes."""
        if (parts if isinstance(parts, int) else len(parts)) == 1:
            return [x]
        if isinstance(parts, int):
            return self.node("Split", x, outputs=parts, axis=axis, num_outputs=parts)
        return self.node("Split", x, self.vector(parts), outputs=len(parts), axis=axis)

    def index(self, x: Val, key: Any) -> Val:
        """`x[key]` as in NumPy, with integers, scalar Vals, slices, None and one Ellipsis."""
        items = list(key) if isinstance(key, tuple) else [key]
        if items.count(...) > 1:
            raise Refusal("an index holds more than one ellipsis")
        cut = items.index(...) if ... in items else len(items)
        before, after = items[:cut], items[cut + 1 :]

        def placed(keep: Any) -> list[tuple[int, Any]]:
            """The items that have an axis at some stage, each with that axis."""
            front, back = list(filter(keep, before)), list(filter(keep, after))
            return [*enumerate(front), *enumerate(back, -len(back))]

        source = placed(lambda item: item is not None)
        if x.shape is not None and len(source) > x.rank:
            raise Refusal(f"{len(source)} indices do not fit a tensor of rank {x.rank}")
        ranges = [
            (axis, self._bounds(x, axis, item)) for axis, item in source if isinstance(item, slice)
        ]
        if cuts := [(*bounds, axis) for axis, bounds in ranges if bounds]:
            starts, ends, steps, axes = zip(*cuts, strict=True)
            x = self.slice(
                x, starts, ends, axes, None if all(step == 1 for step in steps) else steps
            )
        picks = [(axis, item) for axis, item in source if not isinstance(item, slice)]
        # Inner axes first, so that removing one does not move the others.
        for axis, item in sorted(picks, key=lambda pick: -abs(pick[0] + 0.5)):
            x = self.Gather(x, item, axis=axis or None)
        result = placed(lambda item: item is None or isinstance(item, slice))
        return self.unsqueeze(x, [axis for axis, item in result if item is None])

    def _bounds(self, x: Val, axis: int, item: builtins.slice) -> tuple[Any, Any, Any] | None:
        """Start, end and step for ONNX's Slice, or None if the whole axis is taken."""
        start, stop, step = _plain(item.start), _plain(item.stop), _plain(item.step)
        step = 1 if step is None else step
        size = None if x.shape is None else x.dims[axis]
        if step == 0:
            raise Refusal("a slice has a step of zero")
        if not isinstance(step, Val) and step > 0:
            whole = stop is None or (
                isinstance(stop, int) and isinstance(size, int) and stop >= size
            )
            if whole and step == 1 and start in (None, 0):
                return None
            return start or 0, INT64_MAX if stop is None else stop, step
        if not isinstance(step, Val) and start in (None, -1) and stop is None:
            return -1, INT64_MIN, step
        backward = self.vector(step) < 0
        first = self.Where(backward, -1, 0) if start is None else self.vector(start)
        length = self.dim(x, axis)
        if stop is None:
            last = self.Where(backward, INT64_MIN, INT64_MAX)
        else:
            last = self.Min(self.vector(stop), length)
        if start is not None:
            # Walking back from before the first element gives nothing, where ONNX gives that one.
            last = self.Where(backward & (first < -length), 0, last)
        return first, self.cast(last, INT64), step

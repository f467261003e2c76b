"""Sliding windows and the padding around them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val

# "same" puts an odd cell at the end, as TensorFlow does; "same_lower" puts it at the start.
# A sequence gives the amounts before and after each spatial axis.
Padding = Literal["valid", "same", "same_lower"] | Sequence[tuple[int, int]]
Sizes = Val | Sequence[int | Val]  # one for each axis, known now or at run time
Amount = TypeVar("Amount", int, Val)


@dataclass(frozen=True)
class Window:
    """A window over the spatial axes of a channels-first tensor."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]

    @classmethod
    def of(
        cls, kernel: Sequence[int], strides: Sequence[int] | None, dilations: Sequence[int] | None
    ) -> Window:
        ones = (1,) * len(kernel)
        parts = [tuple(map(int, part)) for part in (kernel, strides or ones, dilations or ones)]
        if any(len(part) != len(ones) or min(part, default=0) < 1 for part in parts):
            raise Refusal(
                f"kernel {parts[0]}, strides {parts[1]} and dilations {parts[2]} are no window"
            )
        return cls(*parts)

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def axes(self) -> list[int]:
        return list(range(2, 2 + self.rank))

    @property
    def spans(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]

    @property
    def is_dilated(self) -> bool:
        return any(d != 1 for d in self.dilations)

    def attributes(self, pads: Sequence[tuple[int, int]] = ()) -> dict[str, Any]:
        flat = [pad[0] for pad in pads] + [pad[1] for pad in pads]
        return {
            "kernel_shape": self.kernel,
            "strides": self.strides,
            "dilations": self.dilations if self.is_dilated else None,
            "pads": flat if any(flat) else None,
        }

    def fixed_pads(self, x: Val, padding: Padding) -> list[tuple[int, int]] | None:
        """The amounts on each axis, or None if they depend on sizes known only at run time."""
        if not isinstance(padding, str):
            return [(int(before), int(after)) for before, after in padding]
        if padding == "valid":
            return [(0, 0)] * self.rank
        pads = []
        for size, span, stride in zip(x.dims[2:], self.spans, self.strides, strict=True):
            if not isinstance(size, int) and stride > 1 and span > 1:
                return None
            last = (size - 1) % stride if isinstance(size, int) else 0
            pads.append(halves(max(span - 1 - last, 0), padding))
        return pads

    def auto_pad(self, padding: Padding) -> str | None:
        """ONNX's `auto_pad`, unless windows leave gaps: its formula then gives negative amounts."""
        if any(span < stride for span, stride in zip(self.spans, self.strides, strict=True)):
            return None
        return "SAME_UPPER" if padding == "same" else "SAME_LOWER"

    def run_time_pads(self, b: Builder, x: Val, padding: Padding) -> tuple[Val, Val]:
        """The amounts of "same" padding before and after, from the input's shape."""
        last = b.Mod(b.shape(x, 2) - 1, list(self.strides))
        return halves(b.Max([span - 1 for span in self.spans] - last, 0), padding)

    def amounts(self, b: Builder, x: Val, padding: Padding) -> tuple[Sizes, ...]:
        """All amounts before and all amounts after, fixed or not, as `Builder.pad` takes them."""
        pads = self.fixed_pads(x, padding)
        return self.run_time_pads(b, x, padding) if pads is None else tuple(zip(*pads, strict=True))


def window_of(kernel: Sequence[int], attrs: Mapping[str, Any]) -> tuple[Window, Padding]:
    """The window and the padding that the attributes of a node state."""
    window = Window.of(kernel, attrs.get("strides"), attrs.get("dilations"))
    automatic: dict[str, Padding] = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower"}
    pads = attrs.get("pads") or [0] * 2 * window.rank
    amounts = list(zip(pads[: window.rank], pads[window.rank :], strict=True))
    return window, automatic.get(attrs.get("auto_pad", ""), amounts)


def halves(total: Amount, padding: Padding) -> tuple[Amount, Amount]:
    """Split a total amount, an integer or a Val, into before and after."""
    small = total / 2 if isinstance(total, Val) else total // 2
    return (total - small, small) if padding == "same_lower" else (small, total - small)


def pad_symmetric(b: Builder, x: Val, before: Sizes, after: Sizes) -> Val:
    """Mirror each axis with its edge repeated. ONNX's reflect leaves the edge out."""
    firsts, lasts = b.vector(before), b.vector(after)
    if firsts.is_const and lasts.is_const and max(b.vector(0, firsts, lasts).ints("")) <= 1:
        return b.pad(x, firsts, lasts, mode="edge")
    for axis in range(x.rank):
        first, last = firsts[axis], lasts[axis]
        if first.const == 0 and last.const == 0:
            continue
        size = b.scalar(b.dim(x, axis))
        places = b.Range(-first, size + last, 1)
        x = b.Gather(x, b.Min(b.Max(places, -1 - places), size * 2 - 1 - places), axis=axis)
    return x

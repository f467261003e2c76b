"""`Window`: the kernel, strides and padding of a convolution or a pooling."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from modelport.core.errors import Refusal
from modelport.targets.paddle.code import Operand
from modelport.targets.paddle.spelling import Source, call, per_axis

ATTRIBUTES = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")


@dataclass
class Window:
    x: Operand
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    auto_pad: str
    pads: list[int] | None  # all before, then all after; None if they depend on open sizes

    @classmethod
    def of(cls, x: Operand, attrs: dict[str, Any], weight: Operand | None = None) -> Window:
        kernel = attrs.get("kernel_shape")
        if kernel is None and weight is not None:
            kernel = [weight.size(axis) for axis in range(2, weight.rank)]
        if not kernel:
            raise Refusal("it has no kernel")
        ones, auto_pad = [1] * len(kernel), attrs.get("auto_pad", "NOTSET")
        pads = (auto_pad == "NOTSET" and attrs.get("pads")) or [0] * 2 * len(kernel)
        strides, dilations = attrs.get("strides", ones), attrs.get("dilations", ones)
        window = cls(x, kernel, strides, dilations, auto_pad, pads)
        if auto_pad.startswith("SAME"):
            window.pads = window._same()
        return window

    @property
    def rank(self) -> int:
        return len(self.kernel)

    @property
    def spans(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel, self.dilations, strict=True)]

    @property
    def is_dilated(self) -> bool:
        return self.spans != self.kernel

    def _same(self) -> list[int] | None:
        totals = []
        for axis, (span, stride) in enumerate(zip(self.spans, self.strides, strict=True), 2):
            size = self.x.dims[axis] if self.x.shape is not None and stride > 1 else None
            if stride > 1 and not isinstance(size, int):
                return None
            totals.append(max(span - 1 - ((size if isinstance(size, int) else 1) - 1) % stride, 0))
        return self.shared(totals)

    def shared(self, totals: list[int]) -> list[int]:
        """Each total, split between the two ends as `auto_pad` says."""
        smaller, larger = [n // 2 for n in totals], [n - n // 2 for n in totals]
        return smaller + larger if self.auto_pad == "SAME_UPPER" else larger + smaller

    @property
    def amounts(self) -> list[int] | Source:
        """The pads, or source that works them out."""
        lower = self.auto_pad == "SAME_LOWER" or None
        return self.pads or Source(call("same_pads", self.x, self.spans, self.strides, lower=lower))

    @property
    def padding(self) -> Any:
        """Paddle's `padding` argument, or None if Paddle has none for this."""
        is_same = self.auto_pad == "SAME_UPPER" and not self.is_dilated
        if is_same and (self.pads is None or max(self.strides) > 1):
            return "SAME"
        return None if self.pads is None else paddle_order(self.pads)


def paddle_order(pads: list[int]) -> Any:
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if before == after:
        return per_axis(before)
    return [amount for pair in zip(before, after, strict=True) for amount in pair]

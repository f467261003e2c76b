"""What the operators on images share: their channels come last, and they pad in two ways only."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from modelport.ir import Val
from modelport.ops.layout import to_channels_first
from modelport.ops.padding import Padding, Window
from modelport.targets.tflite.selector import Selector


def on_channels_last(
    b: Selector,
    name: str,
    x: Val,
    inputs: Callable[[Val], Sequence[Any]] = lambda x: [x],
    **options: Any,
) -> Val:
    """The operator between Transposes, which the layout pass cancels.

    `x` has its channels last already. One spatial axis is taken as an image of one row.
    """
    original, is_row = b.result, x.rank == 3
    batch, channels, *space = original.shape or [None] * x.rank
    shape = [batch, *[1] * is_row, *space, channels]
    operands = inputs(b.unsqueeze(x, [1] * is_row))
    y = b.builtin(name, *operands, form=(original.dtype, shape), **options)
    y = b.squeeze(y, [1] * is_row)
    if not original.value.is_graph_output():
        b.rename(y.value, original.name)  # so that `verify` finds the layer
    return to_channels_first(b, y)


def built_in_padding(b: Selector, x: Val, window: Window, padding: Padding) -> str | None:
    """The padding of LiteRT's two that gives the same windows, if one does."""
    if padding == "same":
        return "same"
    pads = window.fixed_pads(x, padding)
    if pads is None:
        return None
    sizes, counts = x.dims[2:], (b.result.shape or [None] * x.rank)[2:]
    is_fixed = all(isinstance(size, int) for size in (*sizes, *counts))
    for name in ("valid", "same"):
        own = window.fixed_pads(x, name)
        if own is None:
            continue
        if not is_fixed:
            if own == pads and not b.current.attrs.get("ceil_mode"):
                return name
            continue
        # What lies behind the last window does not matter.
        axes = zip(sizes, own, window.spans, window.strides, strict=True)
        own_counts = tuple(
            (int(n) + sum(pad) - span) // stride + 1 for n, pad, span, stride in axes
        )
        if own_counts == counts and [pad[0] for pad in own] == [pad[0] for pad in pads]:
            return name
    return None


def spatial(prefix: str, values: Sequence[int]) -> dict[str, Any]:
    """Options such as `stride_h` and `stride_w`."""
    values = [1, *values] if len(values) == 1 else values
    return {f"{prefix}_{axis}": v for axis, v in zip("dhw"[-len(values) :], values, strict=True)}

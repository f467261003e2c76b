"""Convolution and transposed convolution, of any spatial rank."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.layout import per_channel, with_rank
from modelport.ops.padding import Padding, Sizes, Window, halves


def kernel_from_channels_last(b: Builder, kernel: Val) -> Val:
    """TensorFlow's `[*space, in, out]` as ONNX's `[out, in, *space]`.

    A transposed convolution swaps `in` and `out` in both, so this serves it too.
    """
    rank = kernel.rank
    return b.transpose(kernel, [rank - 1, rank - 2, *range(rank - 2)])


def depthwise_kernel(b: Builder, kernel: Val) -> Val:
    """TensorFlow's `[*space, in, multiplier]` as `[in * multiplier, 1, *space]`."""
    return kernel_from_channels_last(b, b.reshape(kernel, b.shape(kernel, 0, -2), 1, -1))


def _window(kernel: Val, strides: Sequence[int] | None, dilations: Sequence[int] | None) -> Window:
    return Window.of([kernel.size(axis) for axis in range(2, kernel.rank)], strides, dilations)


def conv(
    b: Builder,
    x: Val,
    kernel: Val,
    bias: Val | None = None,
    *,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    padding: Padding = "valid",
    groups: int = 1,
) -> Val:
    """Convolve `[N, C, *space]` with a kernel of `[out, C / groups, *space]`."""
    window = _window(kernel, strides, dilations)
    x = with_rank(b, x, kernel.rank)
    channels, each = x.dims[1], kernel.dims[1]
    if isinstance(channels, int) and isinstance(each, int) and channels != each * groups:
        raise Refusal(f"its input has {channels} channels and its kernel takes {each * groups}")
    pads, auto_pad = window.fixed_pads(x, padding), None
    if pads is None and (auto_pad := window.auto_pad(padding)) is None:
        x = b.pad(x, *window.run_time_pads(b, x, padding), axes=window.axes)
    group = groups if groups > 1 else None
    return b.Conv(x, kernel, bias, group=group, auto_pad=auto_pad, **window.attributes(pads or ()))


def conv_transpose(
    b: Builder,
    x: Val,
    kernel: Val,
    bias: Val | None = None,
    *,
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    padding: Padding = "valid",
    groups: int = 1,
    sizes: Sizes | None = None,
) -> Val:
    """The gradient of `conv` by its input, with a kernel of `[C, out / groups, *space]`.

    `padding` is that of the forward convolution, and is cropped off the result; a negative amount
    adds zeros. `sizes`, constant or not, gives the result's spatial sizes. Without it they are the
    input's times the strides for "same", and otherwise all that is left after cropping.
    """
    window = _window(kernel, strides, dilations)
    x = with_rank(b, x, kernel.rank)
    before, after = _crops(b, x, window, padding, sizes)
    group = groups if groups > 1 else None
    if before.is_const and after.is_const:
        crops = list(zip(before.ints(""), after.ints(""), strict=True))
        if all(
            a >= 0 and -z < stride for (a, z), stride in zip(crops, window.strides, strict=True)
        ):
            extra = [max(-z, 0) for _, z in crops]
            attrs = window.attributes([(a, max(z, 0)) for a, z in crops])
            return b.ConvTranspose(
                x, kernel, bias, group=group, output_padding=extra if any(extra) else None, **attrs
            )
    y = b.ConvTranspose(x, kernel, group=group, **window.attributes())
    y = b.pad(y, -before, -after, axes=window.axes)
    return y if bias is None else y + per_channel(b, bias, kernel.rank)


def _crops(
    b: Builder, x: Val, window: Window, padding: Padding, sizes: Sizes | None
) -> tuple[Val, Val]:
    strides, is_same = b.vector(window.strides), padding in ("same", "same_lower")
    if sizes is not None:
        surplus = (b.shape(x, 2) - 1) * strides + window.spans - b.vector(sizes)
    elif is_same:
        surplus = b.vector(window.spans) - strides
    if is_same:
        before = halves(b.Max(surplus, 0), padding)[0]
        return before, surplus - before
    pads = window.fixed_pads(x, padding) or []
    before = b.vector([pad[0] for pad in pads])
    return before, b.vector([pad[1] for pad in pads]) if sizes is None else surplus - before

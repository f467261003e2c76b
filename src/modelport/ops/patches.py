"""The pixels under a sliding window, for operators that ONNX has no node for."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.gathering import positions
from modelport.ops.layout import to_channels_first, to_channels_last, with_rank
from modelport.ops.padding import Padding, Window

MAX_CELLS = 4096  # each cell costs a node


def taps(
    b: Builder, x: Val, window: Window, padding: Padding, fill: float | None = None
) -> list[Val]:
    """For each cell of a window over `[N, C, *space]`, the pixels that it sees."""
    if math.prod(window.kernel) > MAX_CELLS:
        raise Refusal(f"its window has more than {MAX_CELLS} cells")
    padded = b.pad(x, *window.amounts(b, x, padding), axes=window.axes, value=fill)
    cuts = [
        [slice(i * dilation, i * dilation + 1 - span or None, stride) for i in range(size)]
        for size, dilation, span, stride in zip(
            window.kernel, window.dilations, window.spans, window.strides, strict=True
        )
    ]
    return [padded[..., *cut] for cut in itertools.product(*cuts)]


def fold(
    b: Builder, columns: Val, sizes: Val, window: Window, pads: Sequence[tuple[int, int]]
) -> Val:
    """Col2Im: add the patches in `[N, C * cells, patches]` into an image of these spatial sizes."""
    before, after = (b.vector(side) for side in zip(*pads, strict=True))
    padded = sizes + before + after
    places = b.stack(taps(b, positions(b, b.vector(1, 1, padded)), window, "valid"), 2)
    planes = b.vector(b.dim(columns, 0), b.dim(columns, 1) / math.prod(window.kernel))
    values = b.reshape(columns, planes, b.Size(places))
    indices = b.Expand(b.reshape(places, 1, 1, -1), b.shape(values))
    zeros = b.full([planes, b.ReduceProd(padded)], 0, columns.dtype)
    image = b.reshape(
        b.ScatterElements(zeros, indices, values, axis=2, reduction="add"), planes, padded
    )
    return b.pad(image, -before, -after, axes=window.axes)


def extract_patches(b: Builder, x: Val, window: Window, padding: Padding) -> Val:
    """For `[N, *space, C]`, the pixels of each window side by side on the last axis."""
    x = with_rank(b, x, window.rank + 2)
    if window.kernel != window.strides or window.is_dilated or padding != "valid":
        cells = taps(b, to_channels_first(b, x), window, padding)
        return to_channels_last(b, b.concat(cells, 1), x.rank)
    # Patches that tile the image, as a vision transformer cuts them, need only a Transpose.
    axes = range(window.rank)
    counts = b.shape(x, 1, -1) / list(window.kernel)
    x = b.pad(
        x,
        [0] * window.rank,
        counts * list(window.kernel) - b.shape(x, 1, -1),
        axes=[a + 1 for a in axes],
    )
    tiled = b.reshape(
        x, b.dim(x, 0), [[counts[a : a + 1], window.kernel[a]] for a in axes], b.dim(x, -1)
    )
    order = [0, *(2 * a + 1 for a in axes), *(2 * a + 2 for a in axes), 2 * window.rank + 1]
    return b.reshape(
        b.transpose(tiled, order), b.dim(x, 0), counts, b.dim(x, -1) * math.prod(window.kernel)
    )

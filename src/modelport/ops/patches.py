"""The pixels under a sliding window, for operators that ONNX has no node for."""

from __future__ import annotations

import itertools
import math
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.padding import Padding, Window

MAX_CELLS = 4096  # each cell costs a node


def taps(b: Builder, x: Val, window: Window, padding: Padding, fill: Any = None) -> list[Val]:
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

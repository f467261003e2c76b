"""Reading images at fractional places, which count in pixels. A half goes away from zero."""

from __future__ import annotations

from typing import Literal

from modelport.ir import FLOAT, INT64, Builder, Val
from modelport.ops.arithmetic import round_

Interpolation = Literal["linear", "nearest"]
Outside = Literal["constant", "edge", "reflect", "symmetric"]  # as in NumPy's pad

_PADDING_MODES = {
    "constant": "zeros",
    "edge": "border",
    "reflect": "reflection",
    "symmetric": "reflection",
}


def width_and_height(b: Builder, x: Val) -> Val:
    return b.cast(b.vector(b.dim(x, 3), b.dim(x, 2)), FLOAT)


def sample_image(
    b: Builder, x: Val, pixels: Val, mode: Interpolation, outside: Outside, fill: float = 0.0
) -> Val:
    """Each image of `[N, C, H, W]` at its own `[N, H, W, 2]` places, given as column and row."""
    sizes = width_and_height(b, x)
    if mode == "nearest":  # ONNX takes a half to the even pixel
        pixels = round_(b, pixels, halves="away")
    # Reflection is about the centre of the last pixel if corners align, and else about its edge.
    aligned = outside == "reflect"
    grid = pixels * 2 / b.Max(sizes - 1, 1.0) - 1 if aligned else (pixels * 2 + 1) / sizes - 1
    fill = fill if outside == "constant" else 0.0
    y = b.GridSample(
        x - fill if fill else x,
        grid,
        mode=mode,
        padding_mode=_PADDING_MODES[outside],
        align_corners=int(aligned),
    )
    return y + fill if fill else y


def sample_pixels(
    b: Builder, x: Val, images: Val, rows: Val, columns: Val, is_nearest: bool, fill: Val | float
) -> Val:
    """The pixels of `[N, H, W, C]` at fractional places in any `images`, and `fill` outside."""
    height, width = b.dim(x, 1), b.dim(x, 2)
    flat = b.reshape(x, b.dim(x, 0) * height * width, b.dim(x, 3))

    def pixel(row: Val, column: Val) -> Val:
        i, j = b.cast(row, INT64), b.cast(column, INT64)
        inside = (i >= 0) & (i < height) & (j >= 0) & (j < width)
        found = b.Gather(flat, b.Where(inside, (images * height + i) * width + j, 0))
        return b.Where(b.unsqueeze(inside, [-1]), b.cast(found, FLOAT), fill)

    if is_nearest:
        return pixel(round_(b, rows, halves="away"), round_(b, columns, halves="away"))
    top, left = b.Floor(rows), b.Floor(columns)
    down, across = b.unsqueeze(rows - top, [-1]), b.unsqueeze(columns - left, [-1])
    upper, lower = (
        pixel(row, left) * (1 - across) + pixel(row, left + 1) * across for row in (top, top + 1)
    )
    return upper * (1 - down) + lower * down

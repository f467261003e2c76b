"""Finds the upsampling that Keras 3 spells as a repeat of each row, and then of each column.

Unsqueeze -> Tile -> Reshape     becomes     Resize
Resize -> Resize                 becomes     Resize
"""

from __future__ import annotations

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.resize import repeat
from modelport.passes.cleanup import as_reshape
from modelport.passes.layout import CHANNELS_FIRST, is_movable
from modelport.passes.matching import inverse, made_by, perm_of, private

rules = Rules()

MAX_STEPS = 24  # back from a repeat to the layer that shows its input to be an image
_REPEATING = {
    "mode": "nearest",
    "coordinate_transformation_mode": "asymmetric",
    "nearest_mode": "floor",
}


@rules.on("Reshape")
def _tiled_pixels(b: Builder, node: Node) -> Val | None:
    tile = private(node.inputs[0], "Tile")
    if tile is None or not tile.inputs[1].is_const or tile.inputs[0].shape is None:
        return None
    x, counts = tile.inputs[0], tile.inputs[1].ints("")
    axes = [axis for axis, count in enumerate(counts) if count != 1]
    rank = x.rank - 1
    if len(axes) != 1 or not 1 < axes[0] < rank <= 5 or x.dims[axes[0]] != 1:
        return None
    to_last = [0, *range(2, rank), 1]
    if counts[axes[0]] < 1 or not x.dtype.is_floating_point() or not _is_image(x, to_last):
        return None
    image = b.transpose(b.squeeze(x, axes), inverse(to_last))
    return as_reshape(b, b.transpose(repeat(b, image, counts[2:rank]), to_last), node.outputs[0])


def _is_image(x: Val, to_last: list[int]) -> bool:
    """Whether `x` comes from a layer that computes channels first. Attention repeats heads too."""
    for _ in range(MAX_STEPS):
        node = x.producer
        if node is None or not (
            is_movable(node.op_type) or node.op_type in ("Reshape", "Transpose", "Unsqueeze")
        ):
            return False
        x = next((operand for operand in node.inputs if not operand.is_const), node.inputs[0])
        if node.op_type == "Transpose":
            return perm_of(node) == to_last and made_by(x, *CHANNELS_FIRST) is not None
    return False


@rules.on("Resize")
def _repeats_in_a_row(b: Builder, node: Node) -> Val | None:
    before = private(node.inputs[0], "Resize")
    if before is None or not (first := _factors(before)) or not (second := _factors(node)):
        return None
    return repeat(b, before.inputs[0], [m * n for m, n in zip(first, second, strict=True)])


def _factors(node: Node) -> list[float]:
    """How often a Resize repeats the pixels along each spatial axis, if that is all it does."""
    scales = node.input(2)
    if node.attrs != _REPEATING or scales is None or scales.const is None:
        return []
    factors: list[float] = scales.const.tolist()
    is_whole = factors[:2] == [1, 1] and all(factor.is_integer() for factor in factors)
    return factors[2:] if is_whole else []

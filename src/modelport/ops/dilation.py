"""Space-to-batch and its inverse as one node each, so that a pass finds the dilation they spell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val, symbolic
from modelport.ir.composites import composite
from modelport.ir.types import Dim, shape_text
from modelport.ops import blocks


def _geometry(inputs: Sequence[Val]) -> tuple[list[int], list[int | None]]:
    """The block sizes, and how much is padded or cropped on each axis, where that is known."""
    x, block_shape, amounts = inputs
    sizes, known = block_shape.ints("its block shape"), symbolic.elements(amounts)
    is_misshapen = known is not None and known.shape != (len(sizes), 2)
    if min(sizes, default=0) < 1 or x.rank <= len(sizes) or is_misshapen:
        raise Refusal(f"{sizes} are no block sizes for {shape_text(x.dims)} and its margins")
    pairs: list[list[Any]] = [[None]] * len(sizes) if known is None else known.tolist()
    return sizes, [sum(pair) if all(isinstance(n, int) for n in pair) else None for pair in pairs]


def _shape_in_batch(inputs: Sequence[Val]) -> list[Dim | None]:
    (sizes, pads), (batch, *dims) = _geometry(inputs), inputs[0].dims
    space = [
        (dim + pad) // size if isinstance(dim, int) and pad is not None else None
        for dim, size, pad in zip(dims, sizes, pads, strict=False)
    ]
    return [symbolic.quotient([batch, *sizes], []), *space, *dims[len(sizes) :]]


def _shape_in_space(inputs: Sequence[Val]) -> list[Dim | None]:
    (sizes, crops), (batch, *dims) = _geometry(inputs), inputs[0].dims
    space = [
        dim * size - crop if isinstance(dim, int) and crop is not None else None
        for dim, size, crop in zip(dims, sizes, crops, strict=False)
    ]
    return [symbolic.quotient([batch], [math.prod(sizes)]), *space, *dims[len(sizes) :]]


def _space_to_batch(b: Builder, x: Val, block_shape: Val, paddings: Val) -> Val:
    return blocks.space_to_batch(b, x, block_shape.ints(""), paddings)


def _batch_to_space(b: Builder, x: Val, block_shape: Val, crops: Val) -> Val:
    return blocks.batch_to_space(b, x, block_shape.ints(""), crops)


SPACE_TO_BATCH = composite("SpaceToBatch", shape=_shape_in_batch)(_space_to_batch)
BATCH_TO_SPACE = composite("BatchToSpace", shape=_shape_in_space)(_batch_to_space)

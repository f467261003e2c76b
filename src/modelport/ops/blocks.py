"""Moving blocks of pixels between space, batch and channels, on channels-last tensors."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.layout import to_channels_first, to_channels_last


def _checked(blocks: Sequence[int]) -> range:
    if min(blocks, default=0) < 1:
        raise Refusal(f"{list(blocks)} are no block sizes")
    return range(1, len(blocks) + 1)


def space_to_batch(
    b: Builder, x: Val, blocks: Sequence[int], paddings: Val, fill: Val | None = None
) -> Val:
    axes, count = _checked(blocks), len(blocks)
    x = b.pad(x, paddings[:, 0], paddings[:, 1], axes=axes, value=fill)
    cells, rest = b.shape(x, 1, count + 1) / list(blocks), b.shape(x, count + 1)
    pairs = [[cells[i : i + 1], block] for i, block in enumerate(blocks)]
    order = [
        *range(2, 2 * count + 1, 2),
        0,
        *range(1, 2 * count, 2),
        *range(2 * count + 1, x.rank + count),
    ]
    tiled = b.transpose(b.reshape(x, b.dim(x, 0), pairs, rest), order)
    return b.reshape(tiled, b.dim(x, 0) * b.ReduceProd(list(blocks)), cells, rest)


def batch_to_space(b: Builder, x: Val, blocks: Sequence[int], crops: Val) -> Val:
    axes, count = _checked(blocks), len(blocks)
    batch, rest = b.dim(x, 0) / b.ReduceProd(list(blocks)), b.shape(x, count + 1)
    interleaved = [axis for i in range(count) for axis in (count + 1 + i, i)]
    order = [count, *interleaved, *range(2 * count + 1, x.rank + count)]
    tiled = b.transpose(b.reshape(x, blocks, batch, b.shape(x, 1)), order)
    whole = b.reshape(tiled, batch, b.shape(x, 1, count + 1) * list(blocks), rest)
    return b.pad(whole, -crops[:, 0], -crops[:, 1], axes=axes)


def space_to_depth(b: Builder, x: Val, block: int) -> Val:
    return to_channels_last(b, b.SpaceToDepth(to_channels_first(b, x, 4), blocksize=block), 4)


def depth_to_space(b: Builder, x: Val, block: int) -> Val:
    return to_channels_last(b, b.DepthToSpace(to_channels_first(b, x, 4), blocksize=block), 4)
